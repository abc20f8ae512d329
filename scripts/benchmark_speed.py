"""Speed as ratios in one run, on one thread and 10 s of audio. Prints Markdown.

python scripts/benchmark_speed.py [RECORDING]
"""

import ctypes
import ctypes.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import pystoi
import scipy.signal
from threadpoolctl import threadpool_limits

import tonotope as tt
from tonotope.cli.run import SAMPLE
from tonotope.numerics.internals.instructions import register_bits
from tonotope.strategies.filter_bank import CisFilters, design_filters

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import plain_numpy

SAMPLE_COUNT = 160_000
# The tables are whole, but a figure in them is under the one required.
FELL_SHORT_STATUS = 3
AVX2_ALONE = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
# Windows counts processor time only in steps of 16 ms.
CLOCK = time.perf_counter if sys.platform == "win32" else time.process_time


def race(ours: Callable[[], object], theirs: Callable[[], object], rounds: int = 15) -> tuple[float, float]:
    """The best processor time of each, taking turns so that both meet the same machine."""
    times_s = []
    for job in [ours, theirs] * rounds:
        start = CLOCK()
        job()
        times_s.append(CLOCK() - start)
    return min(times_s[0::2]), min(times_s[1::2])


def opus_round_trip(samples: np.ndarray) -> Callable[[], None]:
    """libopus itself, since PyAV's packets and frames would flatter us. 32 kbit/s, 5 ms, default complexity."""
    bundled = sorted(Path(av.__file__).parents[1].glob("av.libs/libopus*"))
    opus = ctypes.CDLL(str(bundled[0]) if bundled else ctypes.util.find_library("opus"))
    opus.opus_encoder_create.restype = opus.opus_decoder_create.restype = ctypes.c_void_p
    application_audio, set_bitrate = 2049, 4002
    encoder = ctypes.c_void_p(opus.opus_encoder_create(16000, 1, application_audio, None))
    decoder = ctypes.c_void_p(opus.opus_decoder_create(16000, 1, None))
    opus.opus_encoder_ctl(encoder, set_bitrate, 32000)
    frames = [(ctypes.c_float * 80)(*frame) for frame in samples.reshape(-1, 80)]
    packet, output = ctypes.create_string_buffer(1000), (ctypes.c_float * 80)()

    def round_trip() -> None:
        for frame in frames:
            size = opus.opus_encode_float(encoder, frame, 80, packet, 1000)
            if opus.opus_decode_float(decoder, packet, size, output, 80, 0) != 80:
                raise RuntimeError("libopus failed")

    return round_trip


def scipy_cis(filters: CisFilters, samples: np.ndarray) -> np.ndarray:
    emphasised = scipy.signal.sosfilt(filters.preemphasis, samples)
    bands = [np.abs(scipy.signal.sosfilt(sections, emphasised)) for sections in filters.band_passes]
    return scipy.signal.sosfilt(filters.low_pass, bands)


