"""What the stages of one implanted ear are made from."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tonotope.codecs.default import default_codec_name
from tonotope.codecs.interface import BaseCodec
from tonotope.codecs.registry import load_codec
from tonotope.enhancers.denoising import Denoising, ModelSource
from tonotope.enhancers.enhancer import Enhancer, enhancers_for
from tonotope.enhancers.settings import NoiseReduction
from tonotope.hearing.nerve.fitting import Fitting
from tonotope.maps import Map
from tonotope.maps.map import refuse_fine_structure
from tonotope.models.model import Model
from tonotope.models.shipped import DEFAULTS_BY_VERSION
from tonotope.strategies.analysis import AnalysisStage


@dataclass(frozen=True)
class Processor:
    """A map with the models that a chain names for it. Each is loaded once, when it is first needed."""

    map: Map
    noise_reduction: NoiseReduction
    codec_source: str | None
    packet_frames: int
    format_version: int

    @functools.cached_property
    def pinned_denoise(self) -> ModelSource:
        """With the shipped model named that the default means in this format version."""
        defaults, denoise = DEFAULTS_BY_VERSION[self.format_version], self.noise_reduction.denoise
        if denoise is True:
            # A strategy that is newer than the table shares ACE's. One with its own enhancer is refused later.
            is_plain = self.map.strategy == self.map.analysis.plain_strategy
            return defaults.denoisers.get(self.map.strategy, defaults.denoisers["ace"]) if is_plain else True
        return defaults.cisf if denoise is False and self.map.strategy == "cisf" else denoise

    @functools.cached_property
    def pinned_codec(self) -> str | None:
        if self.codec_source is not None:
            refuse_fine_structure(self.map, f"the codec {self.codec_source!r:.60}", "run it without a codec")
        is_default = str(self.codec_source).lower() == "default"
        defaults = DEFAULTS_BY_VERSION[self.format_version]
        return default_codec_name(self.map, defaults, self.packet_frames) if is_default else self.codec_source

    @functools.cached_property
    def analysis(self) -> AnalysisStage:
        return AnalysisStage(self.map.analysis)

    @functools.cached_property
    def enhancers(self) -> Sequence[Enhancer | Denoising]:
        settings = self.noise_reduction
        return enhancers_for(self.map, self.pinned_denoise, settings.denoise_limit_db, settings.denoise_lookahead_ms)

    @functools.cached_property
    def denoising(self) -> Denoising | None:
        return next((enhancer for enhancer in self.enhancers if isinstance(enhancer, Denoising)), None)

    @property
    def enhancer_model(self) -> Model | None:
        """The weights of its denoiser, or of CISF."""
        return next((enhancer.model for enhancer in self.enhancers if enhancer.model), None)

    @functools.cached_property
    def codec(self) -> BaseCodec | None:
        if self.pinned_codec is None:
            return None
        codec = load_codec(self.pinned_codec)
        codec = codec.for_stored(self.map) if self.format_version == 1 else codec.for_map(self.map)
        return codec.for_packets(self.packet_frames)

    def weights_by_source(self) -> dict[str, str]:
        """The hash of each model's weights, which its name alone does not fix."""
        model, codec = self.enhancer_model, self.codec
        source = self.pinned_denoise.card.name if isinstance(self.pinned_denoise, Model) else str(self.pinned_denoise)
        return ({source: model.hash} if model else {}) | ({str(self.pinned_codec): codec.weights_hash} if codec else {})


class Ear(NamedTuple):
    """One implanted ear of one signal."""

    number: int  # 0 for the left or the only ear, and 1 for the right. Seeds are higher by this much.
    ear_count: int
    processor: Processor
    gain_db: float  # of the input in all: the level's gain and the map's own
    delay_samples: int  # of the pattern
    limit: bool = True  # whether the output gets its gain and limiter
    acoustic_gain: float = 1.0  # which makes acoustic hearing as loud as this implant
    fitting: Fitting | None = None  # of the listener whose nerve is simulated, if any is

    @property
    def map(self) -> Map:
        return self.processor.map
