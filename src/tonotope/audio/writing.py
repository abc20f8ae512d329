"""WAV files, with a channel for each ear."""

import io
import wave
from typing import BinaryIO

import numpy as np

from tonotope.audio.samples import Audio
from tonotope.errors import AudioError, naming
from tonotope.plumbing.files import PathLike, atomic_path

_BLOCK_SAMPLES = 1 << 16


def wav_bytes(audio: Audio) -> bytes:
    """The content of a 16-bit WAV file. Audio beyond full scale is refused, never clipped."""
    buffer = io.BytesIO()
    _write_pcm(buffer, audio)
    return buffer.getvalue()


def write_audio(path: PathLike, audio: Audio, *, floats: bool = False) -> None:
    """Write a WAV file atomically: of 16 bits, or of 32-bit `floats`, which may pass full scale."""
    with naming(path), atomic_path(path) as scratch, scratch.open("wb") as file:
        (_write_floats if floats else _write_pcm)(file, audio)


def _write_pcm(file: BinaryIO, audio: Audio) -> None:
    ears = np.atleast_2d(audio.samples)
    peak = max(float(ears.max()), -float(ears.min()))
    if peak > 1:
        raise AudioError(f"the audio peaks at {peak:.3g} and would clip; scale it to at most 1")
    with wave.open(file, "wb") as wav:
        wav.setparams((len(ears), 2, audio.sample_rate, ears.shape[1], "NONE", ""))
        for first in range(0, ears.shape[1], _BLOCK_SAMPLES):
            steps = np.rint(ears[:, first : first + _BLOCK_SAMPLES] * np.float32(32768))
            wav.writeframesraw(np.minimum(steps, 32767).astype(np.int16).T.tobytes())


def _write_floats(file: BinaryIO, audio: Audio) -> None:
    from scipy.io import wavfile

    wavfile.write(file, audio.sample_rate, audio.samples.T)
