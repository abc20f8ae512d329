import os
import shlex
from pathlib import Path

import h5py
import hypothesis
import numpy as np
import pytest
import soundfile
import soxr
from helpers import SAMPLE, cli

import tonotope as tt

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
hypothesis.settings.load_profile("seeded")
REAL_CORPUS = os.environ.get("TONOTOPE_DATA")


@pytest.fixture(autouse=True)
def no_corpus_unless_asked_for(monkeypatch):
    monkeypatch.delenv("TONOTOPE_DATA", raising=False)


@pytest.fixture(scope="session")
def real_corpus():
    if not REAL_CORPUS:
        pytest.skip("needs the corpus: set TONOTOPE_DATA")
    return Path(REAL_CORPUS).resolve()


@pytest.fixture(scope="session")
def speech():
    return tt.read_audio(SAMPLE)


@pytest.fixture(scope="session")
def noisy(speech):
    return tt.Audio(speech.samples + 0.03 * np.random.default_rng(0).standard_normal(len(speech.samples)))


@pytest.fixture(scope="session")
def pattern(speech):
    return tt.ACE().process(speech)


@pytest.fixture(scope="session")
def write_sofa():
    def write(path, mirrored=False):
        """A head without echoes. The near ear is earlier and louder, and +90 is left."""
        azimuths = np.arange(-90, 91, 5)
        impulses = np.zeros((len(azimuths), 2, 32))
        for row, side in enumerate(np.sin(np.radians(azimuths)) * (-1 if mirrored else 1)):
            impulses[row, 0, round(10 - 5 * side)] = 1 + side / 2
            impulses[row, 1, round(10 + 5 * side)] = 1 - side / 2
        with h5py.File(path, "w") as file:
            file["Data.IR"], file["Data.SamplingRate"] = impulses, [16000.0]
            file["SourcePosition"] = [(azimuth % 360, 0, 1) for azimuth in azimuths]
        return path

    return write


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, speech, write_sofa):
    """A tiny corpus in which the speakers are the sample at different speeds."""
    root, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(1)
    lines = ["path,split,speaker,sex"]
    for folder in ("speech", "noise/train", "noise/test", "hrir"):
        (root / folder).mkdir(parents=True)
    for index, split in enumerate(["train"] * 4 + ["dev"] * 2 + ["test"] * 2):
        samples = soxr.resample(speech.samples[:32000], 16000, 14000 + 600 * index)
        soundfile.write(root / "speech" / f"{index}.flac", samples, 16000)
        lines.append(f"{index}.flac,{split},{index},{'FM'[index % 2]}")
    (root / "speech" / "manifest.csv").write_text("\n".join(lines))
    for split in ("train", "test"):
        soundfile.write(root / "noise" / split / "restaurant.flac", 0.1 * rng.standard_normal(96000), 16000)
    for name in ("anechoic", "office", "cafeteria"):
        write_sofa(root / "hrir" / f"{name}.sofa")
    return root


@pytest.fixture
def train(corpus, tmp_path):
    cli("scenes", "--data", corpus, "--split", "dev", "--count", 2, "--list-only", "-o", tmp_path)
    common = ["--data", corpus, "--dev-scenes", tmp_path / "scenes.csv", "-o", tmp_path / "run", "--json"]
    return lambda command: cli("train", *shlex.split(command), *common).json
