"""A training run's scores, stage by stage."""

from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tonotope.plumbing.files import write_bytes
from tonotope.plumbing.tables import write_table
from tonotope.reports.page import COLOURS, figure_bytes


def write_learning_curve(folder: Path, points: list[dict[str, Any]]) -> None:
    """`learning-curve.csv` has every score. The picture has the loss and the first score on dev."""
    write_table(folder / "learning-curve.csv", list({key: None for point in points for key in point}), points)
    stages = [list(group) for _, group in groupby(points, key=lambda point: point["stage"])]
    stages = [stage for stage in stages if len(stage) > 1] or stages[:1]
    figure = Figure(figsize=(1 + 3.6 * max(1, len(stages)), 5), layout="constrained")
    for stage, column in zip(stages, figure.subplots(2, max(1, len(stages)), squeeze=False).T, strict=False):
        score = next((key for key in stage[0] if key not in ("stage", "step", "loss", "train_delta")), "loss")
        for axes, key, colour in zip(column, ("loss", score), COLOURS, strict=False):
            axes.plot([point["step"] for point in stage], [point[key] for point in stage], "o-", color=colour)
            axes.set(xlabel="step", ylabel="training loss" if key == "loss" else f"{key} on dev")
        column[0].set_title(stage[0]["stage"])
    write_bytes(folder / "learning-curve.png", figure_bytes(figure))
