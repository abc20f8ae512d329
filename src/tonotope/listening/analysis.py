"""Per cent correct, paired comparisons, confusions and transmitted information."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike, NDArray

from tonotope.listening.database import Study
from tonotope.listening.schedule import TEST
from tonotope.metrics.statistics import Interval, student_mean

Counts = NDArray[np.int64]


@dataclass
class Cell:
    """One block in one condition at one SNR."""

    condition: str
    snr_db: float | str
    # Each listener's matrix, with a row for each label played and a column for each answer
    confusions: dict[str, Counts] = field(default_factory=dict)

    @property
    def pooled(self) -> Counts:
        return np.asarray(sum(self.confusions.values()))

    @property
    def per_cent_by_listener(self) -> dict[str, float]:
        return {code: float(100 * np.trace(counts) / counts.sum()) for code, counts in self.confusions.items()}

    @property
    def per_cent(self) -> Interval:
        mean, low, high = student_mean(list(self.per_cent_by_listener.values()))
        return Interval(mean, low and max(low, 0), high and min(high, 100))


def transmitted_information(confusions: ArrayLike) -> tuple[float, float | None]:
    """In bits, and as a share of the information in the stimuli (Miller and Nicely, 1955)."""
    counts = np.asarray(confusions)
    played, answered, joint = (
        scipy.stats.entropy(part, base=2) for part in (counts.sum(1), counts.sum(0), counts.ravel())
    )
    bits = max(0.0, float(played + answered - joint))
    return bits, bits / float(played) if played else None


def holm(p_values: list[float]) -> list[float]:
    """Holm's correction for testing them all."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(p_values), 0, -1))
    return [float(min(p, 1)) for p in adjusted]


def cells_by_block(study: Study) -> dict[str, list[Cell]]:
    """Test trials only, in the order of the experiment file."""
    found: dict[str, dict[tuple[str, Any], Cell]] = defaultdict(dict)
    for answer in study.answers:
        if answer["phase"] == TEST:
            labels, key = study.labels[answer["block"]], (answer["condition"], answer["snr_db"])
            confusions = found[answer["block"]].setdefault(key, Cell(*key)).confusions
            if answer["participant"] not in confusions:
                confusions[answer["participant"]] = np.zeros((len(labels), len(labels)), np.int64)
            confusions[answer["participant"]][labels.index(answer["label"]), labels.index(answer["response"])] += 1
    design = study.design
    order = [(c["name"], snr) for c in design["conditions"] for snr in c["snrs_db"] or design["noise"]["snrs_db"]]
    return {
        block: [found[block][key] for key in order if key in found[block]] for block in study.labels if block in found
    }


def paired_comparisons(cells: list[Cell]) -> list[dict[str, Any]]:
    """Each pair of conditions at each SNR, by a paired t-test over the listeners who heard both."""
    rows: list[dict[str, Any]] = []
    for first, second in combinations(cells, 2):
        before, after = first.per_cent_by_listener, second.per_cent_by_listener
        differences = np.array([after[code] - before[code] for code in before if code in after])
        if first.snr_db == second.snr_db and len(differences):
            # Without any spread, there is nothing to test against.
            p_value = float(scipy.stats.ttest_1samp(differences, 0).pvalue) if np.ptp(differences) > 1e-9 else None
            rows.append(
                {"snr_db": first.snr_db, "first": first.condition, "second": second.condition}
                | {"listeners": len(differences), "difference": student_mean(differences), "p": p_value, "p_holm": None}
            )
    tested = [row for row in rows if row["p"] is not None]
    for row, adjusted in zip(tested, holm([row["p"] for row in tested]), strict=True):
        row["p_holm"] = adjusted
    return rows
