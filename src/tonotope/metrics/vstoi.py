"""VSTOI: STOI of a pattern's sine-vocoded sound against the clean speech."""

from tonotope.audio import Audio, Floats
from tonotope.metrics.stoi import StoiReference
from tonotope.pattern import Origin, Pattern
from tonotope.vocoders.sine import sine_samples


class VstoiScorer:
    """Scores any number of patterns against one clean recording, which it prepares once."""

    def __init__(self, clean: Audio) -> None:
        self.reference = StoiReference(clean)

    def __call__(self, pattern: Pattern, extended: bool = False) -> float:
        return self.score_magnitudes(pattern.magnitudes, pattern.origin, extended)

    def both(self, pattern: Pattern) -> tuple[float, float]:
        """VSTOI and extended VSTOI, from one vocoding."""
        envelopes = self.reference.processed_envelopes(sine_samples(pattern.magnitudes, pattern.origin))
        return self.reference.correlate(envelopes, False), self.reference.correlate(envelopes, True)

    def score_magnitudes(self, magnitudes: Floats, origin: Origin, extended: bool = False) -> float:
        """For training loops, which can't afford to validate a `Pattern` at every step."""
        envelopes = self.reference.processed_envelopes(sine_samples(magnitudes, origin))
        return self.reference.correlate(envelopes, extended)


def vstoi(clean: Audio, pattern: Pattern, extended: bool = False) -> float:
    return VstoiScorer(clean)(pattern, extended)
