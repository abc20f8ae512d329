"""No command accepts a flag and ignores it: each flag changes the result, or is refused."""

import ast
import functools
import inspect
import io
import itertools
import shlex
from pathlib import Path
from unittest import mock

import h5py
import pytest
import typer
from helpers import cli

import tonotope as tt
from tonotope.cli import make_app
from tonotope.metrics.interface import standard_metrics

LOSSY, BOTH = "--codec relay-8 --loss-rate 0.3", "--ears both"
# For each flag: a value that differs from its default, and any other flags that it needs in order to act
CHAIN_FLAGS = {
    "--ears": ("both", ""),
    "--channel": ("1", ""),
    "--microphones": ("2", ""),
    "--beamformer": ("fixed", "--microphones 2"),
    "--microphone-spacing-mm": ("8", "--microphones 2 --beamformer fixed"),
    "--strategy": ("cis", ""),
    "--map": ("clinical", ""),
    "--level": ("50", ""),
    "--input-gain-db": ("-9", ""),
    "--set": ("maxima=3", ""),
    "--chain": ("chain.json", ""),
    "--denoise": ("", ""),
    "--denoiser": ("wiener", ""),
    "--denoise-limit-db": ("2", "--denoise"),
    "--denoise-lookahead-ms": ("8", "--denoise"),
    "--plugin": ("halve.py:Halve", ""),
    "--map-left": ("four.toml", BOTH),
    "--map-right": ("four.toml", BOTH),
    "--linked": ("maxima", BOTH),
    "--maxima-from": ("sum", f"{BOTH} --linked maxima"),
    "--two-ear-denoiser": ("missing.safetensors", f"{BOTH} --linked denoiser"),
    "--codec": ("relay-5", ""),
    "--loss-rate": ("0.3", "--codec relay-8"),
    "--bit-error-rate": ("0.02", "--codec relay-8"),
    "--packet-frames": ("16", LOSSY),
    "--burstiness": ("0.8", LOSSY),
    "--seed": ("5", LOSSY),
    "--vocoder": ("noise", ""),
    "--spread-db-per-octave": ("6", ""),
    "--shift-mm": ("1", ""),
    "--dead-electrodes": ("20,19", ""),
    "--listener": ("poor", "--vocoder nerve"),
    "--keep-levels": ("", "--vocoder nerve --map fitting.toml"),
    "--acoustic-ear": ("left", BOTH),
    "--acoustic-hz": ("500", f"{BOTH} --acoustic-ear left"),
    "--residual-hz": ("500", ""),
    "--residual-ear": ("left", f"{BOTH} --residual-hz 500"),
    "--acoustic-gain-db": ("-9", "--residual-hz 500"),
    "--mismatch-ms": ("9", "--residual-hz 500"),
}
FLAGS = CHAIN_FLAGS | {
    "--clean": ("other.wav", "--lag-ms 0"),
    "--lag-ms": ("3", "--clean clean.wav"),
    "--uncoded": ("uncoded.npz", ""),
    "--audio-is": ("vocoded", ""),
    "--transcripts": ("said.csv", ""),
    "--words-model": ("openai/whisper-tiny", ""),
    "--language": ("es", ""),
    "--fitting": ("fitting.toml", ""),
    "--microamperes": ("", ""),
    "--start-s": ("0.2", ""),
    "--end-s": ("0.4", ""),
    "--pcm": ("f32le", ""),
    "--channels": ("4", ""),
    "--speech": ("other.wav", ""),
}
OWN_FLAGS = {
    # Packets of 16 frames are coded in the same blocks as those of 4.
    "encode": {"--packet-frames": ("1", "")},
    "export": {"--format": ("pulses", "")},
    "plot": {"--format": ("svg", "")},
    "import": {"--map": ("fitting.toml", "")},
    "decode": {
        "--loss-rate": ("0.3", ""),
        "--bit-error-rate": ("0.02", ""),
        **{flag: (CHAIN_FLAGS[flag][0], "--loss-rate 0.3") for flag in ("--packet-frames", "--burstiness", "--seed")},
    },
    "channel-vocoder": {
        "--bands": ("4", ""),
        "--spacing": ("log", "--edges-hz 200,900,3000"),
        "--low-hz": ("300", "--edges-hz 200,900,3000"),
        "--high-hz": ("4000", "--edges-hz 200,900,3000"),
        "--edges-hz": ("200,900,3000", ""),
        "--order": ("2", ""),
        "--slope-db-per-octave": ("24", ""),
        "--output-low-hz": ("300", ""),
        "--output-high-hz": ("4000", ""),
        "--output-edges-hz": ("200,900,3000", ""),
        "--shift-mm": ("-1", ""),
        "--envelope": ("hilbert", ""),
        "--envelope-hz": ("30", ""),
        "--envelope-order": ("4", ""),
        "--preemphasis-hz": ("1200", ""),
        "--maxima": ("2", ""),
        "--carrier": ("sine", ""),
        "--f0-hz": ("200", "--carrier harmonic"),
        "--filter-after": ("", ""),
        "--match-bands": ("", ""),
        "--causal": ("", ""),
        "--seed": ("5", "--carrier sine"),
    },
}
# Other tests cover where results go, and the recogniser.
ELSEWHERE = {"--output", "--overwrite", "--json", "--words"}
QUICK = [
    *(f"{job} a.{suffix}" for job in ("vocode", "encode", "export --format mat") for suffix in ("wav", "npz")),
    "stimulate a.wav",
    "vocode a.tnt",
    "vocode a.mat",
    "decode a.tnt",
    "import a.mat",
    "channel-vocoder clean.wav",
    "score a.npz --clean clean.wav --json",
    "score a.wav --clean clean.wav --audio-is vocoded --json",
]
SLOW = [
    "score a.wav --clean clean.wav --audio-is input --json",
    "stream --channels 2",
    "run a.wav --json",
    "plot a.wav",
    "level-differences head.sofa --speech a.wav",
]
HALVE = """
import numpy as np
import tonotope as tt

class Halve(tt.Plugin):
    at = "pattern"

    def open(self, map):
        return lambda frames: np.where(frames < 0, frames, frames / 2)
"""


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory, speech, noisy, write_sofa):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(tmp_path_factory.mktemp("flags"))
        # These pictures and pages only show the other files again, and take most of the time.
        monkeypatch.setattr("tonotope.jobs.level_differences.figure_bytes", lambda _: b"")
        monkeypatch.setattr("tonotope.jobs.run.write_report", lambda *_: None)
        clean, other = speech.samples[4000:16000], noisy.samples[4000:16000]
        tt.write_audio("a.wav", tt.Audio.from_ears(clean, other / 2))
        tt.write_audio("clean.wav", tt.Audio(clean))
        tt.write_audio("other.wav", tt.Audio(other))
        (pattern := tt.ACE().process(tt.Audio(other))).save("a.npz")
        tt.ACE(maxima=4).process(tt.Audio(other)).save("uncoded.npz")
        tt.write_mat("a.mat", pattern)
        Path("a.tnt").write_bytes(tt.load_codec("relay-8").encode(pattern))
        tt.Chain(map=tt.Map(level="none", maxima=3)).save("chain.json")
        Path("halve.py").write_text(HALVE)
        Path("fitting.toml").write_text("threshold_levels = 20\ncomfort_levels = 150")
        Path("four.toml").write_text("maxima = 4")
        with h5py.File(write_sofa(Path("whole.sofa"))) as whole, h5py.File("head.sofa", "w") as one:
            one["Data.SamplingRate"] = whole["Data.SamplingRate"][:]
            for name in ("Data.IR", "SourcePosition"):
                one[name] = whole[name][-1:]
        yield


