"""Figs. 4 to 7 of Hinrichs, Ortmann and Ostermann, for any conditions."""

import re
from collections import defaultdict
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from numpy.typing import NDArray

from tonotope.benchmark.conditions import UNCODED
from tonotope.benchmark.runner import Results
from tonotope.benchmark.summary import unseen_groups
from tonotope.reports.page import COLOURS, literal


def rate_figure(summary: list[dict[str, Any]]) -> Figure:
    """Mean VSTOI against bit rate, with one line for each family of codecs."""
    families = defaultdict(list)
    for row in summary:
        if row["bitrate_kbps"] and row["mean_vstoi"] is not None:
            families[re.sub(r"-[\d.]+$", "", row["condition"])].append(row)
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.axhline(summary[0]["mean_vstoi"], color="black", linestyle=":", label=UNCODED)
    for (family, rows), colour in zip(families.items(), cycle(COLOURS)):
        points = sorted((row["bitrate_kbps"], row["mean_vstoi"]) for row in rows)
        delay = f"+{rows[0]['delay_ms']:g} ms" if rows[0]["delay_ms"] else "no delay"
        label = f"{_label(family)} ({delay}{', declared' if rows[0]['rate_and_delay'] == 'declared' else ''})"
        style = "s--" if rows[0]["delay_ms"] else "o-"
        axes.plot(*zip(*points, strict=True), style, color=colour, label=label)
    axes.set(xscale="log", xlabel="bit rate (kbit/s)", ylabel="mean VSTOI")
    ticks = [rate for rate in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128) if axes.viewLim.containsx(rate)]
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def box_figure(results: Results, chosen: NDArray[np.bool_]) -> Figure:
    """Every condition's scores on the chosen scenes, with the uncoded median as a line."""
    columns = {name: _scored(scores["vstoi"][chosen]) for name, scores in results.scores.items()}
    columns = {name: values for name, values in columns.items() if len(values)}
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    axes = figure.subplots()
    if UNCODED in columns:
        axes.boxplot(list(columns.values()), medianprops={"color": COLOURS[1]}, flierprops={"markersize": 2})
        axes.set_xticks(range(1, len(columns) + 1), map(_label, columns), rotation=60, ha="right", fontsize=8)
        axes.axhline(float(np.median(columns[UNCODED])), color="black", linestyle=":")
    axes.set_ylabel("VSTOI")
    return figure


def unseen_figure(results: Results, names: list[str]) -> Figure:
    groups = unseen_groups(results)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (title, chosen) in zip(figure.subplots(1, len(groups), sharey=True), groups.items(), strict=True):
        axes.boxplot(
            [_scored(results.scores[name]["vstoi"][chosen]) for name in names],
            medianprops={"color": COLOURS[1]},
            widths=0.6,
        )
        axes.set_xticks(range(1, len(names) + 1), map(_label, names), rotation=45, ha="right", fontsize=8)
        axes.set_title(f"{title} ({chosen.sum()})", fontsize=10)
    figure.supylabel("VSTOI", fontsize=10)
    return figure


def _label(name: str) -> str:
    """A model's path would crowd out the plot."""
    return literal(name if len(name) <= 28 else f"\N{HORIZONTAL ELLIPSIS}{name[-27:]}")


def _scored(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[~np.isnan(values)]
