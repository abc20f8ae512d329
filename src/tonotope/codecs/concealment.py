"""How stimulation fades while words are missing."""

from tonotope.numerics.compiling import inlined

HOLD_S = 0.010
SILENT_AFTER_S = 0.040


@inlined
def gap_gain(missing_frames: int, frame_rate_hz: float) -> float:
    """1 through a short gap, then falling in a straight line to 0."""
    return min(1.0, max(0.0, (SILENT_AFTER_S - missing_frames / frame_rate_hz) / (SILENT_AFTER_S - HOLD_S)))
