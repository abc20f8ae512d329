"""What a database holds, and which of it counts."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tonotope.listening.design import Design
from tonotope.listening.trials import TEST, Trial


@dataclass(frozen=True)
class Study:
    """All that the analysis needs, so that results open whatever has become of the experiment's files."""

    design: Design
    labels: dict[str, list[str]]
    is_machine: bool
    # By participant's code, as stored, with those that are not answered yet
    trials: dict[str, list[Trial]]
    excluded: dict[str, str]
    # How the researcher reads a typed answer, by code and trial. None takes a correction back.
    readings: dict[tuple[str, int], str | None]
    includes_unfinished: bool = False

    @functools.cached_property
    def unfinished(self) -> dict[str, list[str]]:
        """For each participant who began and has not finished, the blocks that they have not finished."""
        return {
            code: list(dict.fromkeys(trial.block for trial in trials if trial.response is None))
            for code, trials in self.trials.items()
            if trials[0].response is not None and trials[-1].response is None
        }

    def why_left_out(self, code: str, trial: Trial) -> str:
        """Empty if the answer counts."""
        if trial.phase != TEST:
            return trial.phase
        if code in self.excluded:
            return "excluded"
        is_unfinished = trial.block in self.unfinished.get(code, ())
        return "unfinished block" if is_unfinished and not self.includes_unfinished else ""

    def corrected(self, code: str, trial: Trial) -> Trial:
        reading = self.readings.get((code, trial.number))
        return trial if reading is None else trial._replace(hits=self.design.hits(trial, reading))

    def answered(self) -> Iterator[tuple[str, Trial]]:
        return ((code, trial) for code, trials in self.trials.items() for trial in trials if trial.response is not None)

    @functools.cached_property
    def counted(self) -> list[tuple[str, Trial]]:
        """The answers that the results rest on, scored as corrected."""
        return [(code, self.corrected(code, t)) for code, t in self.answered() if not self.why_left_out(code, t)]

    def rows(self) -> Iterator[dict[str, Any]]:
        """Of `trials.csv`."""
        for code, trial in self.answered():
            hits = self.corrected(code, trial).hits
            yield trial._asdict() | {
                "participant": code,
                "listener": "machine" if self.is_machine else "human",
                "trial": trial.number,
                "hits": hits,
                "correct": None if hits is None else int(hits == trial.out_of),
                "corrected_response": self.readings.get((code, trial.number)),
                "times_sent": trial.times_sent or None,
                "left_out": self.why_left_out(code, trial),
            }
