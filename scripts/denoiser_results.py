"""Measure the denoisers against their bounds, and print the tables in Markdown."""

import argparse
import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tonotope as tt
from tonotope.benchmark.sounds import find_sounds, steady_tones
from tonotope.metrics.envelope_snr import envelope_snr_db
from tonotope.metrics.interaural import level_difference_error
from tonotope.metrics.statistics import bootstrap_mean
from tonotope.metrics.vstoi import VstoiScorer
from tonotope.pipeline.plain import stimulate_like
from tonotope.pipeline.strategy import Strategy
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.noise import load_noise
from tonotope.scenes.scene import Scene, read_scenes, render, rms, with_transcripts
from tonotope.strategies.level import level_gain_db

LISTS = Path(__file__).resolve().parents[1] / "scene-lists"
PRESETS = {name: tt.load_map(name) for name in ("clinical", "research", "cis")}
LISTENERS = {path.stem: tt.load_map(path) for path in sorted((LISTS / "maps").glob("*.toml"))}
RATE_HZ, HIGHEST_SNR_DB, APART_DEG = 16000, 5, 45
RISES_DB = (0, 2, 4, 6, 9, 13)
TONE_S, LOOKAHEAD_MS = 30, 8


class Mixed:
    def __init__(self, scene: Scene, corpus: Path, microphones: int = 1) -> None:
        self.scene, (self.clean, self.noisy) = scene, render(scene, corpus, microphones=microphones)
        self.scorer = VstoiScorer(self.clean)

    def score(self, pattern: tt.Pattern) -> float:
        return self.scorer.score_magnitudes(pattern.magnitudes, pattern.origin)

    def with_less_noise(self, rise_db: float) -> tt.Audio:
        return tt.Audio(self.clean.samples + (self.noisy.samples - self.clean.samples) * 10 ** (-rise_db / 20))


@dataclass(frozen=True)
class Study:
    corpus: Path
    denoise: bool | str

    def scenes(self, name: str, highest_snr_db: float = HIGHEST_SNR_DB, microphones: int = 1) -> list[Mixed]:
        scenes = with_transcripts(read_scenes(LISTS / f"{name}-scenes.csv"), self.corpus)
        return [Mixed(scene, self.corpus, microphones) for scene in scenes if scene.snr_db <= highest_snr_db]

    def pair(self, map: tt.Map) -> tuple[Strategy, Strategy]:
        return Strategy(map), Strategy(map, self.denoise)