def commands():
    def leaves(name, command):
        if not hasattr(command, "commands"):
            return {name.strip(): command}
        return {k: v for key, child in command.commands.items() for k, v in leaves(f"{name} {key}", child).items()}

    return leaves("", typer.main.get_command(make_app()))


def content(path):
    """Without the file's own account of its settings, which would change even if they were ignored."""
    if path.suffix in (".npz", ".mat", ".tnt"):
        pattern = tt.read_pattern(path)
        return pattern.magnitudes.tobytes(), repr(pattern.map.fitting)
    return None if path.suffix == ".json" else path.read_bytes()


@functools.cache
def result(line, counter=itertools.count()):  # noqa: B008
    """None if the command is refused."""
    name, *arguments = shlex.split(line)
    out, piped = Path(f"out{next(counter)}"), io.BytesIO()
    arguments += ["-o", out] * (name not in ("score", "stream"))
    pcm = io.BufferedReader(io.BytesIO(Path("a.wav").read_bytes()[44:]))
    with mock.patch("tonotope.cli.stream.sys", stdin=mock.Mock(buffer=pcm), stdout=mock.Mock(buffer=piped)):
        outcome = cli(name, *arguments, ok=None)
    if outcome.status:
        assert "error: " in outcome.err and "Usage" not in outcome.err, outcome.err
        return None
    figures = None
    if name == "score":
        names = [measure.name for metric in standard_metrics() for measure in metric.measures]
        figures = [[row.get(key) for key in names] for row in outcome.json]
    elif name == "run":
        ears = outcome.json.get("ears", {"": outcome.json}).values()
        figures = [(ear["scores"], ear.get("on_air_kbps")) for ear in ears]
    delay = outcome.err.rpartition("delay")[2] if name == "stream" else None
    return figures, delay, piped.getvalue(), {path.name: content(path) for path in out.glob("[!.]*")}


