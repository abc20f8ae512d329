"""Measure every shipped model, and write docs/results.md, its figures and the figures that `codecs` shows.

python scripts/make_results.py CORPUS
"""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import jinja2
import numpy as np
from robustness import link_figures, pooled_fidelity, round_trip

import tonotope as tt
from tonotope.benchmark.conditions import plan_conditions
from tonotope.benchmark.figures import rate_figure
from tonotope.benchmark.report import write_report
from tonotope.benchmark.runner import Results, run_benchmark
from tonotope.benchmark.summary import PAPER_TABLE, by_snr
from tonotope.cli.run import SAMPLE
from tonotope.codecs.registry import DEFAULT_CODEC, FIGURES_FILE, codec_names
from tonotope.plumbing.tasks import Cluster
from tonotope.reports.electrodogram import electrodogram
from tonotope.reports.page import figure_bytes, format_number
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.scene import read_scenes, render

ROOT = Path(__file__).resolve().parents[1]
README_FAMILIES = ("uncoded", "stream", "vq-dae", "msq-dae", "dpcm", "opus", "lc3", "amr", "g722")


def is_faithful(measures: dict) -> bool:
    return (
        measures["overlap"] >= 0.85
        and measures["top_overlap"] >= 0.6
        and 0.9 <= measures["magnitude_ratio"] <= 1.1
        and measures["false_stimulation"] <= 0.1
    )


def is_transparent(row: dict, dry: dict) -> bool:
    scores_hold = row["delta"] >= -0.006 and row["delta_high_snr"] >= -0.015 and row["extended_delta"] >= -0.015
    return scores_hold and is_faithful(row) and is_faithful(dry)


def benchmark(corpus: Path, scenes: str, names: list[str], gain_db: float = 0) -> tuple[Results, dict[str, dict]]:
    folder = ROOT / "runs" / f"{scenes}{gain_db:+g}dB"
    plan = plan_conditions(names, tt.load_map().replace(input_gain_db=gain_db))
    results = run_benchmark(read_scenes(ROOT / "scene-lists" / f"{scenes}-scenes.csv"), corpus, plan, folder, Cluster())
    if results.failures or any(condition.missing for condition in plan):
        sys.exit("the results would be incomplete")
    return results, {row["condition"]: row for row in write_report(results, folder)}


def script_output(name: str, *arguments: Path) -> str:
    result = subprocess.run([sys.executable, ROOT / "scripts" / name, *arguments], stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(f"{name} failed:\n{result.stdout}")
    return result.stdout.strip()


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", listing.read_text())[1] if listing.exists() else platform.processor()
    return f"{os.cpu_count()} cores of an {name}"


def write_images(test: dict[str, dict]) -> None:
    folder, pattern = ROOT / "docs" / "images", tt.ACE().process(tt.read_audio(SAMPLE))
    folder.mkdir(exist_ok=True)
    figures = {
        "rate": rate_figure([row for name, row in test.items() if name.startswith(README_FAMILIES)]),
        "uncoded": electrodogram(pattern, "ACE"),
        "coded": electrodogram(round_trip(tt.load_codec())(pattern)[1], f"after {DEFAULT_CODEC}"),
    }
    for name, figure in figures.items():
        (folder / f"{name}.png").write_bytes(figure_bytes(figure))


def main(corpus: Path) -> None:
    streams = [name for name in codec_names() if name.startswith("stream")]
    _, test = benchmark(corpus, "test", ["codecs", "audio", "denoise", "denoise+default"])
    _, lower = benchmark(corpus, "test", streams, gain_db=-12)
    _, unseen = benchmark(corpus, "unseen-noise", ["default", "denoise", "denoise+default"])
    babble, _ = benchmark(corpus, "babble", ["denoise", "cis", "cise", "cisf", "cis+denoise"])

    speech = [tt.read_audio(utterance.path) for utterance in open_corpus(corpus).utterances("test")]
    dry, dry_lower = {}, {}
    for found, gain_db, names in ((dry, 0, codec_names()), (dry_lower, -12, streams)):
        patterns = [tt.ACE(tt.Map(input_gain_db=gain_db)).process(audio) for audio in speech]
        found |= {name: pooled_fidelity(map(round_trip(tt.load_codec(name)), patterns)) for name in names}
    plain, denoising = tt.ACE(), tt.ACE(denoise=True)
    denoised_dry = pooled_fidelity((plain.process(audio), denoising.process(audio)) for audio in speech)
    mixtures = [render(scene, corpus) for scene in read_scenes(ROOT / "scene-lists" / "test-scenes.csv")]
    links = {name: link_figures(tt.load_codec(name), mixtures) for name in streams}

    transparent = {name: is_transparent(test[name], dry[name]) for name in codec_names()}
    shown = ("bitrate_kbps", "overlap", "top_overlap", "magnitude_error", "magnitude_ratio")
    figures = {
        name: {"weights_hash": tt.load_codec(name).weights_hash, "transparent": transparent[name]}
        | {"delta_vstoi": round(test[name]["delta"], 4)}
        | {key: float(np.round(test[name][key], 3)) for key in shown}
        for name in codec_names()
    }
    FIGURES_FILE.write_text(json.dumps(figures, indent=1) + "\n")
    write_images(test)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "scripts"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["n"] = format_number
    page = environment.get_template("results.md.jinja").render(
        test=test, lower=lower, unseen=unseen, babble=by_snr(babble), dry=dry, dry_lower=dry_lower,
        denoised_dry=denoised_dry, links=links, streams=streams, transparent=transparent, paper=PAPER_TABLE,
        default=DEFAULT_CODEC, processor=processor(),
        speed=script_output("benchmark_speed.py"), scale=script_output("benchmark_scale.py", corpus),
    )  # fmt: skip
    (ROOT / "docs" / "results.md").write_text(page + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
