"""What a network may learn from in an experiment: its training recordings and its noise."""

from pathlib import Path

import numpy as np

from tonotope.audio import read_audio
from tonotope.errors import TonotopeError, naming
from tonotope.listening.design import Design
from tonotope.listening.experiment import EXPERIMENT_FILE
from tonotope.listening.recordings import find_material
from tonotope.listening.stimuli import active_samples
from tonotope.plumbing.files import read_toml
from tonotope.scenes.noise import load_noise
from tonotope.scenes.scene import rms
from tonotope.training.cisf.tokens import Tokens


def training_tokens(folder: Path) -> Tokens:
    """Conditions are not opened, so one may already name the network that is still to be trained."""
    with naming(folder / EXPERIMENT_FILE):
        design = Design(**read_toml(folder / EXPERIMENT_FILE))
        if design.noise.file is None:
            raise TonotopeError("it has no noise to learn from; give its file under [noise]")
        has_training = design.procedure.training_rounds > 0
        materials = [find_material(b, folder, has_training or b.training_recordings is not None) for b in design.blocks]
        paths = [path for material in materials for group in material.training.values() for path in group]
        if not paths:
            raise TonotopeError("all its recordings are tested, so none may be learnt; give training_recordings")
    tested = [path for material in materials for group in material.test.values() for path in group]
    # By their sound, which also finds a copy, and a recording that one block trains on and another tests
    tested_by_sound = {read_audio(path).samples.tobytes(): path for path in tested}
    speech = []
    for path in dict.fromkeys(paths):
        samples = read_audio(path).samples
        if twin := tested_by_sound.get(samples.tobytes()):
            raise TonotopeError(f"{path} is for training, but is the same sound as the test recording {twin}")
        if not samples.any():
            raise TonotopeError(f"{path}: the recording is silent")
        speech.append(samples / np.float32(rms(samples[active_samples(samples)])))
    return Tokens(speech, load_noise(design.noise.file, folder))
