"""The virtual listener's checks against people, and the benefits that it predicts, as Markdown for the results page.

The listener was developed on the French digits. Its results are for the other four languages.
"""

import argparse
import functools
import hashlib
import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal

import tonotope as tt
from tonotope.audio import SAMPLE_RATE_HZ
from tonotope.audio.reading import Channels
from tonotope.prediction.hearing import Hearing
from tonotope.prediction.material import QUIET, Material
from tonotope.prediction.predict import predict_on
from tonotope.scenes.noise import load_noise
from tonotope.scenes.rooms import load_room
from tonotope.scenes.spoken import Speech, read_speech, speech_shaped_noise

LANGUAGES = {"en": "English", "es": "Spanish", "it": "Italian", "ru": "Russian"}
CAFETERIA = "hrir/two_microphones/kayser_bte4_cafeteria_a_noncommercial.sofa"
PRECISION_DB = 0.7
# Check 4 compares two small differences.
FINE_PRECISION_DB, FINE_CASES = 0.3, ("normal, 10 bands", "normal, 20 bands", "10 electrodes", "typical")
VSTOI_CURVE_DB = (-15, -10, -5, 0, 5, 10, 15, 25)
MAKERS = ("specres", "hdcis", "fs4")


class Case(NamedTuple):
    processing: tt.Chain | tt.ChannelVocoder | None
    listener: str = "typical"
    scene: str = "steady"
    learnt: tt.Chain | None = None


def cases() -> dict[str, Case]:
    clinical = tt.load_map("clinical")
    ace = tt.Chain(map=clinical)
    found = {"normal": Case(None, "normal"), "normal, gaps": Case(None, "normal", "gaps")}
    found |= {f"normal, {bands} bands": Case(tt.ChannelVocoder(bands=bands), "normal") for bands in (10, 20)}
    found |= {name: Case(ace, name) for name in ("typical", "good", "poor")}
    for count in (4, 8, 10):
        electrodes = np.rint(np.linspace(22, 1, count)).astype(int).tolist()
        found[f"{count} electrodes"] = Case(tt.Chain(map=clinical.replace(electrodes=electrodes, maxima=count)))
    for rate_hz in (500, 1200, 2400):
        found[f"{rate_hz} Hz"] = Case(tt.Chain(map=clinical.replace(rate_hz=rate_hz, maxima=6)))
    found |= {name: Case(tt.Chain(map=tt.load_map(name))) for name in MAKERS}
    found["wiener"] = Case(ace.replace(denoise="wiener"))
    for name in ("none", "fixed", "adaptive"):
        found[f"cafeteria, {name}"] = Case(ace.replace(microphones=2, beamformer=name), scene="cafeteria")
    found["cafeteria, denoiser"] = Case(ace.replace(microphones=2, denoise=True), scene="cafeteria")
    return found | {
        "gaps": Case(ace, scene="gaps"),
        "shift": Case(ace.replace(vocoder=tt.Vocoder(shift_mm=6.5)), learnt=ace),
        "denoiser": Case(ace.replace(denoise=True)),
        "codec": Case(ace.replace(codec="default")),
    }


@functools.lru_cache(maxsize=8)
def material(corpus: Path, language: str, scene: str) -> Material:
    channels = Channels(1, 2 if scene == "cafeteria" else 1)
    words = [read_speech(corpus / "extra" / "digits" / language / f"{digit}.flac", Channels()) for digit in range(10)]
    noise = speech_shaped_noise(words, Channels())
    if scene == "gaps":
        # On half of the time, with ramps of 5 ms
        noise = noise * np.clip(0.5 + 4 * np.sin(2 * np.pi * 8 * np.arange(len(noise)) / SAMPLE_RATE_HZ), 0, 1)
    if scene == "cafeteria":
        room, babble = load_room(corpus / CAFETERIA), load_noise("noise/test/restaurant.flac", corpus)

        def placed(samples: np.ndarray, azimuth_deg: float) -> np.ndarray:
            responses = np.array([room.response(azimuth_deg), room.rear().response(azimuth_deg)])
            return scipy.signal.oaconvolve(samples[None], responses, axes=1).astype(np.float32)

        words = [Speech.of(placed(word.samples, 0), channels) for word in words]
        others = [azimuth for azimuth in room.responses.heard if azimuth]
        starts = np.arange(len(others)) * len(babble) // len(others)
        noise = sum(placed(np.roll(babble, start), azimuth) for start, azimuth in zip(starts, others, strict=True))
    return Material({str(digit): [word] for digit, word in enumerate(words)}, noise.astype(np.float32), channels)


