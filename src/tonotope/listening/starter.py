"""A new experiment folder that works at once."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from tonotope.errors import TonotopeError
from tonotope.listening.experiment import EXPERIMENT_FILE, Experiment
from tonotope.listening.paper import CONSONANTS, VOWELS
from tonotope.listening.recordings import find_recordings
from tonotope.plumbing.files import write_text

_SOUNDS = Path(__file__).parents[1] / "sounds" / "listening"
_SYNTHETIC = "synthetic"


def start_experiment(
    folder: Path, short: bool, recordings: Sequence[Path] = (), noise: Path | None = None
) -> Experiment:
    """The paper's design, on the synthetic sounds or on a block for each folder of `recordings`."""
    if taken := [path for path in (folder / EXPERIMENT_FILE, folder / _SYNTHETIC) if path.exists()]:
        raise TonotopeError(f"{taken[0]} exists already; choose another folder")
    if noise and not noise.is_file():
        raise TonotopeError(f"{noise}: no such file")
    found = [find_recordings(place) for place in recordings]
    blocks = _own_blocks(recordings) or _synthetic_blocks(short)
    can_train = all(len(paths) > 1 for labelled in found for paths in labelled.values())
    synthetic = "recordings are" if noise else "babble is" if recordings else "recordings and the babble are"
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), trim_blocks=True)
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
    text = environment.get_template(f"{EXPERIMENT_FILE}.jinja").render(
        short=short,
        synthetic=None if recordings and noise else synthetic,
        title="Listening test" if recordings else "Demonstration with synthetic speech",
        training_rounds=(1 if short else 2) if can_train else 0,
        noise=noise.resolve().as_posix() if noise else f"{_SYNTHETIC}/babble.flac",
        blocks=blocks,
    )
    if not (recordings and noise):
        shutil.copytree(_SOUNDS, folder / _SYNTHETIC, copy_function=shutil.copyfile)
    write_text(folder / EXPERIMENT_FILE, text + "\n")
    try:
        return Experiment(folder)
    except TonotopeError:
        (folder / EXPERIMENT_FILE).unlink()
        shutil.rmtree(folder / _SYNTHETIC, ignore_errors=True)
        raise


def _own_blocks(recordings: Sequence[Path]) -> list[dict[str, Any]]:
    places = [place.resolve() for place in recordings]
    are_distinct = len({place.name for place in places}) == len(places)
    return [
        {"name": place.name if are_distinct else f"{place.parent.name} {place.name}", "recordings": place.as_posix()}
        for place in places
    ]


def _synthetic_blocks(short: bool) -> list[dict[str, Any]]:
    return [
        {
            "name": f"{kind}s",
            "question": f"Which {kind} did you hear?",
            "recordings": f"{_SYNTHETIC}/{kind}s/test",
            "training_recordings": f"{_SYNTHETIC}/{kind}s/training",
            "labels": few if short else labels,
        }
        for kind, labels, few in (
            ("vowel", VOWELS, ["a", "i", "u"]),
            ("consonant", CONSONANTS, ["ama", "apa", "asa", "ata"]),
        )
    ]
