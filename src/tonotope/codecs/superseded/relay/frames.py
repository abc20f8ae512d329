"""Frames to codewords and codewords to frames, between the predictor's steps too."""

import math

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.codewords import Bits
from tonotope.codecs.concealment import gap_gain
from tonotope.codecs.interface import Flags
from tonotope.codecs.superseded.relay.costs import note_frame, set_targets
from tonotope.codecs.superseded.relay.layout import Layout
from tonotope.codecs.superseded.relay.predictor import BANDS, EMPTY_CODEWORD, LOST_CODEWORD, reset, take_codewords
from tonotope.codecs.superseded.relay.search import choose_codewords
from tonotope.numerics.compiling import in_place, inlined
from tonotope.numerics.elementary import ONE, ZERO, Single, exp, log, maximum, minimum
from tonotope.numerics.ranking import DROPPED, drop_all_but_largest
from tonotope.numerics.records import Record, Records, new_records, record_type
from tonotope.strategies.loudness import loudness_growth

FRAMING = record_type(
    # envelope / reference level = base_envelope + span * (exp(exponent * magnitude) - 1)
    base_envelope=np.float32, span=np.float32, exponent=np.float32, frame_rate_hz=np.float64,
    # The frames since a step began, the codewords missed in a row, and whether the last one heard was of an empty frame
    phase=np.int64, missed=np.int64, is_empty=np.int64, is_started=np.int64,
    # Drives, and DROPPED where not stimulated
    received=(np.float32, BANDS), row=(np.float32, BANDS),
)  # fmt: skip


def new_framing(layout: Layout) -> Record:
    framing, (base, saturation, steepness) = new_records(FRAMING)[0], loudness_growth(layout.map)
    framing.base_envelope, framing.span = (
        base / layout.reference_level,
        (saturation - base) / steepness / layout.reference_level,
    )
    framing.exponent, framing.frame_rate_hz, framing.is_empty = math.log1p(steepness), layout.map.frame_rate_hz, 1
    return framing


@in_place
def encode_frames(
    framings: Records, predictors: Records, all_targets: Records, searches: Records, table: Floats, magnitudes: Floats,
    bits: Bits, decoded: Floats,
) -> int:  # fmt: skip
    """With one record in each array. Fills `bits` and `decoded`, and gives the number of bits."""
    framing, predictor, targets, search, count = framings[0], predictors[0], all_targets[0], searches[0], 0
    for frame in range(len(magnitudes)):
        is_step = encode_frame(framing, predictor, targets, search, table, magnitudes[frame])
        for stage in range(predictor.stage_count if is_step else 0):
            for digit in range(predictor.stage_bits[stage] - 1, -1, -1):
                bits[count], count = (predictor.codewords[stage] >> digit) & 1, count + 1
        if not is_step:
            bits[count], count = 1 - framing.is_empty, count + 1
        _to_magnitudes(framing, ONE, decoded[frame])
    return count


@inlined
def encode_frame(
    framing: Record, predictor: Record, targets: Record, search: Record, table: Floats, magnitudes: Floats
) -> bool:
    """Whether the frame begins a step, and so has codewords."""
    start(framing, predictor, table)
    framing.is_empty, is_step = 1, framing.phase == 0
    for band in range(predictor.band_count):
        framing.row[band] = magnitudes[band]
        framing.is_empty &= magnitudes[band] < 0
    for band in range(BANDS):
        envelope = framing.base_envelope + framing.span * (
            exp(framing.exponent * maximum(framing.row[band], ZERO)) - ONE
        )
        is_on = framing.row[band] >= 0 and predictor.is_band[band] > 0
        targets.wanted[band] = math.sqrt(math.sqrt(envelope)) if is_on else DROPPED
    if is_step:
        set_targets(targets, predictor)
        if framing.is_empty:
            for stage in range(predictor.stage_count):
                predictor.codewords[stage] = EMPTY_CODEWORD
        else:
            choose_codewords(search, targets, predictor, table)
        take_codewords(predictor, table)
    _receive(framing, predictor)
    note_frame(targets, framing.received)
    return bool(is_step)


@in_place
def decode_frames(
    framings: Records, predictors: Records, table: Floats, bits: Bits, lost: Flags, magnitudes: Floats
) -> None:
    framing, predictor, count = framings[0], predictors[0], 0
    for frame in range(len(lost)):
        start(framing, predictor, table)
        framing.missed = framing.missed + 1 if lost[frame] else 0
        gain = np.float32(gap_gain(framing.missed, framing.frame_rate_hz))
        if framing.phase == 0:
            for stage in range(predictor.stage_count):
                predictor.codewords[stage] = 0
                for _ in range(predictor.stage_bits[stage]):
                    predictor.codewords[stage], count = 2 * predictor.codewords[stage] + bits[count], count + 1
            if lost[frame]:
                predictor.codewords[0] = EMPTY_CODEWORD if framing.is_empty else LOST_CODEWORD
            framing.is_empty = predictor.codewords[0] == EMPTY_CODEWORD
            take_codewords(predictor, table)
        else:
            framing.is_empty, count = framing.is_empty if lost[frame] else bits[count] == 0, count + 1
        if gain == 0:
            # After a long gap the state is no better than a newcomer's.
            framing.is_started, framing.is_empty = 0, 1
        _receive(framing, predictor)
        _to_magnitudes(framing, gain, magnitudes[frame])


@inlined
def _to_magnitudes(framing: Record, gain: Single, magnitudes: Floats) -> None:
    for band in range(BANDS):
        square = framing.received[band] * framing.received[band]
        magnitude = log(ONE + maximum(square * square - framing.base_envelope, ZERO) / framing.span) / framing.exponent
        framing.row[band] = gain * minimum(magnitude, ONE) if framing.received[band] >= 0 else DROPPED
    for band in range(len(magnitudes)):
        magnitudes[band] = framing.row[band]


@inlined
def start(framing: Record, predictor: Record, table: Floats) -> None:
    if not framing.is_started:
        reset(predictor)
        predictor.codewords[0], framing.is_started = EMPTY_CODEWORD, 1
        take_codewords(predictor, table)


@inlined
def _receive(framing: Record, p: Record) -> None:
    """A step's later frames lie on the way from its estimate to the next step's mean."""
    share = np.float32(framing.phase) / np.float32(p.step_frames)
    floor = np.float32(np.inf) if framing.is_empty else p.base_drive
    for band in range(BANDS):
        drive = p.estimate[band] + share * (p.next_mean[band] - p.estimate[band])
        framing.received[band] = drive if drive >= floor and p.is_band[band] > 0 else DROPPED
    drop_all_but_largest(framing.received, p.band_count, p.maxima)
    for band in range(BANDS):
        framing.received[band] = minimum(framing.received[band], p.saturation)
    framing.phase = 0 if framing.phase + 1 == p.step_frames else framing.phase + 1
