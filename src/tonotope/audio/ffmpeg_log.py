"""FFmpeg's log, which is the only place where it reports some kinds of damage."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import av.logging

Errors = list[tuple[int, str, str]]
_lock = threading.Lock()
# PyAV's settings are the whole process's, so the last reader to finish puts them back.
_earlier_settings: list[tuple[int | None, bool]] = []


@contextmanager
def logged_errors() -> Iterator[Errors]:
    """A list that collects this thread's errors as (level, source, message)."""
    with _lock:
        _earlier_settings.append((av.logging.get_level(), av.logging.get_skip_repeated()))
        _apply(av.logging.ERROR, False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        with _lock:
            _apply(*_earlier_settings.pop())


def _apply(level: int | None, skip_repeated: bool) -> None:
    av.logging.set_level(level)
    av.logging.set_skip_repeated(skip_repeated)
