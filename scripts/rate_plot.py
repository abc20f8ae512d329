"""The README's plot: what each codec costs the speech recogniser, against its bit rate.

It shows surprisal, since words right are too uncertain to rank the codecs, and several codecs were trained on VSTOI.
"""

import re
from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from tonotope.reports.page import COLOURS

# The families of codecs that are drawn, by their names without the last number
FAMILIES = {
    "fixed": "fixed-K: ours, in integer arithmetic",
    "relay": "relay-K: ours, a small neural network",
    "dpcm": "dpcm: classical differential coding",
    "vq-dae": "vq-dae: the autoencoder of Hinrichs et al.",
    "opus-7.5ms": "Opus: codes the audio, adds 7.5 ms",
    "lc3": "LC3: codes the audio, adds 11.5 ms",
}
TITLES = {"clinical": "typical clinical settings", "research": "the settings of Hinrichs et al."}
RATE_TICKS_KBPS = (4, 6, 8, 12, 16, 24, 32, 48)


def rate_plot(rows_by_map: dict[str, dict[str, dict]]) -> Figure:
    """A panel for each map, from rows that have a bit rate and a rise in surprisal with its interval."""
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    lines = {}
    for axes, (map_name, title) in zip(figure.subplots(1, 2, sharex=True, sharey=True), TITLES.items(), strict=True):
        lines |= _draw(axes, rows_by_map[map_name])
        axes.set(title=f"{title} ({map_name})", xscale="log", xlabel="bit rate (kbit/s)")
        axes.set_xticks(RATE_TICKS_KBPS, map(str, RATE_TICKS_KBPS))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("rise in the recogniser's surprisal\n(nats a word; lower is better)")
    drawn = [family for family in FAMILIES if family in lines]
    labels = [FAMILIES[family] for family in drawn]
    figure.legend([lines[family] for family in drawn], labels, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw(axes: Axes, rows: dict[str, dict]) -> dict:
    points = defaultdict(list)
    for name, row in rows.items():
        if row["bitrate_kbps"] and "surprisal_delta" in row:
            rise, low, high = (row[f"surprisal_delta{end}"] for end in ("", "_low", "_high"))
            points[re.sub(r"-[\d.]+$", "", name)].append((row["bitrate_kbps"], rise, rise - low, high - rise))
    axes.axhline(0, color="black", linestyle=":")
    axes.annotate("no compression", (0.01, 0), xycoords=("axes fraction", "data"), va="bottom", fontsize=9)
    lines = {}
    for family, colour in zip(FAMILIES, (COLOURS[5], *COLOURS), strict=False):
        if points[family]:
            rates, rises, *errors = zip(*sorted(points[family]), strict=True)
            style = "s--" if "audio" in FAMILIES[family] else "o-"
            lines[family] = axes.errorbar(rates, rises, errors, fmt=style, color=colour, capsize=3, markersize=5)
    return lines
