"""A causal recurrent network that sets one gain a band, before the maxima are picked.

features -> dense -> GRU -> GRU -> dense, also from both earlier layers -> gains, held until the next step
"""

from typing import NamedTuple

import numpy as np

from tonotope.audio import Floats
from tonotope.errors import ModelError
from tonotope.maps import Map
from tonotope.models.model import Model
from tonotope.numerics.compiling import kernel
from tonotope.numerics.lanes import WIDTH, load, sigmoid, store, tanh
from tonotope.numerics.layers import aligned_zeros, dense, gru_update, pack_dense
from tonotope.strategies.noise_features import NoiseFeatures, feature_count, step_frames

FAMILY = "denoiser"
# Gains above 1 let the network lift weak speech over the base level once the noise around it is gone.
MAX_GAIN = 4.0


class _Network(NamedTuple):
    features: Floats
    first_input: Floats
    first_state: Floats
    second_input: Floats
    second_state: Floats
    gains: Floats


class Denoiser:
    def __init__(self, model: Model) -> None:
        if model.card.family != FAMILY:
            raise ModelError(f"a {model.card.family!r:.40} model is not a denoiser")
        self.model = model
        features = model.layer("features", feature_count(model.card.map), None)
        size = len(features[1])
        if size % WIDTH:
            raise ModelError(f"a denoiser's size must be a multiple of {WIDTH}, not {size}")
        recurrent = [model.layer(name, size, 3 * size) for name in _Network._fields[1:-1]]
        gains = model.layer("gains", 3 * size, model.card.map.band_count)
        self.network = _Network(*(pack_dense(*layer) for layer in (features, *recurrent, gains)))

    def stream(self, map: Map) -> "DenoiserStream":
        return DenoiserStream(self.network, map)


class DenoiserStream:
    def __init__(self, network: _Network, map: Map) -> None:
        self._network = network
        self._features = NoiseFeatures(map)
        self._step_frames = step_frames(map)
        self._state = aligned_zeros(1, (9 * len(network.features) + len(network.gains)) * WIDTH)

    def push(self, samples: Floats, envelopes: Floats) -> Floats:
        """Whole hops of samples and their envelopes, to cleaner envelopes."""
        first_step = -self._features.frames_seen % self._step_frames
        rows = self._features.push(samples, envelopes)
        return _apply(envelopes, rows, first_step, self._step_frames, self._network, self._state)


@kernel
def _apply(envelopes: Floats, rows: Floats, first_step: int, stride: int, network: _Network, state: Floats) -> Floats:
    """`state` holds the three layers' outputs, the two affine maps of a GRU, and the gains."""
    size = len(network.features) * WIDTH
    from_inputs, from_hidden, gains = 3 * size, 6 * size, 9 * size
    cleaned = np.empty_like(envelopes)
    for frame in range(len(envelopes)):
        if frame % stride == first_step:
            dense(rows[frame // stride : frame // stride + 1], 0, network.features, state, 0)
            for at in range(0, size, WIDTH):
                store(state, at, tanh(load(state, at)))
            dense(state, 0, network.first_input, state, from_inputs)
            dense(state, size, network.first_state, state, from_hidden)
            gru_update(state, size, from_inputs, from_hidden, size)
            dense(state, size, network.second_input, state, from_inputs)
            dense(state, 2 * size, network.second_state, state, from_hidden)
            gru_update(state, 2 * size, from_inputs, from_hidden, size)
            dense(state, 0, network.gains, state, gains)
            for at in range(gains, state.size, WIDTH):
                store(state, at, sigmoid(load(state, at)) * MAX_GAIN)
        for band in range(envelopes.shape[1]):
            cleaned[frame, band] = envelopes[frame, band] * state[0, gains + band]
    return cleaned
