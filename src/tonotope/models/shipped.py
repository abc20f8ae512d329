"""The weights inside the package. A released file never changes and is never removed."""

import functools
import json
import re
from pathlib import Path
from typing import NamedTuple

import safetensors

from tonotope.models.model import MODEL_SUFFIX, Model, load_model
from tonotope.plumbing.files import PathLike

WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"
# As `codecs.default` tells them apart for format versions 1 and 2
MAP_KINDS = ("light", "usual", "heavy", "heaviest", "other")


class Defaults(NamedTuple):
    """The models that a user gets without naming one."""

    codecs: dict[str, str]  # by the kind of map
    denoisers: dict[str, str]  # by strategy
    cisf: str


# By the format version of chains and experiments, which so keep the models that they were made with.
# A new default needs a new version.
DEFAULTS_BY_VERSION = {
    1: Defaults(dict.fromkeys(MAP_KINDS, "stream-6"), {"ace": "denoiser-ace", "cis": "denoiser-cis"}, "cisf"),
    2: Defaults(
        {"light": "relay-12", "usual": "relay-16", "heavy": "relay-20", "heaviest": "relay-24", "other": "dpcm-3"},
        {"ace": "denoiser", "cis": "denoiser"},
        "cisf-2",
    ),
    3: Defaults(
        {
            "sparse": "fixed-12", "sparse, short blocks": "fixed-15",
            "ordinary": "fixed-16", "ordinary, short blocks": "fixed-20",
            "dense": "fixed-20", "dense, short blocks": "fixed-24",
            "densest": "fixed-24", "densest, short blocks": "fixed-24",
            "other": "dpcm-3",
        },
        {"ace": "denoiser-2", "cis": "denoiser-2"},
        "cisf-2",
    ),
}  # fmt: skip
CURRENT_DEFAULTS = DEFAULTS_BY_VERSION[max(DEFAULTS_BY_VERSION)]


def shipped_names() -> list[str]:
    names = (path.stem for path in WEIGHTS_FOLDER.glob(f"*{MODEL_SUFFIX}"))
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(4), name))


@functools.cache
def shipped_model(name: str) -> Model:
    return load_model(WEIGHTS_FOLDER / f"{name}{MODEL_SUFFIX}")


@functools.cache
def shipped_family(name: str) -> str:
    """Without reading the weights."""
    with safetensors.safe_open(WEIGHTS_FOLDER / f"{name}{MODEL_SUFFIX}", "np") as file:
        return str(json.loads(file.metadata()["family"]))


def find_model(source: PathLike | Model) -> Model:
    """A shipped model by name, or a model file."""
    if isinstance(source, Model):
        return source
    is_shipped = isinstance(source, str) and source.lower() in shipped_names()
    return shipped_model(str(source).lower()) if is_shipped else load_model(source)


def shipped_model_with_hash(weights_hash: str, likely_name: str) -> Model | None:
    names = sorted(shipped_names(), key=lambda name: name != likely_name)
    return next((model for model in map(shipped_model, names) if model.hash == weights_hash), None)
