"""Gradients for `stream-B`, from a recording of the very kernels that run it.

The word search has no gradient, and gradients through the fed-back estimates explode. So the words and
those estimates count as given, and the rest is a GRU with known inputs. JAX differentiates the loss with
respect to the GRU's heads, and a kernel carries that back through time, several times faster than XLA would.
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.predictor import ESTIMATE, HEADS, HIDDEN, INPUTS, Predictor, advance, new_state
from tonotope.codecs.stream import StreamCodec
from tonotope.codecs.word_search import WordSearch, choose_word, new_memory
from tonotope.codecs.words import Indices
from tonotope.numerics.lanes import WIDTH, kernel, load, multiply_add, sigmoid, store, tanh
from tonotope.numerics.layers import dense, pack_dense


class Trace(NamedTuple):
    """What a batch of decoders did. All but `words` start with the frame before the first."""

    words: Indices  # (batch, frames), with -1 for a lost one
    heads: Floats  # (batch, frames + 1, 4 * bands)
    estimates: Floats  # (batch, frames + 2, bands), from two frames before
    encoder_estimates: Floats  # (batch, frames, bands)


class Recorder:
    def __init__(self) -> None:
        self._tapes = np.zeros(0, np.float32)

    def record(self, codec: StreamCodec, drives: Floats, lost: list[np.ndarray | None], warm_up: int) -> Trace:
        """Code (batch, warm_up + frames, bands) drives. Where `lost` has flags, the decoder joins after the
        warm-up and misses those words. Elsewhere it is the encoder's own."""
        predictor, bands = codec.predictor, codec.map.band_count
        shape = (len(drives), drives.shape[1] + 1, len(new_state(predictor)))
        if self._tapes.shape != shape:
            self._tapes = np.zeros(shape, np.float32)
        words = np.empty(drives.shape[:2], np.int64)
        encoder_estimates = np.empty_like(drives[:, warm_up:])
        for row, tape in enumerate(self._tapes):
            _encode(drives[row], predictor, codec.search, new_state(predictor), new_memory(codec.search), words[row], tape)
            encoder_estimates[row] = tape[warm_up + 1 :, ESTIMATE : ESTIMATE + bands]
            if lost[row] is not None:
                words[row, warm_up:][lost[row]] = -1
                tape[warm_up - 1] = 0
                _decode(words[row, warm_up:], predictor, new_state(predictor), tape[warm_up:])
        self._codec, self._words, self._tape = codec, words[:, warm_up:], self._tapes[:, warm_up:]
        estimates = self._tapes[:, warm_up - 1 :, ESTIMATE : ESTIMATE + bands].copy()
        return Trace(self._words, self._tape[:, :, HEADS : HEADS + 4 * bands].copy(), estimates, encoder_estimates)

    def gradients(self, head_gradients: Floats) -> dict[str, Floats]:
        """For the last recording, from the loss's gradient with respect to its heads."""
        weights, predictor = self._codec.model.weights, self._codec.predictor
        bands, size = predictor.band_count, predictor.hidden_size
        found = {name: np.zeros_like(values) for name, values in weights.items()}
        transposed = pack_dense(weights["hidden.weights"].T, np.zeros(size))
        for tape, words, at_heads in zip(self._tape, self._words, head_gradients, strict=True):
            hidden = tape[:, HIDDEN : HIDDEN + size]
            at_inputs, at_hidden = _backward(tape, at_heads @ weights["heads.weights"].T, transposed)
            layers = {
                "heads": (hidden, at_heads),
                "inputs": (tape[1:, INPUTS : INPUTS + 3 * bands + 1], at_inputs),
                "hidden": (hidden[:-1], at_hidden),
            }
            for name, (inputs, at_outputs) in layers.items():
                found[f"{name}.weights"] += inputs.T @ at_outputs
                found[f"{name}.bias"] += np.ones(len(inputs), np.float32) @ at_outputs
            _add_rows(found["codebook"], words, at_inputs @ weights["inputs.weights"][2 * bands : 3 * bands].T)
        return found


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for at in range(0, len(source), WIDTH):
        store(target, at, load(source, at))


@kernel
def _encode(
    drives: Floats, predictor: Predictor, search: WordSearch, state: Floats, memory: Floats, words: Indices, tape: Floats
) -> None:
    _copy(state, tape[0])
    for frame in range(len(drives)):
        words[frame] = choose_word(search, memory, state, drives[frame])
        advance(predictor, state, words[frame])
        _copy(state, tape[frame + 1])


@kernel
def _decode(words: Indices, predictor: Predictor, state: Floats, tape: Floats) -> None:
    _copy(state, tape[0])
    for frame in range(len(words)):
        advance(predictor, state, words[frame])
        _copy(state, tape[frame + 1])


@kernel
def _add_rows(table: Floats, rows: Indices, values: Floats) -> None:
    for index, row in enumerate(rows):
        for column in range(values.shape[1]):
            table[row, column] += values[index, column]


@kernel
def _backward(tape: Floats, at_outputs: Floats, transposed: Floats) -> tuple[Floats, Floats]:
    """Gradients at the GRU's two affine maps, from those at its output in each frame."""
    frames, stride, size = len(tape) - 1, tape.shape[1], at_outputs.shape[1]
    at_inputs, at_hidden = np.empty((frames, 3 * size), np.float32), np.empty((frames, 3 * size), np.float32)
    kept, through_gates = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for frame in range(frames - 1, -1, -1):
        for lane in range(0, size, WIDTH):
            earlier = load(tape, frame * stride + HIDDEN + lane)
            inputs = (frame + 1) * stride + HIDDEN + size + lane
            hidden = inputs + 3 * size
            reset = sigmoid(load(tape, inputs) + load(tape, hidden))
            update = sigmoid(load(tape, inputs + size) + load(tape, hidden + size))
            recalled = load(tape, hidden + 2 * size)
            candidate = tanh(multiply_add(reset, recalled, load(tape, inputs + 2 * size)))

            gradient = load(at_outputs, (frame + 1) * size + lane) + load(kept, lane) + load(through_gates, lane)
            at_candidate = gradient * update * (1.0 - candidate * candidate)
            at_update = gradient * (candidate - earlier) * update * (1.0 - update)
            at_reset = at_candidate * recalled * reset * (1.0 - reset)
            store(kept, lane, gradient * (1.0 - update))
            at = frame * 3 * size + lane
            for gradients in (at_inputs, at_hidden):
                store(gradients, at, at_reset)
                store(gradients, at + size, at_update)
            store(at_inputs, at + 2 * size, at_candidate)
            store(at_hidden, at + 2 * size, at_candidate * reset)
        dense(at_hidden[frame], transposed, through_gates)
    return at_inputs, at_hidden
