"""Benchmarks."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tonotope.cli.batch import refuse_overwriting
from tonotope.cli.options import AsJson, MapSource, Output, Scheduler, Seed, Workers
from tonotope.cli.printing import print_json, print_table, say
from tonotope.cli.scenes import CorpusOptions, Count, SceneList


def benchmark(
    output: Output,
    corpus: CorpusOptions,
    scene_list: SceneList = None,
    conditions: Annotated[
        list[str] | None,
        Option(
            metavar="NAME,...",
            help="Groups (paper, codecs, audio, strategies, all), codecs, strategies, model files or module:object. "
            "Join stages with +, as in denoise+default. May be repeated. By default, all that suit the map.",
        ),
    ] = None,
    count: Count = 192,
    seed: Seed = 0,
    map: MapSource = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Compare codecs and strategies on the same scenes. Run it again to resume."""
    from tonotope.benchmark.conditions import plan_conditions
    from tonotope.benchmark.report import write_report
    from tonotope.benchmark.runner import run_benchmark
    from tonotope.maps import load_map
    from tonotope.plumbing.tasks import Cluster
    from tonotope.scenes.draw import draw_scenes
    from tonotope.scenes.scene import read_scenes

    refuse_overwriting([scene_list], [output / "results.csv", output / "summary.csv"])
    chosen = read_scenes(scene_list) if scene_list else draw_scenes(corpus.open(), "test", count, seed)
    names = [name.strip() for entry in conditions or [] for name in entry.split(",") if name.strip()]
    plan = plan_conditions(names, load_map(map))
    results = run_benchmark(chosen, corpus.data or Path(), plan, output, Cluster(workers, scheduler))
    summary = write_report(results, output)
    if as_json:
        print_json(summary)
    else:
        keys = ("condition", "bitrate_kbps", "delay_ms", "median_vstoi", "delta", "delta_low", "delta_high", "overlap")
        print_table([{key: row[key] for key in keys} for row in summary])
    say(f"wrote {output / 'report.html'}")
    if results.failures:
        raise typer.Exit(1)
