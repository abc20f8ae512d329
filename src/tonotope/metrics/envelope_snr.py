"""The objective measure of Tochetto et al.: how close processed amplitudes are to the clean speech's."""

import numpy as np

from tonotope.audio import Floats
from tonotope.errors import ScoreError


def envelope_snr_db(clean: Floats, processed: Floats) -> float:
    """Clean amplitudes against the best-scaled processed ones, so that a mere gain earns nothing."""
    if clean.shape != processed.shape or not clean.any():
        raise ScoreError("envelope SNR needs clean amplitudes that are not silent, shaped like the processed")
    reference, estimate = clean.ravel().astype(np.float64), processed.ravel().astype(np.float64)
    error = reference - estimate * (reference @ estimate) / max(float(estimate @ estimate), 1e-300)
    return float(-10 * np.log10(max(float((error @ error) / (reference @ reference)), 1e-30)))
