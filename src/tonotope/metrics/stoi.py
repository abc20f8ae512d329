"""STOI (Taal et al. 2011) and extended STOI (Jensen and Taal 2016), as pystoi 0.4.1 computes them."""

from collections.abc import Iterable

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Audio, Floats
from tonotope.errors import ScoreError
from tonotope.metrics import third_octaves
from tonotope.metrics.correlation import SEGMENT_FRAMES, clipped_correlation, spectral_correlation
from tonotope.metrics.third_octaves import WINDOW, hops_at_10_khz, in_pieces

_DYNAMIC_RANGE_DB = 40
_QUIETEST_REFERENCE_DBFS = -85
# A longer reference is resampled twice, so as not to be held twice.
_HELD_SAMPLES = 1 << 22


class StoiReference:
    """The clean side of STOI, prepared once: which frames count, and their envelopes."""

    def __init__(self, clean: Audio) -> None:
        samples = clean.resampled().samples
        self.sample_count = len(samples)
        held = list(hops_at_10_khz(in_pieces(samples))) if len(samples) < _HELD_SAMPLES else None
        energies = third_octaves.frame_energies(held or hops_at_10_khz(in_pieces(samples)))
        loudest = float(energies.max(initial=0))
        if len(energies) and loudest < 10 ** (_QUIETEST_REFERENCE_DBFS / 10) * float(WINDOW @ WINDOW):
            raise ScoreError(f"the reference is too silent to score (under {_QUIETEST_REFERENCE_DBFS} dBFS)")
        self.kept_frames = np.flatnonzero(energies > loudest * 10 ** (-_DYNAMIC_RANGE_DB / 10))
        if len(self.kept_frames) <= SEGMENT_FRAMES:
            sounding_s = len(self.kept_frames) * third_octaves.HOP / third_octaves.RATE_HZ
            raise ScoreError(
                f"the reference is too short to score: STOI needs 0.4 s that is not silent, "
                f"and it has {sounding_s:.2f} s"
            )
        hops = held or hops_at_10_khz(in_pieces(samples))
        self.envelopes = third_octaves.third_octave_envelopes(hops, self.kept_frames)

    def processed_envelopes(self, samples: Floats) -> Floats:
        """The envelopes of 16 kHz samples that are aligned with the reference."""
        return self.streamed_envelopes(in_pieces(samples), len(samples))

    def streamed_envelopes(self, pieces: Iterable[Floats], sample_count: int) -> Floats:
        if sample_count != self.sample_count:
            raise ScoreError(
                f"the reference has another length: {self.sample_count} samples at {SAMPLE_RATE_HZ} Hz "
                f"against {sample_count}; both must be the same recording, aligned"
            )
        return third_octaves.third_octave_envelopes(hops_at_10_khz(pieces), self.kept_frames)

    def correlate(self, envelopes: Floats, extended: bool) -> float:
        correlate = spectral_correlation if extended else clipped_correlation
        return correlate(self.envelopes, envelopes)


def stoi(clean: Audio, processed: Audio, extended: bool = False) -> float:
    """Predicted intelligibility of `processed`, which must be aligned with `clean` and as long."""
    reference = StoiReference(clean)
    return reference.correlate(reference.processed_envelopes(processed.resampled().samples), extended)
