"""The one builder: from a chain's settings to the stages that run it."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tonotope.audio import EAR_NAMES, SAMPLE_RATE_HZ, read_audio
from tonotope.enhancers.settings import NoiseReduction
from tonotope.errors import AudioError, MapError, TonotopeError
from tonotope.hearing.acoustic import usual_speech
from tonotope.hearing.nerve.fitting import BALANCING_S, Fitting, fit
from tonotope.hearing.nerve.listener import Listener, load_listener
from tonotope.maps import Map
from tonotope.pipeline.ear import Ear, Processor
from tonotope.pipeline.table import STAGES, AllEars, ChainSettings, EachEar, Part
from tonotope.plugins.plugin import record_of
from tonotope.plugins.whole import WholeRecordingPlugin
from tonotope.signals.origin import Origin
from tonotope.signals.plugin_record import PluginRecord
from tonotope.signals.pulse_train import PulseTrain
from tonotope.stages.protocol import EarStage, SideBySide, Stage, run_whole, sound_pieces

_SPEECH = Path(__file__).parents[1] / "sounds" / "sample.flac"


class Builder:
    """Makes the stages of one chain, for one ear or two. One ear is a list of one."""

    def __init__(self, settings: ChainSettings, shares_models_with: "Builder | None" = None) -> None:
        self.settings = settings
        self._loaded: dict[Processor, Processor] = shares_models_with._loaded if shares_models_with else {}
        self._processors: dict[int, list[Processor | None]] = {}

    @property
    def needs_two_ears(self) -> bool:
        chain = self.settings
        return bool(chain.map_left or chain.map_right or chain.linked or chain.acoustic.needs_two_ears)

    @property
    def needs_whole_recordings(self) -> bool:
        return any(isinstance(plugin, WholeRecordingPlugin) for plugin in self.settings.plugins)

    @property
    def whole_path(self) -> Part:
        """All from the microphone to the listener. With a linked denoiser, the radio runs between the ears."""
        return Part.ALL & ~Part.RADIO if self.settings.two_ear_model else Part.ALL

    @functools.cached_property
    def plugin_records(self) -> tuple[PluginRecord, ...]:
        return tuple(map(record_of, self.settings.plugins))

    def processors(self, ear_count: int) -> list[Processor | None]:
        """For each ear. An ear without an implant has none."""
        if ear_count not in self._processors:
            self._processors[ear_count] = [self._processor(map) if map else None for map in self._maps(ear_count)]
        return self._processors[ear_count]

    def ears(self, ear_count: int, level_db: float = 0.0, limit: bool = True) -> list[Ear | None]:
        """The ears of a sound that its `level` would amplify by `level_db`."""
        ears: list[Ear | None] = [None] * ear_count
        for number, processor in enumerate(self.processors(ear_count)):
            if processor:
                gain_db, delay = level_db + processor.map.fixed_gain_db, processor.analysis.delay_samples
                ears[number] = self._with_acoustic_gain(Ear(number, ear_count, processor, gain_db, delay, limit))
        return ears

    def ears_of(self, origins: Sequence[Origin | None], limit: bool = True) -> list[Ear | None]:
        """The ears of patterns that exist already, whose own maps take the place of the chain's."""
        ears: list[Ear | None] = [None] * len(origins)
        for number, origin in enumerate(origins):
            if origin:
                processor, gain_db, delay = self._processor(origin.map), origin.applied_gain_db, origin.delay_samples
                ears[number] = self._with_acoustic_gain(Ear(number, len(origins), processor, gain_db, delay, limit))
        return ears

    def stages(self, ears: Sequence[Ear | None], parts: Part) -> list[Stage]:
        """The table's rows for these parts. Until the ears meet, each runs through all its own stages in turn."""
        if (vocoder := self.settings.vocoder).name == "nerve" and parts & (Part.NERVE | Part.HEARING):
            ears = [
                ear and ear._replace(fitting=fitted(vocoder.listener, ear.map, vocoder.keep_levels)) for ear in ears
            ]
        stages: list[Stage] = []
        sides: list[list[EarStage]] = [[] for _ in ears]
        for row in _rows_of(parts):
            if not isinstance(row, AllEars):
                for side, ear in zip(sides, ears, strict=True):
                    side += row.make(self.settings, ear) if ear else ()
            elif shared := row.make(self.settings, ears):
                stages += [SideBySide(sides), *shared] if any(sides) else shared
                sides = [[] for _ in ears]
        return [*stages, SideBySide(sides)] if any(sides) else stages

    def origin(self, ear: Ear, sample_count: int, recording: str | None = None) -> Origin:
        """What the pattern of this ear will record. Two ears' patterns name their `recording` by its digest."""
        return Origin(
            map=ear.map,
            sample_count=sample_count,
            delay_samples=ear.delay_samples,
            applied_gain_db=ear.gain_db,
            denoised=ear.processor.denoising is not None,
            plugins=self.plugin_records,
            recording=recording,
        )

    def _with_acoustic_gain(self, ear: Ear) -> Ear:
        return ear._replace(acoustic_gain=_matching_gain(ear.map)) if self.settings.acoustic.is_heard else ear

    def _processor(self, map: Map) -> Processor:
        chain = self.settings
        keys, codec = {key: getattr(chain, key) for key in NoiseReduction.model_fields}, chain.codec
        if chain.two_ear_model:
            keys["denoise"], codec = chain.denoise or True, codec or "default"
        noise_reduction = NoiseReduction.model_construct(**keys)
        processor = Processor(map, noise_reduction, codec, chain.link.packet_frames, chain.format_version)
        return self._loaded.setdefault(processor, processor)

    def _maps(self, ear_count: int) -> list[Map | None]:
        chain = self.settings
        implanted = chain.acoustic.implanted(ear_count)
        if ear_count == 1:
            if self.needs_two_ears:
                raise AudioError("this chain is for two ears; give stereo audio, with --ears both or Audio.from_ears")
            return [chain.map]
        own_maps = (getattr(chain, f"map_{ear}") or chain.map for ear in EAR_NAMES)
        maps = [map if has_implant else None for map, has_implant in zip(own_maps, implanted, strict=True)]
        _check_pair(maps[0], maps[1], chain.linked)
        return maps


