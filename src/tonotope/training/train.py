"""One `tonotope train` from start to finish."""

import hashlib
import importlib
import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tonotope.codecs.interface import TrainedCodec
from tonotope.codecs.registry import load_codec
from tonotope.errors import require_extra
from tonotope.maps import Map
from tonotope.models.model import MODEL_SUFFIX, Model
from tonotope.reports.learning_curve import write_learning_curve
from tonotope.scenes.corpus import Corpus
from tonotope.scenes.draw import draw_scenes
from tonotope.scenes.scene import Scene
from tonotope.training.settings import ModelName, settings_for

_DEV_SCENE_COUNT = 48


def train_models(
    names: list[ModelName],
    changes: dict[str, Any],
    corpus: Corpus,
    map: Map,
    folder: Path,
    seed: int = 0,
    dev_scenes: list[Scene] | None = None,
    map_label: str | None = None,
) -> Iterator[tuple[Path, list[dict[str, Any]]]]:
    """Train, or resume. Yields each saved model's path with the learning curve so far."""
    settings = settings_for(names, changes)
    require_extra("optax", "train")
    from tonotope.training.job import Job
    from tonotope.training.run import Run

    dev_scenes = dev_scenes or draw_scenes(corpus, "dev", _DEV_SCENE_COUNT, seed)
    start_from = getattr(settings, "start_from", None)
    source = load_codec(start_from) if start_from else None
    start = source.model if isinstance(source, TrainedCodec) else None
    identity = [settings.model_dump_json(), map.model_dump_json(), seed, corpus_identity(corpus), start and start.hash]
    run = Run(folder / "checkpoints", hashlib.sha256(json.dumps(identity).encode()).hexdigest(), seed)
    job = Job(corpus, map, dev_scenes, run, _command(names, changes, seed, map_label, start))
    trainer = importlib.import_module(f"tonotope.training.{names[0].family.rpartition('-')[2]}.trainer")
    for model in trainer.train(job, names, settings):
        path = folder / f"{model.card.name}{MODEL_SUFFIX}"
        model.save(path)
        write_learning_curve(folder, run.curve)
        yield path, run.curve


def corpus_identity(corpus: Corpus) -> str:
    """Changes when a training file is added, removed or resized, but not when the corpus moves."""
    paths = [utterance.path for utterance in corpus.utterances("train")]
    paths += [corpus.root / name for name in (*corpus.noise_splits, *corpus.rooms)]
    sizes = [(path.name, path.stat().st_size if path.exists() else None) for path in paths]
    return hashlib.sha256(json.dumps(sizes).encode()).hexdigest()


def _command(
    names: list[ModelName], changes: dict[str, Any], seed: int, map_label: str | None, start: Model | None
) -> str:
    """Commands that repeat the run and those it continues. Model files get shared, so no real folder is named."""
    earlier = start.card.command.split(" && ") if start else []
    if start:
        changes = changes | {"start_from": f"run{len(earlier)}/{start.card.name}{MODEL_SUFFIX}"}
    words = ["tonotope", "train", *(str(name) for name in names), "--data", "CORPUS", "--seed", str(seed)]
    words += ["--map", Path(map_label).name] if map_label else []
    for key, value in changes.items():
        words += ["--set", f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"]
    return " && ".join([*earlier, shlex.join([*words, "-o", f"run{len(earlier) + 1}"])])
