"""The weights inside the package. A released file never changes and is never removed."""

import functools
import re
from pathlib import Path

from tonotope.models.model import MODEL_SUFFIX, Model, load_model

WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"


def shipped_names() -> list[str]:
    names = (path.stem for path in WEIGHTS_FOLDER.glob(f"*{MODEL_SUFFIX}"))
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(4), name))


@functools.cache
def shipped_model(name: str) -> Model:
    return load_model(WEIGHTS_FOLDER / f"{name}{MODEL_SUFFIX}")


def shipped_model_with_hash(weights_hash: str, likely_name: str) -> Model | None:
    names = sorted(shipped_names(), key=lambda name: name != likely_name)
    return next((model for model in map(shipped_model, names) if model.hash == weights_hash), None)
