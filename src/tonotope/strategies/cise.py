"""CISE: CIS with the spectral contrast of each frame enhanced (Eq. 2 of Tochetto et al.)."""

from dataclasses import dataclass

import numpy as np

from tonotope.audio import Floats
from tonotope.strategies.cis import CIS
from tonotope.strategies.strategy import Analyser


class CISE(CIS):
    name = "cise"

    def analyser(self) -> Analyser:
        return _EnhancingAnalyser(super().analyser(), self.map.contrast)


def enhance_contrast(amplitudes: Floats, contrast: float) -> Floats:
    """Keep each frame's peak and remove its deepest valley. A flat frame passes unchanged."""
    lowest = amplitudes.min(axis=1, keepdims=True)
    span = amplitudes.max(axis=1, keepdims=True) - lowest
    heights = np.divide(amplitudes - lowest, span, out=np.ones(amplitudes.shape), where=span > 0)
    return np.asarray(heights**contrast * amplitudes, np.float32)


@dataclass
class _EnhancingAnalyser:
    plain: Analyser
    contrast: float

    def push(self, samples: Floats) -> Floats:
        return enhance_contrast(self.plain.push(samples), self.contrast)
