"""The stage that runs any denoiser, with a limit on its attenuation and perhaps with look-ahead."""

import math
from collections.abc import Callable

import numpy as np

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.enhancers import wiener
from tonotope.enhancers.subband.denoiser import SubbandDenoiser, is_subband_denoiser
from tonotope.enhancers.superseded.grid.denoiser import GridDenoiser, is_grid_denoiser
from tonotope.enhancers.superseded.per_map.denoiser import Denoiser
from tonotope.errors import ModelError
from tonotope.maps import Map, check_same_analysis
from tonotope.models.model import Model
from tonotope.models.shipped import CURRENT_DEFAULTS, find_model
from tonotope.plumbing.files import PathLike
from tonotope.stages.protocol import Block, EarStage, Running

# False, True for the default denoiser, "wiener" for the classical one, or else a model: shipped, in a file, or loaded
ModelSource = bool | PathLike | Model
# From whole hops of sound, as many envelopes and any cues to direction, to cleaner envelopes. It keeps its own state.
_Clean = Callable[[Floats, Floats, Floats | None], Floats]


class Denoising(EarStage):
    """`limit_db` caps the attenuation, and None leaves that to the denoiser.

    Frames are held back by as many whole frames as fit into `lookahead_ms`, while the denoiser hears what follows them.
    """

    def __init__(self, map: Map, source: ModelSource, limit_db: float | None, lookahead_ms: float = 0) -> None:
        self.map, self.model = map, _find(map, source)
        self.delay_samples = int(lookahead_ms * SAMPLE_RATE_HZ / 1000) // map.hop_samples * map.hop_samples
        self.uses_directions = can_look_ahead = bool(self.model and is_subband_denoiser(self.model))
        if lookahead_ms and not can_look_ahead:
            name = self.model.card.name if self.model else wiener.NAME
            raise ModelError(f"{name!r:.40} cannot look ahead; the default denoiser can")
        self._start, own_limit_db = _load(self.model, map, self.delay_samples)
        self.limit_db = own_limit_db if limit_db is None else limit_db

    def open_ear(self, ear: int) -> "RunningDenoising":
        return RunningDenoising(self, self._start())

    def limited(self, cleaned: Floats, envelopes: Floats) -> Floats:
        """Mixing some of the input back in keeps the shape of small gains, which clipping them would flatten."""
        least_gain = np.float32(10 ** (-self.limit_db / 20))
        return cleaned + least_gain * (envelopes - cleaned) if least_gain else cleaned


class RunningDenoising(Running[Block]):
    def __init__(self, stage: Denoising, clean: _Clean) -> None:
        self._stage, self._clean, self.delay_samples = stage, clean, stage.delay_samples
        self._frames_to_drop = stage.delay_samples // stage.map.hop_samples
        # At first, what is held is silence from before the signal.
        self._held = np.zeros((self._frames_to_drop, stage.map.band_count), np.float32)
        self._held_sound = np.zeros(stage.delay_samples, np.float32)

    def push(self, block: Block, is_last: bool = False) -> Block:
        block, envelopes, cleaned = self.unlimited(block, is_last)
        return block._replace(envelopes=self._stage.limited(cleaned, envelopes))

    def flush(self, block: Block) -> Block:
        return self.push(block, is_last=True)

    def unlimited(self, block: Block, is_last: bool) -> tuple[Block, Floats, Floats]:
        """The block with the sound of the frames that are ready, and their envelopes before and after the denoiser."""
        assert block.envelopes is not None
        if not self.delay_samples:
            return block, block.envelopes, self._clean(block.sound, block.envelopes, block.directions)
        sound, envelopes = (
            np.concatenate([self._held_sound, block.sound]),
            np.concatenate([self._held, block.envelopes]),
        )
        count, hop_samples = len(envelopes if is_last else block.envelopes), self._stage.map.hop_samples
        ahead = np.pad(block.sound, (0, self.delay_samples)) if is_last else block.sound
        cleaned = self._clean(ahead, envelopes[:count], block.directions)
        self._held, self._held_sound = envelopes[count:], sound[count * hop_samples :]
        first = min(self._frames_to_drop, count)
        self._frames_to_drop -= first
        block = block._replace(sound=sound[first * hop_samples : count * hop_samples])
        return block, envelopes[first:count], cleaned[first:]


def _find(map: Map, source: ModelSource) -> Model | None:
    if isinstance(source, str) and source.lower() == wiener.NAME:
        return None
    return find_model(CURRENT_DEFAULTS.denoisers[map.strategy] if isinstance(source, bool) else source)


def _load(model: Model | None, map: Map, lookahead_samples: int) -> tuple[Callable[[], _Clean], float]:
    """How to start the denoiser on a signal, and its own limit."""
    if model is None:
        return lambda: _deaf_to_direction(wiener.RunningWiener(map).push), wiener.DEFAULT_LIMIT_DB
    if is_subband_denoiser(model):
        network = SubbandDenoiser(model, lookahead_samples)
        return lambda: network.open(map).push, network.limit_db
    if is_grid_denoiser(model):
        grid = GridDenoiser(model)
        return lambda: _deaf_to_direction(grid.open(map).push), grid.limit_db
    per_map = Denoiser(model)
    check_same_analysis(model.card.map, map, model.card.name, "the default denoiser suits every map")
    return lambda: _deaf_to_direction(per_map.open(map).push), math.inf


def _deaf_to_direction(clean: Callable[[Floats, Floats], Floats]) -> _Clean:
    return lambda sound, envelopes, _: clean(sound, envelopes)
