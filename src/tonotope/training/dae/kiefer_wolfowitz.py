"""Kiefer-Wolfowitz ascent with two-sided randomised differences: Eq. 2 of Hinrichs et al."""

from collections.abc import Callable

import numpy as np

from tonotope.audio import Floats

Weights = dict[str, Floats]
_STEP_DECAY = 0.602
_PERTURBATION_DECAY = 0.101


def kiefer_wolfowitz_step(
    weights: Weights,
    score: Callable[[Weights], float],
    step: int,
    stability: float,
    perturbation: float,
    rng: np.random.Generator,
) -> tuple[Weights, float]:
    """The next weights, and the mean of the two scores. `stability` is the paper's A, `perturbation` its c."""
    step_size = 1 / (stability + step + 1) ** _STEP_DECAY
    distance = perturbation / (step + 1) ** _PERTURBATION_DECAY
    signs = {name: rng.choice(np.array([-1, 1], np.float32), weights[name].shape) for name in sorted(weights)}

    def moved(amount: float) -> Weights:
        return {name: weights[name] + np.float32(amount) * signs[name] for name in signs}

    above, below = score(moved(distance)), score(moved(-distance))
    return moved(step_size * (above - below) / distance), (above + below) / 2