def table(caption: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    header = list(header)
    print(f"{caption}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    print("".join(f"| {' | '.join(row)} |\n" for row in rows), flush=True)


def with_interval(values: Iterable[float], digits: int, weights: Iterable[float] | None = None) -> str:
    mean, low, high = bootstrap_mean(values, weights=weights)
    return f"{mean:+.{digits}f} [{low:+.{digits}f}, {high:+.{digits}f}]"


def vstoi_row(study: Study, map: tt.Map, scenes: list[Mixed]) -> list[str]:
    def scores(strategy: Strategy) -> np.ndarray:
        return np.array([item.score(strategy.process(item.noisy)) for item in scenes])

    plain, denoising = study.pair(map)
    patterns = [plain.process(item.noisy) for item in scenes]
    before, after = (
        np.array(list(itertools.starmap(Mixed.score, zip(scenes, patterns, strict=True)))),
        scores(denoising),
    )
    clean = [item.score(stimulate_like(item.clean, p.origin)) for item, p in zip(scenes, patterns, strict=True)]
    curve = [before.mean()]
    while curve[-1] < after.mean() and len(curve) < len(RISES_DB):
        curve.append(
            np.mean([item.score(plain.process(item.with_less_noise(RISES_DB[len(curve)]))) for item in scenes])
        )
    rise_db = np.interp(after.mean(), curve, RISES_DB[: len(curve)], left=np.nan)
    rise = f"over {RISES_DB[-1]}" if curve[-1] < after.mean() else f"{rise_db:.1f}"
    ahead = Strategy(map, study.denoise, denoise_lookahead_ms=LOOKAHEAD_MS)
    others = (scores(ahead), scores(Strategy(map, "wiener")), clean)
    gains = [f"{np.mean(other - before):+.3f}" for other in others]
    return [f"{before.mean():.3f}", with_interval(after - before, 3), rise, *gains]


def in_noise(study: Study) -> None:
    test, unseen = study.scenes("test"), study.scenes("unseen-noise")
    cases = [(f"`{name}`", map, test) for name, map in (PRESETS | LISTENERS).items()]
    cases += [(f"`{name}`, unseen noise", map, unseen) for name, map in PRESETS.items()]
    table(
        f"Changes in mean VSTOI on the {len(test)} test scenes at {HIGHEST_SNR_DB} dB SNR or less, with 95% intervals. "
        "The decibels are how much less noise plain processing needs to score as well as the denoiser without "
        "look-ahead. The last column is the score of the speech with no noise at all.",
        ["map", "plain", "denoiser", "dB of SNR", f"{LOOKAHEAD_MS} ms ahead", "`wiener`", "clean speech"],
        ([label, *vstoi_row(study, map, scenes)] for label, map, scenes in cases),
    )
    cisf, cis = tt.CISF(), tt.CIS()
    gains = [item.score(cisf.process(item.noisy)) - item.score(cis.process(item.noisy)) for item in test]
    print(f"On `cis`, CISF gives {with_interval(gains, 3)}.\n")


def after_the_codec(study: Study) -> None:
    test, rows = study.scenes("test"), []
    for name, map in PRESETS.items():
        chain = tt.Chain(map=map, denoise=study.denoise, codec="default")
        try:
            chain.check()
        except tt.TonotopeError:
            rows.append([f"`{name}`", "none suits it", ""])
            continue
        sent = ((item, chain.transmit(item.noisy)) for item in test)
        changes = [item.score(signal.received) - item.score(signal.sent) for item, signal in sent]
        rows.append([f"`{name}`", f"`{chain.loaded_codec.name}`", with_interval(changes, 3)])
    table(
        "The default codec after the denoiser, on those scenes. The bound is -0.015.", ["map", "codec", "VSTOI"], rows
    )


def surprisals(scenes: list[Mixed], patterns: Iterable[tt.Pattern], cache: Path | None) -> np.ndarray:
    """The nats of each scene, and its number of words."""
    pairs = ((pattern, item.scene.transcript) for item, pattern in zip(scenes, patterns, strict=True))
    return np.array(
        [(one.nats, one.word_count) for one in tt.Recogniser().judge(pairs, transcribe=False, cache=cache)]
    ).T


def surprisal_change(before: np.ndarray, after: np.ndarray) -> str:
    return with_interval((after[0] - before[0]) / before[1], 2, before[1])


def words(study: Study, cache: Path | None) -> None:
    map, rows = PRESETS["clinical"], []
    plain, denoising = study.pair(map)
    strategies = plain, denoising, Strategy(map, study.denoise, denoise_lookahead_ms=LOOKAHEAD_MS)
    for name in ("test", "unseen-noise"):
        scenes = study.scenes(name)
        before, *others = (
            surprisals(scenes, (one.process(item.noisy) for item in scenes), cache) for one in strategies
        )
        changes = (surprisal_change(before, after) for after in others)
        rows.append([name.replace("-", " "), f"{before[0].sum() / before[1].sum():.2f}", *changes])
    table(
        "The recogniser's surprisal on `clinical` and those scenes, in nats a word, and its changes. Lower is better.",
        ["scenes", "plain", "denoiser", f"{LOOKAHEAD_MS} ms ahead"],
        rows,
    )


def envelope_rises_db(plain: Strategy, denoising: Strategy, babble: list[Mixed], snr_db: float) -> Iterable[float]:
    for item in (item for item in babble if item.scene.snr_db == snr_db):
        level_db = level_gain_db(item.noisy.samples, plain.map)
        clean = plain.envelopes(item.clean, level_db)
        before, after = (envelope_snr_db(clean, s.envelopes(item.noisy, level_db)) for s in (plain, denoising))
        yield after - before


def without_tricks(study: Study) -> None:
    speech = [tt.read_audio(utterance.path) for utterance in open_corpus(study.corpus).utterances("test")]
    scorers, babble, rows = [VstoiScorer(audio) for audio in speech], study.scenes("babble", np.inf), []
    for name, map in (PRESETS | LISTENERS).items():
        (plain, denoising), cells = study.pair(map), [f"`{name}`"]
        before = [plain.process(audio) for audio in speech]
        for strategy in (denoising, Strategy(map, study.denoise, denoise_lookahead_ms=LOOKAHEAD_MS)):
            pairs = list(zip(before, (strategy.process(audio) for audio in speech), strict=True))
            changes = [s.both(new)[0] - s.both(old)[0] for s, (old, new) in zip(scorers, pairs, strict=True)]
            pitch_cue = sum(itertools.starmap(tt.fidelity, pairs)).measures()["pitch_cue"]
            cells += [f"{np.mean(changes):+z.3f}", f"{pitch_cue:.3f}"]
        rises = (np.mean(list(envelope_rises_db(plain, denoising, babble, snr_db))) for snr_db in (0, 5, 10))
        rows.append([*cells, *(f"{rise:+.1f}" for rise in rises)])
    ahead = [f"{measure}, {LOOKAHEAD_MS} ms ahead" for measure in ("VSTOI", "pitch cue")]
    table(
        "On the test speech without noise, VSTOI may change by 0.01 and the pitch cue must be 0.9 or more. "
        "In the babble scenes, the envelope SNR must rise.",
        ["map", "VSTOI", "pitch cue", *ahead, *(f"rise (dB) at {snr_db} dB" for snr_db in (0, 5, 10))],
        rows,
    )


def tone(frequencies_hz: np.ndarray | float, seconds: float) -> np.ndarray:
    return 0.1 * np.sin(2 * np.pi * np.cumsum(np.broadcast_to(frequencies_hz, int(seconds * RATE_HZ))) / RATE_HZ)


def sirens(seconds: float) -> list[np.ndarray]:
    """A wail, a yelp and two alternating notes."""
    turns = 2 * np.pi * np.arange(int(seconds * RATE_HZ)) / RATE_HZ
    courses_hz = (1100 + 450 * np.sin(0.2 * turns), 1100 + 450 * np.sin(3 * turns), 513 + 73 * np.sign(np.sin(turns)))
    return [tone(course_hz, seconds) for course_hz in courses_hz]


def magnitudes(strategies: Iterable[Strategy], samples: np.ndarray) -> list[np.ndarray]:
    return [np.maximum(strategy.process(tt.Audio(samples)).magnitudes, 0) for strategy in strategies]


def kept_shares(pair: tuple[Strategy, Strategy], samples: np.ndarray, parts: int) -> list[float]:
    before, after = (np.array_split(values, parts) for values in magnitudes(pair, samples))
    return [kept.sum() / whole.sum() for whole, kept in zip(before, after, strict=True) if whole.any()]


def alarm_share(pair: tuple[Strategy, Strategy], alarm: np.ndarray, noise: np.ndarray) -> float:
    """In the cells where the alarm lies 6 dB above the noise."""
    alarm = np.pad(alarm * rms(noise) / rms(alarm), (len(noise) - len(alarm), 0))
    linear = Strategy(pair[0].map.replace(agc=False))
    stands_out = linear.envelopes(tt.Audio(alarm), 0) > 2 * linear.envelopes(tt.Audio(noise), 0)
    before, after = magnitudes(pair, alarm + noise)
    return after[stands_out].sum() / before[stands_out].sum()


def alarms(seconds: int) -> list[np.ndarray]:
    beeps = tone(3100, seconds) * (np.arange(seconds * RATE_HZ) % RATE_HZ < RATE_HZ / 2)
    return [tone(1000, seconds), beeps, *sirens(seconds)]


def kept_sounds(study: Study) -> None:
    def recorded(kind: str) -> list[np.ndarray]:
        return [sound.audio().samples for sound in find_sounds([study.corpus / "extra" / kind / "test"])]

    def row(label: str, shares_of: Callable[[tuple[Strategy, Strategy]], list[float]]) -> list[str]:
        found = ([share for pair in column for share in shares_of(pair)] for column in columns.values())
        return [label, *(f"{min(shares):.2f} to {max(shares):.2f}" for shares in found)]

    clinical = PRESETS["clinical"]
    columns = {f"`{name}`": [study.pair(map)] for name, map in PRESETS.items()}
    columns["the listeners' maps"] = [study.pair(map) for map in LISTENERS.values()]
    ahead = Strategy(clinical, study.denoise, denoise_lookahead_ms=LOOKAHEAD_MS)
    columns[f"`clinical`, {LOOKAHEAD_MS} ms ahead"] = [(Strategy(clinical), ahead)]
    tones = [tone(sound.source, TONE_S) for sound in steady_tones()]
    groups = {
        f"steady tones, in each of {TONE_S} seconds": (tones, TONE_S),
        "sirens, likewise": (sirens(TONE_S), TONE_S),
        **{f"each of the test {kind}": (recorded(kind), 1) for kind in ("alerts", "events")},
        "each piece of test music": (recorded("music"), 1),
    }
    rows = [
        row(label, lambda pair, group=group: [x for sound in group[0] for x in kept_shares(pair, sound, group[1])])
        for label, group in groups.items()
    ]
    noises = [load_noise(f"noise/test/{name}.flac", study.corpus)[: 9 * RATE_HZ] for name in ("restaurant", "traffic")]
    mixed = list(itertools.product(alarms(4), noises))
    table(
        "Summed magnitudes over those with no denoiser. The bound is 0.7 to 1.1 for tones, sirens, alerts and music. "
        "An alarm (a tone, beeps or a siren) starts at 0 dB SNR after 5 s of restaurant or traffic noise, and counts "
        "where it lies 6 dB above the noise.",
        ["sound", *columns],
        [*rows, row("alarms that start in noise", lambda pair: [alarm_share(pair, *sounds) for sounds in mixed])],
    )


class AtBothEars:
    def __init__(self, scene: Scene, corpus: Path) -> None:
        self.scene, (self.clean, self.noisy) = scene, render(scene, corpus, ears=2)
        self._scorers = [VstoiScorer(ear) for ear in self.clean.ears]

    def measures(self, ears: list[tt.Pattern]) -> list[float]:
        """Each ear's VSTOI, and the error in level difference."""
        scores = (s.score_magnitudes(ear.magnitudes, ear.origin) for s, ear in zip(self._scorers, ears, strict=True))
        return [*scores, level_difference_error(self.clean, ears).mean_size_db]


def two_ear_scenes(study: Study) -> list[AtBothEars]:
    scenes = with_transcripts(read_scenes(LISTS / "test-scenes.csv"), study.corpus)
    return [
        AtBothEars(scene, study.corpus)
        for scene in scenes
        if scene.snr_db <= HIGHEST_SNR_DB and abs(scene.speech_azimuth_deg - scene.noise_azimuth_deg) >= APART_DEG
    ]


def two_ears(study: Study) -> None:
    scenes, clinical = two_ear_scenes(study), tt.Chain(map=PRESETS["clinical"], denoise=study.denoise)

    @functools.cache
    def measures(chain: tt.Chain) -> np.ndarray:
        return np.array([item.measures(chain.reseeded(n).stimulate(item.noisy)) for n, item in enumerate(scenes)])

    def row(label: str, alone: tt.Chain, **link: float) -> list[str]:
        before, after = measures(alone), measures(alone.replace(linked="denoiser", link=tt.Link(**link)))
        changes = (after - before)[:, :2]
        worse, better = np.take_along_axis(changes, before[:, :2].argsort(axis=1), axis=1).mean(axis=0)
        ears = [with_interval(changes.mean(axis=1), 3), f"{worse:+z.3f}", f"{better:+z.3f}"]
        return [label, f"{before[:, :2].mean():.3f}", *ears, f"{before[:, 2].mean():.1f}", f"{after[:, 2].mean():.1f}"]

    table(
        f"The two-ear denoiser against the one-ear one, through the default codec, on the {len(scenes)} of those "
        f"scenes whose speech and noise are at least {APART_DEG}° apart. On `clinical` the bound is +0.015 VSTOI, "
        "and -0.005 when the link drops. The error in level difference, against the clean speech and "
        "as a mean over the bands, may grow by 1 dB.",
        ["maps and link", "one ear", "both ears' change", "worse ear", "better ear", "error before (dB)", "after (dB)"],
        [
            row("`clinical`", clinical),
            row("5% of packets lost", clinical, loss_rate=0.05),
            row("half lost", clinical, loss_rate=0.5),
            row("half lost, in bursts of 0.4 s", clinical, loss_rate=0.5, burstiness=0.98),
            row("all lost", clinical, loss_rate=1),
            row("`research`", clinical.replace(map=PRESETS["research"])),
            row("`slow` and `twelve`", clinical.replace(map_left=LISTENERS["slow"], map_right=LISTENERS["twelve"])),
        ],
    )


def two_ear_words(study: Study, cache: Path | None) -> None:
    scenes, alone = two_ear_scenes(study), tt.Chain(map=PRESETS["clinical"], denoise=study.denoise)

    def nats(chain: tt.Chain) -> np.ndarray:
        """For each scene, the nats and the words of both ears."""
        pairs = ((ear, item.scene.transcript) for item in scenes for ear in chain.stimulate(item.noisy))
        found = tt.Recogniser().judge(pairs, transcribe=False, cache=cache)
        return np.array([(item.nats, item.word_count) for item in found]).reshape(-1, 2, 2).sum(axis=1).T

    (before, counts), (after, _) = nats(alone), nats(alone.replace(linked="denoiser"))
    print(
        f"On `clinical` it changes surprisal by {with_interval((after - before) / counts, 2, counts)} over both ears, "
        f"from {before.sum() / counts.sum():.2f} nats a word.\n"
    )


def main(description: str | None, *in_order: Callable[..., None]) -> None:
    """A part whose name has "words" in it also gets the recogniser's cache."""
    parts = {part.__name__: part for part in in_order}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--denoiser", default=True, help="a model file in place of the default")
    parser.add_argument("--words-cache", type=Path, help="a file that keeps what the recogniser heard")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](Study(arguments.corpus, arguments.denoiser), *([arguments.words_cache] if "words" in name else []))


if __name__ == "__main__":
    main(__doc__, in_noise, words, after_the_codec, without_tricks, kept_sounds, two_ears, two_ear_words)
