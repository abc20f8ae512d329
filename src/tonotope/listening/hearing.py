"""How the machine listener hears: pictures of speech to match, and an auditory filter bank."""

import functools
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats

HOP_SAMPLES = 160
# The SNR at which the machine learns speech whose SNR will adapt
TEMPLATE_SNR_DB = 10
_FRAME_SAMPLES, _MOST_SHIFT_FRAMES = 400, 12
_EDGE_BINS = np.rint(np.geomspace(200, 7000, 19) * _FRAME_SAMPLES / SAMPLE_RATE_HZ).astype(int)
# Added to each similarity, so that close calls go either way as they do with people.
_DECISION_NOISE = 0.01
_FILTER_COUNT, _EXCITATION_RANGE_DB = 64, 50
Picture = NDArray[np.float64]
Key = TypeVar("Key")


def picture(sound: Floats, lead_in_samples: int) -> Picture:
    """Compressed band energies after the lead-in, less those of the lead-in's noise."""
    lead_frames = round(lead_in_samples / HOP_SAMPLES)
    loudness = np.add.reduceat(_powers(sound, _FRAME_SAMPLES), _EDGE_BINS, axis=1)[:, :-1] ** 0.3
    return np.asarray(loudness[lead_frames:] - (loudness[:lead_frames].mean(axis=0) if lead_frames else 0))


def similarity(heard: Picture, template: Picture) -> float:
    """The cosine between two pictures of one size, at the best of small shifts in time."""
    shifted = sliding_window_view(np.pad(heard, ((_MOST_SHIFT_FRAMES,) * 2, (0, 0))), template.shape)[:, 0]
    products = np.einsum("sfb,fb->s", shifted, template)
    return float(products.max() / (np.linalg.norm(heard) * np.linalg.norm(template) + 1e-12))


def decide(similarities: Mapping[Key, float], rng: np.random.Generator) -> Key:
    return max(similarities, key=lambda key: similarities[key] + rng.normal(0, _DECISION_NOISE))


def excitation_db(sound: Floats, frame_samples: int) -> Picture:
    """Frames by auditory filters, below the loudest."""
    powers = _powers(sound, frame_samples) @ _auditory_filters(frame_samples)
    return np.asarray(10 * np.log10(powers / powers.max() + 10 ** (-_EXCITATION_RANGE_DB / 10)))


def _powers(sound: Floats, frame_samples: int) -> Picture:
    """Two ears' powers add."""
    frames = sliding_window_view(np.atleast_2d(sound), frame_samples, axis=1)[:, ::HOP_SAMPLES]
    return np.asarray((np.abs(np.fft.rfft(frames * np.hanning(frame_samples))) ** 2).sum(axis=0))


@functools.cache
def _auditory_filters(frame_samples: int) -> Picture:
    """The power gains of rounded exponentials, each one ERB wide (Glasberg and Moore, 1990)."""
    centres_hz = np.geomspace(150, 7000, _FILTER_COUNT)
    frequencies_hz = np.fft.rfftfreq(frame_samples, 1 / SAMPLE_RATE_HZ)[:, None]
    distances = 4 * np.abs(frequencies_hz - centres_hz) / (24.7 * (1 + 0.00437 * centres_hz))
    return np.asarray((1 + distances) * np.exp(-distances))
