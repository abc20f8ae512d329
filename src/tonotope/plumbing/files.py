"""Atomic writes, and the text files that people type."""

import os
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tonotope.errors import TonotopeError
from tonotope.plumbing.outputs import current_outputs
from tonotope.plumbing.scratch import scratch_path

PathLike = str | os.PathLike[str]
MAX_TOML_BYTES = 1 << 20


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_path(target.parent) as scratch:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if outputs := current_outputs.get():
                outputs.admit(scratch, target)
            scratch.replace(target)
    except OSError as error:
        if error.strerror and str(error.filename or ".part").endswith(".part"):
            error.filename = str(target)
        raise


def write_bytes(path: PathLike, data: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def read_bytes(path: PathLike, max_bytes: int) -> bytes:
    return _within_limit(path, max_bytes).read_bytes()


@contextmanager
def open_text(path: PathLike, max_bytes: int) -> Iterator[TextIO]:
    try:
        with _within_limit(path, max_bytes).open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise TonotopeError("not UTF-8 text; save it as UTF-8") from error


def read_text(path: PathLike, max_bytes: int) -> str:
    with open_text(path, max_bytes) as file:
        return file.read()


def _within_limit(path: PathLike, max_bytes: int) -> Path:
    size = Path(path).stat().st_size
    if size > max_bytes:
        raise TonotopeError(f"the file has {size:,} bytes; the limit for its kind is {max_bytes:,}")
    return Path(path)


def read_toml(path: PathLike) -> dict[str, Any]:
    """With all keys in lower case."""
    try:
        return dict(_fold_keys(tomllib.loads(read_text(path, MAX_TOML_BYTES))))
    except (ValueError, RecursionError) as error:
        raise TonotopeError(f"not valid TOML: {error}") from error


def _fold_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_fold_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    folded = {}
    for key, item in value.items():
        if key.lower() in folded:
            raise TonotopeError(f"the key {key.lower()!r} stands twice")
        folded[key.lower()] = _fold_keys(item)
    return folded


def find_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Files at any depth, sorted, without hidden ones. `suffixes` picks some, in any letter case."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".") and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if suffixes is None or path.suffix.lower() in suffixes)