@pytest.mark.parametrize("line", [*QUICK, *(pytest.param(line, marks=pytest.mark.slow) for line in SLOW)])
def test_each_flag_changes_the_result_or_is_refused(line):
    name = line.split()[0]
    flags = [parameter.opts[0] for parameter in commands()[name].params if parameter.opts[0].startswith("--")]
    samples, ignored = FLAGS | OWN_FLAGS.get(name, {}), []
    assert result(line) is not None
    assert set(flags) <= samples.keys() | ELSEWHERE, "give each new flag a row above"
    for flag in set(flags) - ELSEWHERE:
        value, needs = samples[flag]
        is_offered = all(word in flags for word in needs.split() if word.startswith("--"))
        for base in {line, f"{line} {needs}".strip() if is_offered else line}:
            is_given = f"{flag} {value}" in base or (name, flag) == ("level-differences", "--ears")
            if not is_given and (found := result(f"{base} {flag} {value}")) is not None and found == result(base):
                ignored.append(f"{base} {flag} {value}")
    assert not ignored


def test_vocode_takes_every_flag_of_a_chain():
    """So the test above cannot pass by refusing them all."""
    offered = {parameter.opts[0] for parameter in commands()["vocode"].params}
    for flag in offered & CHAIN_FLAGS.keys() - {"--two-ear-denoiser"}:
        value, needs = CHAIN_FLAGS[flag]
        assert result(f"{f'vocode a.wav {needs}'.strip()} {flag} {value}") is not None, flag


@pytest.mark.parametrize("job", ["vocode", "export --format mat", "stimulate"])
@pytest.mark.parametrize("source", ["other.wav", "a.npz"])
def test_a_codec_gives_what_its_stream_decodes_to(job, source):
    if (job, source) != ("stimulate", "a.npz"):
        cli("encode", source, "--codec", "relay-8", "-o", "streams", "--overwrite")
        coded = result(f"{job} {source} --codec relay-8")
        decoded = result(f"{job.replace('stimulate', 'decode')} streams/{Path(source).stem}.tnt")
        assert coded is not None and coded == decoded


def test_every_other_command_reads_each_of_its_parameters():
    """Training, benchmarks and servers are too slow to run once for each flag."""
    for name, command in commands().items():
        function = inspect.unwrap(command.callback)
        (tree,) = ast.parse(inspect.getsource(function).strip()).body
        read = {node.id for line in tree.body for node in ast.walk(line) if isinstance(node, ast.Name)}
        assert set(inspect.signature(function).parameters) <= read, name
