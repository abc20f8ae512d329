"""What a `stream-B` codec is trained to do."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tonotope.audio import Floats
from tonotope.codecs import predictor
from tonotope.maps import Map
from tonotope.strategies.loudness import loudness_growth
from tonotope.training.networks import Parameters, sigmoid
from tonotope.training.settings import StreamSettings
from tonotope.training.stream_gradient import Trace
from tonotope.training.vstoi import DifferentiableVstoi, Targets

_SOFTNESS = 0.05
_OFF_MARGIN = 0.08
# By then a decoder that has joined late should have caught up.
_RECOVERY_S = 0.05


def decoder_outputs(parameters: Parameters, heads: Array, trace: Trace) -> tuple[Array, Array, Array]:
    """Estimates, drives and priorities: the twin of the kernels, given what they fed back."""
    mean, log_scale, drive, priority = jnp.split(heads, 4, axis=-1)
    carry, past = parameters["carry"], trace.estimates
    mean = mean[:, :-1] + carry[0] * past[:, 1:-1] + carry[1] * past[:, :-2]
    log_scale = log_scale[:, :-1] + predictor.LOG_SCALE_OFFSET
    scale = jnp.exp(jnp.clip(log_scale, predictor.LOWEST_LOG_SCALE, predictor.HIGHEST_LOG_SCALE))
    estimates = mean + scale * jnp.asarray(parameters["codebook"])[trace.words]
    estimates = jnp.clip(estimates, predictor.LOWEST_ESTIMATE, predictor.HIGHEST_ESTIMATE)
    return estimates, estimates + predictor.HEAD_GAIN * drive[:, 1:], estimates + predictor.HEAD_GAIN * priority[:, 1:]


class StreamLoss:
    def __init__(self, settings: StreamSettings, map: Map, importance: Floats, vstoi: DifferentiableVstoi | None) -> None:
        self._settings, self._map, self._importance, self._vstoi = settings, map, importance, vstoi
        self._growth = loudness_growth(map)

    def __call__(
        self, parameters: Parameters, heads: Array, trace: Trace, wanted: Array, rivals: Array, targets: Targets | None
    ) -> Array:
        """`wanted` are the uncoded drives, and `rivals` what each priority must beat to be selected."""
        settings = self._settings
        estimates, drives, priorities = decoder_outputs(parameters, heads, trace)
        is_on = wanted >= 0
        is_full = is_on.sum(-1, keepdims=True) >= self._map.maxima
        ceiling = jnp.where(is_full, jnp.where(is_on, wanted, jnp.inf).min(-1, keepdims=True), 0)
        target = jnp.where(is_on, wanted, ceiling - _OFF_MARGIN)
        gates = sigmoid((priorities - rivals) / _SOFTNESS) * is_on.any(-1, keepdims=True)

        def error(values: Array, off_share: Array | float) -> Array:
            """All that is known of an unstimulated band is that it lies under its target."""
            shares = jnp.where(is_on, 1, jnp.where(values > target, off_share, 0.005))
            return (self._importance * shares * jnp.square(values - target)).sum(-1).mean()

        top = np.s_[..., -4:]
        overlap = _dice(gates, is_on) + 0.1 * _dice(gates[top], is_on[top])
        loss = settings.estimate_weight * error(estimates, 1) + 0.05 * error(priorities, 1)
        loss += settings.drive_weight * error(drives, 1) - settings.selection_weight * overlap
        loss += settings.recovery_weight * self._lag(estimates, trace)
        if self._vstoi is not None and targets is not None:
            envelopes = self._envelopes(drives)
            plain, extended = self._vstoi.score_envelopes(gates * envelopes, targets)
            loss -= settings.vstoi_weight * (plain + settings.extended_share * extended).mean()
            coded_sums = (jax.lax.stop_gradient(gates) * self._magnitudes(envelopes)).sum((1, 2))
            uncoded_sums = self._magnitudes(self._envelopes(wanted)).sum((1, 2))
            loss += settings.loudness_weight * jnp.square(jnp.log((coded_sums + 50) / (uncoded_sums + 50))).mean()
        return loss

    def _lag(self, estimates: Array, trace: Trace) -> Array:
        """How far decoders that have had time to recover still are from their encoders."""
        frames = jnp.arange(trace.words.shape[1])
        since_loss = frames - jax.lax.cummax(jnp.where(trace.words < 0, frames, 0), axis=1)
        urgency = jnp.square(jnp.minimum(since_loss / (_RECOVERY_S * self._map.frame_rate_hz), 1))
        distances = jnp.sqrt(jnp.square(estimates - trace.encoder_estimates).sum(-1) + 1e-4)
        return (urgency * distances).mean()

    def _envelopes(self, drives: Array) -> Array:
        gain, offset = predictor.drive_scale(self._growth)
        return jnp.minimum(jnp.square((jnp.maximum(drives, 0) + offset) / gain), self._growth.saturation)

    def _magnitudes(self, envelopes: Array) -> Array:
        base, saturation, steepness = self._growth
        return jnp.log(1 + (envelopes - base) * (steepness / (saturation - base))) / float(np.log1p(steepness))


def _dice(gates: Array, is_on: Array) -> Array:
    return 2 * (gates * is_on).sum() / (gates.sum() + is_on.sum() + 1)
