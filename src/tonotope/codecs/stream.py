"""`stream-B`: B bits in every frame, from a codebook that a recurrent network moves and scales."""

import numpy as np
from pydantic import JsonValue

from tonotope.audio import Floats
from tonotope.codecs.concealment import gap_gain
from tonotope.codecs.interface import IndexDecoder, IndexEncoder, TrainedCodec
from tonotope.codecs.predictor import (
    BANDS,
    EMPTY_WORD,
    Predictor,
    advance,
    drive_scale,
    new_states,
    outputs,
    read_predictor,
    recall,
    reset,
)
from tonotope.codecs.quantisers import index_bits
from tonotope.codecs.word_costs import OFF_DRIVE
from tonotope.codecs.word_search import TRIALS, Scratch, WordSearch, code_frame, new_scratch, read_word_search
from tonotope.codecs.words import Indices
from tonotope.maps import Map
from tonotope.models.model import Model
from tonotope.numerics.compiling import kernel
from tonotope.numerics.lanes import WIDTH, load, maximum, store, where_less
from tonotope.numerics.layers import with_slack
from tonotope.pattern import OFF
from tonotope.strategies.loudness import LoudnessGrowth, loudness_growth, magnitudes_of
from tonotope.strategies.maxima import keep_largest

FAMILY = "stream"
# The search takes this many for each band of each codeword: the estimate, its error and its selection.
_SEARCH_MULTIPLY_ADDS = 5


class StreamCodec(TrainedCodec):
    survives_loss = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.predictor = read_predictor(model)
        self.word_bits = index_bits(len(self.predictor.codebook) - 1)
        self.search = read_word_search(model)

    def encoder(self) -> "StreamEncoder":
        return StreamEncoder(self)

    def decoder(self) -> "StreamDecoder":
        return StreamDecoder(self)

    def decoder_facts(self) -> tuple[dict[str, JsonValue], dict[str, Floats]]:
        return {}, {name: values for name, values in self.model.weights.items() if name not in ("costs", "importance")}

    def costs(self) -> dict[str, int]:
        """Of the plain network. The kernels save some of these multiply-adds with a table."""
        bands, size = self.predictor.band_count, self.predictor.hidden_size
        matrices = sum(values.size for name, values in self.model.weights.items() if name.endswith(".weights"))
        decoder = matrices + 2 * size + 6 * bands
        trials = TRIALS * (decoder - 3 * size**2 + _SEARCH_MULTIPLY_ADDS * bands) + 3 * size**2
        return {
            "weights": self.model.weight_count,
            "encoder_multiply_adds": trials + _SEARCH_MULTIPLY_ADDS * bands * 2**self.word_bits,
            "decoder_multiply_adds": decoder,
        }


class StreamEncoder(IndexEncoder):
    def __init__(self, codec: StreamCodec) -> None:
        super().__init__(codec)
        self._codec = codec
        self._state, self._scratch = new_states(codec.predictor), new_scratch(codec.predictor, codec.search)

    def indices(self, magnitudes: Floats) -> Indices:
        codec = self._codec
        return _encode(to_drives(magnitudes, codec.map), codec.predictor, codec.search, self._state, self._scratch)


class StreamDecoder(IndexDecoder):
    def __init__(self, codec: StreamCodec) -> None:
        super().__init__(codec)
        self._predictor, self._map, self._growth = codec.predictor, codec.map, loudness_growth(codec.map)
        self._state = new_states(codec.predictor)
        # The words missed in a row, and the last one heard
        self._history = np.array([0, EMPTY_WORD])

    def frames(self, indices: Indices) -> Floats:
        map, growth = self._map, self._growth
        drives, priorities, gains = _decode(indices, self._predictor, self._state, self._history, map.frame_rate_hz)
        selection = keep_largest(priorities, map.band_count, map.maxima, 0.0)
        return _magnitudes(selection, drives, gains, growth, *drive_scale(growth))


def to_drives(magnitudes: Floats, map: Map) -> Floats:
    growth = loudness_growth(map)
    gain, offset = drive_scale(growth)
    drives = np.maximum(np.sqrt(growth.envelopes(magnitudes)) * gain - offset, 0)
    return np.where(magnitudes < 0, np.float32(OFF_DRIVE), drives)


@kernel
def _encode(drives: Floats, predictor: Predictor, search: WordSearch, state: Floats, scratch: Scratch) -> Indices:
    words = np.empty(len(drives), np.int64)
    for frame in range(len(drives)):
        recall(predictor, state)
        words[frame] = code_frame(predictor, search, state, 0, scratch, drives[frame])
    return words


@kernel
def _decode(
    words: Indices, predictor: Predictor, state: Floats, history: Indices, frame_rate_hz: float
) -> tuple[Floats, Floats, Floats]:
    drives, priorities = np.empty((len(words), BANDS), np.float32), np.empty((len(words), BANDS), np.float32)
    gains = np.empty(len(words), np.float32)
    for frame, word in enumerate(words):
        history[0], history[1] = (history[0] + 1, history[1]) if word < 0 else (0, word)
        gain = gap_gain(history[0], frame_rate_hz)
        if gain > 0:
            advance(predictor, state, words[frame : frame + 1])
        else:
            # After a long gap the state is no better than a newcomer's.
            reset(predictor, state)
        for lane in (0, WIDTH):
            drive, priority = outputs(predictor, state, lane)
            store(drives, frame * BANDS + lane, drive)
            store(priorities, frame * BANDS + lane, priority)
        gains[frame] = 0 if history[1] == EMPTY_WORD else gain
    return drives, priorities, gains


@kernel
def _magnitudes(
    selection: Floats, drives: Floats, gains: Floats, growth: LoudnessGrowth, drive_gain: float, drive_offset: float
) -> Floats:
    frames, bands = selection.shape
    kept, magnitudes = with_slack(selection), np.empty(frames * bands + BANDS, np.float32)
    for frame in range(frames):
        for lane in (0, WIDTH):
            root = (maximum(load(drives, frame * BANDS + lane), 0.0) + drive_offset) / drive_gain
            faded = where_less(0.0, gains[frame], magnitudes_of(root * root, growth) * gains[frame], OFF)
            store(magnitudes, frame * bands + lane, where_less(load(kept, frame * bands + lane), 0.0, OFF, faded))
    return magnitudes[: frames * bands].reshape(frames, bands)
