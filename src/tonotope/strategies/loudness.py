"""Loudness growth: envelopes to magnitudes, and back."""

import functools
import math
from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.maps import Map
from tonotope.numerics.compiling import inlined, kernel
from tonotope.numerics.lanes import WIDTH, Lanes, exp, load, log, maximum, minimum, multiply_add, store, where_less
from tonotope.numerics.layers import with_slack
from tonotope.pattern import OFF


class LoudnessGrowth(NamedTuple):
    """magnitude = ln(1 + steepness * r) / ln(1 + steepness), with r from 0 at base to 1 at saturation."""

    base: float
    saturation: float
    steepness: float

    def magnitudes(self, envelopes: Floats) -> Floats:
        """An envelope below the base level is not stimulated."""
        return _compress(np.ascontiguousarray(envelopes, np.float32), self)

    def envelopes(self, magnitudes: Floats) -> Floats:
        """An unstimulated band gives 0, and magnitude 0 gives the base level."""
        return _expand(np.ascontiguousarray(magnitudes, np.float32), self)


def loudness_growth(map: Map) -> LoudnessGrowth:
    steepness = _solve_steepness(map.base_level / map.saturation_level, map.q)
    return LoudnessGrowth(float(map.base_level), float(map.saturation_level), steepness)


@functools.cache
def _solve_steepness(relative_base: float, q: float) -> float:
    """The steepness at which an input 10 dB under saturation gives 1 - q/100."""
    from scipy.optimize import brentq

    ratio = (10**-0.5 - relative_base) / (1 - relative_base)

    def excess(log_steepness: float) -> float:
        steepness = math.exp(log_steepness)
        return math.log1p(steepness * ratio) / math.log1p(steepness) - (1 - q / 100)

    return math.exp(brentq(excess, -20, 80))


@inlined
def magnitudes_of(envelopes: Lanes, growth: LoudnessGrowth) -> Lanes:
    """An envelope under the base level gives 0 here."""
    steep = maximum(envelopes - growth.base, 0.0) * (growth.steepness / (growth.saturation - growth.base))
    magnitudes = minimum(log(steep + 1.0) / math.log1p(growth.steepness), 1.0)
    return where_less(envelopes, growth.saturation, magnitudes, 1.0)


@kernel
def _compress(envelopes: Floats, growth: LoudnessGrowth) -> Floats:
    cells = with_slack(envelopes)
    for at in range(0, envelopes.size, WIDTH):
        store(cells, at, where_less(load(cells, at), growth.base, OFF, magnitudes_of(load(cells, at), growth)))
    return cells[: envelopes.size].reshape(envelopes.shape)


@kernel
def _expand(magnitudes: Floats, growth: LoudnessGrowth) -> Floats:
    size, cells = magnitudes.size, with_slack(magnitudes)
    rate, scale = math.log1p(growth.steepness), (growth.saturation - growth.base) / growth.steepness
    for at in range(0, size, WIDTH):
        magnitude = load(cells, at)
        envelope = multiply_add(exp(magnitude * rate) - 1.0, scale, growth.base)
        store(cells, at, where_less(magnitude, 0.0, 0.0, envelope))
    return cells[:size].reshape(magnitudes.shape)