class Measures:
    """Each is made once, and kept in the `cache` file under all the settings and weights that it depends on."""

    def __init__(self, corpus: Path, languages: list[str], cache: Path | None) -> None:
        self.corpus, self.languages, self.cases, self._cache = corpus, languages, cases(), cache
        self._known = json.loads(cache.read_text()) if cache and cache.exists() else {}

    def thresholds_db(self, name: str) -> list[float | None]:
        precision = [FINE_PRECISION_DB] * (name in FINE_CASES)
        return [self._kept(self._threshold_db, name, language, *precision) for language in self.languages]

    def mean_db(self, name: str) -> float:
        """A threshold that is never reached counts as the highest SNR that was tried."""
        return float(np.mean([30 if found is None else found for found in self.thresholds_db(name)]))

    def gain_db(self, name: str, against: str = "typical") -> float:
        return self.mean_db(against) - self.mean_db(name)

    def vstoi_gain_db(self, name: str, against: str, at_snr_db: int) -> float:
        """How much less noise the plain condition needs to reach the VSTOI that this one has at that SNR."""

        def mean(case: str, snr_db: int) -> float:
            return float(np.mean([self._kept(self._vstoi, case, language, snr_db) for language in self.languages]))

        curve = [mean(against, snr_db) for snr_db in VSTOI_CURVE_DB]
        return float(np.interp(mean(name, at_snr_db), curve, VSTOI_CURVE_DB)) - at_snr_db

    def _threshold_db(self, case: Case, words: Material, precision_db: float = PRECISION_DB) -> float | None:
        listener = tt.load_listener(case.listener)
        learnt = Hearing(listener, case.learnt) if case.learnt else None
        return predict_on(
            words, Hearing(listener, case.processing), learnt=learnt, precision_db=precision_db
        ).threshold_db

    def _vstoi(self, case: Case, words: Material, snr_db: int) -> float:
        clean, noisy = (words.sound(np.arange(20) % 10, snr, np.random.default_rng(0)) for snr in (QUIET, snr_db))
        return tt.vstoi(clean.front, case.processing.transmit(noisy).received)

    def _kept(self, measure, name: str, language: str, *arguments: float) -> float | None:
        case = self.cases[name]
        chain = case.processing.pinned() if isinstance(case.processing, tt.Chain) else case.processing
        weights = chain.weights_hashes() if isinstance(chain, tt.Chain) else []
        facts = measure.__name__, name, language, arguments, repr(chain), weights, repr(tt.load_listener(case.listener))
        if (key := hashlib.sha256(repr(facts).encode()).hexdigest()) not in self._known:
            self._known[key] = measure(case, material(self.corpus, language, case.scene), *arguments)
            print(measure.__name__, name, language, *arguments, self._known[key], file=sys.stderr, flush=True)
            if self._cache:
                self._cache.write_text(json.dumps(self._known))
        return self._known[key]


