"""Any vocoder on any pattern, whole or live."""

import numpy as np

from tonotope.audio import Audio, Floats
from tonotope.errors import AudioError
from tonotope.maps import Map
from tonotope.pattern import Pattern
from tonotope.strategies.loudness import loudness_growth
from tonotope.vocoders.asci import simulate
from tonotope.vocoders.cochlea import Cochlea
from tonotope.vocoders.frames import Synthesiser
from tonotope.vocoders.noise import NoiseSynthesiser
from tonotope.vocoders.output import OutputStage
from tonotope.vocoders.pulse import PulseSynthesiser
from tonotope.vocoders.settings import Vocoder
from tonotope.vocoders.sine import SineSynthesiser

_BLOCK_FRAMES = 4096


class VocoderStream:
    """Magnitude frames to samples. Without `limit` there is neither output gain nor limiter."""

    def __init__(self, vocoder: Vocoder, map: Map, delay_samples: int, limit: bool = True) -> None:
        if vocoder.name == "asci":
            raise AudioError(
                "the asci vocoder takes its phases from the whole input audio, and has only a pattern here"
            )
        self._growth, self._cochlea = loudness_growth(map), Cochlea(map, vocoder)
        self._output = OutputStage(map) if limit else None
        self._synthesiser: Synthesiser
        if vocoder.name == "sine":
            self._synthesiser = SineSynthesiser(tuple(self._cochlea.centres_hz), map.hop_samples, delay_samples)
        elif vocoder.name == "noise":
            self._synthesiser = NoiseSynthesiser(self._cochlea.edges_hz, map.hop_samples, delay_samples, vocoder.seed)
        else:
            self._synthesiser = PulseSynthesiser(map, self._cochlea, delay_samples)
        self.latency_samples = self._synthesiser.latency_samples

    def push(self, magnitudes: Floats) -> Floats:
        envelopes = self._growth.envelopes(magnitudes)
        if not isinstance(self._synthesiser, PulseSynthesiser):
            envelopes = self._cochlea.excite(envelopes)
        return self._finish(self._synthesiser.push(envelopes))

    def flush(self) -> Floats:
        return self._finish(self._synthesiser.flush())

    def _finish(self, samples: Floats) -> Floats:
        return self._output.push(samples) if self._output else samples


def vocode(
    pattern: Pattern,
    vocoder: Vocoder | str = "sine",
    *,
    audio: Audio | None = None,
    amplitudes: Floats | None = None,
    limit: bool = True,
) -> Audio:
    """Sound that is aligned with the pattern's input and as long. Scores use `limit=False`.

    Only `asci` reads `audio`, the input, and `amplitudes`, the strategy's envelopes before loudness growth.
    Without them it undoes the pattern's loudness growth like the others.
    """
    settings = Vocoder(name=vocoder) if isinstance(vocoder, str) else vocoder
    origin, frames = pattern.origin, pattern.magnitudes
    if settings.name == "asci" and audio is not None:
        cochlea = Cochlea(origin.map, settings)
        envelopes = loudness_growth(origin.map).envelopes(frames) if amplitudes is None else amplitudes
        samples = simulate(cochlea.excite(envelopes), audio.resampled().samples, origin, cochlea.centres_hz)
        return Audio(OutputStage(origin.map).push(samples) if limit else samples)
    stream = VocoderStream(settings, origin.map, origin.delay_samples, limit)
    blocks = [stream.push(frames[start : start + _BLOCK_FRAMES]) for start in range(0, len(frames), _BLOCK_FRAMES)]
    return Audio(np.concatenate([*blocks, stream.flush()])[: origin.sample_count])
