"""VSTOI: STOI of a pattern's sine-vocoded sound against the clean speech."""

from tonotope.audio import Audio, Floats
from tonotope.metrics.stoi import StoiReference
from tonotope.pattern import Origin, Pattern
from tonotope.vocoders.sine import sine_blocks


class VstoiScorer:
    """Scores any number of patterns against one clean recording, which it prepares once."""

    def __init__(self, clean: Audio) -> None:
        self.reference = StoiReference(clean)

    def __call__(self, pattern: Pattern, extended: bool = False) -> float:
        return self.score_magnitudes(pattern.magnitudes, pattern.origin, extended)

    def both(self, pattern: Pattern) -> tuple[float, float]:
        """VSTOI and extended VSTOI, from one vocoding."""
        envelopes = self._envelopes(pattern.magnitudes, pattern.origin)
        return self.reference.correlate(envelopes, False), self.reference.correlate(envelopes, True)

    def score_magnitudes(self, magnitudes: Floats, origin: Origin, extended: bool = False) -> float:
        """For training loops, which can't afford to validate a `Pattern` at every step."""
        return self.reference.correlate(self._envelopes(magnitudes, origin), extended)

    def _envelopes(self, magnitudes: Floats, origin: Origin) -> Floats:
        return self.reference.streamed_envelopes(sine_blocks(magnitudes, origin), origin.sample_count)


def vstoi(clean: Audio, pattern: Pattern, extended: bool = False) -> float:
    return VstoiScorer(clean)(pattern, extended)
