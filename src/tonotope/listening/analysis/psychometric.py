"""Logistic psychometric functions, fitted on a grid so that no track can keep the fit from converging."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, logsumexp, softmax

from tonotope.listening.tracks import Rule
from tonotope.listening.trials import Trial

Doubles = NDArray[np.float64]
LAPSE_RATE = 0.01
# Both in the rule's usual spreads: the logistic's possible ones, and how far beyond its trials a threshold may lie
_SPREADS, _REACH = np.geomspace(1 / 6, 6, 25), 6
# One track says little of its slope. Without this prior, absurdly shallow functions would triple its interval.
_LOG_PRIOR = -0.5 * (np.log(_SPREADS) / 0.5) ** 2
_THRESHOLD_COUNT = 121


class Function(NamedTuple):
    """On the rule's scale. It passes through the rule's target at `threshold`."""

    rule: Rule
    chance: float
    threshold: float | Doubles
    spread: float | Doubles

    def share(self, positions: ArrayLike) -> Doubles:
        height = 1 - self.chance - LAPSE_RATE
        at_threshold = logit(np.clip((self.rule.target - self.chance) / height, 0.02, 0.98))
        distances = self.rule.scale.easier * (np.asarray(positions) - self.threshold) / self.spread
        return np.asarray(self.chance + height * expit(distances + at_threshold))

    @property
    def slope_per_cent(self) -> float:
        """At its steepest, for each unit or, on a scale of ratios, for each doubling."""
        unit = np.log(2) if self.rule.scale.is_ratio else 1
        return float(100 * (1 - self.chance - LAPSE_RATE) / (4 * self.spread) * unit)


class Fit:
    """The likelihood of one listener's trials, by threshold and spread."""

    def __init__(self, rule: Rule, trials: Sequence[Trial]) -> None:
        self.rule, self.chance, usual = rule, trials[0].chance or 0.0, rule.usual_spread
        self.positions = np.array([rule.scale.position(value_of(trial)) for trial in trials])
        self.hits, self.counts = np.array([(trial.hits, trial.out_of) for trial in trials], float).T
        lowest, highest = self.positions.min() - _REACH * usual, self.positions.max() + _REACH * usual
        self._thresholds, self._spreads = np.linspace(lowest, highest, _THRESHOLD_COUNT), usual * _SPREADS
        distinct, places = np.unique(self.positions, return_inverse=True)
        grid = Function(rule, self.chance, self._thresholds[:, None, None], self._spreads[:, None])
        shares = np.maximum(grid.share(distinct), 1e-4)
        self._log_likelihoods: Doubles = np.log(shares) @ np.bincount(places, self.hits)
        self._log_likelihoods += np.log1p(-shares) @ np.bincount(places, self.counts - self.hits)
        if self.counts.max() > 1:
            # A sentence's words are heard or missed together, so they count for less than their number.
            best = shares.reshape(-1, len(distinct))[self._log_likelihoods.argmax(), places].clip(0.02, 0.98)
            pearson = np.sum((self.hits - best * self.counts) ** 2 / (self.counts * best * (1 - best)))
            self._log_likelihoods /= max(1, pearson / max(len(trials) - 2, 1))

    def threshold(self) -> float:
        return float(self._threshold_weights() @ self._thresholds)

    def margin(self, centre: float) -> float:
        """Half the width of the interval around `centre` that holds the true threshold with a probability of 95%."""
        order = np.argsort(distances := np.abs(self._thresholds - centre))
        return float(np.interp(0.95, np.cumsum(self._threshold_weights()[order]), distances[order]))

    def _threshold_weights(self) -> Doubles:
        return np.asarray(softmax(self._log_likelihoods + _LOG_PRIOR).sum(axis=1))

    @staticmethod
    def with_one_slope(fits: Sequence["Fit"]) -> list[Function]:
        """A function for each. Pooling their trials instead would flatten the slope by how much listeners differ."""
        weights = softmax(_LOG_PRIOR + sum(logsumexp(fit._log_likelihoods, axis=0) for fit in fits))
        spread = float(np.exp(weights @ np.log(fits[0]._spreads)))
        return [
            Function(fit.rule, fit.chance, fit._thresholds @ softmax(fit._log_likelihoods, axis=0) @ weights, spread)
            for fit in fits
        ]


def value_of(trial: Trial) -> float:
    return float(trial.snr_db) if trial.value is None else trial.value
