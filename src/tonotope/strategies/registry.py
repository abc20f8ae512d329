"""The strategy that a map names."""

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import MAX_SAMPLES, Audio
from tonotope.errors import ModelError, PatternError
from tonotope.maps import Map
from tonotope.pattern import Origin, Pattern
from tonotope.plumbing.files import PathLike
from tonotope.strategies.ace import ACE
from tonotope.strategies.strategy import Strategy


def make_strategy(map: Map, denoise: bool | PathLike = False) -> Strategy:
    """`denoise` may be a model file: a denoiser for ACE and CIS, or CISF's own network."""
    if map.strategy == "ace":
        return ACE(map, denoise)
    # These load scipy.signal, which takes a second that ACE's users need not wait.
    from tonotope.strategies.cis import CIS
    from tonotope.strategies.cise import CISE
    from tonotope.strategies.cisf import CISF

    if map.strategy == "cis":
        return CIS(map, denoise)
    if map.strategy == "cisf" and denoise is not True:
        return CISF(map, denoise or None)
    if denoise:
        raise ModelError(f"{map.strategy} reduces noise in its own way; use --denoise with ace or cis")
    return CISE(map)


def imported_pattern(magnitudes: NDArray[np.floating], map: Map, zero_is_off: bool = False) -> Pattern:
    """Frames from another tool, with the delay that our strategy has on this map."""
    sample_count = len(magnitudes) * map.hop_samples
    if not 0 < sample_count <= MAX_SAMPLES:
        raise PatternError(f"it has {len(magnitudes):,} frames; a pattern lasts from one frame to two hours")
    origin = Origin(map=map, sample_count=sample_count, delay_samples=plain_strategy(map).delay_samples)
    return Pattern(magnitudes, origin, zero_is_off=zero_is_off)


def plain_strategy(map: Map) -> Strategy:
    """The map's filter bank with no noise reduction: ACE, or CIS for all of its kinds."""
    return make_strategy(map if map.strategy == "ace" else map.replace(strategy="cis"))


def stimulate_like(audio: Audio, origin: Origin) -> Pattern:
    """Other audio, such as a mixture's clean speech, through the same filter bank at the same gain."""
    gain_db = min(max(origin.applied_gain_db, -120), 120)
    return plain_strategy(origin.map.replace(level="none", input_gain_db=gain_db)).process(audio)
