import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
import scipy.signal
from helpers import REFERENCE, TONOTOPE, cli, refusal, tone

import tonotope as tt
from tonotope.benchmark import audio_codecs
from tonotope.benchmark.ledger import open_ledger
from tonotope.benchmark.sounds import find_sounds
from tonotope.benchmark.transparency import Material, check_transparency, is_transparent
from tonotope.models.model import Model
from tonotope.plumbing.tables import read_table
from tonotope.plumbing.tasks import Cluster
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.draw import draw_scenes
from tonotope.scenes.scene import render

PLUGINS = """
import os, pathlib, numpy as np, tonotope as tt

def coarse(pattern):
    return np.where(pattern.magnitudes < 0, -1, np.round(pattern.magnitudes * 3) / 3), 9 * len(pattern.magnitudes)

def broken(pattern):
    raise ValueError("out of memory")

def dies_once(pattern):
    if not (mark := pathlib.Path(__file__).with_name("died")).exists():
        mark.touch()
        os._exit(1)
    return coarse(pattern)

class Careless:
    encode = decode = encoder = decoder = lambda *_: None

codec = tt.load_codec("vq-dae-10")
strategy, other_map = tt.ACE(), tt.CIS(channels=4)

class Tilt(tt.Plugin):
    at = "envelopes"
    slope_db: float = 0.0

    def open(self, map):
        gains = 10 ** (self.slope_db * np.arange(map.band_count) / 20)
        return lambda envelopes: envelopes * gains
"""
ON_WORKERS = "default,mine:dies_once,mine.py:Tilt:slope_db=-3+dpcm-2"


def rows_of(folder):
    return [row.cells for row in read_table(folder / "results.csv", ["scene", "condition", "vstoi", "bitrate_kbps"])]


def arguments(corpus, folder, conditions="default,dpcm-2", count=4):
    return ["benchmark", "--data", corpus, "--count", count, "--conditions", conditions, "-o", folder]


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGINS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("name", "kbps"), [("opus-5ms-32", 32), ("opus-7.5ms-16", 16), ("g722", 64), ("amr-wb-23.85", 24), ("lc3-32", 32)]
)
def test_audio_codecs_are_aligned_and_have_their_rates(speech, name, kbps):
    codec = audio_codecs.find_audio_codec(name)
    if not codec.library and not os.environ.get("CI"):
        pytest.skip(codec.install_step)
    decoded, bit_count = codec.round_trip(speech)
    bitrate_kbps = bit_count / speech.duration_s / 1000
    # Differences whiten the speech, so that the codecs' high-pass filters do not move the peak.
    correlation = scipy.signal.correlate(np.diff(decoded.samples), np.diff(speech.samples))
    assert abs(correlation.argmax() - (len(speech.samples) - 2)) <= 1
    # Opus spends a byte a packet on top of its nominal rate.
    assert kbps * 0.99 <= bitrate_kbps <= kbps + (8 / (codec.delay_ms - 2.5) if "opus" in name else 0) + 0.05
    assert tt.stoi(clean=speech, processed=decoded) > 0.9


@pytest.mark.parametrize(("family", "lowest"), [("opus-5ms", 16), ("opus-7.5ms", 8), ("lc3", 22)])
def test_audio_codecs_take_only_rates_that_they_keep(noisy, family, lowest):
    for refused in (lowest - 0.5, 257):
        with pytest.raises(tt.TonotopeError, match=f"{lowest} to 256"):
            audio_codecs.find_audio_codec(f"{family}-{refused}")
    for kbps in (lowest, lowest + 2, 256):
        codec = audio_codecs.find_audio_codec(f"{family}-{kbps}")
        if not codec.library and not os.environ.get("CI"):
            pytest.skip(codec.install_step)
        overhead_kbps = 8 / (codec.delay_ms - 2.5) if "opus" in family else 0
        assert codec.round_trip(noisy)[1] / noisy.duration_s / 1000 == pytest.approx(kbps + overhead_kbps, rel=0.04)


