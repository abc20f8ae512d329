"""The JAX twin of codecs/relay/predictor.py, for many links at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from tonotope.codecs.relay import network
from tonotope.codecs.relay import predictor as kernel
from tonotope.codecs.relay.layout import COMMON_ROW, GAIN_ROW, SLOTS
from tonotope.training.relay.links import Setup

Layers = list[tuple[Array, Array]]


class Vectors(NamedTuple):
    """(links, steps, stages, SLOTS or 1), at the first codeword's gain, and 0 where a stage is not used"""

    own: Array
    common: Array


class Step(NamedTuple):
    """(links, steps, SLOTS)"""

    mean: Array  # before clipping
    innovation: Array
    unit_innovation: Array


class State(NamedTuple):
    """By link"""

    estimate: Array
    innovation: Array
    # The quick and the slow mean, the quick and the slow surprise, restlessness, drift, strain and presence
    means: Array
    slopes: Array
    correlations: Array
    doubt: Array
    features: Array


def look_up(table: Array, setup: Setup, codewords: Any) -> Vectors:
    entries = table.T[codewords + setup.first_codewords[:, None]]
    stages = jnp.arange(codewords.shape[-1])
    is_used = (stages < setup.stage_count[:, None]) & (codewords[..., :1] > kernel.EMPTY_CODEWORD)
    entries *= (is_used * jnp.where(stages > 0, entries[..., :1, GAIN_ROW], 1))[..., None]
    own = jnp.einsum("ltsr,lsbr->ltsb", entries[..., :SLOTS], jax.nn.one_hot(setup.table_rows, SLOTS))
    return Vectors(own, entries[..., COMMON_ROW, None])


def decode(layers: Layers, setup: Setup, features: Any, earlier_estimate: Any, vectors: Vectors) -> Step:
    """From (links, FEATURES, steps, SLOTS) features."""
    values = features
    for index, (weights, biases) in enumerate(layers):
        values = jnp.einsum("loi,litb->lotb", weights, jax.nn.relu(values) if index else values) + biases[:, :, None]
    change = values[:, network.OFFSET_HEAD] + (values[:, : network.TAPS] * features[:, : network.TAPS]).sum(1)
    scale = kernel.UNIT_SCALE * kernel.growth(jnp.clip(values[:, network.SCALE_HEAD], -5, 2.5))
    decay = kernel.UNIT_DECAY * kernel.growth(jnp.clip(0.5 * values[:, network.DECAY_HEAD], -1.5, 0.4))
    common = kernel.UNIT_SCALE * jnp.clip(values[:, network.COMMON_HEAD], -10, 10)
    shares = jnp.exp(jnp.log(decay)[:, :, None] * jnp.arange(vectors.own.shape[2])[:, None])
    unit, shared = ((shares * part).sum(2) * setup.is_band[:, None] for part in vectors)
    return Step(earlier_estimate + kernel.TAP_GAIN * change, scale * unit + common * shared, unit)


def clip_mean(setup: Setup, mean: Array) -> Array:
    return jnp.clip(mean, setup.base_drive[:, None] - kernel.ROOM_UNDER, setup.saturation[:, None] + kernel.ROOM_ABOVE)


def estimate_of(setup: Setup, step: Step, first_codewords: Any) -> Array:
    """With (links, steps) codewords."""
    estimate = clip_mean(setup, clip_mean(setup, step.mean) + step.innovation)
    empty = jnp.minimum(estimate, setup.base_drive[:, None] - kernel.EMPTY_MARGIN)
    return jnp.where(first_codewords[..., None] == kernel.EMPTY_CODEWORD, empty, estimate)


def border_of(setup: Setup, estimates: Array) -> Array:
    """(links, steps, 1), from (links, steps, SLOTS)."""
    values, base = jnp.where(setup.is_band[:, None] > 0, estimates, -1), setup.base_drive[:, None]
    is_kept = (values[..., None] < values[..., None, :]).sum(-1) < setup.maxima[:, None]
    kept, dropped = jnp.where(is_kept, values, 100).min(-1), jnp.where(is_kept, -100, values).max(-1)
    selects = setup.maxima < setup.is_band.sum(1, keepdims=True)
    return jnp.maximum(jnp.where(selects, 0.5 * (kept + dropped), 0)[..., None], base)


def newcomer(setup: Setup) -> State:
    count, silent = len(setup.is_band), jnp.broadcast_to(setup.base_drive - kernel.EMPTY_MARGIN, setup.is_band.shape)
    zeros, means = jnp.zeros_like(silent), jnp.zeros((count, 8, SLOTS)).at[:, :2].set(silent[:, None])
    slopes, correlations = jnp.zeros((count, kernel.LAGS + 1, SLOTS)), jnp.zeros((count, kernel.LAGS + 1))
    state = State(silent, zeros, means, slopes, correlations, jnp.full((count, 1), kernel.FIRST_DOUBT), zeros)
    return take(setup, state, silent, zeros, zeros, jnp.full(count, kernel.EMPTY_CODEWORD))


