"""`dpcm-2` and `dpcm-3`, in the style of the Electrocodec. They need no training and take any map.

selection:  one decision a band, arithmetic-coded in the context of the previous frames and the band below
magnitudes: per band, a prediction from its last two values, and the error in 2 or 3 bits of an adaptive step

The state is all integers, so every processor decodes the same. Stored streams depend on every constant.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.codecs.codewords import Bits
from tonotope.codecs.dpcm import arithmetic
from tonotope.codecs.dpcm.arithmetic import Counts, code_decision, end_codeword, start_codeword
from tonotope.codecs.interface import BaseCodec, BlockDecoder, BlockEncoder, Flags, check_codable
from tonotope.errors import CodecError
from tonotope.link.settings import Link
from tonotope.maps import Map, load_map
from tonotope.numerics.compiling import in_place, inlined
from tonotope.numerics.records import new_records, record_type
from tonotope.plumbing.long_arrays import LongArray
from tonotope.signals.magnitudes import OFF
from tonotope.stages.protocol import BLOCK_FRAMES

DPCM_BITS = {"dpcm-2": 2, "dpcm-3": 3}
_FULL_SCALE = 4096
# In sixteenths: by how much each size of error scales the next step (Jayant's rule).
_STEP_FACTORS = {2: (12, 24), 3: (12, 14, 19, 28)}
_SMALLEST_STEP, _LARGEST_STEP, _ENTRY_STEP = 64, 2800, 1700
_SELECTION_CONTEXTS = 5 * 2 * 3 * 3
_BAND = record_type(level=np.int64, slope=np.int64, step=np.int64, frames_off=np.int64, last_code=np.int64)


class _State(NamedTuple):
    sample_bits: int
    maxima: int
    step_factors: NDArray[np.int64]
    bands: NDArray[Any]
    counts: Counts
    coders: NDArray[Any]  # just one


class DpcmCodec(BaseCodec):
    # One lost codeword leaves the adaptive counts different at the two ends for good.
    survives_loss = False

    def __init__(self, name: str, map: Map | None = None) -> None:
        self.name = name
        self.map = map or load_map()
        self.weights_hash = f"{name}.1"

    def for_map(self, map: Map) -> "DpcmCodec":
        check_codable(map, self.name)
        return DpcmCodec(self.name, map)

    def encoder(self) -> "DpcmEncoder":
        return DpcmEncoder(self.map, self._new_state())

    def decoder(self) -> "DpcmDecoder":
        return DpcmDecoder(self._new_state())

    def costs(self) -> dict[str, int]:
        multiply_adds = 3 * self.map.maxima + self.map.band_count
        return {"weights": 0, "encoder_multiply_adds": multiply_adds, "decoder_multiply_adds": multiply_adds}

    def _decoded_blocks(self, bits: LongArray, frame_count: int, link: Link) -> Iterator[Floats]:
        state, start = self._new_state(), 0
        for first in range(0, frame_count, BLOCK_FRAMES):
            magnitudes = np.empty((min(BLOCK_FRAMES, frame_count - first), self.map.band_count), np.float32)
            # One frame more, since the arithmetic decoder reads ahead
            enough = bits[start : start + (len(magnitudes) + 1) * _most_frame_bits(state)]
            used = _code_frames(magnitudes, enough, state, True)
            start += used
            if used < 0 or (first + len(magnitudes) == frame_count and start != len(bits)):
                raise CodecError(f"the stream is damaged: {len(bits)} bits are not {frame_count} frames' codewords")
            yield magnitudes

    def _new_state(self) -> _State:
        sample_bits = DPCM_BITS[self.name]
        bands = new_records(_BAND, self.map.band_count)
        bands["frames_off"] = 1000
        counts = arithmetic.new_counts(_SELECTION_CONTEXTS + 2 + 4**sample_bits + 2**sample_bits)
        factors = np.array(_STEP_FACTORS[sample_bits], np.int64)
        return _State(sample_bits, self.map.maxima, factors, bands, counts, arithmetic.new_coders(1))


class DpcmEncoder(BlockEncoder):
    def __init__(self, map: Map, state: _State) -> None:
        self.map = map
        self._state = state

    def push_frames(self, magnitudes: Floats) -> Bits:
        bits = np.empty(len(magnitudes) * _most_frame_bits(self._state), np.uint8)
        return bits[: _code_frames(magnitudes.copy(), bits, self._state, False)].copy()


class DpcmDecoder(BlockDecoder):
    def __init__(self, state: _State) -> None:
        self._state = state

    def push_bits(self, bits: Bits, lost: Flags) -> Floats:
        magnitudes = np.empty((len(lost), len(self._state.bands)), np.float32)
        if _code_frames(magnitudes, bits, self._state, True) != len(bits):
            raise CodecError(f"{len(bits)} bits are not {len(lost)} whole dpcm codeword(s) for this link and map")
        return magnitudes

    def push_lost(self) -> Floats:
        raise CodecError("dpcm codecs do not survive lost frames; use a fixed-K codec on such a link")


def _most_frame_bits(state: _State) -> int:
    return (2 + len(state.bands) + state.maxima * state.sample_bits) * arithmetic.MAX_BITS_PER_DECISION


@in_place
def _code_frames(magnitudes: Floats, bits: Bits, state: _State, decoding: bool) -> int:
    """Both directions take the same steps. Fills `magnitudes` with the decoded values; counts the bits."""
    coder, counts, bands = state.coders[0], state.counts, state.bands
    band_count = magnitudes.shape[1]
    coder.position = 0
    for frame in range(len(magnitudes)):
        if decoding and coder.position >= len(bits):
            return -1
        start_codeword(coder, bits, decoding)
        was_any = is_any = 0
        for band in range(band_count):
            was_any |= int(bands[band].frames_off == 0)
            is_any |= int(magnitudes[frame, band] >= 0)
        is_any = code_decision(coder, bits, counts, _SELECTION_CONTEXTS + was_any, -1 if decoding else is_any)
        selected, below = 0, 0
        for band in range(band_count):
            was_on, is_on = int(bands[band].frames_off == 0), 0
            if is_any and selected < state.maxima:
                context = _selection_context(bands, band, below)
                is_on = code_decision(
                    coder, bits, counts, context, -1 if decoding else int(magnitudes[frame, band] >= 0)
                )
            if is_on:
                target = -1 if decoding else round(magnitudes[frame, band] * _FULL_SCALE)
                _code_level(bits, state, band, target)
            magnitudes[frame, band] = bands[band].level / _FULL_SCALE if is_on else OFF
            bands[band].frames_off = 0 if is_on else bands[band].frames_off + 1
            selected, below = selected + is_on, 1 if is_on > was_on else 2 if is_on < was_on else 0
        end_codeword(coder, bits, decoding)
    return int(coder.position)


@inlined
def _selection_context(bands: NDArray[Any], band: int, change_below: int) -> int:
    frames_off = bands[band].frames_off
    history = 0 if frames_off == 0 else 1 if frames_off < 3 else 2 if frames_off < 10 else 3 if frames_off < 60 else 4
    above_was_on = int(band + 1 < len(bands) and bands[band + 1].frames_off == 0)
    expected = bands[band].level + bands[band].slope
    strength = 0 if expected < _FULL_SCALE // 5 else 1 if expected < _FULL_SCALE // 2 else 2
    return ((history * 2 + above_was_on) * 3 + strength) * 3 + change_below


@inlined
def _code_level(bits: Bits, state: _State, band: int, target: int) -> None:
    """`target` is -1 when decoding."""
    bands, code_count = state.bands, 1 << state.sample_bits
    is_entry = bands[band].frames_off > 0
    if is_entry:
        # A band comes in near the weakest of those that are stimulated, or near threshold if there is room.
        weakest, stimulated = _FULL_SCALE, 0
        for other in range(len(bands)):
            if bands[other].frames_off == 0:
                weakest, stimulated = min(weakest, bands[other].level), stimulated + 1
        step = _ENTRY_STEP // code_count
        prediction = max(weakest if stimulated >= state.maxima - 1 else 0, _ENTRY_STEP // 2)
    else:
        step = bands[band].step
        prediction = min(max(bands[band].level + bands[band].slope // 2, 0), _FULL_SCALE)
    wanted = min(max((target - prediction) // step + code_count // 2, 0), code_count - 1)
    first_context = _SELECTION_CONTEXTS + 2 + code_count * (code_count if is_entry else bands[band].last_code)
    node = 1
    for digit in range(state.sample_bits - 1, -1, -1):
        decision = -1 if target < 0 else (wanted >> digit) & 1
        node = 2 * node + code_decision(state.coders[0], bits, state.counts, first_context + node, decision)
    code = node - code_count
    half_steps = 2 * code + 1 - code_count
    level = min(max(prediction + half_steps * step // 2, 0), _FULL_SCALE)
    step = step * state.step_factors[abs(half_steps) // 2] // 16
    bands[band].slope = 0 if is_entry else level - bands[band].level
    bands[band].step = min(max(step, 4 * _SMALLEST_STEP // code_count), _LARGEST_STEP // code_count)
    bands[band].level, bands[band].last_code = level, code
