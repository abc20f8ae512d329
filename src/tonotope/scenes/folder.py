"""Rendered scenes as files."""

import re
from pathlib import Path

import soundfile

from tonotope.errors import CorpusError, ScoreError
from tonotope.metrics.vstoi import vstoi
from tonotope.plumbing.files import atomic_path
from tonotope.scenes.scene import Scene, render
from tonotope.strategies.strategy import Strategy


def scene_paths(scene: Scene, folder: Path) -> tuple[Path, Path]:
    """The clean file and the noisy one, under the same name so that `score --clean` can match them."""
    if re.search(r'^\.|[\\/:*?"<>|\x00-\x1f]', scene.id):
        raise CorpusError(f"the scene id {scene.id!r} cannot be a file's name")
    return folder / "clean" / f"{scene.id}.wav", folder / "noisy" / f"{scene.id}.wav"


def write_scene(scene: Scene, root: Path, folder: Path, strategy: Strategy) -> float | None:
    """Write float WAVs, since the clean speech can peak above its mixture. Gives the uncoded VSTOI, if any."""
    mixture = render(scene, root)
    for audio, path in zip(mixture, scene_paths(scene, folder), strict=True):
        with atomic_path(path) as scratch:
            soundfile.write(scratch, audio.samples, audio.sample_rate, subtype="FLOAT", format="WAV")
    try:
        return round(vstoi(mixture.clean, strategy.process(mixture.noisy)), 5)
    except ScoreError:
        return None
