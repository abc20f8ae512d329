"""What one ear learns from the other's pattern: that pattern in this ear's bands and frames, and cues from both.

Envelopes are in units of their map's base level. Trained weights depend on the cues and their constants.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.errors import ModelError
from tonotope.maps import Map
from tonotope.numerics.compiling import in_place
from tonotope.numerics.elementary import log, maximum, minimum
from tonotope.numerics.layers import dense_rows, pack_dense
from tonotope.strategies.analysis import AnalysisStage
from tonotope.strategies.grid_denoiser import ODDS_FLOOR
from tonotope.strategies.grid_features import STEP_SAMPLES, overlaps

MOST_PACKET_SAMPLES = 512
CUE_COUNT, TERM_COUNT = 12, 3
# The envelopes that are followed: this ear's before and after its own denoiser, then three that are equally late
_PLAIN, _CLEANED, _LATE_PLAIN, _LATE_SENT, _FAR = _TRACKS = range(5)
_QUICK_S, _SLOW_S = 0.005, 1.0
# An unstimulated band counts as this.
_FLOOR = 0.5
# How long trust in the far pattern takes to build while packets arrive, and to go while they don't
_TRUSTING_S, _DOUBTING_S = 0.03, 0.02


class Cues(NamedTuple):
    steps: Floats  # (steps, bands, CUE_COUNT), at the last frame of each step
    # (frames, TERM_COUNT, bands): the log-odds of the one-ear gain, and from -1 to 1 how much higher the far pattern
    # stands than this ear's pattern did, and than its plain envelopes did, each against its own mean
    terms: Floats
    trust: Floats  # (frames,), from 0 while the link is down to 1


class FarEar:
    """The running state of one ear's cues."""

    def __init__(self, map: Map, far_map: Map, packet_frames: int) -> None:
        hop, far_hop = map.hop_samples, far_map.hop_samples
        if packet_frames * far_hop > MOST_PACKET_SAMPLES:
            raise ModelError(
                f"a packet of {packet_frames} frames lasts {1000 * packet_frames * far_hop / SAMPLE_RATE_HZ:g} ms, but "
                f"the two-ear denoiser takes up to {1000 * MOST_PACKET_SAMPLES // SAMPLE_RATE_HZ} ms; use fewer frames"
            )
        self._map, self._far_map, self._packet_frames = map, far_map, packet_frames
        self.step_frames = max(1, round(STEP_SAMPLES / hop))
        own_delay, far_delay = (AnalysisStage(side.analysis).delay_samples for side in (map, far_map))
        # A far frame is held until the next, and so is half a hop older on average unless the frames coincide.
        late_samples = packet_frames * far_hop + (far_hop - math.gcd(hop, far_hop)) / 2 + far_delay - own_delay
        self._late = np.zeros((max(0, round(late_samples / hop)), 2, map.band_count), np.float32)
        self._shares = pack_dense(_band_shares(map, far_map), np.zeros(map.band_count))
        edges_hz = np.array(map.edges_hz)
        places = np.log((edges_hz[1:] + edges_hz[:-1]) / 3000), np.log(np.diff(edges_hz) / 250)
        self._traits = np.stack([*places, np.full(map.band_count, late_samples / 160 - 0.5)], 1).astype(np.float32)
        # The far frames that may yet be needed, from this number on. Before the first, all count as lost.
        self._first_far = -packet_frames - 1
        self._far = np.zeros((-self._first_far, far_map.band_count), np.float32)
        self._lost = np.ones(-self._first_far, bool)
        self.frame_count = 0
        self._means, self._trust = np.full((2, len(_TRACKS), map.band_count), _FLOOR, np.float32), np.zeros(1)

    def push(self, plain: Floats, cleaned: Floats, sent: Floats, far: Floats, lost: NDArray[np.bool_]) -> Cues:
        """This ear's envelopes before and after its denoiser, and those of its pattern. Then those of the far frames
        that the same time brought, and which of them were lost."""
        count, map = len(plain), self._map
        far, lost = self._arrived(far, lost, count)
        late = np.concatenate([self._late, np.stack([plain, sent], axis=1)])
        self._late = late[count:]
        tracks = np.concatenate([plain[:, None], cleaned[:, None], late[:count], far[:, None]], axis=1)
        tracks[:, :_FAR] *= np.float32(1 / map.loudness.base_level)
        step_count = (self.frame_count % self.step_frames + count) // self.step_frames
        steps = np.empty((step_count, map.band_count, CUE_COUNT), np.float32)
        steps[..., -self._traits.shape[1] :] = self._traits
        cues = Cues(steps, np.empty((count, TERM_COUNT, map.band_count), np.float32), np.empty(count, np.float32))
        _follow(tracks, lost, self.frame_count, self.step_frames, 1 / map.frame_rate_hz, self._means, self._trust, cues)
        self.frame_count += count
        return cues

    def _arrived(self, far: Floats, lost: NDArray[np.bool_], count: int) -> tuple[Floats, NDArray[np.bool_]]:
        """For each of the next frames, the newest far frame that ended a whole packet's time before it."""
        far, lost = np.concatenate([self._far, far]), np.concatenate([self._lost, lost])
        ends = (self.frame_count + 1 + np.arange(count + 1)) * self._map.hop_samples
        # Only a padded last frame can end after the far ear's last.
        rows = np.minimum(ends // self._far_map.hop_samples - 1 - self._packet_frames - self._first_far, len(far) - 1)
        self._far, self._lost, self._first_far = far[rows[-1] :], lost[rows[-1] :], self._first_far + int(rows[-1])
        powers = dense_rows(np.square(far[rows[:-1]] / self._far_map.loudness.base_level), self._shares, False)
        return np.sqrt(powers[:, : self._map.band_count]), lost[rows[:-1]]


def _band_shares(map: Map, far_map: Map) -> Floats:
    """(far bands, bands). The outermost far bands stand in for frequencies beyond them."""
    shares = overlaps(np.array(far_map.edges_hz), map)
    shares[0, np.array(map.edges_hz[1:]) <= far_map.edges_hz[0]] = 1
    shares[-1, np.array(map.edges_hz[:-1]) >= far_map.edges_hz[-1]] = 1
    return shares


@in_place
def _follow(
    tracks: Floats,
    lost: NDArray[np.bool_],
    first_frame: int,
    step_frames: int,
    frame_s: float,
    means: Floats,
    last_trust: NDArray[np.float64],
    cues: Cues,
) -> None:
    quick, slow, bands, step = means[0], means[1], tracks.shape[2], 0
    one, floor, quick_rate = np.float32(1), np.float32(_FLOOR), np.float32(-math.expm1(-frame_s / _QUICK_S))
    for frame in range(len(tracks)):
        change = -frame_s / _DOUBTING_S if lost[frame] else frame_s / _TRUSTING_S
        last_trust[0] = min(max(last_trust[0] + change, 0.0), 1.0)
        cues.trust[frame] = last_trust[0]
        row, terms = tracks[frame], cues.terms[frame]
        if lost[frame] and last_trust[0] == 0:
            # A far ear that merely agrees keeps the means and the network ready for the link's return.
            for band in range(bands):
                row[_FAR, band] = (row[_LATE_SENT, band] + floor) * slow[_FAR, band] / slow[_LATE_SENT, band] - floor
                row[_FAR, band] = maximum(row[_FAR, band], np.float32(0))
        slow_rate = np.float32(max(-math.expm1(-frame_s / _SLOW_S), 1 / (first_frame + frame + 1)))
        for track in range(len(row)):
            for band in range(bands):
                quick[track, band] += (row[track, band] + floor - quick[track, band]) * quick_rate
                slow[track, band] += (row[track, band] + floor - slow[track, band]) * slow_rate
        for band in range(bands):
            gain = minimum(row[_CLEANED, band] / (row[_PLAIN, band] + np.float32(1e-20)), one)
            terms[0, band] = log((gain + np.float32(ODDS_FLOOR)) / (np.float32(1 + ODDS_FLOOR) - gain))
        for term, track in ((1, _LATE_SENT), (2, _LATE_PLAIN)):
            for band in range(bands):
                far, own = quick[_FAR, band] * slow[track, band], quick[track, band] * slow[_FAR, band]
                terms[term, band] = (far - own) / (far + own)
        if (first_frame + frame + 1) % step_frames == 0:
            found, step = cues.steps[step], step + 1
            for track in range(len(row)):
                for band in range(bands):
                    found[band, track] = log(quick[track, band] / slow[track, band])
            for band in range(bands):
                found[band, 5] = np.float32(0.5) * log(slow[_PLAIN, band]) - one
                found[band, 6] = np.float32(0.5) * log(slow[_FAR, band]) - one
                found[band, 7] = log(slow[_CLEANED, band] / slow[_PLAIN, band])
                found[band, 8] = log(slow[_FAR, band] / slow[_LATE_SENT, band])
