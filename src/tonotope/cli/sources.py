"""Turning any input into a pattern, by the command's options."""

from pathlib import Path

from tonotope.audio import AUDIO_SUFFIXES, Audio, read_audio
from tonotope.cli.options import AudioOptions
from tonotope.cli.printing import describe_pattern
from tonotope.codecs.registry import load_codec
from tonotope.exchange.patterns import FOREIGN_SUFFIXES, OWN_SUFFIXES, read_pattern
from tonotope.pattern import Pattern
from tonotope.pipeline.chain import Transmission
from tonotope.vocoders.settings import Vocoder
from tonotope.vocoders.vocoding import vocode

PATTERN_SUFFIXES = OWN_SUFFIXES | FOREIGN_SUFFIXES
ANY_SUFFIXES = AUDIO_SUFFIXES | PATTERN_SUFFIXES


def is_audio(path: Path) -> bool:
    return path.suffix.lower() not in PATTERN_SUFFIXES


class Sources:
    def __init__(self, options: AudioOptions, stream_codec: str | None = None, vocoder: Vocoder | None = None) -> None:
        self._options = options
        self._stream_codec = load_codec(stream_codec) if stream_codec else None
        self.chain = options.chain(vocoder=vocoder or Vocoder())

    def pattern(self, path: Path) -> Pattern:
        if is_audio(path):
            return self.transmit(path).sent
        allowed = ("map", "strategy") if path.suffix.lower() in FOREIGN_SUFFIXES else ()
        self._options.refuse("this is a pattern already", *allowed)
        has_map = self._options.map or self._options.strategy
        return read_pattern(path, self.chain.map if has_map else None, self._stream_codec)

    def transmit(self, path: Path) -> Transmission:
        transmission = self.chain.transmit(read_audio(path, self._options.channel))
        describe_pattern(path, transmission.sent)
        return transmission

    def pattern_and_sound(self, path: Path, limit: bool = True) -> tuple[Pattern, Audio]:
        """A recording is let go before its sound is made, unless the vocoder needs it."""
        if is_audio(path) and self.chain.vocoder.needs_input:
            transmission = self.transmit(path)
            return transmission.sent, self.chain.listen(transmission, limit=limit)
        pattern = self.pattern(path)
        return pattern, vocode(pattern, self.chain.vocoder, limit=limit)
