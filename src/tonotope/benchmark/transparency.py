"""Whether a codec is transparent on a map. docs/scores.md gives the checks and their reasons."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tonotope.benchmark.conditions import UNCODED
from tonotope.benchmark.ledger import Ledger
from tonotope.benchmark.plan import plan_conditions
from tonotope.benchmark.runner import Benchmark, Results
from tonotope.benchmark.sounds import OtherSound, steady_tones
from tonotope.benchmark.summary import by_group, change
from tonotope.errors import MapError, ModelError, TonotopeError
from tonotope.maps import Map, load_map
from tonotope.metrics.interface import Sums
from tonotope.pipeline.chain import Chain
from tonotope.recogniser.judge import Recogniser
from tonotope.scenes.scene import Scene

OPUS = "opus-7.5ms-32"
WORDS_FROM_SNR_DB = 5
_LOWER_DB = 12


@dataclass(frozen=True)
class Material:
    scenes: Sequence[Scene]  # with their transcripts
    dry_speech: Sequence[OtherSound]  # one group
    sounds: Sequence[OtherSound]  # alerts, events and music; tones are added
    # The recogniser hears every nth scene, if its SNR is high enough.
    every_nth: int = 1

    @property
    def word_scenes(self) -> list[Scene]:
        return [scene for scene in self.scenes[:: self.every_nth] if scene.snr_db >= WORDS_FROM_SNR_DB]


class Check(NamedTuple):
    value: float | None  # None if it was not measured
    lowest: float = -math.inf
    highest: float = math.inf

    @property
    def holds(self) -> bool | None:
        return None if self.value is None else self.lowest <= self.value <= self.highest


def is_transparent(checks: dict[str, Check]) -> bool | None:
    """None if no check fails, but one was not measured."""
    outcomes = [check.holds for check in checks.values()]
    return False if False in outcomes else None if None in outcomes else True


def check_transparency(
    codecs: Sequence[str],
    map: Map,
    material: Material,
    ledger: Ledger,
    recogniser: Recogniser | None,
    always_words: Collection[str] = (),
) -> dict[str, dict[str, Check]]:
    """The checks of each codec, which is a name or a model file in the form that `benchmark` takes.

    Words are slow, so they are judged only for `always_words` and for codecs that fail nothing else.
    """

    def run(names: Sequence[str], map: Map, **work: object) -> Benchmark:
        plans = plan_conditions(names, {"the map": map}, ledger.cluster)
        measured = Benchmark(ledger, plans, **work)  # type: ignore[arg-type]
        if measured.failures or any(condition.missing for condition in plans[0].conditions):
            raise TonotopeError("transparency cannot be judged on incomplete results")
        return measured

    lower_map = map.replace(input_gain_db=map.front_end.input_gain_db - _LOWER_DB)
    own = run(codecs, map, scenes=material.scenes, sounds=[*steady_tones(), *material.sounds])
    dry = run([OPUS, *codecs], map, scenes=(), sounds=material.dry_speech).results[0]
    lower = run(codecs, lower_map, scenes=material.scenes)
    after = [f"denoise+{codec}" for codec in codecs]
    denoised = run(["denoise", *after], map, scenes=material.scenes) if _has_denoiser(map) else None
    least_delta = -0.006 if _is_research(map) else -0.015
    opus, groups, checks = _pooled(dry, OPUS).measures(), by_group(own.results[0]), {}
    for codec, denoised_name in zip(codecs, after, strict=True):
        speech, ends = _pooled(dry, codec).measures(), [group for group in groups if group["condition"] == codec]
        everything = _pooled(dry, codec) + _pooled(own.results[0], codec) + _pooled(lower.results[0], codec)
        everything += _pooled(denoised.results[0], denoised_name) if denoised else type(everything)()
        checks[codec] = {
            "surprisal": Check(None),
            "delta": Check(_delta(own, codec), least_delta),
            "delta_lower": Check(_delta(lower, codec), -0.015),
            "delta_denoised": Check(_delta(denoised, denoised_name, "denoise") if denoised else None, least_delta),
            "pitch_cue": Check(speech["pitch_cue"], 0.8),
            "level_error_db": Check(speech["level_error_db"], highest=(opus["level_error_db"] or 0) + 0.75),
            "lowest_ratio": Check(min(group["lowest"]["magnitude_ratio"] for group in ends), 0.85),
            "highest_ratio": Check(max(group["highest"]["magnitude_ratio"] for group in ends), highest=1.15),
            "false_stimulation": Check(everything.measures()["false_stimulation"] or 0.0, highest=0.01),
        }
    heard = [codec for codec in codecs if codec in always_words or is_transparent(checks[codec]) is None]
    if recogniser and heard:
        words = run([OPUS, *heard], map, scenes=material.word_scenes, recogniser=recogniser)
        most = (_delta(words, OPUS, measure="surprisal") or 0) + 0.03
        for codec in heard:
            checks[codec]["surprisal"] = Check(_delta(words, codec, measure="surprisal"), highest=most)
    return checks


def _delta(benchmark: Benchmark, name: str, against: str = UNCODED, measure: str = "vstoi") -> float | None:
    return change(benchmark.results[0], name, benchmark.measures[measure], against=against).mean


def _pooled(results: Results, name: str) -> Sums:
    """Fidelity over its scenes and other sounds."""
    first, *others = (sums["fidelity"] for sums in (results.sums[name], *results.sound_sums[name].values()) if sums)
    return sum(others, first)


def _has_denoiser(map: Map) -> bool:
    try:
        Chain(map=map, denoise=True).check()
    except (MapError, ModelError):
        return False
    return True


def _is_research(map: Map) -> bool:
    """At its own level, with any fitting."""
    research = load_map("research")
    return (map.signature, map.analysis, map.front_end) == (research.signature, research.analysis, research.front_end)
