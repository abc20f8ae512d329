"""A differentiable VSTOI in JAX. It takes the real one's steps, so the two agree to rounding."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tonotope.audio import SAMPLE_RATE_HZ, Audio
from tonotope.errors import ScoreError
from tonotope.metrics import third_octaves as bands
from tonotope.metrics.correlation import CLIP_FACTOR, SEGMENT_FRAMES
from tonotope.metrics.stoi import StoiReference
from tonotope.pattern import Origin
from tonotope.strategies.loudness import loudness_growth

# Keeps square roots differentiable on silence. It lies far below anything that stimulation gives.
_FLOOR = 1e-14


class Targets(NamedTuple):
    """The clean side of a batch, padded to one size."""

    kept_frames: ArrayLike  # (batch, STOI frames): the frames that are not silent, in order
    envelopes: ArrayLike  # (batch, STOI frames - 1, 15)
    segment_counts: ArrayLike  # (batch,): 0 where the speech is too short or too silent to score


class DifferentiableVstoi:
    """Scores batches of patterns that have the map, length and delay of `origin`.

    `prepare` runs in NumPy, once for each batch of clean speech. The rest can be traced by `jax.jit` and
    `jax.grad`. Selection has no gradient: to learn it, pass softly gated envelopes to `score_envelopes`.
    """

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._growth = loudness_growth(origin.map)
        hop = origin.map.hop_samples
        self._held_frames = -(-origin.delay_samples // hop)
        self._stoi_frames = (-(-5 * origin.sample_count // 8) - bands.HOP - 1) // bands.HOP
        if self._stoi_frames <= SEGMENT_FRAMES:
            raise ScoreError(f"{origin.duration_s:.2f} s is too short to score; STOI needs 0.41 s")
        times = np.arange((origin.frame_count + self._held_frames) * hop).reshape(-1, 1, hop)
        steps = 2 * np.pi * np.array(origin.map.centres_hz)[:, None] / SAMPLE_RATE_HZ
        carriers, ramp = np.sin(steps * (times - origin.delay_samples)), np.arange(hop) / hop
        self._carriers = np.concatenate([carriers * (1 - ramp), carriers * ramp], axis=1).astype(np.float32)
        bins = np.arange(bands.EDGE_BINS[0], bands.EDGE_BINS[-1])
        angles = 2 * np.pi * np.outer(np.arange(bands.FRAME), bins) / bands.FFT_SIZE
        self._dft = (np.hstack([np.cos(angles), np.sin(angles)]) * bands.WINDOW[:, None]).astype(np.float32)
        band_of_bin = np.searchsorted(bands.EDGE_BINS, bins, side="right") - 1
        self._band_sums = np.tile(np.eye(bands.BAND_COUNT, dtype=np.float32)[band_of_bin], (2, 1))

    def prepare(self, cleans: Sequence[Audio]) -> Targets:
        kept = np.zeros((len(cleans), self._stoi_frames), np.int32)
        envelopes = np.zeros((len(cleans), self._stoi_frames - 1, bands.BAND_COUNT), np.float32)
        counts = np.zeros(len(cleans), np.int32)
        for row, clean in enumerate(cleans):
            if (length := len(clean.resampled().samples)) != self._origin.sample_count:
                raise ScoreError(f"a reference has {length} samples, not {self._origin.sample_count}")
            try:
                reference = StoiReference(clean)
            except ScoreError:
                continue
            kept[row, : len(reference.kept_frames)] = reference.kept_frames
            envelopes[row, : len(reference.envelopes)] = reference.envelopes[:, : bands.BAND_COUNT]
            counts[row] = len(reference.envelopes) - SEGMENT_FRAMES + 1
        return Targets(kept, envelopes, counts)

    def __call__(self, magnitudes: ArrayLike, targets: Targets, extended: bool = False) -> Array:
        """One score for each of (batch, frames, bands) magnitudes, or 0 where the speech has none."""
        magnitudes = jnp.asarray(magnitudes)
        envelopes = jnp.where(magnitudes < 0, 0, self.expand(magnitudes))
        return self.score_envelopes(envelopes, targets)[extended]

    def expand(self, magnitudes: Array) -> Array:
        """Undo the loudness growth of stimulated bands."""
        base, saturation, steepness = self._growth
        return base + jnp.expm1(magnitudes * float(np.log1p(steepness))) * ((saturation - base) / steepness)

    def score_envelopes(self, envelopes: Array, targets: Targets) -> tuple[Array, Array]:
        """VSTOI and extended VSTOI of band envelopes, which are 0 where a band is not stimulated."""
        signal = _resample(self._vocode(envelopes))
        processed = _segments(self._third_octaves(signal, jnp.asarray(targets.kept_frames)))
        clean, counts = _segments(jnp.asarray(targets.envelopes)), jnp.asarray(targets.segment_counts)[:, None]
        shares = (jnp.arange(clean.shape[2]) < counts) / jnp.maximum(counts, 1)

        clipped = jnp.minimum(processed * (_norm(clean, 0) / _norm(processed, 0)), clean * CLIP_FACTOR)
        clean_rows = _standardise(clean, 0)
        plain = (clean_rows * _standardise(clipped, 0)).sum(0).mean(-1)
        extended = (_standardise(clean_rows, -1) * _standardise(_standardise(processed, 0), -1)).sum(-1).mean(0)
        return (plain * shares).sum(1), (extended * shares).sum(1)

    def _vocode(self, envelopes: Array) -> Array:
        held = jnp.pad(envelopes, ((0, 0), (1, self._held_frames), (0, 0)), mode="edge")
        ends = jnp.concatenate([held[:, :-1], held[:, 1:]], axis=2)
        samples = jnp.einsum("bfk,fkn->bfn", ends, self._carriers).reshape(len(envelopes), -1)
        return samples[:, self._origin.delay_samples :][:, : self._origin.sample_count]

    def _third_octaves(self, hops: Array, kept_frames: Array) -> Array:
        def half(offset: int) -> Array:
            window = bands.WINDOW[offset * bands.HOP :][: bands.HOP]
            return jnp.multiply(jax.vmap(lambda rows, kept: rows[kept + offset])(hops, kept_frames), window)

        joined = half(0) + jnp.pad(half(1)[:, :-1], ((0, 0), (1, 0), (0, 0)))
        spectra = jnp.concatenate([joined[:, :-1], joined[:, 1:]], axis=2) @ self._dft
        # Silence must give exactly 0. STOI would scale any constant up, clip it to the clean speech, and reward it.
        powers: Array = jnp.square(spectra) @ self._band_sums
        return powers / jnp.sqrt(powers + _FLOOR)


def _resample(samples: Array) -> Array:
    """To 10 kHz, shaped (batch, STOI hops, samples)."""
    batch, length = samples.shape
    blocks = 8 * -(-length // (8 * bands.BLOCK_IN))
    after = (blocks + 1) * bands.BLOCK_IN - length - bands.RESAMPLE_LEAD
    padded = jnp.pad(samples, ((0, 0), (bands.RESAMPLE_LEAD, after))).reshape(batch, -1, bands.BLOCK_IN)
    windows = jnp.concatenate([padded[:, :-1], padded[:, 1:]], axis=2)
    return jnp.reshape(windows @ bands.resampling_matrix(), (batch, -1, bands.HOP))


def _segments(envelopes: Array) -> Array:
    """Shaped (frame in segment, batch, segment, band)."""
    count = envelopes.shape[1] - SEGMENT_FRAMES + 1
    return jnp.stack([envelopes[:, lag : lag + count] for lag in range(SEGMENT_FRAMES)])


def _norm(values: Array, axis: int) -> Array:
    return jnp.sqrt(jnp.square(values).sum(axis, keepdims=True) + _FLOOR)


def _standardise(values: Array, axis: int) -> Array:
    centred = values - values.mean(axis, keepdims=True)
    return centred / _norm(centred, axis)