def test_results_are_those_of_the_parts(corpus, tmp_path):
    summary = cli(*arguments(corpus, tmp_path, "vq-dae-15,cisf,denoise+default,g722"), "--workers", 1, "--json").json
    cli("scenes", "--data", corpus, "--count", 4, "-o", tmp_path / "scenes")
    cli("encode", tmp_path / "scenes/noisy", "--codec", "vq-dae-15", "-o", tmp_path / "streams")
    scores = [
        row["vstoi"] for row in cli("score", "--clean", tmp_path / "scenes/clean", tmp_path / "streams", "--json").json
    ]
    assert [float(row["vstoi"]) for row in rows_of(tmp_path) if row["condition"] == "vq-dae-15"] == pytest.approx(
        scores
    )
    uncoded, coded, cisf, _, g722 = summary
    assert coded["delta_low"] < coded["delta"] == pytest.approx(np.mean(scores) - uncoded["mean_vstoi"])
    assert cisf["envelope_snr_rise_db"] is not None and g722["library"] in (tmp_path / "report.html").read_text()
    assert (g722["rate_and_delay"], g722["declared"], coded["rate_and_delay"]) == ("declared", "delay", "measured")


def test_only_its_own_outputs_are_replaced(corpus, tmp_path):
    for command in (["run", "-o", tmp_path], [*arguments(corpus, tmp_path, "uncoded", 1), "--workers", 1]):
        (tmp_path / "report.html").write_text("mine")
        assert "--overwrite" in refusal(*command) and (tmp_path / "report.html").read_text() == "mine"
        cli(*command, "--overwrite")
        cli(*command)


def test_several_maps_give_what_each_gives_alone(corpus, tmp_path):
    def summary(folder, conditions, *maps):
        return cli(*arguments(corpus, tmp_path / folder, conditions, 2), *maps, "--workers", 1, "--json").json

    both = summary("both", "vq-dae-10,dpcm-2", "--map", "research,clinical", "--map", REFERENCE / "map19.toml")
    assert [row["map"] for row in both] == ["research"] * 3 + ["clinical"] * 2 + ["map19"] * 2
    assert both[3:5] == summary("alone", "dpcm-2", "--map", "clinical")
    assert len(rows_of(tmp_path / "both")) == 14 and "By map" in (tmp_path / "both/report.html").read_text()


def test_other_sounds_show_the_worst_rise(corpus, tmp_path):
    (tmp_path / "alerts").mkdir()
    tt.write_audio(tmp_path / "alerts/beep.wav", tone(1000, 0.5))
    options = ["--sounds", tmp_path / "alerts", "--workers", 1, "--json"]
    _, stream, dpcm = cli(*arguments(corpus, tmp_path, "stream-6,dpcm-2", 1), *options).json
    assert (stream["worst_rise_on"], stream["worst_rise"]) == ("4000 Hz", pytest.approx(2.1, abs=0.1))
    assert dpcm["worst_rise"] < 1.05
    rows = {
        row.cells["sound"]: row
        for row in read_table(tmp_path / "sounds.csv", ["sound"])
        if "stream-6" in row.cells.values()
    }
    assert [round(rows["4000 Hz"].number(f"{side}_bands")) for side in ("uncoded", "coded")] == [2, 7]
    beep, codec = tt.ACE().process(tt.read_audio(tmp_path / "alerts/beep.wav")), tt.load_codec("stream-6")
    expected = tt.fidelity(beep, codec.decode(codec.encode(beep))).measures()["level_error_db"]
    assert (rows["beep.wav"].text("group"), rows["beep.wav"].number("level_error_db")) == ("alerts", expected)
    assert "no such file or folder" in refusal(*arguments(corpus, tmp_path), "--sounds", tmp_path / "music")


def test_a_channel_vocoder_is_scored_by_its_own_sound(corpus, tmp_path):
    name = "channel-vocoder-4-sine:envelope_hz=50"
    cli(*arguments(corpus, tmp_path, name, 1), "--workers", 1)
    clean, noisy = render(draw_scenes(open_corpus(corpus), "test", 1, 0)[0], corpus)
    heard = tt.ChannelVocoder(bands=4, carrier="sine", envelope_hz=50).process(noisy)
    assert float(rows_of(tmp_path)[1]["vstoi"]) == pytest.approx(tt.stoi(clean=clean, processed=heard, lag_ms=0))
    assert "makes no pattern" in refusal(*arguments(corpus, tmp_path, f"{name}+default"))


