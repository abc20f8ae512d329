"""Measure the beamformers, alone and with the denoiser, and print the tables in Markdown."""

import functools
import itertools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
from denoiser_results import (
    LOOKAHEAD_MS,
    PRESETS,
    RATE_HZ,
    Mixed,
    Study,
    alarms,
    main,
    surprisal_change,
    surprisals,
    table,
    with_interval,
)

import tonotope as tt
from tonotope.enhancers.beamformers.stage import Beamformer
from tonotope.pipeline.strategy import Strategy
from tonotope.scenes.corpus import open_corpus
from tonotope.scenes.noise import load_noise
from tonotope.scenes.rooms import load_room
from tonotope.scenes.scene import convolve, rms
from tonotope.stages.protocol import Block

CLINICAL = PRESETS["clinical"]
PLAIN = Strategy(CLINICAL)
KINDS = ("fixed", "adaptive")
HISS_DB = -37


@functools.cache
def scenes_of(study: Study) -> list[Mixed]:
    return study.scenes("two-microphone-test", microphones=2)


def two(beamformer: str, denoise: bool | str = False, lookahead_ms: float = 0) -> Strategy:
    return Strategy(CLINICAL, denoise, microphones=2, beamformer=beamformer, denoise_lookahead_ms=lookahead_ms)


def as_audio(microphones: np.ndarray) -> tt.Audio:
    return tt.Audio.from_microphones(*microphones)


def scores(study: Study, process: Callable[[tt.Audio], tt.Pattern]) -> np.ndarray:
    return np.array([item.score(process(item.noisy)) for item in scenes_of(study)])


def in_noise_with_words(study: Study, cache: Path | None) -> None:
    scenes, one = scenes_of(study), Strategy(CLINICAL, study.denoise)
    conditions = {
        "the denoiser on the front microphone": lambda audio: one.process(audio.front),
        "the denoiser on both, with no beamformer": two("none", study.denoise).process,
        "`fixed`": two("fixed").process,
        "`adaptive`": two("adaptive").process,
        "`fixed` and the denoiser": two("fixed", study.denoise).process,
        "`adaptive` and the denoiser": two("adaptive", study.denoise).process,
        f"the same, {LOOKAHEAD_MS} ms ahead": two("adaptive", study.denoise, LOOKAHEAD_MS).process,
    }
    groups = {
        "one noise source": [len(item.scene.noise_azimuths_deg) == 1 for item in scenes],
        "a ring of twelve": [len(item.scene.noise_azimuths_deg) == 12 for item in scenes],
        "the cafeteria": ["cafeteria" in item.scene.room for item in scenes],
    }
    before, rows = scores(study, lambda audio: PLAIN.process(audio.front)), []
    surprised = surprisals(scenes, (PLAIN.process(item.noisy.front) for item in scenes), cache)
    for label, process in conditions.items():
        patterns = [process(item.noisy) for item in scenes]
        changes = np.array(list(map(Mixed.score, scenes, patterns))) - before
        words = surprisal_change(surprised, surprisals(scenes, patterns, cache))
        rows.append([label, with_interval(changes, 3), *(f"{changes[g].mean():+.3f}" for g in groups.values()), words])
    table(
        f"Changes in mean VSTOI and in surprisal on `clinical`, with 95% intervals, on the {len(scenes)} test scenes "
        "with two microphones. Their head and rooms are measured ones, which no training has used. The front "
        f"microphone alone has a VSTOI of {before.mean():.3f} and a surprisal of "
        f"{surprised[0].sum() / surprised[1].sum():.2f} nats a word.",
        ["condition", "VSTOI", *groups, "surprisal"],
        rows,
    )


def faults(study: Study) -> None:
    both, one, rng = two("adaptive", study.denoise), Strategy(CLINICAL, study.denoise), np.random.default_rng(0)

    def with_fault(gains: tuple[float, float], hiss: float = 0) -> np.ndarray:
        def process(audio: tt.Audio) -> tt.Pattern:
            hisses = hiss * rms(audio.samples) * rng.standard_normal(audio.samples.shape) * np.equal(gains, 0)[:, None]
            return both.process(as_audio(audio.samples * np.array(gains)[:, None] + hisses))

        return scores(study, process)

    sound, alone = scores(study, both.process), scores(study, lambda audio: one.process(audio.front))
    rows = [
        [f"the rear microphone is 2 dB {word}", "no fault", with_interval(with_fault((1, 10 ** (db / 20))) - sound, 3)]
        for word, db in (("weaker", -2), ("stronger", 2))
    ]
    on_rear = scores(study, lambda audio: one.process(tt.Audio(audio.samples[1])))
    rows.append(["only the rear microphone is used", "the front one alone", with_interval(on_rear - alone, 3)])
    for (name, gains, before), (what, hiss) in itertools.product(
        (("rear", (1, 0), alone), ("front", (0, 1), on_rear)), (("is silent", 0), ("only hisses", 10 ** (HISS_DB / 20)))
    ):
        change = with_interval(with_fault(gains, hiss) - before, 3)
        rows.append([f"the {name} microphone {what}", "the other one alone", change])
    table(
        "Faults, with `adaptive` and the denoiser on those scenes. With a dead microphone the bound is -0.01. The "
        "rear microphone is the worse one by itself, since it faces away from the talker, and since the reference is "
        "always the speech at the front one.",
        ["fault", "against", "change in VSTOI"],
        rows,
    )


