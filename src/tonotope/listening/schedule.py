"""One participant's trials, in order."""

import hashlib
import json
import math
import unicodedata
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ
from tonotope.errors import TonotopeError
from tonotope.listening.experiment import Experiment

TRAINING, TEST = "training", "test"
MAX_CODE_LENGTH = 40
# What we expect of listeners, for the estimate of a test's length
_ANSWER_S, _FEEDBACK_S, _BREAK_S = 1.5, 1.2, 60


class Stimulus(NamedTuple):
    block: str
    recording: str
    condition: str
    snr_db: float | str


@dataclass(frozen=True)
class Trial:
    stimulus: Stimulus
    phase: str
    label: str
    sitting: int = 1
    break_before: bool = False


def checked_code(code: str) -> str:
    code = unicodedata.normalize("NFC", code.strip())
    if not 0 < len(code) <= MAX_CODE_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in code):
        raise TonotopeError(f"a participant code must be 1 to {MAX_CODE_LENGTH} characters on one line")
    return code


def seeded(experiment: Experiment, code: str, *purpose: str) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps([experiment.design.seed, code.casefold(), *purpose]).encode()).digest()
    return np.random.default_rng(list(digest))


def block_order(block_count: int, number: int) -> list[int]:
    """A row of Williams's design: over participants, each block takes each place and follows each other equally."""
    first_row = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(block_count)]
    row = [(block + number) % block_count for block in first_row]
    return row[::-1] if block_count % 2 and number // block_count % 2 else row


def schedule(experiment: Experiment, code: str, number: int) -> list[Trial]:
    """`number` counts participants from 0. Each round has every label in every condition once, shuffled."""
    design, rng, trials = experiment.design, seeded(experiment, code, "order"), []
    for block in (design.blocks[index].name for index in block_order(len(design.blocks), number)):
        material = experiment.materials[block]
        for phase, recordings, rounds in (
            (TRAINING, material.training, design.procedure.training_rounds),
            (TEST, material.test, design.procedure.presentations),
        ):
            turns = {label: rng.permutation(len(paths)) for label, paths in recordings.items()}
            for turn in range(rounds):
                round_trials = [
                    Trial(
                        Stimulus(block, experiment.name_of(paths[turns[label][turn % len(paths)]]), *cell), phase, label
                    )
                    for label, paths in recordings.items()
                    for cell in design.cells
                ]
                trials += [round_trials[index] for index in rng.permutation(len(round_trials))]
    return _with_pauses(experiment, trials)


def describe_length(experiment: Experiment) -> dict[str, float]:
    trials = schedule(experiment, "", 0)
    total_s = sum(_trial_s(experiment, trial) + _BREAK_S * trial.break_before for trial in trials)
    return {"trials": len(trials), "minutes": round(total_s / 60, 1), "sittings": trials[-1].sitting}


def _trial_s(experiment: Experiment, trial: Trial) -> float:
    procedure = experiment.design.procedure
    play_s = experiment.stimulus_samples[trial.stimulus.block] / SAMPLE_RATE_HZ + procedure.pause_s
    return procedure.plays * play_s + _ANSWER_S + _FEEDBACK_S * (trial.phase == TRAINING)


def _with_pauses(experiment: Experiment, trials: list[Trial]) -> list[Trial]:
    """Cut the trials into equal sittings, and those into equal stretches between breaks."""
    procedure = experiment.design.procedure
    times_s = np.cumsum([0, *(_trial_s(experiment, trial) for trial in trials)])
    listening_share = 1 / (1 + _BREAK_S / (60 * procedure.break_every_min))
    sittings = math.ceil(times_s[-1] / (60 * procedure.sitting_min * listening_share))
    stretches_each = math.ceil(times_s[-1] / sittings / (60 * procedure.break_every_min))
    stretches = (times_s[:-1] / times_s[-1] * sittings * stretches_each).astype(int)
    numbers = np.unique(stretches // stretches_each, return_inverse=True)[1] + 1
    breaks = (np.diff(stretches, prepend=0) > 0) & (np.diff(numbers, prepend=1) == 0)
    return [replace(t, sitting=int(n), break_before=bool(b)) for t, n, b in zip(trials, numbers, breaks, strict=True)]
