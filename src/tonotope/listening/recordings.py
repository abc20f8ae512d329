"""Labelled recordings: `label.wav` or `label_anything.wav`, or whatever a `manifest.csv` says."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tonotope.audio import AUDIO_SUFFIXES
from tonotope.errors import TonotopeError, naming
from tonotope.listening.design import Block
from tonotope.plumbing.files import find_files
from tonotope.plumbing.tables import read_table

MAX_LABELS = 36
Recordings = dict[str, list[Path]]


class Material(NamedTuple):
    """One block's recordings by label, in the order of its buttons."""

    test: Recordings
    training: Recordings


def find_recordings(folder: Path) -> Recordings:
    if (manifest := folder / "manifest.csv").is_file():
        with naming(manifest):
            rows = read_table(manifest, ["path", "label"])
            labelled = [(row.text("label"), folder / row.text("path").replace("\\", "/")) for row in rows]
    else:
        labelled = [(path.stem.split("_")[0], path) for path in find_files(folder, AUDIO_SUFFIXES)]
    if not labelled:
        raise TonotopeError(f"{folder}: no recordings in it")
    recordings = defaultdict(list)
    for label, path in labelled:
        if not label.strip():
            raise TonotopeError(f"{path}: its name has no label before the first underscore")
        recordings[_canonical(label)].append(path)
    return dict(sorted(recordings.items()))


def find_material(block: Block, folder: Path, with_training: bool) -> Material:
    found = find_recordings(folder / block.recordings)
    labels = [_canonical(label) for label in block.labels or found]
    if not 2 <= len(labels) <= MAX_LABELS:
        raise TonotopeError(f"the block {block.name!r} has {len(labels)} label(s); it needs 2 to {MAX_LABELS}")
    test = _pick(found, labels, block.recordings)
    if not with_training:
        return Material(test, {})
    if block.training_recordings is None:
        if scarce := [label for label, paths in test.items() if len(paths) < 2]:
            raise TonotopeError(
                f"the block {block.name!r} has one recording of {scarce[0]!r}, and training needs another; "
                "give training_recordings, or set training_rounds = 0"
            )
        return Material({k: paths[:-1] for k, paths in test.items()}, {k: paths[-1:] for k, paths in test.items()})
    training = _pick(find_recordings(folder / block.training_recordings), labels, block.training_recordings)
    if shared := {p.resolve() for k in labels for p in test[k]} & {p.resolve() for k in labels for p in training[k]}:
        raise TonotopeError(f"{min(shared)} is in both training and test, where feedback would give it away")
    return Material(test, training)


def _pick(found: Recordings, labels: list[str], place: str) -> Recordings:
    if missing := [label for label in labels if label not in found]:
        raise TonotopeError(f"{place} has no recording of {missing[0]!r}, only of {', '.join(found):.200}")
    return {label: found[label] for label in labels}


def _canonical(label: str) -> str:
    """macOS stores accents in file names as separate characters."""
    return unicodedata.normalize("NFC", label.strip())
