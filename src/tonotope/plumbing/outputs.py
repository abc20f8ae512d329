"""The rule for replacing files: a step may replace only what it wrote itself and nobody has changed since.

Each folder with outputs holds a hidden record, with a line of step, name and digest for each file. Lines are only
ever appended, and before the file takes its place, so kills and concurrent runs need no locks.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from tonotope.errors import TonotopeError
from tonotope.plumbing.scratch import clear_abandoned

RECORD_NAME = ".tonotope-outputs"
current_outputs: ContextVar["Outputs | None"] = ContextVar("current_outputs", default=None)


class Outputs:
    """One run of a step. `overwrite` lets it replace any file but its `inputs`."""

    def __init__(self, step: str, overwrite: bool = False, inputs: Iterable[os.PathLike[str] | str | None] = ()):
        self._step, self._overwrite = step, overwrite
        self._inputs = {_identity(path) for path in map(Path, filter(None, inputs)) if os.path.exists(path)}  # noqa: PTH110
        self._records: dict[Path, _Record] = {}

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse unless all of `paths` may be written."""
        paths = list(paths)
        for path in paths:
            self._refuse_inputs_and_folders(path)
        if taken := [path for path in paths if not self._may_replace(path)]:
            others = f" (nor {len(taken) - 1:,} more)" * (len(taken) > 1)
            raise TonotopeError(
                f"{taken[0]} exists already, and `{self._step}` did not write it as it is{others}; "
                "choose another folder, or give --overwrite"
            )

    @contextmanager
    def writing(self, paths: Iterable[Path] = ()) -> Iterator["Outputs"]:
        """Check `paths` before any work. Inside, each atomic write of this thread is checked again and recorded."""
        paths = list(paths)
        self.check(paths)
        for folder in {path.parent for path in paths}:
            clear_abandoned(folder)
        token = current_outputs.set(self)
        try:
            yield self
        finally:
            current_outputs.reset(token)

    def written_in(self, folder: Path) -> list[Path]:
        """The files directly in `folder` that a run of this step wrote, unchanged, and that are not inputs now."""
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
        return [path for path in paths if self._wrote(path) and _identity(path) not in self._inputs]

    def admit(self, scratch: Path, target: Path) -> None:
        """Record the finished `scratch` as `target`, which another program may have taken since the check."""
        digest = _digest(scratch)
        if not (target.is_file() and _digest(target) == digest):
            self.check([target])
        self._record(target.parent).add(target.name, digest)

    def _refuse_inputs_and_folders(self, path: Path) -> None:
        if path.is_dir():
            raise TonotopeError(f"{path}: the output would replace a folder; choose another -o folder")
        if path.exists() and _identity(path) in self._inputs:
            raise TonotopeError(f"{path}: the output would replace an input; choose another -o folder")

    def _may_replace(self, path: Path) -> bool:
        return self._overwrite or not os.path.lexists(path) or self._wrote(path)

    def _wrote(self, path: Path) -> bool:
        digests = self._record(path.parent).digests(path.name)
        return bool(digests) and path.is_file() and not path.is_symlink() and _digest(path) in digests

    def _record(self, folder: Path) -> "_Record":
        if folder not in self._records:
            self._records[folder] = _Record(folder / RECORD_NAME, self._step)
        return self._records[folder]


class _Record:
    """One step's lines in one folder's record."""

    def __init__(self, path: Path, step: str) -> None:
        self._path, self._step, self._bytes_read = path, step, 0
        self._digests: dict[str, set[str]] = defaultdict(set)

    def digests(self, name: str) -> set[str]:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                self._bytes_read += len(line) * line.endswith(b"\n")
                with suppress(ValueError, TypeError, AttributeError):
                    step, known_name, digest = json.loads(line)
                    if step == self._step:
                        self._digests[known_name.casefold()].add(digest)
        return self._digests.get(name.casefold(), set())

    def add(self, name: str, digest: str) -> None:
        if digest not in self.digests(name):
            with self._path.open("ab") as file:
                # The first line break ends a line that a full disk cut short.
                file.write(f"\n{json.dumps([self._step, name, digest])}\n".encode())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _identity(path: Path) -> tuple[int, int] | Path:
    """Some network drives number no files."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
