"""Participants, their trials and their answers, in SQLite. Each call is one durable transaction."""

import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from tonotope.errors import TonotopeError
from tonotope.listening.experiment import Experiment
from tonotope.listening.schedule import Stimulus, Trial, checked_code, schedule

SCHEMA_VERSION = 1
PEOPLE_FILE, MACHINE_FILE = "answers.sqlite", "machine-answers.sqlite"
MAX_PARTICIPANTS = 2000
_SCHEMA = (
    "CREATE TABLE experiment (fingerprint TEXT NOT NULL, design TEXT NOT NULL, labels TEXT NOT NULL, "
    "listeners TEXT NOT NULL)",
    "CREATE TABLE participants (id INTEGER PRIMARY KEY, code TEXT NOT NULL, folded_code TEXT NOT NULL UNIQUE, "
    "token TEXT NOT NULL UNIQUE)",
    # The whole schedule is stored at enrolment, so that no upgrade can reorder a test that is under way.
    "CREATE TABLE trials (participant INTEGER NOT NULL REFERENCES participants, trial INTEGER NOT NULL, "
    "block TEXT NOT NULL, recording TEXT NOT NULL, condition TEXT NOT NULL, snr_db NOT NULL, phase TEXT NOT NULL, "
    "label TEXT NOT NULL, sitting INTEGER NOT NULL, break_before INTEGER NOT NULL, "
    "response TEXT, response_time_ms REAL, answered_at TEXT, PRIMARY KEY (participant, trial)) WITHOUT ROWID",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_TRIAL_COLUMNS = "block, recording, condition, snr_db, phase, label, sitting, break_before"


class Participant(NamedTuple):
    id: int
    code: str
    token: str


class Study(NamedTuple):
    """All that the analysis needs, so that results open whatever has become of the experiment's files."""

    design: dict[str, Any]
    labels: dict[str, list[str]]
    is_machine: bool
    answers: list[dict[str, Any]]
    unfinished: list[str]


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path

    def bind(self, experiment: Experiment, is_machine: bool = False) -> None:
        """Make the database this experiment's. Refused if it holds answers to another."""
        labels = {name: list(material.test) for name, material in experiment.materials.items()}
        with self._transaction(create=True) as db:
            if db.execute("SELECT 1 FROM experiment WHERE fingerprint = ?", (experiment.fingerprint,)).fetchone():
                return
            if db.execute("SELECT 1 FROM trials WHERE response IS NOT NULL").fetchone():
                raise TonotopeError(
                    f"{self.path} holds answers, and the experiment (its settings, recordings, noise or models) has "
                    f"changed since. Undo the change, or copy the folder without {self.path.name} and run the copy"
                )
            for table in ("trials", "participants", "experiment"):
                db.execute(f"DELETE FROM {table}")
            described = (experiment.design.model_dump_json(), json.dumps(labels), "machine" if is_machine else "human")
            db.execute("INSERT INTO experiment VALUES (?, ?, ?, ?)", (experiment.fingerprint, *described))

    def enrol(self, experiment: Experiment, code: str) -> Participant:
        """The participant with this code in any letter case, who is added if new."""
        code = checked_code(code)
        with self._transaction() as db:
            if not db.execute("SELECT 1 FROM experiment WHERE fingerprint = ?", (experiment.fingerprint,)).fetchone():
                raise TonotopeError("the experiment has changed since this server started; restart it")
            known = db.execute("SELECT id, code, token FROM participants WHERE folded_code = ?", (code.casefold(),))
            if row := known.fetchone():
                return Participant(*row)
            participant = Participant(
                db.execute("SELECT count(*) FROM participants").fetchone()[0], code, secrets.token_hex(16)
            )
            if participant.id >= MAX_PARTICIPANTS:
                raise TonotopeError(f"the experiment has reached its limit of {MAX_PARTICIPANTS} participants")
            db.execute(
                "INSERT INTO participants VALUES (?, ?, ?, ?)",
                (participant.id, code, code.casefold(), participant.token),
            )
            db.executemany(
                f"INSERT INTO trials (participant, trial, {_TRIAL_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    (participant.id, number, *t.stimulus, t.phase, t.label, t.sitting, t.break_before)
                    for number, t in enumerate(schedule(experiment, code, participant.id), 1)
                ],
            )
            return participant

    def participant(self, token: str) -> Participant | None:
        with self._transaction() as db:
            row = db.execute("SELECT id, code, token FROM participants WHERE token = ?", (token,)).fetchone()
            return Participant(*row) if row else None

    def trials(self, participant: Participant) -> list[Trial]:
        with self._transaction() as db:
            rows = db.execute(
                f"SELECT {_TRIAL_COLUMNS} FROM trials WHERE participant = ? ORDER BY trial", (participant.id,)
            )
            return [Trial(Stimulus(*row[:4]), *row[4:7], break_before=bool(row[7])) for row in rows]  # type: ignore[misc]

    def answered_count(self, participant: Participant) -> int:
        with self._transaction() as db:
            return int(
                db.execute("SELECT count(response) FROM trials WHERE participant = ?", (participant.id,)).fetchone()[0]
            )

    def answer(self, participant: Participant, answers: list[tuple[int, str, float | None]]) -> None:
        """Store (trial, response, response time in ms). A trial's first answer stands."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._transaction() as db:
            db.executemany(
                "UPDATE trials SET response = ?, response_time_ms = ?, answered_at = ? "
                "WHERE participant = ? AND trial = ? AND response IS NULL",
                [(response, time_ms, now, participant.id, trial) for trial, response, time_ms in answers],
            )

    def study(self) -> Study:
        joined = "FROM trials JOIN participants ON participants.id = trials.participant"
        with self._transaction() as db:
            db.row_factory = sqlite3.Row
            design, labels, listeners = db.execute("SELECT design, labels, listeners FROM experiment").fetchone()
            answers = db.execute(f"SELECT code, trials.* {joined} WHERE response IS NOT NULL ORDER BY id, trial")
            unfinished = db.execute(
                f"SELECT code {joined} GROUP BY id HAVING count(response) BETWEEN 1 AND count(*) - 1"
            )
            return Study(
                json.loads(design),
                json.loads(labels),
                listeners == "machine",
                [dict(row) | {"participant": row["code"]} for row in answers],
                [row["code"] for row in unfinished],
            )

    @contextmanager
    def _transaction(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        if not create and not self.path.is_file():
            raise TonotopeError(f"{self.path}: not found, so nobody has taken the test yet")
        try:
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db, db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("BEGIN IMMEDIATE")
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > SCHEMA_VERSION:
                    raise TonotopeError(f"{self.path}: schema {version} is newer than this Tonotope; upgrade it")
                for statement in _SCHEMA if version == 0 and create else ():
                    db.execute(statement)
                yield db
        except sqlite3.DatabaseError as error:
            raise TonotopeError(f"{self.path}: not a usable database of answers ({error})") from error