@functools.cache
def _rows_of(parts: Part) -> list[EachEar | AllEars]:
    return [row for row in STAGES if row.part in parts]


def _check_pair(left: Map | None, right: Map | None, linked: Sequence[str]) -> None:
    """Refuse ears that cannot share a level, or an AGC if that is linked."""
    if left is None or right is None:
        if linked:
            raise TonotopeError("only two implants can be linked, and one ear is acoustic")
        return
    for key, why in (("level", "both ears share one level"), *[("agc", "the AGCs are linked")] * ("agc" in linked)):
        if (on_left := getattr(left.front_end, key)) != (on_right := getattr(right.front_end, key)):
            raise MapError(f"{why}, but the left map has {key} = {on_left!r} and the right {on_right!r}")


@functools.lru_cache(maxsize=32)
def fitted(listener: Listener | None, map: Map, keep_levels: bool) -> Fitting:
    """The map and the ear of a listener, by default the typical one, after a visit to the clinic."""
    return fit(listener or load_listener(), map, keep_levels, _pulses_of_speech)


def _pulses_of_speech(map: Map) -> PulseTrain:
    """Of the sample at the usual level. An input gain is left out, so that the fitting does not undo it."""
    speech = read_audio(_SPEECH).samples[: round(BALANCING_S * SAMPLE_RATE_HZ)]
    speech = speech * np.float32(usual_speech(map.replace(input_gain_db=0))[1] / speech.std())
    plain = Builder(ChainSettings(map=map.replace(level="none", input_gain_db=0)))
    blocks = run_whole(plain.stages(plain.ears(1), Part.STRATEGY | Part.PULSES), sound_pieces(speech))
    return PulseTrain.joined(block.pulses for (block,) in blocks if block.pulses is not None)


@functools.lru_cache(maxsize=16)
def _matching_gain(map: Map) -> float:
    """What the plain strategy and the sine vocoder do to the RMS of speech at its usual level, after the input gain."""
    speech, rms = usual_speech(map)
    plain = Builder(ChainSettings(map=map.replace(strategy=map.analysis.plain_strategy, level="none", input_gain_db=0)))
    stages = plain.stages(plain.ears(1, limit=False), Part.ALL)
    heard = np.concatenate([block.output for (block,) in run_whole(stages, sound_pieces(speech))])
    return float(heard.std()) / rms or 10 ** (map.front_end.gain_db / 20)
