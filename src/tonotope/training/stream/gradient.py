"""Gradients for `stream-B`, from a recording of the very kernels that run it.

The word search has no gradient, and gradients through the fed-back estimates explode. So the words and
those estimates count as given, and the rest is a GRU with known inputs. JAX differentiates the loss with
respect to the GRU's heads, and a kernel carries that back through time, several times faster than XLA would.
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.codecs.interface import Flags
from tonotope.codecs.predictor import (
    EARLIER_ESTIMATE,
    ESTIMATE,
    HEADS,
    HIDDEN,
    SLOPE_GAIN,
    Predictor,
    advance,
    new_states,
    recall,
)
from tonotope.codecs.stream import StreamCodec
from tonotope.codecs.word_search import Scratch, WordSearch, code_frame, new_scratch
from tonotope.codecs.words import Indices
from tonotope.numerics.compiling import inlined, kernel
from tonotope.numerics.lanes import WIDTH, load, multiply_add, sigmoid, store, tanh
from tonotope.numerics.layers import aligned_zeros, copy_lanes, dense, pack_dense


class Trace(NamedTuple):
    """What a batch of decoders did: first one that follows each encoder, then the impaired ones."""

    words: Indices  # (decoders, frames), with -1 for a lost one
    heads: Floats  # (decoders, frames + 1, 4 * bands), from the frame before the first
    estimates: Floats  # (decoders, frames + 2, bands), from two frames before


class Recorder:
    def __init__(self) -> None:
        self._tapes: Floats = np.zeros(0, np.float32)

    def record(self, codec: StreamCodec, drives: Floats, lost: Flags, lead: int) -> Trace:
        """Code (batch, lead + frames, bands) drives. The first `len(lost)` links get a second decoder, which
        joins after the lead and misses the flagged words. Every other one starts in an unrelated state."""
        predictor, bands, links = codec.predictor, codec.map.band_count, len(drives)
        states = new_states(predictor, links)
        shape = (links + len(lost), drives.shape[1] + 1, states.shape[1])
        if self._tapes.shape != shape:
            self._tapes = aligned_zeros(*shape)
        tapes = self._tapes
        scratch = new_scratch(predictor, codec.search, links)
        words = _encode(drives, predictor, codec.search, states, scratch, tapes)[lead:]

        heard = np.where(lost.T, -1, words[:, : len(lost)])
        joiners = new_states(predictor, len(lost))
        joiners[1::2] = states[::-1][1 : len(lost) : 2]
        estimates = tapes[:, lead - 1 :, ESTIMATE : ESTIMATE + bands]
        estimates[links:, 0] = joiners[:, EARLIER_ESTIMATE : EARLIER_ESTIMATE + bands]
        _decode(np.ascontiguousarray(heard), predictor, joiners, tapes[links:], lead)
        self._codec, self._words, self._lead = codec, np.vstack([words.T, heard.T]).copy(), lead
        return Trace(self._words, tapes[:, lead:, HEADS : HEADS + 4 * bands].copy(), estimates.copy())

    def gradients(self, at_heads: Floats) -> dict[str, Floats]:
        """For the last recording, from the loss's gradient with respect to its heads."""
        weights, predictor = self._codec.model.weights, self._codec.predictor
        bands, size = predictor.band_count, predictor.hidden_size
        found = {name: np.zeros_like(values) for name, values in weights.items()}
        at_outputs = (at_heads.reshape(-1, 4 * bands) @ weights["heads.weights"].T).reshape(len(at_heads), -1, size)
        tapes = self._tapes[:, self._lead :]
        found["heads.weights"] = np.sum(tapes[..., HIDDEN : HIDDEN + size].swapaxes(1, 2) @ at_heads, axis=0)
        found["heads.bias"] = at_heads.sum(axis=(0, 1))

        transposed = pack_dense(weights["hidden.weights"].T, np.zeros(size))
        at_inputs, at_hidden = _backward(self._tapes, self._lead, at_outputs, transposed)
        found["hidden.weights"] = np.sum(tapes[:, :-1, HIDDEN : HIDDEN + size].swapaxes(1, 2) @ at_hidden, axis=0)
        estimates = tapes[..., ESTIMATE : ESTIMATE + bands]
        inputs = np.concatenate([estimates[:, 1:], SLOPE_GAIN * np.diff(estimates, axis=1)], axis=2)
        by_word = _sum_by_word(at_inputs, self._words, len(weights["codebook"]))
        found["inputs.weights"] = np.vstack(
            [np.sum(inputs.swapaxes(1, 2) @ at_inputs, axis=0), weights["codebook"].T @ by_word, by_word[-1:]]
        )
        found["inputs.bias"], found["hidden.bias"] = by_word.sum(axis=0), np.einsum("lfc->c", at_hidden)
        found["codebook"] = by_word @ weights["inputs.weights"][2 * bands : 3 * bands].T
        return found