def from_behind(study: Study) -> None:
    head = load_room(study.corpus / next(item.scene.room for item in scenes_of(study) if "anechoic" in item.scene.room))

    def placed(sound: np.ndarray, azimuth_deg: float) -> np.ndarray:
        return np.stack([convolve(sound, room.response(azimuth_deg)) for room in (head, head.rear())])

    def share(strategy: Strategy, microphones: np.ndarray, cells: np.ndarray | slice) -> float:
        patterns = PLAIN.process(tt.Audio(microphones[0])), strategy.process(as_audio(microphones))
        before, after = (np.maximum(pattern.magnitudes, 0)[cells].sum() for pattern in patterns)
        return after / before

    def among_noise(alarm: np.ndarray, name: str, azimuth_deg: float) -> tuple[np.ndarray, np.ndarray]:
        recording = load_noise(f"noise/test/{name}.flac", study.corpus)
        noise = sum(placed(recording[n * 3 * RATE_HZ :][: 9 * RATE_HZ], 15 + 30 * n) for n in range(12))
        heard = placed(np.pad(alarm, (5 * RATE_HZ, 0)), azimuth_deg)
        heard *= rms(noise[0]) / rms(heard[0, 5 * RATE_HZ :])
        linear = Strategy(CLINICAL.replace(agc=False))
        return heard + noise, linear.envelopes(tt.Audio(heard[0]), 0) > 2 * linear.envelopes(tt.Audio(noise[0]), 0)

    speech = [tt.read_audio(one.path).samples for one in open_corpus(study.corpus).utterances("test")[::20]]
    around, whole = range(0, 360, 45), slice(None)
    cases = {
        "speech in quiet, from eight directions": [(placed(*one), whole) for one in itertools.product(speech, around)],
        "alarms in quiet, from behind": [(placed(alarm, 180), whole) for alarm in alarms(4)],
        "alarms in noise, from behind": [
            among_noise(*case) for case in itertools.product(alarms(4), ("restaurant", "traffic"), (135, 180, -135))
        ],
    }
    strategies, rows = [two(kind, study.denoise) for kind in KINDS], []
    for label, sounds in cases.items():
        found = ([share(strategy, *sound) for sound in sounds] for strategy in strategies)
        rows.append([label, *(f"{min(shares):.2f} to {max(shares):.2f}" for shares in found)])
    table(
        "Summed magnitudes with a beamformer and the denoiser, over those of the plain front microphone, on the "
        "measured head. The bound is 0.7 in quiet and 0.5 in noise. There an alarm starts at 0 dB SNR after 5 s of "
        "noise from a ring of twelve sources, and counts where it lies 6 dB above the noise.",
        ["sound", *(f"`{kind}`" for kind in KINDS)],
        rows,
    )


def hiss_and_wind(_: Study) -> None:
    rng, count = np.random.default_rng(0), 10 * RATE_HZ
    hiss = rng.standard_normal((2, count))
    gusts = np.exp(np.interp(np.arange(count), np.linspace(0, count, 100), rng.normal(0, 0.8, 100)))

    def gain_db(kind: str, microphones: np.ndarray) -> str:
        front, rear = microphones.astype(np.float32)
        formed = Beamformer(kind).open_ear(0).flush(Block(sound=front, rear=rear)).sound
        return f"{20 * np.log10(rms(formed) / rms(front)):+.1f}"

    sounds = {"hiss": hiss, "wind": scipy.signal.lfilter([1], [1, -0.97], hiss) * gusts}
    table(
        "The level of noise that is independent at the two microphones, in dB relative to one of them. The wind is "
        "simulated, as gusts of low-passed noise.",
        ["sound", *(f"`{kind}`" for kind in KINDS)],
        ([label, *(gain_db(kind, sound) for kind in KINDS)] for label, sound in sounds.items()),
    )


def cost(study: Study) -> None:
    audio = as_audio(np.hstack([item.noisy.samples for item in scenes_of(study)[:6]]))

    def whole(strategy: Strategy, sound: tt.Audio) -> Callable[[], object]:
        return lambda: strategy.process(sound)

    def live(strategy: Strategy, sound: tt.Audio) -> Callable[[], object]:
        blocks = np.split(sound.samples[..., : 400 * 128], 400, axis=-1)
        return lambda: list(map(strategy.stream().push, blocks))

    def seconds(job: Callable[[], object]) -> float:
        start = time.process_time()
        job()
        return time.process_time() - start

    ratios = []
    for way in (whole, live):
        jobs = way(two("adaptive", study.denoise), audio), way(Strategy(CLINICAL, study.denoise), audio.front)
        ratios.append(np.divide(*np.min([list(map(seconds, jobs)) for _ in range(6)], axis=0)))
    print(
        f"With the denoiser on `clinical`, two microphones and `adaptive` take {ratios[0]:.2f} times the "
        f"processor time of one microphone on a recording, and {ratios[1]:.2f} times live in blocks of 8 ms. "
        "The bound is 2.\n"
    )


if __name__ == "__main__":
    main(__doc__, in_noise_with_words, faults, from_behind, hiss_and_wind, cost)
