"""Making a participant's sounds, all at one RMS."""

import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Audio, Floats, read_audio, write_audio
from tonotope.errors import AudioError, naming
from tonotope.listening.design import QUIET
from tonotope.listening.experiment import Experiment
from tonotope.listening.schedule import Stimulus, Trial, seeded
from tonotope.plumbing.outputs import Outputs
from tonotope.plumbing.tables import write_table
from tonotope.scenes.noise import ccitt_noise, load_noise, noise_piece
from tonotope.scenes.scene import rms

# Leaves 30 dB for peaks. Should a stimulus need more, all of the participant's are turned down together.
_RMS = 10 ** (-30 / 20)
_HIGHEST_PEAK = 0.98
_ACTIVE_FRAME_SAMPLES, _ACTIVE_RANGE_DB = 160, 30
_FADE_SAMPLES = 320
VOLUME_CHECK_FILE = "volume-check.wav"


def active_samples(speech: Floats) -> NDArray[np.bool_]:
    """Those in 10 ms frames within 30 dB of the loudest."""
    energies = np.add.reduceat(np.square(speech), np.arange(0, len(speech), _ACTIVE_FRAME_SAMPLES))
    return np.repeat(energies > energies.max() * 10 ** (-_ACTIVE_RANGE_DB / 10), _ACTIVE_FRAME_SAMPLES)[: len(speech)]


def mixture(experiment: Experiment, code: str, stimulus: Stimulus) -> Audio:
    """The noise depends on the participant and the recording alone, so every condition gets the same."""
    noise_settings, length = experiment.design.noise, experiment.stimulus_samples[stimulus.block]
    token, lead_in = (
        _read_token(experiment.folder / stimulus.recording, experiment.fingerprint),
        round(noise_settings.lead_in_s * SAMPLE_RATE_HZ),
    )
    place, active = slice(lead_in, lead_in + len(token)), active_samples(token)
    mixed = np.zeros(length, np.float32)
    if stimulus.snr_db != QUIET:
        recording = load_noise(noise_settings.file or "", experiment.folder)
        start = seeded(experiment, code, "noise", stimulus.recording).integers(max(1, len(recording) - length))
        noise = noise_piece(recording, int(start), length)
        if not noise[place][active].any():
            raise AudioError(f"{noise_settings.file} has silent stretches, in which no SNR can be set")
        mixed = noise * np.float32(
            rms(token[active]) / rms(noise[place][active]) * 10 ** (-float(stimulus.snr_db) / 20)
        )
    mixed[place] += token
    return Audio(mixed / np.abs(mixed).max())


def make_sound(experiment: Experiment, code: str, stimulus: Stimulus) -> Floats:
    """At an RMS of 1."""
    with naming(f"{stimulus.recording} in {stimulus.condition!r}"):
        audio, chain = mixture(experiment, code, stimulus), experiment.chains[stimulus.condition]
        if chain:
            seed = int(seeded(experiment, code, "chain", stimulus.recording).integers(1 << 31))
            audio = chain.reseeded(seed).process(audio, limit=False)
        return _faded_to_unit_rms(audio.samples)


def stimulus_file(stimulus: Stimulus) -> str:
    snr_db = stimulus.snr_db if stimulus.snr_db == QUIET else float(stimulus.snr_db)
    return hashlib.sha256(json.dumps([*stimulus[:3], snr_db]).encode()).hexdigest()[:16] + ".wav"


def participant_folder(experiment: Experiment, code: str) -> Path:
    """Named by a hash, since a code is not to be trusted as a file's name."""
    name = hashlib.sha256(json.dumps([experiment.fingerprint, code.casefold()]).encode()).hexdigest()[:16]
    return experiment.folder / "stimuli" / name


def prepare(experiment: Experiment, code: str, trials: Iterable[Trial], overwrite: bool = False) -> Path:
    """Write the WAVs unless they exist, and a `manifest.csv` with a row for each trial in order."""
    folder, trials = participant_folder(experiment, code), list(trials)
    stimuli = dict.fromkeys(trial.stimulus for trial in trials)
    rows = [
        {"participant": code, "trial": number, "file": stimulus_file(trial.stimulus), "phase": trial.phase}
        | {"sitting": trial.sitting, "label": trial.label, **trial.stimulus._asdict()}
        for number, trial in enumerate(trials, 1)
    ]
    paths = [folder / name for name in ("manifest.csv", VOLUME_CHECK_FILE, *map(stimulus_file, stimuli))]
    is_complete = all(path.exists() for path in paths)
    with Outputs("listen prepare", overwrite).writing([] if is_complete else paths):
        if not is_complete:
            paths[0].unlink(missing_ok=True)
            crest = _write_sounds(experiment, code, stimuli, _RMS)
            if crest * _RMS > _HIGHEST_PEAK:
                _write_sounds(experiment, code, stimuli, _HIGHEST_PEAK / crest)
        write_table(paths[0], list(rows[0]), rows)
    return folder


def _write_sounds(experiment: Experiment, code: str, stimuli: Iterable[Stimulus], level: float) -> float:
    """Gives the largest ratio of peak to RMS. A sound that would clip at this level is not written."""
    folder, crest = participant_folder(experiment, code), 0.0
    write_audio(folder / VOLUME_CHECK_FILE, Audio(level * _faded_to_unit_rms(ccitt_noise(2 * SAMPLE_RATE_HZ, 0))))
    for stimulus in stimuli:
        sound = make_sound(experiment, code, stimulus)
        crest = max(crest, peak := float(np.abs(sound).max()))
        if peak * level < 1:
            write_audio(folder / stimulus_file(stimulus), Audio(level * sound))
    return crest


def _faded_to_unit_rms(samples: Floats) -> Floats:
    distances = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    faded = (samples * np.minimum(distances / _FADE_SAMPLES, 1)).astype(np.float32)
    if not faded.any():
        raise AudioError("nothing is stimulated, so there is no sound; check the map's level")
    return faded / np.float32(rms(faded))


@functools.lru_cache(maxsize=256)
def _read_token(path: Path, _fingerprint: str) -> Floats:
    samples = read_audio(path).samples
    if not samples.any():
        raise AudioError("the recording is silent")
    return samples