@inlined
def _record(states: Floats, tapes: Floats, frame: int) -> None:
    size = states.shape[1]
    for link in range(len(states)):
        copy_lanes(states, link * size, tapes, (link * tapes.shape[1] + frame) * size, size)


@kernel
def _encode(
    drives: Floats, predictor: Predictor, search: WordSearch, states: Floats, scratch: Scratch, tapes: Floats
) -> Indices:
    """Gives the words as (frames, links)."""
    words = np.empty((drives.shape[1], len(drives)), np.int64)
    _record(states, tapes, 0)
    for frame in range(len(words)):
        recall(predictor, states)
        for link in range(len(drives)):
            words[frame, link] = code_frame(predictor, search, states, link, scratch, drives[link, frame])
        _record(states, tapes, frame + 1)
    return words


@kernel
def _decode(words: Indices, predictor: Predictor, states: Floats, tapes: Floats, lead: int) -> None:
    _record(states, tapes, lead)
    for frame in range(len(words)):
        advance(predictor, states, words[frame])
        _record(states, tapes, lead + frame + 1)


@kernel
def _sum_by_word(values: Floats, words: Indices, row_count: int) -> Floats:
    sums = np.zeros((row_count, values.shape[2]), np.float32)
    for link in range(len(words)):
        for frame in range(words.shape[1]):
            row, added = sums[words[link, frame]], values[link, frame]
            for lane in range(0, len(row), WIDTH):
                store(row, lane, load(row, lane) + load(added, lane))
    return sums


@kernel
def _backward(tapes: Floats, lead: int, at_outputs: Floats, transposed: Floats) -> tuple[Floats, Floats]:
    """Gradients at the GRU's two affine maps, from those at its output in each frame."""
    links, frames, size = at_outputs.shape[0], at_outputs.shape[1] - 1, at_outputs.shape[2]
    at_inputs = np.empty((links, frames, 3 * size), np.float32)
    at_hidden = np.empty_like(at_inputs)
    kept, through_gates = np.zeros((links, size), np.float32), np.zeros((links, size), np.float32)
    for frame in range(frames - 1, -1, -1):
        for link in range(links):
            before = (link * tapes.shape[1] + lead + frame) * tapes.shape[2] + HIDDEN
            for lane in range(0, size, WIDTH):
                inputs = before + tapes.shape[2] + size + lane
                hidden, own = inputs + 3 * size, link * size + lane
                reset = sigmoid(load(tapes, inputs) + load(tapes, hidden))
                update = sigmoid(load(tapes, inputs + size) + load(tapes, hidden + size))
                recalled = load(tapes, hidden + 2 * size)
                candidate = tanh(multiply_add(reset, recalled, load(tapes, inputs + 2 * size)))

                gradient = load(at_outputs, (link * (frames + 1) + frame + 1) * size + lane)
                gradient += load(kept, own) + load(through_gates, own)
                at_candidate = gradient * update * (1.0 - candidate * candidate)
                at_update = gradient * (candidate - load(tapes, before + lane)) * update * (1.0 - update)
                at_reset = at_candidate * recalled * reset * (1.0 - reset)
                store(kept, own, gradient * (1.0 - update))
                at = (link * frames + frame) * 3 * size + lane
                for gradients in (at_inputs, at_hidden):
                    store(gradients, at, at_reset)
                    store(gradients, at + size, at_update)
                store(at_inputs, at + 2 * size, at_candidate)
                store(at_hidden, at + 2 * size, at_candidate * reset)
        dense(at_hidden.reshape(links, -1), frame * 3 * size, transposed, through_gates, 0)
    return at_inputs, at_hidden
