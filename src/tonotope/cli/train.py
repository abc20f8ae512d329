"""Training models, and searching for their settings."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tonotope.cli.options import AsJson, MapSource, Output, Scheduler, Seed, Workers, split_list
from tonotope.cli.printing import print_json, print_table, say
from tonotope.cli.scenes import CorpusOptions
from tonotope.errors import TonotopeError, naming


def train(
    output: Output,
    corpus: CorpusOptions,
    models: Annotated[
        list[str] | None,
        Argument(
            metavar="[MODEL]...",
            help="vq-dae-B (by default vq-dae-15), sq-dae-B, msq-dae-B, stream-B, denoiser or cisf. "
            "Autoencoder codecs that are named together share one network.",
        ),
    ] = None,
    recipe: Annotated[str | None, Option(metavar="default|paper", help="For the autoencoder.")] = None,
    map: MapSource = None,
    hidden: Annotated[str | None, Option(metavar="N,N", help="Hidden layer sizes.")] = None,
    latents: Annotated[int | None, Option(help="The autoencoder's latent size.")] = None,
    files: Annotated[int | None, Option(help="How many training scenes.")] = None,
    epochs: int | None = None,
    steps: int | None = None,
    settings: Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML, as `search` writes them.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting; docs/training.md lists them.")
    ] = None,
    dev_scenes: Annotated[Path | None, Option(metavar="LIST", help="By default, drawn from dev speech.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train codecs, a denoiser or CISF's network. Run it again to resume."""
    from tonotope.maps import load_map
    from tonotope.plumbing.files import read_toml
    from tonotope.scenes.scene import read_scenes
    from tonotope.training.settings import parse_name
    from tonotope.training.train import train_models

    names = [parse_name(name) for name in dict.fromkeys(models or ["vq-dae-15"])]
    is_cisf = names[0].family == "cisf"
    sizes = hidden and [_parse_value(size) for size in split_list(hidden)]
    flags = {"recipe": recipe and recipe.lower(), "hidden": sizes and ([sizes] if is_cisf else sizes)}
    flags |= {"latents": latents, "files": files, "epochs": epochs, "steps": steps}  # type: ignore[dict-item]
    with naming(settings):
        chosen = read_toml(settings) if settings else {}
    chosen |= {key: value for key, value in flags.items() if value is not None} | dict(_parse_changes(changes or []))

    curve: list[dict[str, Any]] = []
    for path, curve in train_models(  # noqa: B007
        names, chosen, corpus.open(), load_map(map, "cisf" if is_cisf else None), output, seed,
        read_scenes(dev_scenes) if dev_scenes else None, map,
    ):  # fmt: skip
        say(f"wrote {path}")
    (print_json if as_json else print_table)(list({point["stage"]: point for point in curve}.values()))


def search(
    output: Output,
    corpus: CorpusOptions,
    latents: Annotated[int, Option(min=1, max=64)] = 5,
    trials: Annotated[int, Option(min=1, max=2000)] = 60,
    epochs: Annotated[int, Option(min=0, help="Of Eq. 1, in each trial.")] = 500,
    steps: Annotated[int, Option(min=0, help="Of Kiefer-Wolfowitz, in each trial.")] = 100,
    map: MapSource = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Search the autoencoder's settings by Bayesian optimisation, for `train --settings`. Run it again to resume."""
    from tonotope.maps import load_map
    from tonotope.plumbing.tasks import Cluster
    from tonotope.training.dae.search import run_search
    from tonotope.training.settings import DaeSettings

    base = DaeSettings(latents=latents, epochs=epochs, steps=steps)
    best = run_search(corpus.open(), load_map(map), base, trials, seed, output, Cluster(workers, scheduler))
    print_json(best) if as_json else print_table([best])
    say(f"wrote {output / 'best.toml'}")


def _parse_changes(changes: list[str]) -> list[tuple[str, Any]]:
    for change in changes:
        if "=" not in change:
            raise TonotopeError(f"--set {change}: write it as KEY=VALUE")
    pairs = (change.split("=", 1) for change in changes)
    return [(key.strip().lower().replace("-", "_"), _parse_value(value)) for key, value in pairs]


def _parse_value(text: str) -> Any:
    """A number, flag or list in JSON's notation, or else plain text."""
    try:
        return json.loads(text)
    except ValueError:
        return text
