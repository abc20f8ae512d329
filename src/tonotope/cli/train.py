"""Training models, and searching for their settings."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tonotope.cli.options import AsJson, MapSource, Output, Overwrite, Scheduler, Seed, Workers, split_list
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
            help="fixed-K, vq-dae-B (by default vq-dae-15), sq-dae-B, msq-dae-B, denoiser, "
            "two-ear-denoiser or cisf. Autoencoder codecs that are named together share one network.",
        ),
    ] = None,
    recipe: Annotated[str | None, Option(metavar="default|paper|literal", help="For the autoencoder.")] = None,
    map: MapSource = None,
    hidden: Annotated[str | None, Option(metavar="N,N", help="Hidden layer sizes.")] = None,
    latents: Annotated[int | None, Option(help="The autoencoder's latent size.")] = None,
    files: Annotated[int | None, Option(help="How many training scenes.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the training scenes, for the autoencoder or CISF.")] = None,
    steps: Annotated[int | None, Option(help="Training steps; docs/training.md explains them.")] = None,
    settings: Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML, as `search` writes them.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting; docs/training.md lists them.")
    ] = None,
    dev_scenes: Annotated[Path | None, Option(metavar="LIST", help="By default, drawn from dev speech.")] = None,
    experiment: Annotated[
        Path | None, Option(metavar="DIR", help="For cisf: learn from this listening experiment, not a corpus.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Train codecs, a denoiser or CISF's network. Run it again to resume."""
    from tonotope.maps import load_map
    from tonotope.plumbing.files import read_toml
    from tonotope.plumbing.outputs import Outputs
    from tonotope.training.settings import parse_name
    from tonotope.training.train import output_paths, train_cisf_on_tokens, train_models

    names = [parse_name(name) for name in dict.fromkeys(models or ["vq-dae-15"])]
    is_cisf = names[0].family == "cisf"
    sizes = hidden and [_parse_value(size) for size in split_list(hidden)]
    flags = {"recipe": recipe and recipe.lower(), "hidden": sizes and ([sizes] if is_cisf else sizes)}
    flags |= {"latents": latents, "files": files, "epochs": epochs, "steps": steps}  # type: ignore[dict-item]
    with naming(settings):
        chosen = read_toml(settings) if settings else {}
    chosen |= {key: value for key, value in flags.items() if value is not None} | dict(_parse_changes(changes or []))

    if experiment and [name.family for name in names] != ["cisf"]:
        raise TonotopeError("only cisf can learn from --experiment; write `tonotope train cisf --experiment DIR`")
    if experiment and (dev_scenes or corpus.speech or corpus.noise or corpus.rooms):
        raise TonotopeError("--experiment brings its own speech and noise; leave out the corpus's")

    chosen_map = load_map(map, "cisf" if is_cisf else None)
    curve: list[dict[str, Any]] = []
    with Outputs("train", overwrite, [settings, dev_scenes]).writing(output_paths(names, output)):
        saved: Iterable[tuple[Path, list[dict[str, Any]]]]
        if experiment:
            from tonotope.listening.training_tokens import training_tokens

            saved = [train_cisf_on_tokens(chosen, training_tokens(experiment), chosen_map, output, seed, map)]
        else:
            dev = corpus.read_list(dev_scenes) if dev_scenes else None
            saved = train_models(names, chosen, corpus.open(), chosen_map, output, seed, dev, map)
        for path, curve in saved:  # noqa: B007
            say(f"wrote {path}")
    (print_json if as_json else print_table)(list({point["stage"]: point for point in curve}.values()))


def search(
    output: Output,
    corpus: CorpusOptions,
    latents: Annotated[int, Option(min=1, max=64, help="The autoencoder's latent size.")] = 5,
    trials: Annotated[int, Option(min=1, max=2000, help="How many settings to try.")] = 150,
    files: Annotated[int, Option(help="How many training scenes.")] = 100,
    epochs: Annotated[int, Option(min=0, help="Of Eq. 1, in each trial.")] = 6,
    steps: Annotated[int, Option(min=0, help="Of Kiefer-Wolfowitz, in each trial.")] = 3,
    map: MapSource = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Search the autoencoder's settings by Bayesian optimisation, for `train --settings`. Run it again to resume."""
    from tonotope.maps import load_map
    from tonotope.plumbing.outputs import Outputs
    from tonotope.plumbing.tasks import Cluster
    from tonotope.training.dae.search import BEST_FILE, TRIALS_FILE, run_search
    from tonotope.training.settings import DaeSettings

    base = DaeSettings(latents=latents, files=files, epochs=epochs, steps=steps)
    with Outputs("search", overwrite).writing([output / TRIALS_FILE, output / BEST_FILE]):
        best = run_search(corpus.open(), load_map(map), base, trials, seed, output, Cluster(workers, scheduler))
    print_json(best) if as_json else print_table([best])
    say(f"wrote {output / BEST_FILE}")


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
