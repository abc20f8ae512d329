import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import REFERENCE, SAMPLE, TONOTOPE, chunks, cli, refusal

import tonotope as tt
from tonotope.codecs.registry import codec_names


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *TONOTOPE[1:], "--help"], capture_output=True, text=True
    )
    assert "stimulate" in imports.stdout
    assert not {"numba", "matplotlib", "scipy", "jax"} & {
        line.split("|")[-1].strip() for line in imports.stderr.splitlines()
    }


def test_run_reports_real_figures_on_one_self_contained_page(tmp_path, speech, noisy):
    soundfile.write(recording := tmp_path / "<b>$a$.wav", noisy.samples, 16000, "FLOAT")
    summary = cli("run", recording, "--clean", SAMPLE, "--codec", "vq-dae-15", "-o", tmp_path / "out", "--json").json
    assert summary["bitrate_kbps"] == pytest.approx(15 * 16 / 18, abs=0.01)
    assert summary["scores"]["uncoded"]["vstoi"] == tt.vstoi(speech, tt.ACE().process(noisy))
    assert summary["scores"]["coded"]["vstoi"] == tt.vstoi(speech, tt.read_pattern(tmp_path / "out" / "coded.tnt"))
    page = (tmp_path / "out" / "report.html").read_text()
    assert (page.count('src="data:audio/wav'), page.count('src="data:image/png'), page.count("src=")) == (3, 2, 5)
    assert "&lt;b&gt;" in page and "<b>$" not in page


def test_run_labels_a_score_without_a_reference_and_gives_none_when_denoising(tmp_path):
    assert "similarity to the input" in cli("run", "-o", tmp_path).out
    assert cli("run", "-o", tmp_path, "--denoise", "--loss-rate", 0.05, "--json").json["scores"] is None


def test_run_writes_nothing_when_it_fails(tmp_path):
    assert "input.wav: the reference has another length" in refusal(
        "run", "--clean", REFERENCE / "input.wav", "-o", tmp_path
    )
    assert "use the codec `default`" in refusal("run", "--map", "clinical", "--codec", "stream-6", "-o", tmp_path)
    assert "does not survive" in refusal("run", "--codec", "dpcm-2", "--loss-rate", 0.1, "-o", tmp_path)
    assert not list(tmp_path.iterdir())


def test_folders_are_mirrored_through_every_step_and_bad_files_spoil_nothing(tmp_path, speech):
    for name in ("a/SA1.WAV", "b/c/SA1.flac"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / "in" / name, speech.samples, 16000)
    (tmp_path / "in" / "a" / "bad.wav").write_text("no sound")
    (tmp_path / "in" / "notes.txt").write_text("not for us")
    messages = cli("stimulate", tmp_path / "in", "-o", tmp_path / "npz", ok=False).err
    assert "bad.wav: not readable as audio" in messages
    assert "skipped 1 file(s) of other kinds (.txt)" in messages and "skipped 1 of 3 files" in messages
    steps = [("encode", "npz", "tnt"), ("decode", "tnt", "back"), ("vocode", "back", "wav"), ("plot", "tnt", "png")]
    for command, source, target in steps:
        cli(command, tmp_path / source, "-o", tmp_path / target)
        written = sorted(
            p.relative_to(tmp_path / target).with_suffix("").as_posix() for p in (tmp_path / target).rglob("[!.]*.*")
        )
        assert written == ["a/SA1", "b/c/SA1"]
    coded, _ = cli("score", "--clean", tmp_path / "in", tmp_path / "tnt", "--uncoded", tmp_path / "npz", "--json").json
    heard, _ = cli("score", "--clean", tmp_path / "in", tmp_path / "wav", "--audio-is", "vocoded", "--json").json
    assert coded["vstoi"] == pytest.approx(heard["vstoi"], abs=0.005)
    assert (coded["vocoder"], coded["fidelity_to"]) == ("sine", "uncoded") and 0.85 < coded["overlap"] < 1
    assert [row["kind"] for row in cli("info", tmp_path / "tnt", tmp_path / "npz", SAMPLE, "--json").json][1:] == [
        "stream", "pattern", "pattern", "audio",
    ]  # fmt: skip


