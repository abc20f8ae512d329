"""Every public function and every command, on 3 s and on 10 min of speech. Prints Markdown.

python scripts/benchmark_jobs.py [FOLDER OF RECORDINGS]
"""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from benchmark_startup import IMPORTS, processor_seconds
from threadpoolctl import threadpool_limits

import tonotope as tt
from tonotope.cli.run import SAMPLE

DURATIONS_S = (3, 600)
YARDSTICK = "`vocode`, sine"
# In the order in which they need each other's files. Each writes to a folder of its own name.
COMMANDS = [
    "run noisy.wav --clean clean.wav -o run",
    "stimulate noisy.wav -o stimulate",
    "stimulate noisy.wav --denoise -o denoised",
    "encode noisy.wav -o encode",
    "decode encode/noisy.tnt -o decode",
    *(f"vocode noisy.wav --vocoder {name} -o {name}" for name in ("sine", "noise", "pulse", "asci")),
    "channel-vocoder noisy.wav -o channels",
    "export stimulate/noisy.npz --format pulses -o pulses",
    "export stimulate/noisy.npz --format mat -o mat",
    "import pulses/noisy.csv --map research -o from-pulses",
    "import mat/noisy.mat -o from-mat",
    "stream --codec default < noisy.raw",
    "score stimulate/noisy.npz --clean clean.wav",
    "plot stimulate/noisy.npz -o plot",
    "info stimulate/noisy.npz",
]
COMMANDS_WITHOUT_INPUT = ["--help", "codecs", "map", "listen init experiment"]
Job = Callable[[], object]


def write_inputs(recordings: list[Path], duration_s: int, folder: Path) -> None:
    pieces, count = [], duration_s * 16000
    for path in itertools.cycle(recordings):
        if sum(map(len, pieces)) >= count:
            break
        pieces.append(tt.read_audio(path).samples)
    clean = np.concatenate(pieces)[:count]
    noisy = clean + 0.3 * clean.std() * np.random.default_rng(0).standard_normal(count)
    for name, samples in (("clean", clean), ("noisy", noisy)):
        tt.write_audio(folder / f"{name}.wav", tt.Audio(0.9 * samples / np.abs(samples).max()))
    (folder / "noisy.raw").write_bytes((tt.read_audio(folder / "noisy.wav").samples * 32767).astype("<i2").tobytes())


def functions(folder: Path) -> dict[str, Job]:
    clean, noisy = tt.read_audio(folder / "clean.wav"), tt.read_audio(folder / "noisy.wav")
    pattern, scorer = tt.ACE().process(noisy), tt.VstoiScorer(clean)
    halved = pattern.with_magnitudes(pattern.magnitudes / 2)
    chain = tt.Chain(map=tt.load_map().replace(level="none"), codec="default")

    def live() -> None:
        running = tt.LiveChain(chain)
        for start in range(0, len(noisy.samples), 1600):
            running.push(noisy.samples[start : start + 1600])

    jobs: dict[str, Job] = {
        "`read_audio`": lambda: tt.read_audio(folder / "noisy.wav"),
        "`write_audio`": lambda: tt.write_audio(folder / "written.wav", noisy),
        "`ACE`": lambda: tt.ACE().process(noisy),
        "`ACE`, clinical map": lambda: tt.ACE(tt.load_map("clinical")).process(noisy),
        "`ACE`, denoised": lambda: tt.ACE(denoise=True).process(noisy),
        "`CIS`": lambda: tt.CIS().process(noisy),
        "`CISE`": lambda: tt.CISE().process(noisy),
        "`CISF`": lambda: tt.CISF().process(noisy),
    }
    for name in ("default", "vq-dae-12", "dpcm-2"):
        codec = tt.load_codec(name)
        stream = codec.encode(pattern)
        jobs[f"`encode`, {codec.name}"] = lambda codec=codec: codec.encode(pattern)
        jobs[f"`decode`, {codec.name}"] = lambda codec=codec, stream=stream: codec.decode(stream)
    for name in ("sine", "noise", "pulse", "asci"):
        jobs[f"`vocode`, {name}"] = lambda name=name: tt.vocode(pattern, name, audio=noisy)
    return jobs | {
        "`ChannelVocoder`": lambda: tt.ChannelVocoder().process(noisy),
        "`Chain`, coded": lambda: chain.process(noisy),
        "`LiveChain`, coded, 0.1 s a push": live,
        "`stoi`": lambda: tt.stoi(clean=clean, processed=noisy),
        "`vstoi`": lambda: tt.vstoi(clean=clean, pattern=pattern),
        "`VstoiScorer`": lambda: scorer(pattern),
        "`fidelity`": lambda: tt.fidelity(pattern, halved),
        "`Pattern.save`": lambda: pattern.save(folder / "saved.npz"),
        "`load_pattern`": lambda: tt.load_pattern(folder / "saved.npz"),
        "`to_pulses`": lambda: tt.to_pulses(pattern),
        "`write_pulses`": lambda: tt.write_pulses(folder / "saved.csv", pattern),
        "`read_pattern`, pulses": lambda: tt.read_pattern(folder / "saved.csv", pattern.map),
        "`write_mat`": lambda: tt.write_mat(folder / "saved.mat", pattern),
        "`read_pattern`, MATLAB": lambda: tt.read_pattern(folder / "saved.mat", pattern.map),
        "`write_deepace`": lambda: tt.write_deepace(folder / "deepace.mat", pattern),
    }


