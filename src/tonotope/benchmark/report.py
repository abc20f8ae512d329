"""A benchmark's `summary.csv` and `report.html`."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tonotope.benchmark.conditions import UNCODED
from tonotope.benchmark.figures import box_figure, rate_figure, unseen_figure
from tonotope.benchmark.runner import Results
from tonotope.benchmark.summary import LOW_SNR_DB, PAPER_TABLE, by_snr, snrs_db, summarise, unseen_groups
from tonotope.codecs.registry import DEFAULT_CODEC
from tonotope.metrics.statistics import bootstrap_mean
from tonotope.plumbing.tables import write_table
from tonotope.reports.page import write_page


def write_report(results: Results, folder: Path) -> list[dict[str, Any]]:
    summary, strategies = summarise(results), by_snr(results)
    write_table(folder / "summary.csv", list(summary[0]), summary)
    scored = [row["condition"] for row in summary[1:] if row["scenes"]]
    featured = [name for name in ("vq-dae-15", DEFAULT_CODEC) if name in scored] if len(scored) > 3 else scored
    low_snr, groups, uncoded = snrs_db(results) <= LOW_SNR_DB, unseen_groups(results), results.scores[UNCODED]["vstoi"]
    recordings = np.array([scene.speech for scene in results.scenes])
    write_page(
        folder / "report.html",
        "benchmark.html",
        results=results,
        summary=summary,
        paper=PAPER_TABLE,
        strategies=strategies if len({row["condition"] for row in strategies}) > 1 else [],
        rate_figure=rate_figure(summary) if any(row["bitrate_kbps"] for row in summary) else None,
        all_figure=box_figure(results, np.ones(len(results.scenes), bool)),
        low_snr_figure=box_figure(results, low_snr) if low_snr.any() else None,
        unseen_figure=unseen_figure(results, [UNCODED, *dict.fromkeys(featured or scored[:3])]),
        groups=list(groups),
        unseen={
            name: [
                bootstrap_mean((results.scores[name]["vstoi"] - uncoded)[g], recordings[g].tolist())
                for g in groups.values()
            ]
            for name in scored
        },
        versions={package: version(package) for package in ("tonotope", "numpy", "scipy", "numba")},
    )
    return summary
