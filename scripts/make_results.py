"""Measure the shipped models, and write docs/results.md, its figures and the figures that `codecs` shows.

Each part's measurements are stored in scripts/results/, and the page is written from those.
"""

import argparse
import json
import logging
import os
import platform
import re
import statistics
from pathlib import Path

import jinja2
from rate_plot import rate_plot
from result_parts import MAPS, PARTS, ROOT, STORED, Job, all_maps, checks_of, is_main, stored

import tonotope as tt
from tonotope.benchmark.transparency import OPUS, is_transparent, surprisal_check
from tonotope.cli.run import SAMPLE
from tonotope.codecs.registry import FIGURES_FILE, codec_names
from tonotope.reports.electrodogram import electrodogram
from tonotope.reports.page import figure_bytes, format_change, format_number
from tonotope.reproduce.hinrichs.paper import TABLE_III

# These are measured by condition, and so can take in a new model without the others.
BY_CONDITION = (*MAPS, *(f"words-{name}" for name in MAPS))
SHOWN_BY_CODECS = (
    "bitrate_kbps", "overlap", "top_overlap", "magnitude_error", "magnitude_ratio", "pitch_cue", "level_error_db",
    "words_right_delta", "surprisal_delta",
)  # fmt: skip


def measure(part: str, job: Job) -> None:
    found = PARTS[part](job)
    if "markdown" in found:
        found["processor"] = processor()
    rows = (stored(part) if job.only else {}) | found
    rounded = json.loads(json.dumps(rows), parse_float=lambda text: round(float(text), 5))
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(row)}" for name, row in rounded.items())
    STORED.mkdir(exist_ok=True)
    (STORED / f"{part}.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", listing.read_text())[1] if listing.exists() else platform.processor()
    return f"{os.cpu_count()} cores of an {name}"


def gathered(map_name: str) -> dict[str, dict]:
    """A map's rows with their words, their checks and their verdicts, in the order of the codecs."""
    rows, words = stored(map_name), stored(f"words-{map_name}")
    for name, row in rows.items():
        row["words"] = words.get(name)
        row |= {key: value for key, value in words.get(name, {}).items() if key != "scenes"}
        if "checks" in row:
            rises = (words.get(condition, {}).get("surprisal_delta") for condition in (name, OPUS))
            row |= judged(row, checks_of(row) | {"surprisal": surprisal_check(*rises)})
    order = ["uncoded", *codec_names(), *(name for name, row in rows.items() if row["library"])]
    return {name: rows[name] for name in order if name in rows}


def default_rows() -> list[dict]:
    """For each map and size of packet, the default codec's checks with its words and its verdict."""
    rows, measured, heard = [], stored("defaults"), stored("default-words")
    for map_name in all_maps():
        words = heard.get(map_name, {})
        for size, row in measured.get(map_name, {}).items():
            rises = (words.get(condition, {}).get("surprisal_delta") for condition in (size, OPUS))
            row |= {"map": map_name, "packet_frames": int(size), "words": words.get(size)}
            rows.append(judged(row, checks_of(row) | {"surprisal": surprisal_check(*rises)}))
    return rows


def judged(row: dict, checks: dict) -> dict:
    return row | {"checks": checks, "transparent": is_transparent(checks)}


def write_figures(research: dict[str, dict]) -> None:
    figures = {
        name: {key: row[key] for key in ("weights_hash", "transparent")}
        | {"delta_vstoi": round(row["delta"], 4)}
        | {key: round(row[key], 3) for key in SHOWN_BY_CODECS if key in row}
        for name, row in research.items()
        if "checks" in row
    }
    FIGURES_FILE.write_text(json.dumps(figures, indent=1) + "\n")


def write_images(maps: dict[str, dict]) -> None:
    transmission = tt.Chain(codec="default").transmit(tt.read_audio(SAMPLE))
    figures = {
        "rate": rate_plot(maps),
        "uncoded": electrodogram(transmission.sent, "ACE"),
        "coded": electrodogram(transmission.received, f"after {tt.load_codec().for_packets(4).name}"),
    }
    for name, figure in figures.items():
        (ROOT / "docs" / "images" / f"{name}.png").write_bytes(figure_bytes(figure))


def write_page() -> None:
    maps = {name: gathered(name) for name in MAPS}
    write_figures(maps["research"])
    write_images(maps)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "scripts"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"n": format_number, "change": format_change, "mean": statistics.fmean}
    environment.tests["main"] = is_main
    parts = {part: stored(part) for part in PARTS}
    page = environment.get_template("results.md.jinja").render(
        parts, maps=maps, defaults=default_rows(), paper=TABLE_III
    )
    (ROOT / "docs" / "results.md").write_text(page.rstrip() + "\n", encoding="utf-8")
    if missing := [part for part, rows in parts.items() if not rows]:
        print(f"not measured yet, and so not on the page: {', '.join(missing)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}, or page to measure nothing; by default all")
    parser.add_argument(
        "--only", default="", metavar="NAME,...", help="measure these codecs or maps, and keep the other rows"
    )
    parser.add_argument("--cache", type=Path, default=ROOT / "runs" / "cache.sqlite")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    if unknown := set(given.parts) - {*PARTS, "page"}:
        parser.error(f"no part {unknown.pop()!r}")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    only = given.only.split(",") if given.only else []
    job = Job(given.corpus, given.cache, given.workers, only)
    for part in given.parts or (BY_CONDITION if only else PARTS):
        if part != "page":
            measure(part, job)
    if stored("research"):
        write_page()


if __name__ == "__main__":
    main()
