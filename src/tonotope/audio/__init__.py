"""Audio that carries its rate, and audio files."""

from tonotope.audio.reading import AUDIO_SUFFIXES, audio_length, read_audio
from tonotope.audio.samples import MAX_DURATION_S, MAX_SAMPLES, SAMPLE_RATE_HZ, Audio, Floats, check_samples
from tonotope.audio.writing import wav_bytes, write_audio

__all__ = [
    "AUDIO_SUFFIXES", "MAX_DURATION_S", "MAX_SAMPLES", "SAMPLE_RATE_HZ", "Audio", "Floats",
    "audio_length", "check_samples", "read_audio", "wav_bytes", "write_audio",
]  # fmt: skip
