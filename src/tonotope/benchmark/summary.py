"""A benchmark's figures for each condition, beside those of Hinrichs, Ortmann and Ostermann."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonotope.benchmark.conditions import UNCODED, Condition
from tonotope.benchmark.runner import Results
from tonotope.metrics.statistics import bootstrap_mean
from tonotope.scenes.corpus import is_held_out_room
from tonotope.scenes.draw import TRAINING_CONDITIONS

# Their Table III: kbit/s, the median VSTOI of all scenes, and that at 5 dB SNR or less
PAPER_TABLE = {
    UNCODED: (None, 0.648, 0.578),
    "vq-dae-14": (12.6, 0.641, 0.579),
    "vq-dae-15": (13.5, 0.642, 0.583),
    "msq-dae-20": (18, 0.636, 0.576),
    "msq-dae-25": (22.5, 0.644, 0.584),
    "dpcm-2": (20.1, 0.644, 0.573),
    "dpcm-3": (24.3, 0.647, 0.577),
    "opus-5ms-16": (19.2, 0.581, 0.529),
    "opus-5ms-32": (35.18, 0.641, 0.569),
    "opus-7.5ms-16": (17.61, 0.633, 0.566),
    "opus-7.5ms-32": (33.62, 0.642, 0.571),
    "g722": (64, 0.648, 0.578),
    "amr-wb-8.85": (9.62, 0.619, 0.555),
    "amr-wb-23.85": (24.48, 0.633, 0.567),
}
LOW_SNR_DB, HIGH_SNR_DB = 5, 20


def snrs_db(results: Results) -> NDArray[np.float64]:
    return np.array([scene.snr_db for scene in results.scenes])


def unseen_groups(results: Results) -> dict[str, NDArray[np.bool_]]:
    """The scenes outside the paper's training conditions, as in its Fig. 7."""
    scenes, azimuths = results.scenes, TRAINING_CONDITIONS.azimuths_deg
    room, snr = (
        np.array([is_held_out_room(s.room) for s in scenes]),
        ~np.isin(snrs_db(results), TRAINING_CONDITIONS.snrs_db),
    )
    return {
        "speech azimuth": ~np.isin([scene.speech_azimuth_deg for scene in scenes], azimuths),
        "noise azimuth": ~np.isin([scene.noise_azimuth_deg for scene in scenes], azimuths),
        "room": room,
        "SNR": snr,
        "room and SNR": room & snr,
    }


def summarise(results: Results) -> list[dict[str, Any]]:
    """Differences are paired: each uses the scenes that both it and `uncoded` have a score for."""
    # Scenes with the same recording are not independent, so they are resampled together.
    recordings = [str(Path(scene.speech)) for scene in results.scenes]
    return [_summarise_condition(results, condition, recordings) for condition in results.conditions]


def by_snr(results: Results) -> list[dict[str, Any]]:
    """For the conditions without a codec: VSTOI and the rise in envelope SNR at each SNR."""
    return [
        {"condition": name, "snr_db": float(snr_db)}
        | {score: _mean(scores[score][snrs_db(results) == snr_db]) for score in ("vstoi", "envelope_snr_rise_db")}
        for name, scores in results.scores.items()
        if np.isnan(scores["bitrate_kbps"]).all() and not np.isnan(scores["vstoi"]).all()
        for snr_db in np.unique(snrs_db(results))
    ]


def _summarise_condition(results: Results, condition: Condition, recordings: list[str]) -> dict[str, Any]:
    scores, uncoded, snrs = results.scores[condition.name], results.scores[UNCODED], snrs_db(results)
    vstoi, deltas = scores["vstoi"], scores["vstoi"] - uncoded["vstoi"]
    delta, paired = bootstrap_mean(deltas, recordings), ~np.isnan(deltas)
    worst = np.sort(deltas[paired])[: max(1, paired.sum() // 20)]
    return {
        "condition": condition.name,
        "scenes": int(paired.sum()),
        "bitrate_kbps": _mean(scores["bitrate_kbps"]),
        "delay_ms": condition.delay_ms,
        "rate_and_delay": "declared" if condition.is_declared else "measured",
        "mean_vstoi": _mean(vstoi),
        "median_vstoi": _median(vstoi),
        "median_vstoi_low_snr": _median(vstoi[snrs <= LOW_SNR_DB]),
        "delta": delta.mean,
        "delta_low": delta.low,
        "delta_high": delta.high,
        "delta_of_medians": float(np.median(vstoi[paired]) - np.median(uncoded["vstoi"][paired]))
        if paired.any()
        else None,
        "delta_low_snr": _mean(deltas[snrs <= LOW_SNR_DB]),
        "delta_high_snr": _mean(deltas[snrs >= HIGH_SNR_DB]),
        "delta_worst_twentieth": _mean(worst),
        "extended_delta": _mean(scores["extended_vstoi"] - uncoded["extended_vstoi"]),
        "envelope_snr_rise_db": _mean(scores["envelope_snr_rise_db"]),
        **results.fidelity[condition.name].measures(),
        "library": condition.audio_codec and condition.audio_codec.library,
        "missing": condition.missing,
    }


def _mean(values: NDArray[np.float64]) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _median(values: NDArray[np.float64]) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmedian(values))