def checks(found: Measures) -> list[tuple[str, str, str, str, bool]]:
    """Each has what is checked, what people do, our bound, what the listener does, and whether that is within it."""
    normal, gain = found.mean_db("normal"), found.gain_db
    gap, good, poor = gain("normal"), gain("good"), -gain("poor")
    to_8, to_22 = gain("8 electrodes", "4 electrodes"), gain("typical", "10 electrodes")
    to_20 = gain("normal, 20 bands", "normal, 10 bands")
    rates = np.ptp([found.mean_db(f"{rate_hz} Hz") for rate_hz in (500, 1200, 2400)])
    makers = np.ptp([found.mean_db(name) for name in ("typical", *MAKERS)])
    wiener, beam, shift = gain("wiener"), gain("cafeteria, adaptive", "cafeteria, none"), -gain("shift")
    normal_gaps, user_gaps = gain("normal, gaps", "normal"), gain("gaps")
    never = None in found.thresholds_db("shift")
    return [
        ("normal hearing, plain sound", "-9.0 dB [1]", "-9 ± 2 dB", f"{normal:.1f} dB", abs(normal + 9) <= 2),
        (
            "a typical user of ACE, against that", "7.2 dB worse, with a standard deviation of 2 to 4 dB [1]",
            "7 ± 1.5 dB worse; good and poor users about 3 dB to each side",
            f"{gap:.1f} dB worse; good {good:.1f} dB better, poor {poor:.1f} dB worse", abs(gap - 7) <= 1.5,
        ),
        (
            "more electrodes", "gains end at 7 or 8 [2]", "4 to 8 gains 2 dB or more, and 10 to 22 at most 1.5 dB",
            f"{to_8:.1f} and {to_22:.1f} dB", to_8 >= 2 and to_22 <= 1.5,
        ),
        (
            "normal hearing, from 10 to 20 bands of a noise vocoder", "gains go on to 20 [2]",
            "a gain, and more than the user's from 10 to 22", f"{to_20:.1f} dB", to_20 > max(to_22, 0),
        ),
        (
            "rates from 500 to 2400 Hz, and the makers' strategies", "little difference [2, 3]",
            "within 1.5 dB, and within 2.5 dB", f"within {rates:.1f} and {makers:.1f} dB",
            rates <= 1.5 and makers <= 2.5,
        ),
        (
            "`wiener`", "1.9 dB from another classic method [4]", "gains 1 to 3.5 dB", f"{wiener:.1f} dB",
            1 <= wiener <= 3.5,
        ),
        (
            "the adaptive beamformer, in the cafeteria", "1.6 to 6.1 dB from others [5]", "gains 1.5 to 6 dB",
            f"{beam:.1f} dB", 1.5 <= beam <= 6,
        ),
        (
            "noise that is on and off at 8 Hz", "normal listeners gain 10.6 dB [6], and users lose 7 dB [5], in other "
            "fluctuating noises", "normal gains 5 dB or more, and the user under half as much",
            f"{normal_gaps:+.1f} and {user_gaps:+.1f} dB", normal_gaps >= 5 and user_gaps < normal_gaps / 2,
        ),
        (
            "a shift of 6.5 mm, before adapting", "words fall from 64% to 1% in a vocoder [7]", "8 dB worse or more",
            "no threshold up to 30 dB" if never else f"{shift:.1f} dB worse", shift >= 8,
        ),
    ]  # fmt: skip


def table(header: list[str], rows: list[list[str]], alignment: str) -> str:
    rule = ["--:" if side == "r" else "---" for side in alignment]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def benefit_rows(found: Measures) -> list[list[str]]:
    pinned = found.cases["codec"].processing.pinned()
    benefits = {
        "the default denoiser": ("denoiser", "typical"),
        "`wiener`": ("wiener", "typical"),
        "the default denoiser, in the cafeteria": ("cafeteria, denoiser", "cafeteria, none"),
        "the fixed beamformer, in the cafeteria": ("cafeteria, fixed", "cafeteria, none"),
        "the adaptive beamformer, in the cafeteria": ("cafeteria, adaptive", "cafeteria, none"),
        f"the default codec, `{pinned.codec}`": ("codec", "typical"),
        **{f"`{name}` in place of ACE": (name, "typical") for name in MAKERS},
    }

    def gains_db(name: str, against: str) -> list[float]:
        by_vstoi = (found.vstoi_gain_db(name, against, snr_db) for snr_db in (0, round(found.mean_db(name))))
        return [found.gain_db(name, against), *by_vstoi]

    return [[what, *(f"{gain_db:+z.1f}" for gain_db in gains_db(*pair))] for what, pair in benefits.items()]


def markdown(found: Measures) -> dict[str, str]:
    checked = [[str(n), *row[:-1], "yes" if row[-1] else "**no**"] for n, row in enumerate(checks(found), 1)]
    thresholds = [
        [name, *("none" if db is None else f"{db:.1f}" for db in found.thresholds_db(name))] for name in found.cases
    ]
    languages = [LANGUAGES.get(language, language) for language in found.languages]
    benefits_db = ["virtual listener (dB)", "VSTOI at 0 dB SNR (dB)", "VSTOI at the threshold (dB)"]
    return {
        "checks": table(["", "check", "people", "bound", "virtual listener", "met"], checked, "llllll"),
        "benefits": table(["change", *benefits_db], benefit_rows(found), "lrrr"),
        "thresholds": table(["condition", *languages], thresholds, "l" + "r" * len(languages)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--languages", default=",".join(LANGUAGES), help="folders of extra/digits; fr is for development"
    )
    parser.add_argument("--cache", type=Path, help="a file to resume from; delete it if any code has changed")
    given = parser.parse_args()
    print(*markdown(Measures(given.corpus, given.languages.split(","), given.cache)).values(), sep="\n\n")


if __name__ == "__main__":
    main()
