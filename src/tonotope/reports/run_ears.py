"""What `tonotope run` adds for two ears: the better ear, and the level differences between them."""

from collections.abc import Mapping
from typing import Any

from tonotope.audio import Audio
from tonotope.errors import ScoreError
from tonotope.metrics.interaural import LevelDifferences, better_ear, level_differences, shared_edges_hz
from tonotope.pipeline.chain import Chain


class LevelTable:
    """Each sound's level differences against those of the reference, which is measured at once and not held."""

    def __init__(self, chain: Chain, recording: Audio, clean: Audio | None) -> None:
        self._edges_hz = shared_edges_hz(chain.maps_in_use(2))
        reference = clean if clean and len(clean.ears) == 2 else recording
        self._wanted = self._measure(reference)
        self.figures: dict[str, Any] = {"reference": "clean" if reference is clean else "input"}
        self.figures["of_reference"] = self._wanted and self._wanted.as_dict()

    def add(self, label: str, heard: Audio) -> None:
        found = self._measure(heard)
        self.figures[f"{label}_error"] = self._wanted and found and found.less(self._wanted).as_dict()

    def _measure(self, audio: Audio) -> LevelDifferences | None:
        try:
            return level_differences(audio, self._edges_hz)
        except ScoreError:
            return None


def better_ears(ears: Mapping[str, Mapping[str, Any]]) -> dict[str, Any] | None:
    """From each ear's summary."""
    if not all(summary["scores"] for summary in ears.values()):
        return None
    found = {}
    for label in ("uncoded", "coded"):
        ear = better_ear([summary["scores"][label]["vstoi"] for summary in ears.values()])
        found[label] = {"ear": ear} | ears[ear]["scores"][label]
    return found
