"""What the denoiser learns from: random scenes, each through a random processor and map."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.enhancers.beamformers.directions import DIRECTION_CUES
from tonotope.enhancers.beamformers.stage import Beamformer
from tonotope.enhancers.cells import CELL_COUNT, cell_overlaps
from tonotope.enhancers.rules import Contrasts
from tonotope.enhancers.subband.features import FEATURE_BOUND, Features
from tonotope.scenes.scene import rms
from tonotope.stages.protocol import Block
from tonotope.strategies.level import level_gain_db
from tonotope.training.denoiser.acoustics import Head
from tonotope.training.denoiser.listeners import (
    Aim,
    DrawnProcessor,
    Halves,
    by_excerpt,
    by_step,
    for_each_excerpt,
    snr_db_of,
    with_most_bands,
)
from tonotope.training.denoiser.scenes import draw_scene
from tonotope.training.denoiser.sources import Sources
from tonotope.training.variety import random_map

# What a network gets and what it should make of it, each a named tuple of arrays with a first axis of excerpts
Excerpts = tuple[Any, Aim]
# Features are kept as bytes, in steps of this size.
FEATURE_UNIT = FEATURE_BOUND / 127
_RECORDINGS_PER_LISTENER = 4
_BEAMFORMER_SHARES = {None: 0.72, "none": 0.06, "fixed": 0.04, "adaptive": 0.18}


class Inputs(NamedTuple):
    """Steps last 8 ms here. The quick features are those of a step's end and of 4 ms later."""

    fine: NDArray[np.int8]  # (steps, features, cells)
    quick: NDArray[np.int8]  # (steps, 2, features, cells)
    powers: Floats  # (steps, cells)
    contrasts: Halves  # (3, bands, frames of a step, steps)
    overlaps: Floats  # (cells, bands)


class Recordings(ABC):
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def several(self, count: int, rng: np.random.Generator) -> Excerpts:
        """The excerpts of `count` new recordings, in order."""
        found: list[Excerpts] = []
        while len(found) < count:
            found += self._of_listener(
                DrawnProcessor(random_map(rng)), min(_RECORDINGS_PER_LISTENER, count - len(found)), rng
            )
        inputs, aim = (
            parts[0]._make(map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*found[:count], strict=True)
        )
        return inputs, aim

    @abstractmethod
    def _of_listener(self, listener: DrawnProcessor, count: int, rng: np.random.Generator) -> list[Excerpts]:
        """At least `count` new recordings."""


class OneEarRecordings(Recordings):
    def _of_listener(self, listener: DrawnProcessor, count: int, rng: np.random.Generator) -> list[Excerpts]:
        head = Head(rng)
        return [self._excerpts(listener, head, rng) for _ in range(count)]

    def _excerpts(self, listener: DrawnProcessor, head: Head, rng: np.random.Generator) -> Excerpts:
        kind: Any = list(_BEAMFORMER_SHARES)[rng.choice(len(_BEAMFORMER_SHARES), p=list(_BEAMFORMER_SHARES.values()))]
        wanted, microphones, is_speech = draw_scene(self._sources, head, 2 if kind else 1, rng)
        scale = np.float32(0.05 / max(rms(microphones), 1e-9))
        heard = front = scale * microphones[0]
        directions = np.zeros((0, DIRECTION_CUES, CELL_COUNT), np.float32)
        if kind:
            block = Beamformer(kind, head.spacing_mm).open_ear(0).flush(Block(sound=front, rear=scale * microphones[1]))
            assert block.directions is not None
            heard, directions = block.sound, block.directions
        clean, snr_db = (heard, np.inf) if wanted is None else (scale * wanted, snr_db_of(wanted, microphones[0]))
        sound, envelopes, aim = listener.hear(clean, heard, level_gain_db(front, listener.map), is_speech, snr_db)
        fine, powers, quick = Features().push(sound, directions)
        pairs = quick[1:-1].reshape(-1, 2, *quick.shape[1:])
        contrasts = by_excerpt(Contrasts(listener.map).push(envelopes))
        (overlaps,) = for_each_excerpt(with_most_bands(cell_overlaps(listener.map), padding=1))
        return Inputs(_as_bytes(by_step(fine)), _as_bytes(by_step(pairs)), by_step(powers), contrasts, overlaps), aim


def _as_bytes(features: Floats) -> NDArray[np.int8]:
    return np.asarray(np.rint(features * np.float32(1 / FEATURE_UNIT)), np.int8)
