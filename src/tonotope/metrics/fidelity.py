"""How closely a coded pattern follows the uncoded one, in the ways that VSTOI cannot see."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from tonotope.errors import ScoreError
from tonotope.pattern import Pattern

_TOP_BANDS = 4


@dataclass(frozen=True)
class Fidelity:
    """Counts and sums over cells. Add several to pool them. A measure of nothing is None."""

    cells_in_both: int = 0
    cells_in_each: int = 0
    top_cells_in_both: int = 0
    top_cells_in_each: int = 0
    squared_error: float = 0.0
    uncoded_sum: float = 0.0
    coded_sum: float = 0.0
    empty_frames: int = 0
    filled_empty_frames: int = 0

    def __add__(self, other: "Fidelity") -> "Fidelity":
        return Fidelity(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def measures(self) -> dict[str, float | None]:
        mean_squared_error = _ratio(self.squared_error, self.cells_in_each - self.cells_in_both)
        return {
            # Dice coefficients of the stimulated cells
            "overlap": _ratio(2 * self.cells_in_both, self.cells_in_each),
            "top_overlap": _ratio(2 * self.top_cells_in_both, self.top_cells_in_each),
            # RMS over the cells that either pattern stimulates, with unstimulated as 0
            "magnitude_error": None if mean_squared_error is None else math.sqrt(mean_squared_error),
            "magnitude_ratio": _ratio(self.coded_sum, self.uncoded_sum),
            # The share of the uncoded pattern's empty frames that the coded one stimulates
            "false_stimulation": _ratio(self.filled_empty_frames, self.empty_frames),
        }


def fidelity(uncoded: Pattern, coded: Pattern) -> Fidelity:
    if uncoded.magnitudes.shape != coded.magnitudes.shape:
        raise ScoreError(
            f"the patterns differ in frames or bands: {uncoded.magnitudes.shape} and {coded.magnitudes.shape}"
        )
    was_on, is_on = uncoded.magnitudes >= 0, coded.magnitudes >= 0
    before, after = np.maximum(uncoded.magnitudes, 0), np.maximum(coded.magnitudes, 0)
    both, top, was_empty = was_on & is_on, np.s_[:, -_TOP_BANDS:], ~was_on.any(axis=1)
    return Fidelity(
        cells_in_both=int(np.count_nonzero(both)),
        cells_in_each=int(np.count_nonzero(was_on) + np.count_nonzero(is_on)),
        top_cells_in_both=int(np.count_nonzero(both[top])),
        top_cells_in_each=int(np.count_nonzero(was_on[top]) + np.count_nonzero(is_on[top])),
        squared_error=float(np.square(after - before).sum(dtype=np.float64)),
        uncoded_sum=float(before.sum(dtype=np.float64)),
        coded_sum=float(after.sum(dtype=np.float64)),
        empty_frames=int(np.count_nonzero(was_empty)),
        filled_empty_frames=int(np.count_nonzero(is_on[was_empty].any(axis=1))),
    )


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
