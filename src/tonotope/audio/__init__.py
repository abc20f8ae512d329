"""Audio that carries its rate, and audio files."""

from tonotope.audio.reading import AUDIO_SUFFIXES, audio_facts, audio_length, read_audio, read_channels, read_ears
from tonotope.audio.samples import (
    MAX_DURATION_S,
    MAX_SAMPLES,
    SAMPLE_RATE_HZ,
    Audio,
    Floats,
    check_audio,
    check_samples,
)
from tonotope.audio.writing import wav_bytes, write_audio, write_channels
from tonotope.plumbing.ears import EAR_NAMES

__all__ = [
    "AUDIO_SUFFIXES", "EAR_NAMES", "MAX_DURATION_S", "MAX_SAMPLES", "SAMPLE_RATE_HZ", "Audio", "Floats",
    "audio_facts", "audio_length", "check_audio", "check_samples", "read_audio", "read_channels", "read_ears",
    "wav_bytes", "write_audio", "write_channels",
]  # fmt: skip
