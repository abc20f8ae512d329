"""The figures of docs/channel-vocoder.md, as Markdown. It needs the corpus in TONOTOPE_DATA.

python scripts/benchmark_channel_vocoder.py [--words]
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
from threadpoolctl import threadpool_limits

import tonotope as tt
from tonotope.scenes.corpus import open_corpus

Sentence = tuple[tt.Audio, str]


def scipy_vocoder(vocoder: tt.ChannelVocoder, rate: int) -> Callable[[np.ndarray], np.ndarray]:
    """The same zero-phase filters through SciPy, designed once, for sine and noise carriers."""

    def butterworth(order: int, corners: Sequence[float], kind: str) -> np.ndarray:
        return scipy.signal.butter(order, np.squeeze(np.arctan(corners)) * 2 / np.pi, kind, output="sos")

    def widening(order: int) -> float:
        return (2**0.5 - 1) ** (-0.5 / order)

    def twice(sections: np.ndarray, values: np.ndarray) -> np.ndarray:
        # sosfiltfilt does the same, and is slower since it also pads and finds initial states.
        return scipy.signal.sosfilt(sections, scipy.signal.sosfilt(sections, values)[::-1])[::-1]

    order, bands, rng = vocoder.envelope_order, [], np.random.default_rng(0)
    low_pass = butterworth(order, [np.tan(np.pi * vocoder.envelope_hz / rate) * widening(order)], "lowpass")
    for edges_hz in pairwise(vocoder.analysis_edges_hz):
        low, high = np.tan(np.pi * np.array(edges_hz) / rate)
        half = (high - low) * widening(vocoder.band_order) / 2
        middle = np.sqrt(half**2 + low * high)
        bands.append((butterworth(vocoder.band_order, [middle - half, middle + half], "bandpass"), edges_hz))

    def process(samples: np.ndarray) -> np.ndarray:
        count, output = len(samples), np.zeros(len(samples))
        for sections, (low_hz, high_hz) in bands:
            band = twice(sections, samples)
            if vocoder.envelope == "hilbert":
                band = scipy.signal.hilbert(band, scipy.fft.next_fast_len(count))[:count]
            rectified = np.maximum(band, 0) if vocoder.envelope == "half-wave" else np.abs(band)
            if vocoder.carrier == "sine":
                carrier = np.sin(2 * np.pi * np.sqrt(low_hz * high_hz) / rate * np.arange(count))
            else:
                carrier = twice(sections, rng.random(count) - 0.5)
                carrier /= carrier.std()
            modulated = np.maximum(twice(low_pass, rectified), 0) * carrier
            output += twice(sections, modulated) if vocoder.filter_after else modulated
        return output * (samples.std() / np.sqrt(np.mean(output**2)))

    return process


def sentences(corpus: Path, count: int) -> list[Sentence]:
    """Spread evenly over the test split."""
    utterances = open_corpus(corpus).utterances("test")
    chosen = [utterances[index] for index in np.linspace(0, len(utterances) - 1, count).astype(int)]
    return [(tt.read_audio(utterance.path), utterance.transcript) for utterance in chosen]


def words_right(spoken: list[Sentence], band_counts: Sequence[int | None]) -> list[float]:
    """With the default noise vocoder, or with none."""
    recogniser, shares = tt.Recogniser(), []
    for bands in band_counts:
        heard = [(tt.ChannelVocoder(bands=bands).process(audio) if bands else audio, text) for audio, text in spoken]
        shares.append(sum(recogniser.judge(heard)).measures()["words_right"])
    return shares


def print_speeds(audios: list[tt.Audio]) -> None:
    print(f"{len(audios)} sentences, {sum(audio.duration_s for audio in audios):.0f} s in all\n")
    print("| settings | Tonotope, s | SciPy, s | times as fast |\n|---|---|---|---|")
    for settings in ({}, {"bands": 4}, {"bands": 16}, {"carrier": "sine"}, {"envelope": "hilbert"}):
        vocoder = tt.ChannelVocoder(**settings)
        theirs, times_s = scipy_vocoder(vocoder, 16000), np.zeros(3)
        vocoder.process(audios[0])
        for audio in audios:
            times_s[0] += time.process_time()
            vocoder.process(audio)
            times_s[1] += time.process_time()
            theirs(audio.samples)
            times_s[2] += time.process_time()
        our_s, their_s = np.diff(times_s)
        print(f"| {vocoder} | {our_s:.2f} | {their_s:.2f} | {their_s / our_s:.1f} |", flush=True)


def print_words(spoken: list[Sentence]) -> None:
    band_counts = [2, 4, 6, 8, 16, None]
    print("| bands |", " | ".join(str(bands or "unprocessed") for bands in band_counts), "|")
    print("|---" * (len(band_counts) + 1) + "|")
    print("| words right |", " | ".join(f"{share:.0%}" for share in words_right(spoken, band_counts)), "|")


if __name__ == "__main__":
    corpus = Path(os.environ["TONOTOPE_DATA"])
    with threadpool_limits(1):
        if "--words" in sys.argv:
            print_words(sentences(corpus, 12))
        else:
            print_speeds([audio for audio, _ in sentences(corpus, 200)])
