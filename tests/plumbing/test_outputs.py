import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import typer
from helpers import SAMPLE, cli, refusal

import tonotope as tt
from tonotope.cli import make_app
from tonotope.plumbing.files import write_text
from tonotope.plumbing.outputs import RECORD_NAME, Outputs

# They write no file, only add notes to a database, or refuse any folder that is not their own.
REPLACE_NOTHING = {
    "stream",
    "score",
    "info",
    "map",
    "predict",
    "studio",
    "listen correct",
    "listen exclude",
    "corpus get",
}
# With a file that each writes. Those that are too slow to run twice are only seen to refuse.
QUICK = {
    "run a.wav -o out": "out/decoded.wav",
    "stimulate a.wav -o out": "out/a.npz",
    "encode a.npz -o out": "out/a.tnt",
    "decode a.tnt -o out": "out/a.npz",
    "vocode a.npz -o out": "out/a.wav",
    "channel-vocoder a.wav -o out": "out/a.wav",
    "export a.npz --format mat -o out": "out/a.mat",
    "import a.mat -o out": "out/a.npz",
    "plot a.npz -o out": "out/a.png",
    "neurogram a.npz --format npz -o out": "out/a.nerve.npz",
    "level-differences DATA/hrir/office.sofa --speech a.wav -o out": "out/level-differences.png",
    "scenes --data DATA --count 1 -o out": "out/noisy/test000.wav",
    "benchmark --data DATA --count 2 --conditions dpcm-2 --workers 1 -o out": "out/report.html",
}
SLOW = {
    "train vq-dae-15 --data DATA -o out": "out/vq-dae-15.safetensors",
    "codecs --test-vectors out": "out/tables/4/taps.csv",
    "search --data DATA -o out": "out/best.toml",
    "reproduce hinrichs --quick -o out": "out/report.html",
    "reproduce tochetto --quick -o out": "out/report.html",
    "polar-patterns -o out": "out/polar-patterns.png",
}
HOLD_A_SCRATCH_FILE = """
import sys
from tonotope.plumbing.files import atomic_path
with atomic_path(sys.argv[1]) as scratch:
    scratch.write_text("slow")
    print(flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, speech):
    monkeypatch.chdir(tmp_path)
    tt.write_audio("a.wav", short := tt.Audio(speech.samples[:20000]))
    (pattern := tt.ACE().process(short)).save("a.npz")
    tt.write_mat("a.mat", pattern)
    Path("a.tnt").write_bytes(tt.load_codec().encode(pattern))


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_keeps(path, *arguments):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("mine")
    before = files()
    line = cli(*arguments, ok=False).err.splitlines()[-1]
    assert Path(path).name in line and "--overwrite" in line and files() == before


def test_every_command_that_writes_has_overwrite():
    def leaves(name, command):
        if not hasattr(command, "commands"):
            return {name.strip(): command}
        return {k: v for key, child in command.commands.items() for k, v in leaves(f"{name} {key}", child).items()}

    commands = leaves("", typer.main.get_command(make_app()))
    without = {name for name, command in commands.items() if "overwrite" not in [p.name for p in command.params]}
    assert without <= REPLACE_NOTHING
    tried = {" ".join(line.split()[: 1 + line.startswith("reproduce")]) for line in QUICK | SLOW}
    assert {name for name in commands.keys() - without if not name.startswith("listen")} == tried


@pytest.mark.parametrize("line", QUICK | SLOW)
@pytest.mark.slow
def test_a_command_replaces_only_its_own_unchanged_files(corpus, line):
    arguments, path = [word.replace("DATA", str(corpus)) for word in line.split()], Path((QUICK | SLOW)[line])
    assert_keeps(path, *arguments)
    if line in QUICK:
        cli(*arguments, "--overwrite")
        assert path.read_bytes() != b"mine"
        cli(*arguments)
        assert_keeps(path, *arguments)


@pytest.mark.slow
def test_listening_commands_replace_only_their_own_unchanged_files():
    assert_keeps("test/experiment.toml", "listen", "init", "test", "--short")
    cli("listen", "init", "test", "--short", "--overwrite")
    manifest = cli("listen", "prepare", "test").out.strip()
    cli("listen", "simulate", "test", "--listeners", 1)
    for path, *arguments in (
        (manifest, "prepare", "test"),
        ("test/machine-results/trials.csv", "results", "test", "--machine"),
        ("test/machine-answers.sqlite", "simulate", "test", "--listeners", 1),
    ):
        assert_keeps(path, "listen", *arguments)
        cli("listen", *arguments, "--overwrite")
        cli("listen", *arguments)


def test_steps_in_one_folder_keep_the_recording_and_the_uncoded_pattern():
    shutil.copy(SAMPLE, "speech.wav")
    cli("stimulate", "speech.wav", "-o", ".")
    cli("encode", "speech.npz", "-o", ".")
    before = files()
    assert "speech.wav exists already" in refusal("vocode", "speech.npz", "-o", ".")
    assert "speech.npz exists already" in refusal("decode", "speech.tnt", "-o", ".")
    Path("linked").mkdir()
    os.link("speech.wav", "linked/speech.wav")
    for folder in (".", "linked"):
        assert "would replace an input" in refusal("vocode", "speech.wav", "-o", folder, "--overwrite")
    assert before.items() <= files().items()


@pytest.mark.parametrize(
    "line",
    [
        line
        for line in QUICK
        if line.split()[0] in ("run", "stimulate", "encode", "vocode", "channel-vocoder", "export", "plot")
    ],
)
def test_another_recording_of_the_same_name_does_not_replace_the_first_one_s_result(line, speech):
    command, _, *flags = line.split()
    tt.write_audio("other/a.wav", tt.Audio(speech.samples[20000:30000]))
    cli(command, "a.wav", *flags)
    first = files("out")
    assert "result of another input" in refusal(command, "other/a.wav", *flags) and files("out") == first
    cli(command, "a.wav", *flags, *(["--bands", 4] if command == "channel-vocoder" else ["--map", "clinical"]))
    assert files("out") != first
    cli(command, "other/a.wav", *flags, "--overwrite")


def test_another_format_does_not_replace_an_export():
    cli("export", "a.npz", "--format", "mat", "-o", "out")
    first = files("out")
    assert "--overwrite" in refusal("export", "a.npz", "--format", "deepace", "-o", "out") and files("out") == first
    cli("export", "a.npz", "--format", "deepace", "-o", "out", "--overwrite")


def test_two_ears_files_are_both_written_or_neither(speech):
    tt.write_audio("both.wav", tt.Audio.from_ears(speech, speech))
    cli("stimulate", "both.wav", "--ears", "both", "-o", "out")
    before = files("out")
    with mock.patch("os.fsync", side_effect=[None, OSError(errno.EIO, "Input/output error")]):
        cli("stimulate", "both.wav", "--ears", "both", "--map", "clinical", "-o", "out", ok=False)
    assert files("out") == before


def test_a_file_that_appears_during_the_work_is_kept():
    with Outputs("step").writing([Path("late")]), pytest.raises(tt.TonotopeError, match="exists already"):
        Path("late").write_text("mine")
        write_text("late", "ours")
    assert Path("late").read_text() == "mine"


def test_the_record_survives_a_torn_line_a_concurrent_run_a_failed_rename_and_a_move():
    first, second, path = Outputs("step"), Outputs("step"), Path("out/a")
    for text, outputs in (("1", first), ("2", second), ("3", first)):
        with outputs.writing([path]):
            write_text(path, text)
        with Path("out", RECORD_NAME).open("a") as record:
            record.write('["step", "a", "0f')
    with first.writing([path]), mock.patch.object(Path, "replace", side_effect=OSError), pytest.raises(OSError):
        write_text(path, "4")
    write_text("out/b", "3")
    shutil.copytree("out", "moved")
    assert Outputs("step").written_in(Path("moved")) == [Path("moved/a")]
    assert Outputs("other").written_in(Path("moved")) == []


@pytest.mark.parametrize("is_killed", [True, False])
def test_scratch_files_of_killed_runs_are_cleared_and_those_of_live_ones_kept(is_killed):
    command = [sys.executable, "-c", HOLD_A_SCRATCH_FILE, "out/slow"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        if is_killed:
            writer.kill()
            writer.wait()
        assert any(path.suffix == ".part" for path in files("out"))
        cli("stimulate", "a.wav", "-o", "out")
        writer.communicate(None if is_killed else b"\n")
    assert {path.name for path in files("out")} == {RECORD_NAME, "a.npz"} | (set() if is_killed else {"slow"})


@pytest.mark.parametrize("line", [*QUICK, "listen init out", "stimulate a.wav b.wav -o out"])
def test_a_full_disk_gets_one_line_and_does_not_block_the_retry(corpus, line):
    shutil.copy("a.wav", "b.wav")
    arguments = [word.replace("DATA", str(corpus)) for word in line.split()]
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch("os.fsync", side_effect=[None] * 5 * line.startswith("listen") + [full] * 9):
        (message,) = [text for text in cli(*arguments, ok=False).err.splitlines() if "error" in text]
    assert "out" in message and "No space left" in message
    assert not any(path.suffix == ".part" for path in files())
    cli(*arguments)
