"""Finding utterances, with their speakers and splits, in a speech corpus as it comes."""

import re
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

from tonotope.audio import AUDIO_SUFFIXES
from tonotope.errors import CorpusError, naming
from tonotope.plumbing.files import find_files, read_text
from tonotope.plumbing.tables import read_table
from tonotope.scenes.transcripts import TRANSCRIPT_ALIASES, find_transcript

SPLITS = ("train", "dev", "test")
_LIBRISPEECH_FILE = re.compile(r"(\d+)-\d+-\d+")
_TIMIT_SPEAKER = re.compile(r"([FM])[A-Z]{3}\d", re.IGNORECASE)


@dataclass(frozen=True)
class Utterance:
    path: Path
    speaker: str
    sex: str  # "F", "M", or "" if unknown
    split: str
    listed_transcript: str = ""

    @property
    def transcript(self) -> str:
        """Empty if unknown. Read on demand, since a corpus may have a text file for each of its utterances."""
        return self.listed_transcript or find_transcript(self.path)


def find_speech(folder: Path) -> list[Utterance]:
    """Read `manifest.csv` if there is one, or else go by folder and file names. No speaker is in two splits
    unless the corpus itself puts them there."""
    manifest = folder / "manifest.csv"
    utterances = _read_manifest(manifest) if manifest.is_file() else _scan(folder)
    if not utterances:
        raise CorpusError(f"{folder}: no speech recordings found")
    present = {utterance.split for utterance in utterances}
    utterances = [replace(utterance, split=utterance.split or "train") for utterance in utterances]
    if present == {""}:
        utterances = _split_off(utterances, "test")
    return utterances if "dev" in present else _split_off(utterances, "dev")


def split_of(path: Path, folder: Path) -> str:
    """The split that the folders name, such as TRAIN or dev-clean, or "" if none does."""
    for part in reversed([folder.resolve().name, *path.relative_to(folder).parts[:-1]]):
        if match := re.fullmatch(r"(train|dev|test)(-(clean|other).*)?", part.lower()):
            return match[1]
    return ""


def _read_manifest(path: Path) -> list[Utterance]:
    utterances = []
    with naming(path):
        for row in read_table(path, ["path", "split", "speaker"], TRANSCRIPT_ALIASES):
            split, sex = row.text("split").lower(), row.cells.get("sex", "")[:1].upper()
            if split not in SPLITS:
                raise CorpusError(f"line {row.line}: split = {split!r} is not train, dev or test")
            file = path.parent / row.text("path").replace("\\", "/")
            utterances.append(Utterance(file, row.text("speaker"), sex, split, row.cells.get("transcript", "")))
    return utterances


def _scan(folder: Path) -> list[Utterance]:
    sexes = _librispeech_sexes(folder)
    utterances = []
    for path in find_files(folder, AUDIO_SUFFIXES):
        if numbered := _LIBRISPEECH_FILE.fullmatch(path.stem):
            speaker, sex = numbered[1], sexes.get(numbered[1], "")
        elif timit := _TIMIT_SPEAKER.fullmatch(path.parent.name):
            speaker, sex = timit[0].upper(), timit[1].upper()
        else:
            has_own_folder = path.parent != folder and path.parent.name.lower() not in SPLITS
            speaker, sex = str((path.parent if has_own_folder else path).relative_to(folder)), ""
        utterances.append(Utterance(path, speaker, sex, split_of(path, folder)))
    return utterances


def _librispeech_sexes(folder: Path) -> dict[str, str]:
    for parent in (folder, folder / "LibriSpeech", folder.resolve().parent):
        if (listing := parent / "SPEAKERS.TXT").is_file():
            with naming(listing):
                text = read_text(listing, 16 << 20)
            return dict(re.findall(r"^(\d+)\s*\|\s*([FM])\s*\|", text, re.MULTILINE))
    return {}


def _split_off(utterances: list[Utterance], split: str) -> list[Utterance]:
    """Move a tenth of the training speakers to `split`, the same ones on every machine."""
    speakers = {utterance.speaker for utterance in utterances if utterance.split == "train"}
    shuffled = sorted(speakers, key=lambda speaker: (zlib.crc32(speaker.encode()), speaker))
    moved = set(shuffled[: max(1, len(speakers) // 10)] if len(speakers) > 1 else [])
    return [replace(u, split=split) if u.split == "train" and u.speaker in moved else u for u in utterances]
