"""Draw docs/images/kiefer-wolfowitz.png. Usage: plot_climb.py LABEL=RUN_FOLDER..."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from tonotope.plumbing.tables import read_table
from tonotope.reports.page import COLOURS, figure_bytes

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "kiefer-wolfowitz.png"


def main(runs: list[str]) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for run, colour in zip(runs, COLOURS, strict=False):
        label, _, folder = run.rpartition("=")
        rows = list(read_table(Path(folder, "learning-curve.csv"), ["stage", "step", "delta"]))
        start = [row.number("delta") for row in rows if row.text("stage") == "weighted-error"][-1]
        climb = [(row.number("step"), row.number("delta")) for row in rows if row.text("stage") == "kiefer-wolfowitz"]
        axes.plot(*zip((0, start), *climb, strict=True), ".-", color=colour, label=label)
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set_xscale("symlog", linthresh=100)
    axes.set(xlabel="Kiefer-Wolfowitz step", ylabel="change in VSTOI on dev, unquantised", xlim=(0, None))
    axes.legend(loc="lower right")
    IMAGE.write_bytes(figure_bytes(figure))


if __name__ == "__main__":
    main(sys.argv[1:])
