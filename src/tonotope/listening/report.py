"""A study's `trials.csv` and `report.html`."""

from itertools import cycle, groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tonotope.errors import TonotopeError
from tonotope.listening.analysis import Cell, cells_by_block, paired_comparisons, transmitted_information
from tonotope.listening.database import Study
from tonotope.listening.paper import published_score
from tonotope.plumbing.tables import write_table
from tonotope.reports.page import COLOURS, literal, write_page

_COLUMNS = (
    "participant", "listener", "sitting", "trial", "phase", "block", "condition", "snr_db", "recording",
    "label", "response", "correct", "response_time_ms", "answered_at",
)  # fmt: skip


def write_results(study: Study, folder: Path) -> list[dict[str, Any]]:
    """Gives one row for each block, condition and SNR."""
    if not study.answers:
        raise TonotopeError("there are no answers yet")
    listener = "machine" if study.is_machine else "human"
    rows = (row | {"listener": listener, "correct": int(row["label"] == row["response"])} for row in study.answers)
    write_table(folder / "trials.csv", _COLUMNS, rows)
    blocks = [_describe_block(study, name, cells) for name, cells in cells_by_block(study).items()]
    participants = {answer["participant"] for answer in study.answers}
    write_page(folder / "report.html", "listening.html", study=study, blocks=blocks, participants=participants)
    return [{"listener": listener, "block": block["name"]} | row for block in blocks for row in block["scores"]]


def _describe_block(study: Study, name: str, cells: list[Cell]) -> dict[str, Any]:
    conditions, labels = {condition["name"]: condition for condition in study.design["conditions"]}, study.labels[name]
    scores = [
        {"condition": cell.condition, "snr_db": cell.snr_db, "listeners": len(cell.confusions)}
        | {"trials": int(cell.pooled.sum())}
        | dict(zip(("per_cent", "low", "high"), cell.per_cent, strict=True))
        | dict(zip(("information_bits", "information_share"), transmitted_information(cell.pooled), strict=True))
        | {"paper": published_score(labels, conditions[cell.condition], cell.snr_db)}
        for cell in cells
    ]
    return {
        "name": name,
        "labels": labels,
        "cells": cells,
        "scores": scores,
        "has_paper": any(row["paper"] for row in scores),
        "comparisons": paired_comparisons(cells),
        "figure": _score_figure(scores, 100 / len(labels), study.is_machine),
    }


def _score_figure(scores: list[dict[str, Any]], chance: float, is_machine: bool) -> Figure:
    snrs = sorted({row["snr_db"] for row in scores}, key=lambda snr: np.inf if isinstance(snr, str) else snr)
    conditions = [(name, list(rows)) for name, rows in groupby(scores, key=lambda row: row["condition"])]
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    handles = [axes.axhline(chance, color="grey", linestyle=":")]
    for index, ((_, rows), colour) in enumerate(zip(conditions, cycle(COLOURS))):
        places = np.array([snrs.index(row["snr_db"]) for row in rows]) + 0.4 * ((index + 0.5) / len(conditions) - 0.5)
        means, lows, highs = (np.array([row[key] for row in rows], float) for key in ("per_cent", "low", "high"))
        axes.vlines(places, lows, highs, color=colour)
        handles += axes.plot(places, means, "o", color=colour, clip_on=False)
    axes.set(ylim=(0, 100), xlim=(-0.5, len(snrs) - 0.5), xlabel="SNR (dB)")
    axes.set_ylabel("per cent correct" + " (machine listener)" * is_machine)
    axes.set_xticks(range(len(snrs)), [snr if isinstance(snr, str) else f"{snr:g}" for snr in snrs])
    figure.legend(
        handles, ["chance", *(literal(name) for name, _ in conditions)], loc="outside right center", frameon=False
    )
    return figure