def push_times_us(push: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> tuple[list, np.ndarray]:
    outputs, times_ns = [], []
    for value in inputs:
        start = time.perf_counter_ns()
        outputs.append(push(value))
        times_ns.append(time.perf_counter_ns() - start)
    return outputs, np.percentile(times_ns, [50, 99.9]) / 1000


def speech_and_mixture(recording: str | Path) -> tuple[np.ndarray, np.ndarray]:
    speech = np.resize(tt.read_audio(recording).samples, SAMPLE_COUNT).astype(float)
    mixture = speech + 0.3 * speech.std() * np.random.default_rng(0).standard_normal(SAMPLE_COUNT)
    return speech, mixture / np.abs(mixture).max()


def file_round_trip(name: str, samples: np.ndarray) -> Callable[[], object]:
    ace, codec, audio = tt.ACE(), tt.load_codec(name).for_packets(4), tt.Audio(samples)
    return lambda: codec.decode(codec.encode(ace.process(audio)))


def packet_round_trip(name: str, packet_frames: int, samples: np.ndarray) -> Callable[[], None]:
    codec, frames = tt.load_codec(name), tt.ACE().process(tt.Audio(samples)).magnitudes
    sender, receiver = tt.Sender(codec, packet_frames), tt.Receiver(codec, packet_frames)
    pieces = np.split(frames, range(packet_frames, len(frames), packet_frames))

    def round_trip() -> None:
        for piece in pieces:
            for packet in sender.push(piece):
                receiver.push(packet)

    return round_trip


def opus_races(samples: np.ndarray) -> list[tuple[str, float, float]]:
    in_packets, single = (tt.load_codec().for_packets(size).name for size in (4, 1))
    jobs = {
        f"`{in_packets}` live, in packets of 4 frames": packet_round_trip(in_packets, 4, samples),
        f"`{single}` live, frame by frame": packet_round_trip(single, 1, samples),
        f"ACE, `{in_packets}` there and back, in packets of 4 frames": file_round_trip(in_packets, samples),
    }
    return [(job, *race(ours, opus_round_trip(samples), rounds=7)) for job, ours in jobs.items()]


def opus_races_for_avx2(recording: str | Path) -> list[tuple[str, float, float]]:
    """In a process of its own, since Numba picks its instructions once."""
    command = [sys.executable, __file__, "--opus-only", recording]
    return json.loads(subprocess.run(command, env=os.environ | AVX2_ALONE, stdout=subprocess.PIPE, check=True).stdout)


def print_row(job: str, rival: str, required: float | None, our_s: float, their_s: float) -> None:
    print(f"| {job} | {1000 * our_s:.1f} | {rival} | {1000 * their_s:.1f} | {their_s / our_s:.2f} | {required or ''} |")


def main(recording: str | Path = SAMPLE) -> None:
    speech, mixture = speech_and_mixture(recording)
    clean, noisy = tt.Audio(speech), tt.Audio(mixture)
    ace, denoising, cis, codec, scorer = (
        tt.ACE(),
        tt.ACE(denoise=True),
        tt.CIS(),
        tt.load_codec(),
        tt.VstoiScorer(clean),
    )
    pattern, filters = ace.process(noisy), design_filters(cis.map.analysis)
    plain_scorer = plain_numpy.vstoi_scorer(speech)
    if abs(plain_scorer(pattern.magnitudes) - scorer(pattern)) > 1e-4:
        sys.exit("the two scorers disagree")
    races = [
        (
            "`stoi`",
            "pystoi",
            12,
            lambda: tt.stoi(clean=clean, processed=noisy),
            lambda: pystoi.stoi(speech, mixture, 16000),
        ),
        (
            "`VstoiScorer`",
            "plain NumPy that also prepares the clean side once",
            40,
            lambda: scorer(pattern),
            lambda: plain_scorer(pattern.magnitudes),
        ),
        ("ACE", "plain NumPy", 4, lambda: ace.process(noisy), lambda: plain_numpy.ace(mixture)),
        ("CIS", "its filters in `sosfilt`", 1, lambda: cis.process(noisy), lambda: scipy_cis(filters, mixture)),
        ("ACE with the denoiser", "ACE alone", None, lambda: denoising.process(noisy), lambda: ace.process(noisy)),
    ]
    print(f"Kernels are compiled for this processor's vectors of {register_bits()} bits.\n")
    print("| job | ms | against | ms | times as fast | required |\n|---|--:|---|--:|--:|--:|")
    too_slow = False
    for job, rival, required, ours, theirs in races:
        our_s, their_s = race(ours, theirs)
        print_row(job, rival, required, our_s, their_s)
        too_slow |= their_s / our_s < (required or 0)
    for job, *times_s in opus_races(mixture):
        required = 1 if "live, in packets" in job and register_bits() == 256 else None
        print_row(job, "libopus", required, *times_s)
        too_slow |= times_s[1] / times_s[0] < (required or 0)
    for job, *times_s in opus_races_for_avx2(recording) if register_bits() > 256 else ():
        required = 1 if "live, in packets" in job else None
        print_row(f"{job}, compiled for AVX2 alone", "libopus", required, *times_s)
        too_slow |= times_s[1] / times_s[0] < (required or 0)
    words, encoder_us = push_times_us(codec.encoder().push, pattern.magnitudes)
    _, decoder_us = push_times_us(codec.decoder().push, words)
    print("\n| live `push`, in a frame of 1125 µs | median (µs) | 99.9th percentile (µs) |\n|---|--:|--:|")
    for end, (median, tail) in (("encoder", encoder_us), ("decoder", decoder_us)):
        print(f"| `{codec.name}` {end} | {median:.0f} | {tail:.0f} |")
    if too_slow:
        print("a job is slower than required", file=sys.stderr)
        sys.exit(FELL_SHORT_STATUS)


if __name__ == "__main__":
    with threadpool_limits(1):
        if sys.argv[1:2] == ["--opus-only"]:
            samples = speech_and_mixture(sys.argv[2])[1]
            print(json.dumps(opus_races(samples)))
        else:
            main(*sys.argv[1:])
