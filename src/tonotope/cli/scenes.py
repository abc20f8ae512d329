"""Rendering scenes."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from tonotope.cli.batch import refuse_overwriting
from tonotope.cli.options import MapSource, Output, Seed
from tonotope.cli.printing import say
from tonotope.errors import TonotopeError, naming

if TYPE_CHECKING:
    from tonotope.scenes.corpus import Corpus
    from tonotope.scenes.scene import Scene

SceneList = Annotated[Path | None, Option("--scenes", metavar="LIST", help="A CSV of scenes. By default, drawn.")]
Count = Annotated[int, Option(help="How many scenes to draw.")]


@dataclass(frozen=True)
class CorpusOptions:
    data: Annotated[
        Path | None, Option(envvar="TONOTOPE_DATA", metavar="DIR", help="A corpus with speech/, noise/ and hrir/.")
    ] = None
    speech: Annotated[Path | None, Option(metavar="DIR", help="LibriSpeech, TIMIT or a folder a speaker.")] = None
    noise: Annotated[list[Path] | None, Option(help="A noise file or folder. May be repeated.")] = None
    rooms: Annotated[list[Path] | None, Option(help="A SOFA file, rooms CSV or folder. May be repeated.")] = None
    receiver: Annotated[
        int | None, Option(min=0, help="Which microphone of SOFA files hears, from 0. By default, the right ear.")
    ] = None

    def open(self) -> "Corpus":
        from tonotope.scenes.corpus import open_corpus

        return open_corpus(self.data, self.speech, self.noise or (), self.rooms or (), self.receiver)

    def read_list(self, path: Path) -> "list[Scene]":
        """A list's scenes, with the corpus's transcripts and --receiver wherever the list gives none."""
        from tonotope.scenes.rooms import with_receiver
        from tonotope.scenes.scene import read_scenes, with_transcripts

        listed = [replace(scene, room=with_receiver(scene.room, self.receiver)) for scene in read_scenes(path)]
        return with_transcripts(listed, self.data or Path())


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
    from tonotope.scenes.scene import write_scenes
    from tonotope.strategies.strategy import Strategy

    root, strategy = corpus.data or Path(), Strategy(load_map(map))
    chosen = corpus.read_list(scene_list) if scene_list else draw_scenes(corpus.open(), split, count, seed)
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
        write_scenes(output / "scenes.csv", [scene for scene in chosen if scene.id in scores], "uncoded_vstoi", scores)
        say(f"wrote {len(scores)} scenes to {output}")
    if len(scores) < len(chosen):
        raise typer.Exit(1)