def test_clashes_are_refused_before_any_work(tmp_path):
    for name in ("a.flac", "a.wav", "0.flac"):
        shutil.copy(SAMPLE, tmp_path / name)
    assert "would both be written" in refusal("stimulate", tmp_path, "-o", tmp_path / "out")
    assert "would replace an input" in refusal("vocode", tmp_path / "0.flac", tmp_path / "a.wav", "-o", tmp_path)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("option", [["--map", "research"], ["--denoise"], ["--channel", "0"], ["--level", "none"]])
def test_audio_options_are_refused_on_a_pattern(tmp_path, pattern, option):
    pattern.save(tmp_path / "a.npz")
    assert f"a.npz: {option[0]} would have no effect" in refusal("vocode", tmp_path / "a.npz", *option, "-o", tmp_path)


def test_score_asks_what_audio_is_and_names_its_vocoder():
    assert "--audio-is" in refusal("score", "--clean", SAMPLE, SAMPLE)
    (row,) = cli(
        "score", "--clean", SAMPLE, SAMPLE, "--audio-is", "input", "--vocoder", "noise", "--shift-mm", 2, "--json"
    ).json
    assert row["vocoder"] == "noise, shift_mm = 2.0"


def test_a_truncated_stream_gets_one_line(tmp_path, pattern):
    (tmp_path / "a.tnt").write_bytes(tt.load_codec().encode(pattern)[:-5])
    assert "a.tnt: the stream is damaged or truncated" in refusal("decode", tmp_path / "a.tnt", "-o", tmp_path / "out")


def test_an_extreme_level_is_pointed_out(tmp_path):
    assert "empty" in cli("stimulate", SAMPLE, "--level", 40, "-o", tmp_path).err
    assert "saturated" in cli("stimulate", SAMPLE, "--level", 120, "-o", tmp_path).err


def test_codecs_lists_figures_for_every_codec():
    rows = cli("codecs", "--json").json
    assert sorted(row["name"] for row in rows) == sorted(codec_names())
    assert all(row["weights_hash"] == tt.load_codec(row["name"]).weights_hash for row in rows), "run `make results`"
    assert "overlap" in cli("codecs").out


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"codec": "default", "denoise": True, "link": tt.Link(loss_rate=0.1), "vocoder": tt.Vocoder(name="noise")},
        {"codec": "vq-dae-15", "vocoder": tt.Vocoder(name="pulse", spread_db_per_octave=8, shift_mm=1)},
        {"codec": "dpcm-2", "map": tt.load_map("cis", "cisf").replace(level="none")},
    ],
)
def test_a_live_chain_gives_the_offline_samples(tmp_path, noisy, settings):
    tt.Chain(**{"map": tt.Map(level="none", input_gain_db=9)} | settings).save(tmp_path / "chain.json")
    chain = tt.Chain.load(tmp_path / "chain.json")
    for seed in range(3):
        live = tt.LiveChain(chain)
        pieces = [live.push(chunk) for chunk in chunks(noisy.samples, seed)]
        assert len(noisy.samples) - sum(map(len, pieces)) <= 16 * live.delay_ms
        np.testing.assert_array_equal(np.concatenate([*pieces, live.flush()]), chain.process(noisy).samples)


def test_stream_answers_before_its_input_ends(speech):
    pcm = (speech.samples * 32768).astype("<i2").tobytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*TONOTOPE, "stream", "--codec", "default"], bufsize=0, **pipes) as process:
        process.stdin.write(pcm[:641])
        first = process.stdout.read(100)
        rest, messages = process.communicate(pcm[641:])
    expected = tt.Chain(map=tt.Map(level="none"), codec="default").process(speech).samples
    np.testing.assert_array_equal(np.frombuffer(first + rest, "<i2"), np.rint(expected * 32768))
    # 5.1 ms for one frame, and a packet's first frame waits for three more of 1.125 ms.
    assert b"delay at most 8.5 ms" in messages
