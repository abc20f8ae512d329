"""A simple machine listener, which answers with the label of the most similar template."""

import functools
import tempfile
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.listening.database import MACHINE_FILE, Database
from tonotope.listening.experiment import Experiment
from tonotope.listening.schedule import Stimulus, seeded
from tonotope.listening.stimuli import make_sound
from tonotope.plumbing.files import write_bytes
from tonotope.plumbing.outputs import Outputs
from tonotope.plumbing.progress import progress_bar

_FRAME, _HOP, _MOST_SHIFT_FRAMES = 400, 160, 12
_EDGE_BINS = np.rint(np.geomspace(200, 7000, 19) * _FRAME / SAMPLE_RATE_HZ).astype(int)
# Added to each similarity, so that close calls go either way as they do with people.
_DECISION_NOISE = 0.01
Picture = NDArray[np.float64]


def simulate(experiment: Experiment, listener_count: int, overwrite: bool = False) -> Database:
    """Replaces the machine's earlier answers. People's are in another file, which this never opens."""
    path = experiment.folder / MACHINE_FILE
    with Outputs("listen simulate", overwrite).writing([path]), tempfile.TemporaryDirectory() as scratch:
        _take_test(experiment, listener_count, Database(Path(scratch, MACHINE_FILE)))
        write_bytes(path, Path(scratch, MACHINE_FILE).read_bytes())
    return Database(path)


def _take_test(experiment: Experiment, listener_count: int, database: Database) -> None:
    database.bind(experiment, is_machine=True)

    @functools.cache
    def templates(block: str, condition: str, snr_db: float | str) -> dict[str, list[Picture]]:
        """The training recordings, if there are any, in this condition but with other noise."""
        material = experiment.materials[block]
        return {
            label: [
                _picture(experiment, "templates", Stimulus(block, experiment.name_of(p), condition, snr_db))
                for p in paths
            ]
            for label, paths in (material.training or material.test).items()
        }

    with progress_bar("machine listeners", listener_count) as advance:
        for number in range(1, listener_count + 1):
            listener = database.enrol(experiment, f"machine-{number}")
            rng, trials = seeded(experiment, listener.code, "decisions"), database.trials(listener)
            similarities = {}
            for stimulus in dict.fromkeys(trial.stimulus for trial in trials):
                heard, known = _picture(experiment, listener.code, stimulus), templates(stimulus.block, *stimulus[2:])
                similarities[stimulus] = {
                    k: max(_similarity(heard, t) for t in pictures) for k, pictures in known.items()
                }
            responses = [
                max(scores, key=lambda label: scores[label] + rng.normal(0, _DECISION_NOISE))
                for scores in (similarities[trial.stimulus] for trial in trials)
            ]
            database.answer(listener, [(index, response, None) for index, response in enumerate(responses, 1)])
            advance()


def _picture(experiment: Experiment, code: str, stimulus: Stimulus) -> Picture:
    """Compressed band energies after the lead-in, less those of the lead-in's noise."""
    lead_frames = round(experiment.design.noise.lead_in_s * SAMPLE_RATE_HZ / _HOP)
    loudness = _band_energies(make_sound(experiment, code, stimulus)) ** 0.3
    return np.asarray(loudness[lead_frames:] - (loudness[:lead_frames].mean(axis=0) if lead_frames else 0))


def _band_energies(sound: Floats) -> Picture:
    powers = np.abs(np.fft.rfft(sliding_window_view(sound, _FRAME)[::_HOP] * np.hanning(_FRAME))) ** 2
    return np.add.reduceat(powers, _EDGE_BINS, axis=1)[:, :-1]


def _similarity(heard: Picture, template: Picture) -> float:
    """The cosine between the two, at the best of small shifts in time."""
    shifted = sliding_window_view(np.pad(heard, ((_MOST_SHIFT_FRAMES,) * 2, (0, 0))), template.shape)[:, 0]
    return float(
        np.einsum("sfb,fb->s", shifted, template).max() / (np.linalg.norm(heard) * np.linalg.norm(template) + 1e-12)
    )
