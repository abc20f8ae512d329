"""Rendering scenes."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tonotope.cli.batch import refuse_overwriting
from tonotope.cli.options import CorpusOptions, MapSource, Output, Seed
from tonotope.cli.printing import say
from tonotope.errors import TonotopeError, naming

SceneList = Annotated[Path | None, Option("--scenes", metavar="LIST", help="A CSV of scenes. By default, drawn.")]
Count = Annotated[int, Option(help="How many scenes to draw.")]


class Split(StrEnum):
    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


def scenes(
    output: Output,
    corpus: CorpusOptions,
    scene_list: SceneList = None,
    split: Annotated[Split, Option(case_sensitive=False, help="Whose speakers and conditions.")] = Split.TEST,
    count: Count = 192,
    seed: Seed = 0,
    map: MapSource = None,
    list_only: Annotated[bool, Option("--list-only", help="Write scenes.csv and no audio.")] = False,
) -> None:
    """Mix speech, noise and rooms into noisy/ and clean/ WAV files, listed in scenes.csv."""
    from tonotope.maps import load_map
    from tonotope.scenes.draw import draw_scenes
    from tonotope.scenes.folder import scene_paths, write_scene
    from tonotope.scenes.scene import read_scenes, write_scenes
    from tonotope.strategies.registry import make_strategy

    root, strategy = corpus.data or Path(), make_strategy(load_map(map))
    chosen = read_scenes(scene_list) if scene_list else draw_scenes(corpus.open(), split, count, seed)
    outputs = [path for scene in chosen for path in scene_paths(scene, output)]
    refuse_overwriting([scene_list, *(root / scene.speech for scene in chosen)], [output / "scenes.csv", *outputs])
    scores: dict[str, float | None] = {}
    for scene in chosen:
        try:
            with naming(f"scene {scene.id}"):
                scores[scene.id] = None if list_only else write_scene(scene, root, output, strategy)
        except TonotopeError as error:
            say(f"error: {error}")
    if scores:
        write_scenes(output / "scenes.csv", [scene for scene in chosen if scene.id in scores], scores)
        say(f"wrote {len(scores)} scenes to {output}")
    if len(scores) < len(chosen):
        raise typer.Exit(1)
