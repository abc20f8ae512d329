"""A chain that runs on an endless signal in constant memory."""

import numpy as np
from numpy.typing import ArrayLike

from tonotope.audio import SAMPLE_RATE_HZ, Floats
from tonotope.errors import MapError
from tonotope.pipeline.chain import Chain
from tonotope.vocoders.vocoding import VocoderStream


class LiveChain:
    """Gives the samples of `chain.process`, however the 16 kHz input is cut up."""

    def __init__(self, chain: Chain) -> None:
        if chain.map.level != "none":
            raise MapError(
                f"level = {chain.map.level!r} needs the whole recording; a live stream takes level 'none' "
                "and a fixed input_gain_db"
            )
        codec = chain.loaded_codec
        self._strategy = chain.strategy.stream()
        self._radio = codec and (codec.encoder(), chain.link.open(codec), codec.decoder())
        self._vocoder = VocoderStream(chain.vocoder, chain.map, chain.strategy.delay_samples)
        self._samples_owed = 0
        # The longest that an input sample waits for its output: the filters' delay, and a frame to fill.
        self.delay_ms = 1000 * (self._vocoder.latency_samples + chain.map.hop_samples) / SAMPLE_RATE_HZ

    def push(self, samples: ArrayLike) -> Floats:
        frames = self._strategy.push(samples)
        self._samples_owed += np.size(samples)
        output = self._carry(frames)
        self._samples_owed -= len(output)
        return output

    def flush(self) -> Floats:
        """The rest, so that the output is as long as the input."""
        return np.concatenate([self._carry(self._strategy.flush()), self._vocoder.flush()])[: self._samples_owed]

    def _carry(self, frames: Floats) -> Floats:
        if self._radio and len(frames):
            encoder, link, decoder = self._radio
            frames = decoder.push_bits(encoder.push_frames(frames), link.lost(len(frames)))
        return self._vocoder.push(frames)