def best_seconds(job: Job, rounds: int) -> float:
    times_s = []
    for _ in range(rounds):
        start = time.process_time()
        job()
        times_s.append(time.process_time() - start)
    return min(times_s)


def print_functions(short: Path, long: Path) -> None:
    short_s = {name: best_seconds(job, 4) for name, job in functions(short).items()}
    long_s = {name: best_seconds(job, 3 if name == YARDSTICK else 1) for name, job in functions(long).items()}
    print("| function | 3 s (ms) | 10 min (ms) | 10 min, in sine vocoders |\n|---|--:|--:|--:|")
    for name, seconds in long_s.items():
        print(f"| {name} | {1000 * short_s[name]:.1f} | {1000 * seconds:.0f} | {seconds / long_s[YARDSTICK]:.1f} |")
    print("\n| function without a recording | ms |\n|---|--:|")
    for name, job in {
        "load_map": tt.load_map,
        "load_codec": tt.load_codec,
        "check_codec": lambda: tt.check_codec(tt.load_codec()),
    }.items():
        print(f"| `{name}` | {1000 * best_seconds(job, 2):.1f} |")


def command_seconds(command: str, folder: Path) -> float:
    arguments, _, source = command.partition(" < ")
    typed = (folder / source).read_bytes() if source else b""
    return processor_seconds("-m", "tonotope", *arguments.split(), cwd=folder, input=typed)


def print_commands(short: Path, long: Path) -> None:
    imports_s = min(processor_seconds("-c", IMPORTS) for _ in range(3))
    print(f"\nCommands include their start. Importing Numba, `scipy.signal` and pyplot takes {imports_s:.2f} s.\n")
    print("| command | 3 s (s) | 10 min (s) |\n|---|--:|--:|")
    for command in COMMANDS:
        times = " | ".join(f"{command_seconds(command, folder):.1f}" for folder in (short, long))
        print(f"| `{command.partition(' -o ')[0]}` | {times} |", flush=True)
    for command in COMMANDS_WITHOUT_INPUT:
        print(f"| `{command}` | {command_seconds(command, short):.1f} | |")


def main(source: Path | None = None) -> None:
    recordings = [SAMPLE]
    if source:
        recordings = sorted(path for path in source.rglob("*") if path.suffix in (".wav", ".flac", ".opus", ".ogg"))
    with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
        for duration_s, folder in zip(DURATIONS_S, (short, long), strict=True):
            write_inputs(recordings, duration_s, Path(folder))
        # The functions come first, so that the commands find their kernels compiled.
        print_functions(Path(short), Path(long))
        print_commands(Path(short), Path(long))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(Path, sys.argv[1:]))