def test_transparency_counts_every_check(corpus, tmp_path):
    material = Material(draw_scenes(open_corpus(corpus), "test", 2, 0), find_sounds([corpus / "speech/6.flac"]), [])
    with open_ledger(corpus, tmp_path / "cache.sqlite", Cluster(1)) as ledger:
        checks = check_transparency(
            ["dpcm-3", "stream-6", "sq-dae-10"], tt.load_map(), material, ledger, None, ["stream-6"]
        )
    assert {name for name, check in checks["dpcm-3"].items() if not check.holds} == {"surprisal"}
    assert (is_transparent(checks["dpcm-3"]), is_transparent(checks["stream-6"])) == (None, False)
    assert [checks["stream-6"][name].holds for name in ("pitch_cue", "highest_ratio")] == [False, False]
    assert is_transparent(checks["sq-dae-10"]) is False and checks["sq-dae-10"]["pitch_cue"].value is None
    assert [checks["dpcm-3"][name].lowest for name in ("delta", "delta_lower")] == [-0.006, -0.015]


def test_a_missing_encoder_is_shown_with_its_install_step(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(audio_codecs, "_ffmpeg_version", lambda: None)
    assert "libavcodec-extra" in cli(*arguments(corpus, tmp_path, "amr-wb-8.85", 1), "--workers", 1).err
    assert "amr-wb-8.85 is missing" in (tmp_path / "report.html").read_text()
    assert "libavcodec-extra" in refusal(*arguments(corpus, tmp_path), "--baseline", "amr-wb-8.85", "--workers", 1)


def test_groups_leave_out_what_does_not_suit_the_map(corpus, tmp_path):
    options = ["--map", REFERENCE / "map19.toml", "--workers", 1]
    summary = cli(*arguments(corpus, tmp_path, "codecs", 1), *options, "--json").json
    fixed = {f"fixed-{kbps}" for kbps in (8, 12, 15, 16, 20, 24)}
    relays = {f"relay-{kbps}" for kbps in (5, 8, 12, 16, 20, 24)}
    assert {row["condition"] for row in summary} == {"uncoded", "dpcm-2", "dpcm-3", *relays, *fixed}
    assert "trained for" in refusal(*arguments(corpus, tmp_path, "stream-6"), *options)
    both = [*arguments(corpus, tmp_path), *options, "--map", "research"]
    assert "does not suit the map map19" in refusal(*both, "--baseline", "stream-6")


def test_a_bad_recording_is_reported_and_names_stay_text(corpus, tmp_path):
    shutil.copytree(corpus, data := tmp_path / "data")
    shutil.copy(data / "speech/6.flac", data / "=<i>good.flac")
    (data / "=<i>bad.flac").write_text("no sound")
    header = "id,speech,noise,noise_start_sample,room,speech_azimuth_deg,noise_azimuth_deg,snr_db\n"
    (tmp_path / "list.csv").write_text(
        header + "".join(f"{n},=<i>{n}.flac,ccitt,0,none,0,0,5\n" for n in ("bad", "good"))
    )
    outcome = cli(*arguments(data, tmp_path / "out"), "--scenes", tmp_path / "list.csv", "--workers", 1, ok=False)
    assert outcome.err.count("not readable as audio") == 1
    assert [bool(row["vstoi"]) for row in rows_of(tmp_path / "out")] == [False] * 3 + [True] * 3
    assert ",'=<i>good.flac," in (tmp_path / "out/results.csv").read_text()
    assert "=&lt;i&gt;bad.flac" in (tmp_path / "out/report.html").read_text()


def test_changes_are_never_served_old_results(corpus, tmp_path):
    shutil.copytree(corpus, data := tmp_path / "data")
    model, path = tt.load_codec("stream-6").model, tmp_path / "mine.safetensors"
    model.save(path)

    def scores(*options):
        cli(*arguments(data, tmp_path, path, 1), "--workers", 1, *options)
        return [row["vstoi"] for row in rows_of(tmp_path)]

    first = scores()
    Model(model.card, model.weights | {"carry": model.weights["carry"] / 2}).save(path)
    second = scores()
    assert second[0] == first[0] and second[1] != first[1]
    (tmp_path / "map.toml").write_text("input_gain_db = -6")
    assert scores("--map", tmp_path / "map.toml")[0] != first[0]
    shutil.copy(data / "speech/0.flac", data / rows_of(tmp_path)[0]["speech"])
    assert scores()[0] != first[0]


def test_plugins_are_checked_marked_and_never_cached(corpus, tmp_path, plugins):
    command = [
        *arguments(corpus, "out", "mine:coarse,mine.py:codec,mine:strategy+dpcm-2,vq-dae-10", 2),
        "--workers",
        1,
        "--json",
    ]
    _, function, codec, _, shipped = cli(*command).json
    assert (function["rate_and_delay"], function["bitrate_kbps"]) == ("declared", pytest.approx(8, abs=0.01))
    names = dict.fromkeys(("condition", "label", "plugins"))
    assert codec | names == shipped | names
    assert "own map has" in refusal(*arguments(corpus, "out", "mine:other_map"), "--workers", 1)
    plugins.write_text(PLUGINS.replace("9 * len", "18 * len"))
    assert cli(*command).json[1]["bitrate_kbps"] == pytest.approx(16, abs=0.02)
    assert "mine:Careless" in refusal(*arguments(corpus, "out", "mine:Careless"), "--workers", 1)
    assert (
        "raised ValueError at line 8 of mine.py: out of memory"
        in cli(*arguments(corpus, "out", "mine:broken"), "--workers", 1, ok=False).err
    )


@pytest.fixture
def serial(corpus, tmp_path, plugins):
    """The results of one process."""
    (tmp_path / "died").touch()
    cli(*arguments(corpus, "serial", ON_WORKERS), "--workers", 1)
    (tmp_path / "died").unlink()
    uncoded, *_, tilted = (float(row["vstoi"]) for row in rows_of(tmp_path / "serial")[:4])
    assert abs(tilted - uncoded) > 0.01
    return (tmp_path / "serial/results.csv").read_text()


def test_several_processes_give_the_same_though_one_dies(corpus, tmp_path, serial):
    subprocess.run([*TONOTOPE, *map(str, arguments(corpus, "out", ON_WORKERS)), "--workers", "2"], check=True)
    assert (tmp_path / "died").exists() and (tmp_path / "out/results.csv").read_text() == serial


def test_dask_gives_the_same_though_a_worker_dies(corpus, tmp_path, serial):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny"]
    processes = [
        subprocess.Popen([*dask, *role, *local]) for role in (["scheduler", "--port", str(port)], worker, worker)
    ]
    try:
        cli(*arguments(corpus, "out", ON_WORKERS), "--scheduler", address)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert (tmp_path / "died").exists() and (tmp_path / "out/results.csv").read_text() == serial


def test_a_killed_run_resumes_and_leaves_no_workers(corpus, tmp_path):
    def stored():
        try:
            with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as db:
                return db.execute("SELECT rowid, key FROM results").fetchall()
        except sqlite3.OperationalError:
            return []

    command = arguments(corpus, tmp_path, "dpcm-2", 200)
    with subprocess.Popen([*TONOTOPE, *map(str, command), "--workers", "2"]) as process:
        while not stored() and process.poll() is None:
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
    assert all(w.status() == psutil.STATUS_ZOMBIE for w in psutil.wait_procs(workers, timeout=20)[1])
    before = stored()
    assert 0 < len(before) < 400
    assert f"of which {len(before) // 2} are already done" in cli(*command, "--workers", 1).err
    assert set(before) < set(stored()) and len(rows_of(tmp_path)) == 400
