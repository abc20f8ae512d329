"""From a block's stimulated levels to its magnitudes: concealment, and keeping a bad link from adding stimulation.

A frame's strength is the sum of its magnitudes. On a perfect link, only a faint block is ever scaled down.
"""

import numpy as np

from tonotope.codecs.fixed.layout import FADE_SAMPLES, SILENT_AFTER_SAMPLES, STRENGTH_BITS
from tonotope.codecs.fixed.state import NOT_STIMULATED
from tonotope.numerics.compiling import inlined
from tonotope.numerics.integer_rows import load, maximum, store, total, where_less
from tonotope.numerics.records import Record

NO_STRENGTH, FULL_GAIN = -1, 1 << 12
# The most strength that each code stands for, in eight steps to a doubling
CEILINGS = np.rint(2 ** (np.arange(2**STRENGTH_BITS) / 8 + 1)).astype(np.int64)
# A gain that a stated strength called for holds this long.
GAIN_SAMPLES = 96
# Concealment's excess is tolerated up to so many samples of the present strength.
_TOLERATED_SAMPLES = 640
# It is made up for at any cost for so long after a gap, then gently, and is forgotten after a second.
_URGENT_SAMPLES, _OWED_SAMPLES = 2880, 16000


@inlined
def look_up_magnitudes(s: Record) -> int:
    """Of `stimulated`, into `output`. Gives the mean strength of the block's frames, rounded up."""
    strength = 0
    for frame in range(s.block_frames):
        for band in range(s.band_count):
            level = s.stimulated[frame, band]
            s.output[frame, band] = s.magnitudes[np.uintp(max(level, 0))] | (level >> 31)
        strength += total(maximum(load(s.output, frame), 0))
    return int(-(-strength // s.block_frames))


@inlined
def code_of(strength: int) -> int:
    """The first whose ceiling the strength does not exceed."""
    code = 0
    for digit in range(STRENGTH_BITS - 1, -1, -1):
        code += (1 << digit) * (strength > CEILINGS[code + (1 << digit) - 1])
    return code


@inlined
def give_received_block(s: Record) -> None:
    """Into `output`, and remember it for concealment."""
    strength, samples = look_up_magnitudes(s), s.block_frames * s.hop_samples
    s.gain_samples = max(s.gain_samples - samples, 0)
    if s.strength_code != NO_STRENGTH:
        is_too_strong = strength > CEILINGS[s.strength_code]
        s.gain = FULL_GAIN * CEILINGS[max(s.strength_code - 1, 0)] // strength if is_too_strong else FULL_GAIN
        s.gain_samples = GAIN_SAMPLES
    gain = s.gain if s.gain_samples else FULL_GAIN
    gain = gain * _repaying_gain(s, strength * gain // FULL_GAIN, samples) // FULL_GAIN
    s.echo_count = min((0 if s.lost_frames else s.echo_count) + s.block_frames, s.echo_frames)
    s.lost_frames, s.was_empty = 0, s.empty_frames >> (s.block_frames - 1)
    for frame in range(s.block_frames):
        magnitudes = load(s.output, frame)
        magnitudes = where_less(magnitudes, 0, NOT_STIMULATED, magnitudes * gain >> 12)
        s.newest_echo = s.newest_echo + 1 if s.newest_echo + 1 < s.echo_frames else 0
        store(s.output, frame, magnitudes)
        store(s.echo, s.newest_echo, magnitudes)


@inlined
def _repaying_gain(s: Record, strength: int, samples: int) -> int:
    """If the sound turns out to have become much weaker during a gap, the output is lowered to make up for it."""
    # The frames in the gap are taken to have been as strong as the first ones after it.
    s.excess = max(s.excess - strength * (s.lost_frames * s.hop_samples + samples // 16), 0)
    s.samples_since_gap = samples if s.lost_frames else min(s.samples_since_gap + samples, _OWED_SAMPLES)
    if s.samples_since_gap == _OWED_SAMPLES:
        s.excess = 0
    if strength == 0 or s.excess <= strength * _TOLERATED_SAMPLES:
        return FULL_GAIN
    repaid = strength if s.samples_since_gap <= _URGENT_SAMPLES else min(strength, s.gentle_repayment)
    s.excess -= repaid * samples
    return int(FULL_GAIN * (strength - repaid) // strength)


@inlined
def conceal_block(s: Record) -> None:
    """Play the last frames backwards and forwards, which keeps their roughness and gives nothing stronger."""
    period = 2 * max(s.echo_count, 1)
    for frame in range(s.block_frames):
        turn = s.lost_frames % period
        magnitudes = load(s.echo, (s.newest_echo - min(turn, period - 1 - turn)) % s.echo_frames)
        s.lost_frames = min(s.lost_frames + 1, SILENT_AFTER_SAMPLES // s.hop_samples + 1)
        share = min(SILENT_AFTER_SAMPLES - s.lost_frames * s.hop_samples, FADE_SAMPLES)
        magnitudes = where_less(magnitudes, FULL_GAIN * 2 * s.was_empty, NOT_STIMULATED, magnitudes * share >> 8)
        store(s.output, frame, magnitudes)
        s.excess += total(maximum(magnitudes, 0)) * s.hop_samples
