"""A new experiment folder that works at once."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from tonotope.errors import TonotopeError
from tonotope.listening.design import FORMAT_VERSION
from tonotope.listening.experiment import EXPERIMENT_FILE, Experiment
from tonotope.listening.paper import CONSONANTS, VOWELS
from tonotope.listening.recordings import find_recordings
from tonotope.plumbing.files import write_bytes, write_text
from tonotope.plumbing.outputs import Outputs

_SOUNDS = Path(__file__).parents[1] / "sounds" / "listening"
_SYNTHETIC = "synthetic"


def start_experiment(
    folder: Path, short: bool, recordings: Sequence[Path] = (), noise: Path | None = None, overwrite: bool = False
) -> Experiment:
    """The paper's design, on the synthetic sounds or on a block for each folder of `recordings`."""
    design_path = folder / EXPERIMENT_FILE
    # Even an unedited design may have answers that depend on it.
    if design_path.exists() and not overwrite:
        raise TonotopeError(f"{design_path} exists already; choose another folder, or give --overwrite")
    if noise and not noise.is_file():
        raise TonotopeError(f"{noise}: no such file")
    found = [find_recordings(place) for place in recordings]
    blocks = _own_blocks(recordings) or _synthetic_blocks(short)
    can_train = all(len(paths) > 1 for labelled in found for paths in labelled.values())
    synthetic = "recordings are" if noise else "babble is" if recordings else "recordings and the babble are"
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), trim_blocks=True)
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
    text = environment.get_template(f"{EXPERIMENT_FILE}.jinja").render(
        format_version=FORMAT_VERSION,
        short=short,
        synthetic=None if recordings and noise else synthetic,
        title="Listening test" if recordings else "Demonstration with synthetic speech",
        training_rounds=(1 if short else 2) if can_train else 0,
        noise=noise.resolve().as_posix() if noise else f"{_SYNTHETIC}/babble.flac",
        blocks=blocks,
    )
    sounds = [] if recordings and noise else [path for path in _SOUNDS.rglob("*") if path.is_file()]
    copies = {folder / _SYNTHETIC / path.relative_to(_SOUNDS): path for path in sounds}
    inputs = [noise, *(path for labelled in found for paths in labelled.values() for path in paths)]
    with Outputs("listen init", overwrite, inputs).writing([*copies, design_path]):
        new_paths = [path for path in (*copies, design_path) if not path.exists()]
        earlier_design = design_path.read_bytes() if design_path.exists() else None
        try:
            for copy, source in copies.items():
                write_bytes(copy, source.read_bytes())
            write_text(design_path, text + "\n")
            return Experiment(folder)
        except (TonotopeError, OSError):
            for path in new_paths:
                path.unlink(missing_ok=True)
            if earlier_design is not None:
                write_bytes(design_path, earlier_design)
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
