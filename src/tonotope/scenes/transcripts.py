"""What a recording says, from the files around it or from a table. An unknown transcript is empty."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tonotope.audio import AUDIO_SUFFIXES
from tonotope.errors import CorpusError, TonotopeError, naming
from tonotope.plumbing.files import PathLike, read_text
from tonotope.plumbing.tables import read_table

TRANSCRIPT_ALIASES = dict.fromkeys(("text", "sentence", "transcription"), "transcript")
_FILE_ALIASES = dict.fromkeys(("path", "filename", "file_name", "wav", "audio", "name", "id"), "file")
_MAX_TEXT_BYTES = 1 << 20


def find_transcript(audio: PathLike) -> str:
    """From the `scenes.csv` beside clean/ and noisy/, a `manifest.csv` in a folder above, or the corpus's own files."""
    return next(filter(None, _candidates(_absolute(audio))), "")


@dataclass(frozen=True)
class Transcripts:
    """A user's table. A row names a file by the end of its path, with any suffix or none."""

    by_name: dict[tuple[str, ...], str]

    def of(self, path: PathLike) -> str:
        parts = _name_parts(_absolute(path).as_posix())
        tails = (parts[start:] for start in range(len(parts)))
        return next((self.by_name[tail] for tail in tails if tail in self.by_name), "")


def read_transcripts(path: PathLike) -> Transcripts:
    """A CSV with the columns `file` and `transcript`. A manifest or a `scenes.csv` will do."""
    by_name: dict[tuple[str, ...], str] = {}
    with naming(path):
        for row in read_table(path, ["file", "transcript"], _FILE_ALIASES | TRANSCRIPT_ALIASES):
            text = row.cells.get("transcript", "")
            if text and by_name.setdefault(_name_parts(row.text("file")), text) != text:
                raise CorpusError(f"line {row.line}: {row.text('file')} already has another transcript")
        if not by_name:
            raise CorpusError("the table has no transcripts")
    return Transcripts(by_name)


def _absolute(path: PathLike) -> Path:
    """Links stay as they are, since a corpus of links has its transcripts beside the links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _name_parts(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.replace("\\", "/").casefold())
    while path.suffix in AUDIO_SUFFIXES | {".npz", ".tnt"}:
        path = path.with_suffix("")
    return tuple(part for part in path.parts if part != "..")


def _candidates(audio: Path) -> Iterator[str]:
    folder, name = audio.parent, audio.name.split(".")[0]
    if folder.name in ("clean", "noisy"):
        yield _listed(folder.parent / "scenes.csv", "id").get(str(folder.parent / audio.stem), "")
    for parent in audio.parents:
        yield _listed(parent / "manifest.csv", "path").get(str(audio), "")
    librispeech = _text(folder / f"{name.rpartition('-')[0]}.trans.txt")
    yield from re.findall(rf"^{re.escape(name)} +(.*\S)", librispeech, re.MULTILINE)
    yield _text(folder / f"{name}.normalized.txt")  # LibriTTS
    for timit in (f"{name}.TXT", f"{name}.txt"):
        yield from re.findall(r"^\d+ \d+ (.*\S)", _text(folder / timit))
    if voicebank := re.fullmatch(r"(?:clean|noisy)_(.*set.*)_wav", folder.name):
        yield _text(folder.parent / f"{voicebank[1]}_txt" / f"{name}.txt")


def _text(path: Path) -> str:
    try:
        return read_text(path, _MAX_TEXT_BYTES).strip()
    except (OSError, TonotopeError):
        return ""


def _listed(table: Path, key: str) -> dict[str, str]:
    """Transcripts by absolute path. A file of that name may be absent, or be a table of something else."""
    try:
        status = table.stat()
    except OSError:
        return {}
    return _read_listed(table, key, (status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=16)
def _read_listed(table: Path, key: str, _version: tuple[int, int]) -> dict[str, str]:
    try:
        rows = [row.cells for row in read_table(table, [key, "transcript"], TRANSCRIPT_ALIASES)]
    except (OSError, TonotopeError):
        return {}
    return {
        os.path.normpath(table.parent / row.get(key, "").replace("\\", "/")): row.get("transcript", "") for row in rows
    }
