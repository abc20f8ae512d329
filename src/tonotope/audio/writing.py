"""WAV files, with a channel for each ear."""

import io
import wave
from typing import BinaryIO

import numpy as np

from tonotope.audio.samples import Audio, Floats, check_audio
from tonotope.errors import AudioError, naming
from tonotope.plumbing.files import PathLike, atomic_path

_BLOCK_SAMPLES = 1 << 16
_MAX_WAV_BYTES = (1 << 32) - 64


def wav_bytes(audio: Audio) -> bytes:
    """The content of a 16-bit WAV file. Audio beyond full scale is refused, never clipped."""
    buffer = io.BytesIO()
    _write_pcm(buffer, audio.samples, audio.sample_rate)
    return buffer.getvalue()


def write_audio(path: PathLike, audio: Audio, *, floats: bool = False) -> None:
    """Write a WAV file atomically: of 16 bits, or of 32-bit `floats`, which may pass full scale."""
    check_audio(audio)
    write_channels(path, audio.samples, audio.sample_rate, floats=floats)


def write_channels(path: PathLike, samples: Floats, sample_rate: int, *, floats: bool = False) -> None:
    """As `write_audio`, for any (channels, samples)."""
    with naming(path), atomic_path(path) as scratch, scratch.open("wb") as file:
        (_write_floats if floats else _write_pcm)(file, samples, sample_rate)


def _write_pcm(file: BinaryIO, samples: Floats, sample_rate: int) -> None:
    channels = np.atleast_2d(samples)
    peak = max(float(channels.max()), -float(channels.min()))
    if not peak <= 1:
        raise AudioError(f"the audio peaks at {peak:.3g} and would clip; scale it to at most 1")
    if 2 * channels.size > _MAX_WAV_BYTES:
        raise AudioError("the audio is too long for a WAV file, which holds at most 4 GB; split it")
    with wave.open(file, "wb") as wav:
        wav.setparams((len(channels), 2, sample_rate, channels.shape[1], "NONE", ""))
        for first in range(0, channels.shape[1], _BLOCK_SAMPLES):
            steps = np.rint(channels[:, first : first + _BLOCK_SAMPLES] * np.float32(32768))
            wav.writeframesraw(np.minimum(steps, 32767).astype(np.int16).T.tobytes())


def _write_floats(file: BinaryIO, samples: Floats, sample_rate: int) -> None:
    from scipy.io import wavfile

    wavfile.write(file, sample_rate, samples.T)