def take(setup: Setup, before: State, estimate: Array, innovation: Array, unit: Array, first_codeword: Array) -> State:
    """One step's (links, SLOTS) values into the state."""
    is_lost, is_empty = (
        first_codeword[:, None] == codeword for codeword in (kernel.LOST_CODEWORD, kernel.EMPTY_CODEWORD)
    )
    slope = (estimate - before.estimate) * setup.is_band
    slopes = jnp.concatenate([slope[:, None], before.slopes[:, :-1]], 1)
    border = border_of(setup, estimate[:, None])[:, 0]
    shares = jnp.clip(0.5 + 3 * (estimate - border), 0.02, 1) * setup.is_band

    quick, slow, surprise = setup.quick_rate, setup.slow_rate, jnp.abs(innovation) + 1e-6
    heard_quick, heard_slow = quick * ~is_lost, slow * ~is_lost
    rates = jnp.stack([quick, slow, heard_quick, heard_slow, heard_slow, quick, heard_quick, slow], 1)
    news = [estimate, estimate, surprise, surprise, jnp.abs(slope) + 1e-6, unit + 1e-6, jnp.abs(unit) + 1e-6, shares]
    means = before.means + rates * (jnp.stack(news, 1) - before.means)
    quick_mean, slow_mean, quick_surprise, slow_surprise, restlessness, drift, strain, presence = means.swapaxes(0, 1)
    doubt = jnp.where(is_lost, kernel.FIRST_DOUBT, jax.nn.relu(before.doubt - slow * (before.doubt + 0.01)))

    products = ((slope * shares)[:, None] * slopes).sum(-1) + 1e-12
    correlations = before.correlations + setup.pitch_rate * (products - before.correlations)
    fits = jnp.clip(correlations[:, 1:] / (correlations[:, :1] + 1e-3), 1e-3, 1) * setup.is_period
    weights = jnp.square(fits) / (2e-3 + jnp.square(fits).sum(1, keepdims=True))
    next_slope, present_slope = ((weights[..., None] * past).sum(1) for past in (slopes[:, :-1], slopes[:, 1:]))

    overall = jnp.stack([slope, innovation, estimate - quick_mean, quick_surprise, slow_surprise], 1)
    overall = (overall * shares[:, None]).sum(-1, keepdims=True) * 4 / (shares.sum(-1)[:, None, None] + 1)
    level = (setup.is_band * estimate).sum(1, keepdims=True) / setup.is_band.sum(1, keepdims=True)
    own = jnp.stack([estimate, slope, next_slope, quick_surprise], 1)
    has_upper = jnp.pad(setup.is_band[:, None, 1:], ((0, 0), (0, 0), (0, 1))) > 0
    lower, upper = jnp.concatenate([own[..., :1], own[..., :-1]], -1), jnp.where(has_upper, jnp.roll(own, -1, -1), own)
    around = lower + upper

    def root(size: Array) -> Array:
        return 6 * jnp.sqrt(size + 0.002) - 1.3

    features = [
        4 * slope, 4 * slopes[:, 1], 4 * slopes[:, 2], 4 * (estimate - quick_mean), 4 * (quick_mean - slow_mean),
        4 * next_slope, 4 * present_slope, 4 * innovation, 2 * around[:, 1], 2 * around[:, 2], overall[:, 0],
        0.5 * drift, estimate - setup.base_drive - 0.5, 2 * (estimate - border), 2 * (lower[:, 0] - estimate),
        2 * (upper[:, 0] - estimate), root(quick_surprise), root(slow_surprise), root(restlessness),
        root(0.5 * around[:, 3]), 0.5 * jnp.minimum(jnp.abs(unit), 8), strain - 1, 2 * presence - 1,
        4 * before.innovation, overall[:, 2], overall[:, 1], 2 * jnp.sqrt(overall[:, 3] + 0.01) - 1,
        2 * jnp.sqrt(overall[:, 4] + 0.01) - 1, 2 * (border - setup.base_drive),
        4 * (weights * fits).sum(1, keepdims=True) - 1, level - setup.base_drive,
        jnp.where(is_empty, -1, jnp.where(is_lost, 1, doubt)),
    ]  # fmt: skip
    return State(
        estimate, innovation, means, slopes, correlations, doubt, jnp.stack(jnp.broadcast_arrays(*features), 1)
    )
