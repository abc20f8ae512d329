"""The filter bank of CIS, as Tochetto, Milone, Rufiner and Aronson describe it.

pre-emphasis -> band-pass bank -> full-wave rectifier -> low-pass -> RMS over two hops
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.maps.analyses import FilterAnalysis
from tonotope.numerics.compiling import inlined, kernel

Doubles = NDArray[np.float64]


class CisFilters(NamedTuple):
    """Butterworth filters as second-order sections, in SciPy's layout."""

    preemphasis: Doubles  # (1, 6)
    band_passes: Doubles  # (bands, 3, 6)
    low_pass: Doubles  # (1, 6)


def design_filters(analysis: FilterAnalysis) -> CisFilters:
    import scipy.signal  # It takes a second, which ACE's users need not wait.

    def butterworth(order: int, edges_hz: Any, kind: str) -> Doubles:
        return np.asarray(scipy.signal.butter(order, edges_hz, kind, fs=SAMPLE_RATE_HZ, output="sos"))

    return CisFilters(
        butterworth(2, analysis.preemphasis_hz, "highpass"),
        np.array([butterworth(3, band, "bandpass") for band in pairwise(analysis.edges_hz)]),
        butterworth(2, analysis.envelope_cutoff_hz, "lowpass"),
    )


def mean_delay_samples(filters: CisFilters, analysis: FilterAnalysis) -> int:
    """A pattern has one delay for all bands, though the narrow low ones lag the most."""
    import scipy.signal

    def group_delay(sections: Doubles, frequency_hz: float) -> float:
        _, (below, above) = scipy.signal.sosfreqz(sections, [frequency_hz, frequency_hz + 0.1], fs=SAMPLE_RATE_HZ)
        return float(np.angle(below / above) / (2 * np.pi * 0.1) * SAMPLE_RATE_HZ)

    bands = zip(filters.band_passes, analysis.centres_hz, strict=True)
    filter_delays = [group_delay(np.vstack([filters.preemphasis, band]), centre) for band, centre in bands]
    return round(float(np.mean(filter_delays)) + group_delay(filters.low_pass, 1) + analysis.hop_samples)


class FilterAnalyser:
    def __init__(self, filters: CisFilters, hop_samples: int) -> None:
        chains = np.array([np.vstack([filters.preemphasis, band, filters.low_pass]) for band in filters.band_passes])
        # Bands come last, so that the kernel filters them side by side.
        self._sections = np.ascontiguousarray(chains.transpose(1, 2, 0))
        self._memory = np.zeros((len(self._sections), 2, len(chains)))
        self._last_hop_energy = np.zeros(len(chains))
        self._hop_samples = hop_samples

    def push(self, samples: Floats) -> Floats:
        return _amplitudes(samples, self._hop_samples, self._sections, self._memory, self._last_hop_energy)


@inlined
def _biquad(values: Doubles, sections: Doubles, memory: Doubles, index: int) -> None:
    for band in range(len(values)):
        # The offset keeps a long silence from decaying into slow subnormal numbers.
        x = values[band] + 1e-60
        y = sections[index, 0, band] * x + memory[index, 0, band]
        memory[index, 0, band] = sections[index, 1, band] * x - sections[index, 4, band] * y + memory[index, 1, band]
        memory[index, 1, band] = sections[index, 2, band] * x - sections[index, 5, band] * y
        values[band] = y


@kernel
def _amplitudes(samples: Floats, hop: int, sections: Doubles, memory: Doubles, last_energy: Doubles) -> Floats:
    band_count = len(last_energy)
    amplitudes = np.empty((len(samples) // hop, band_count), np.float32)
    values, energy = np.empty(band_count), np.empty(band_count)
    for frame in range(len(amplitudes)):
        energy[:] = 0
        for sample in range(frame * hop, (frame + 1) * hop):
            values[:] = samples[sample]
            for index in range(4):
                _biquad(values, sections, memory, index)
            for band in range(band_count):
                values[band] = abs(values[band])
            _biquad(values, sections, memory, 4)
            for band in range(band_count):
                energy[band] += values[band] * values[band]
        for band in range(band_count):
            amplitudes[frame, band] = np.sqrt((last_energy[band] + energy[band]) / (2 * hop))
            last_energy[band] = energy[band]
    return amplitudes
