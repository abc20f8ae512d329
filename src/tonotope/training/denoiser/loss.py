"""The denoiser's loss: the level error against the wanted sound's own envelopes, and in noise also correlations.

It works on band powers and has no vocoder, so fluttering a band earns nothing. Without noise only the level error is
left, and nothing does better than leaving the sound alone.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from tonotope.metrics.correlation import CLIP_FACTOR
from tonotope.training.denoiser.listeners import EXCERPT_STEPS, Aim
from tonotope.training.denoiser.settings import DescentSettings

# As long as STOI's
_SEGMENT_STEPS = 48
_SEGMENT_STARTS = range(0, EXCERPT_STEPS - _SEGMENT_STEPS + 1, 28)
# In units of the wanted sound's RMS envelope: differences far under this hardly count.
_FAINT = 0.03
# Envelopes flutter within a step, so a band this near the border of the maxima is selected in some of its frames.
_BORDER_DB = 7


def envelope_loss(
    settings: DescentSettings, cleaned: Array, batch: Aim, is_warm_up: ArrayLike, is_late: ArrayLike
) -> Array:
    wanted, powers = jnp.asarray(batch.wanted, float), jnp.square(cleaned).mean(2)
    errors = _loudness(cleaned) - _loudness(wanted)
    shortfall_cost = jnp.where(batch.is_speech, settings.shortfall_cost, settings.kept_shortfall_cost)[
        :, None, None, None
    ]
    costs = jnp.square(errors) * jnp.where(errors < 0, shortfall_cost, 1)
    level_error = costs.sum(1).mean((1, 2)) / batch.band_count
    strictness = jnp.maximum(batch.quietness, 0.4 * (1 - batch.is_speech))
    level_weight = settings.noisy_weight + settings.quiet_weight * strictness
    level_weight += jnp.where(is_late, settings.quiet_speech_weight, 0) * batch.is_speech * batch.quietness

    counted = jnp.asarray(batch.is_sounding[:, None])
    heard = _third_octaves(powers * jnp.where(is_warm_up, 1, _selected_shares(powers, batch)), batch)
    reference = jnp.where(is_warm_up, _third_octaves(jnp.square(wanted).mean(2), batch), batch.reference)
    weights = _segments(counted).mean((2, 3)) * (batch.is_speech * (1 - batch.quietness))[:, None]
    plain, extended = _correlations(heard, reference, counted, jnp.where(is_warm_up, 1e-5, 3e-4))
    mismatch = (weights * (1 - plain + settings.extended_share * (1 - extended))).mean(1)
    return jnp.mean(mismatch + level_weight * level_error)


def _loudness(envelopes: Array) -> Array:
    return 4 * jnp.sqrt(jnp.sqrt(envelopes + _FAINT))


def _selected_shares(powers: Array, batch: Aim) -> Array:
    """In about how many of a step's frames each band is stimulated."""

    def shares(heights_db: Array) -> Array:
        ramp = jnp.clip(0.5 + heights_db / (2 * _BORDER_DB), 0, 1)
        return ramp * ramp * (3 - 2 * ramp)

    levels_db = 10 * jnp.log10(powers + 1e-10)
    fixed_db = jax.lax.stop_gradient(levels_db)
    ranks = sum((fixed_db[:, band, None] > fixed_db).astype(float) for band in range(powers.shape[1]))
    is_kept = ranks < batch.maxima[:, None, None]
    border_db = (jnp.where(is_kept, fixed_db, 100).min(1) + jnp.where(is_kept, -100, fixed_db).max(1))[:, None] / 2
    # The border moves with the bands near it.
    nearness = (near := shares(fixed_db - border_db)) * (1 - near)
    border_db += (nearness * (levels_db - fixed_db)).sum(1, keepdims=True) / (nearness.sum(1, keepdims=True) + 1e-3)
    return shares(levels_db - jnp.maximum(border_db, 20 * jnp.log10(batch.base_level)[:, None, None]))


def _third_octaves(powers: Array, batch: Aim) -> Array:
    """(batch, third octaves, steps), smoothed about as by STOI's window."""
    padded = jnp.pad(jnp.einsum("brn,bnt->brt", batch.range_shares, powers), ((0, 0), (0, 0), (1, 1)), mode="edge")
    return jnp.sqrt(0.12 * (padded[..., :-2] + padded[..., 2:]) + 0.76 * padded[..., 1:-1] + 1e-6)


def _segments(rows: ArrayLike) -> Array:
    """(batch, segments, third octaves, steps)"""
    return jnp.stack([jnp.asarray(rows)[..., start : start + _SEGMENT_STEPS] for start in _SEGMENT_STARTS], axis=1)


def _correlations(cleaned: Array, reference: ArrayLike, counted: ArrayLike, floor: Array) -> tuple[Array, Array]:
    """Of each segment's counted steps, as in STOI and extended STOI. Energies far under `floor` are as good as none."""
    counted = _segments(counted)
    cleaned, reference = _segments(cleaned) * counted, _segments(reference) * counted
    count = jnp.maximum(counted.sum(-1, keepdims=True), 1)

    def norm(values: Array, axis: int) -> Array:
        return jnp.sqrt(jnp.square(values).sum(axis, keepdims=True) + floor)

    def over_time(values: Array) -> Array:
        centred = (values - values.sum(-1, keepdims=True) / count) * counted
        return centred / norm(centred, -1)

    def over_frequency(values: Array) -> Array:
        centred = values - values.mean(2, keepdims=True)
        return centred / norm(centred, 2)

    clipped = jnp.minimum(cleaned * (norm(reference, -1) / norm(cleaned, -1)), reference * CLIP_FACTOR)
    plain = (over_time(reference) * over_time(clipped)).sum(-1).mean(-1)
    extended = over_frequency(over_time(reference)) * over_frequency(over_time(cleaned)) / count
    return plain, extended.sum((2, 3))
