"""Any implant that fires one biphasic pulse at a time."""

from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from tonotope.devices.device import Device, Doubles


class Generic(Device):
    """Levels are microamperes, in steps of 0.1."""

    electrode_count, highest_level, steps_per_level, level_type = 64, 10_000, 10, np.float64
    rest_us = 0
    level_column = "currents_ua"
    fixed_columns: ClassVar[dict[str, int]] = {}

    device: Literal["generic"] = "generic"
    phase_width_us: float = Field(25, ge=10, le=1000)
    phase_gap_us: float = Field(7, ge=0)

    def microamperes(self, levels: ArrayLike) -> Doubles:
        return np.asarray(levels, np.float64)

    def on_clock(self, duration_us: float) -> float:
        return duration_us
