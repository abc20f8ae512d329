import shutil
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from fastapi.testclient import TestClient
from helpers import cli, level_db, refusal, tone

import tonotope as tt
from tonotope.listening.analysis import Cell, holm, paired_comparisons, transmitted_information
from tonotope.listening.database import Database
from tonotope.listening.experiment import Experiment
from tonotope.listening.paper import VOWELS, published_score
from tonotope.listening.schedule import Stimulus, block_order, describe_length, schedule
from tonotope.listening.server import answer_keys, create_app
from tonotope.listening.stimuli import mixture
from tonotope.plumbing.tables import read_table

LABELS = ["=1+1", "<i>ñ", "耳"]
DESIGN = """
[procedure]
training_rounds = 1
presentations = 2
[noise]
file = "ccitt"
snrs_db = [5]
[[blocks]]
name = "tones"
recordings = "tones"
[[conditions]]
name = "secret-plain"
unprocessed = true
snrs_db = ["quiet"]
[[conditions]]
name = "secret-coded"
denoise = true
codec = "default"
loss_rate = 0.05
vocoder = "noise"
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tones").mkdir()
    for index, label in enumerate(LABELS):
        for take in (1, 2):
            samples = tone(400 * 2**index, 0.2 * take, 0.2 + 0.1 * index).samples
            soundfile.write(tmp_path / "tones" / f"{label}_{take}.wav", np.pad(samples, (0, 1600)), 16000)
    (tmp_path / "experiment.toml").write_text(DESIGN)
    return tmp_path


def connect(folder):
    return TestClient(create_app(Experiment(folder)), base_url="http://127.0.0.1:8765")


class Listener:
    def __init__(self, client, code):
        self.client, self.state = client, client.post("/api/sign-in", json={"code": code}).json()
        self.headers = {"X-Participant": self.state["token"]}

    def answer(self, choice, trial=None):
        body = {"trial": trial or self.state["trial"], "choice": choice, "response_time_ms": 500}
        response = self.client.post("/api/answer", json=body, headers=self.headers)
        self.state = response.json() if response.is_success else self.state
        return response


def stored(folder):
    return Database(folder / "answers.sqlite").study().answers


def test_init_writes_the_papers_design(tmp_path):
    assert "1944 trials" in cli("listen", "init", tmp_path).out
    experiment = Experiment(tmp_path)
    trials = schedule(experiment, "a", 0)
    counts = Counter((t.phase, t.label, *t.stimulus[2:]) for t in trials)
    assert len(counts) == 2 * 18 * 9 and {(phase, n) for (phase, *_), n in counts.items()} == {
        ("training", 2),
        ("test", 10),
    }
    assert not {t.stimulus.recording for t in trials if t.phase == "test"} & {
        t.stimulus.recording for t in trials if t.phase != "test"
    }
    length = describe_length(experiment)
    assert length["minutes"] / length["sittings"] <= 50 and any(trial.break_before for trial in trials)
    assert trials == schedule(experiment, "A", 0) != schedule(experiment, "b", 0)
    assert (trials[0].stimulus.block, schedule(experiment, "a", 1)[0].stimulus.block) == ("vowels", "consonants")
    assert "SYNTHETIC" in (tmp_path / "experiment.toml").read_text()
    assert "exists already" in refusal("listen", "init", tmp_path)


def test_the_short_version_takes_two_minutes_and_the_machine_stays_apart(tmp_path):
    assert "about 2 minutes" in cli("listen", "init", tmp_path, "--short").out
    rows = cli("listen", "simulate", tmp_path, "--listeners", 2, "--json").json
    assert np.mean([row["per_cent"] for row in rows]) > 50
    assert "a machine's" in (tmp_path / "machine-results/report.html").read_text()
    assert {row.text("listener") for row in read_table(tmp_path / "machine-results/trials.csv", ["listener"])} == {
        "machine"
    }
    assert "nobody has taken the test" in refusal("listen", "results", tmp_path)


def test_real_recordings_work(real_corpus, tmp_path):
    cli("listen", "init", tmp_path, "--short", "--recordings", real_corpus / "closed_set/vowels/klettres_es")
    assert (
        np.mean([row["per_cent"] for row in cli("listen", "simulate", tmp_path, "--listeners", 2, "--json").json]) > 30
    )


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_blocks_are_counterbalanced(count):
    orders = [block_order(count, number) for number in range(2 * count)]
    assert set(Counter((place, block) for order in orders for place, block in enumerate(order)).values()) == {2}
    assert list(Counter(pair for order in orders for pair in pairwise(order)).values()) == [2] * (count * (count - 1))


def test_stimuli_have_one_rms_and_length_and_never_clip(folder):
    click = np.zeros(4000)
    click[100] = 1
    soundfile.write(folder / "tones" / "耳_1.wav", click, 16000)
    (folder / "experiment.toml").write_text(DESIGN.replace("[5]", "[-20]"))
    manifest = cli("listen", "prepare", folder).out.strip()
    sounds = [
        tt.read_audio(folder / manifest.replace("manifest.csv", row.text("file"))).samples
        for row in read_table(manifest, ["file"])
    ]
    assert len(sounds) == 18 and len({len(sound) for sound in sounds}) == 1
    assert np.ptp([level_db(sound) for sound in sounds]) < 0.02
    assert 0.9 < np.abs(sounds).max() < 0.99


def test_the_snr_is_over_active_speech_and_the_noise_is_shared(folder):
    experiment = Experiment(folder)

    def mixed(code, condition, snr_db):
        return mixture(experiment, code, Stimulus("tones", "tones/=1+1_1.wav", condition, snr_db)).samples

    noisy, louder = mixed("a", "secret-plain", 5), mixed("a", "secret-coded", 15)
    assert np.corrcoef(noisy[:16000], louder[:16000])[0, 1] > 0.9999
    assert abs(np.corrcoef(noisy[:16000], mixed("b", "secret-plain", 5)[:16000])[0, 1]) < 0.1
    scale = noisy[:16000].std() / louder[:16000].std()
    speech = (scale * louder - noisy) / (10**0.5 - 1)
    assert level_db(speech[16000:19200]) - level_db((noisy - speech)[16000:19200]) == pytest.approx(5, abs=0.01)


def test_nothing_gives_away_a_test_trial(folder):
    listener, seen = Listener(connect(folder), "a"), set()
    while not listener.state["finished"]:
        state, sound = (
            listener.state,
            listener.client.get(f"/api/sound/{listener.state['trial']}", headers=listener.headers),
        )
        reply = listener.answer(0)
        assert (reply.json()["right_choice"] is not None) == state["is_training"]
        assert "secret" not in reply.text and ".wav" not in reply.text
        if not state["is_training"] and not state["starts_part"]:
            seen.add(repr([state | {"trial": 0, "done_in_sitting": 0}, sound.headers, sound.content[:44]]))
    assert len(seen) == 1


def test_answers_count_once_and_survive_a_restart(folder):
    listener = Listener(connect(folder), "Zoë")
    listener.answer(1)
    assert listener.answer(2, trial=1).json()["trial"] == 2
    assert (listener.answer(0, trial=3).status_code, listener.answer(3).status_code) == (409, 422)
    assert [(row["trial"], row["response"]) for row in stored(folder)] == [(1, sorted(LABELS)[1])]
    assert Listener(connect(folder), " ZOË ").state["trial"] == 2


def test_ten_participants_at_once_do_not_mix(folder):
    client = connect(folder)

    def take_part(number):
        listener = Listener(client, f"p{number}")
        while not listener.state["finished"]:
            listener.answer((number + listener.state["trial"]) % 3)

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(take_part, range(10)))
    rows = stored(folder)
    assert len(rows) == 180
    assert all(row["response"] == sorted(LABELS)[(int(row["participant"][1:]) + row["trial"]) % 3] for row in rows)


def test_the_server_gives_nothing_else_and_to_nobody_else(folder):
    listener = Listener(client := connect(folder), "a")
    for path in (
        "answers.sqlite",
        "experiment.toml",
        "%2e%2e/server.py",
        "stimuli",
        "docs",
        "openapi.json",
        "api/sound/2",
    ):
        assert client.get(f"/{path}", headers=listener.headers).status_code in (404, 409)
    assert client.get("/api/sound/1").status_code == 401
    for header in (
        {"Host": "other.test:8765"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.post("/api/sign-in", json={"code": "b"}, headers=header).status_code == 403
    for code, status in (("", 400), ("a\nb", 400), ("x" * 5000, 413)):
        assert client.post("/api/sign-in", json={"code": code}).status_code == status


def test_codes_and_labels_stay_text(folder):
    listener = Listener(connect(folder), "=<b>'); DROP TABLE trials;--../")
    for _ in range(12):
        listener.answer(1)
    cli("listen", "results", folder)
    page, table = ((folder / "results" / name).read_text() for name in ("report.html", "trials.csv"))
    assert "&lt;i&gt;ñ" in page and "耳" in page and "<i>" not in page and "=<b>" not in page
    assert table.splitlines()[1].startswith("'=<b>") and ",'=1+1," in table and ",=1+1" not in table


def test_changing_the_experiment_is_refused_once_there_are_answers(folder):
    Listener(connect(folder), "a")
    (folder / "experiment.toml").write_text(design := DESIGN.replace("[5]", "[0]"))
    Listener(connect(folder), "a").answer(0)
    (folder / "experiment.toml").write_bytes(
        ("\ufeff# A note\r\nTITLE = 'New'" + design.replace("\n", "\r\n").replace('"noise"', '"Noise"')).encode()
    )
    connect(folder)
    shutil.copy(folder / "tones" / "耳_1.wav", folder / "tones" / "耳_2.wav")
    for command in ("serve", "prepare"):
        assert "copy the folder without answers.sqlite" in refusal("listen", command, folder)
    cli("listen", "results", folder)
    with closing(sqlite3.connect(folder / "answers.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    assert "schema 2 is newer" in refusal("listen", "results", folder)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("presentations", "presentation", "unknown key 'presentation'"),
        ('file = "ccitt"', "", "needs a noise"),
        ('"default"', '"dpcm-2"', "'secret-coded': dpcm-2 does not survive"),
        ('recordings = "tones"', 'recordings = "tones"\ntraining_recordings = "tones"', "both training and test"),
        ("secret-plain", "secret-coded", "stands twice"),
    ],
)
def test_a_bad_design_is_refused(folder, old, new, cause):
    (folder / "experiment.toml").write_text(DESIGN.replace(old, new))
    assert cause in refusal("listen", "prepare", folder)


def test_answer_keys():
    assert answer_keys(["aba", "aca", "ada"]) == ["b", "c", "d"]
    assert answer_keys(["ra", "rra", "耳", "1"]) == ["r", "2", "3", "1"]


def test_transmitted_information_by_hand():
    assert transmitted_information(5 * np.eye(4)) == pytest.approx((2, 1))
    assert transmitted_information(np.ones((3, 3))) == pytest.approx((0, 0))
    # A binary symmetric channel with a quarter wrong carries 1 - H(1/4) bits.
    assert transmitted_information([[3, 1], [1, 3]]) == pytest.approx((0.18872, 0.18872), abs=1e-5)


def test_paired_comparison_and_holm_by_hand():
    def cell(name, rights):
        return Cell(name, 0, {code: np.array([[right, 10 - right], [0, 0]]) for code, right in rights.items()})

    (row,) = paired_comparisons([cell("A", {"x": 5, "y": 6, "z": 7, "only": 0}), cell("B", {"z": 10, "y": 8, "x": 6})])
    # Differences of 10, 20 and 30 give t = 2 sqrt(3), and with 2 degrees of freedom p = 1 - t / sqrt(t^2 + 2).
    assert (row["listeners"], row["difference"].mean, row["p"]) == (3, 20, pytest.approx(1 - (12 / 14) ** 0.5))
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_papers_scores_stand_only_beside_its_design():
    condition = {"name": "mine", "strategy": "cisf", "vocoder": "asci"}
    assert published_score(VOWELS, condition, 5.0) == 79.69
    assert (
        published_score(VOWELS[:3], condition, 5.0)
        is published_score(VOWELS, condition | {"codec": "dpcm-2"}, 5.0)
        is None
    )
