"""Mono audio that carries its rate, and audio files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from tonotope.errors import AudioError, naming
from tonotope.plumbing.files import PathLike, write_bytes

Floats = NDArray[np.float32]

SAMPLE_RATE_HZ = 16000
MAX_DURATION_S = 2 * 3600
MAX_SAMPLES = MAX_DURATION_S * SAMPLE_RATE_HZ
AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".sph", ".nist", ".au"}
    | {".caf", ".w64", ".rf64"}
)
_BLOCK_VALUES = 1 << 19
# Far above any audio, even unscaled 32-bit integers, and low enough that powers stay finite in float32.
_MAX_AMPLITUDE = 1e12


@dataclass(frozen=True, init=False, eq=False)
class Audio:
    """Mono float32 samples with full scale at 1.

    A (samples, channels) array is averaged, and int16, int32 and uint8 PCM is scaled by its full scale.
    """

    samples: Floats
    sample_rate: int

    def __init__(self, samples: ArrayLike, sample_rate: float = SAMPLE_RATE_HZ) -> None:
        _check_rate(sample_rate)
        values = np.asarray(samples)
        if values.dtype.kind not in "fiu":
            raise AudioError(f"samples must be real numbers, not {values.dtype}")
        if values.size == 0:
            raise AudioError("the audio is empty")
        if values.dtype in (np.int16, np.int32):
            values = values / np.float32(-np.iinfo(values.dtype).min)
        elif values.dtype == np.uint8:
            values = values / np.float32(128) - 1
        if values.ndim == 2 and values.shape[1] <= values.shape[0]:
            values = values.mean(axis=1)
        if values.ndim != 1:
            raise AudioError(f"samples must be shaped (samples,) or (samples, channels), not {values.shape}")
        _check_duration(len(values) / sample_rate)
        check_samples(values)
        object.__setattr__(self, "samples", np.ascontiguousarray(values, np.float32))
        object.__setattr__(self, "sample_rate", int(sample_rate))

    @property
    def ears(self) -> tuple["Audio", ...]:
        return (self,)

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sample_rate

    def resampled(self, sample_rate: int = SAMPLE_RATE_HZ) -> "Audio":
        if sample_rate == self.sample_rate:
            return self
        return Audio(soxr.resample(self.samples, self.sample_rate, sample_rate), sample_rate)


def check_samples(samples: NDArray[np.floating]) -> None:
    """Refuse NaN, infinity and values that no recording has."""
    if samples.size and not -_MAX_AMPLITUDE < float(samples.min()) <= float(samples.max()) < _MAX_AMPLITUDE:
        raise AudioError("the audio holds NaN, infinite or absurdly large samples")


def read_audio(path: PathLike, channel: int | None = None, *, mono_is_any_channel: bool = False) -> Audio:
    """Read a recording as 16 kHz mono. Channels are averaged unless `channel` (from 0) picks one."""
    with _open(path) as file:
        if mono_is_any_channel and file.channels == 1:
            channel = None
        if channel is not None and not 0 <= channel < file.channels:
            raise AudioError(f"no channel {channel}: it has {file.channels} channel(s), counted from 0")
        return Audio(np.concatenate(list(_mono_blocks(file, channel))))


def audio_length(path: PathLike) -> int:
    """About how many samples `read_audio` would give, from the header alone."""
    with _open(path) as file:
        return int(file.frames * SAMPLE_RATE_HZ // file.samplerate)


def wav_bytes(audio: Audio) -> bytes:
    """The content of a 16-bit WAV file. Audio beyond full scale is refused, never clipped."""
    peak = float(np.abs(audio.samples).max())
    if peak > 1:
        raise AudioError(f"the audio peaks at {peak:.3g} and would clip; scale it to at most 1")
    buffer = io.BytesIO()
    soundfile.write(buffer, audio.samples, audio.sample_rate, subtype="PCM_16", format="WAV")
    return buffer.getvalue()


def write_audio(path: PathLike, audio: Audio) -> None:
    """Write a 16-bit WAV file atomically."""
    with naming(path):
        write_bytes(path, wav_bytes(audio))


@contextmanager
def _open(path: PathLike) -> Iterator[soundfile.SoundFile]:
    with naming(path):
        if not Path(path).is_file() or Path(path).stat().st_size == 0:
            raise AudioError("the file is empty" if Path(path).is_file() else "no such file")
        try:
            with soundfile.SoundFile(path) as file:
                _check_rate(file.samplerate)
                _check_duration(file.frames / file.samplerate)
                yield file
        except soundfile.LibsndfileError as error:
            raise AudioError(f"not readable as audio ({error.error_string.rstrip('.')})") from error


def _mono_blocks(file: soundfile.SoundFile, channel: int | None) -> Iterator[Floats]:
    """Mix and resample block by block, so that memory follows the 16 kHz result and not the file."""
    resampler = soxr.ResampleStream(file.samplerate, SAMPLE_RATE_HZ, 1, dtype="float32")
    while True:
        block = file.read(_BLOCK_VALUES // file.channels, dtype="float32", always_2d=True)
        mono = block.mean(axis=1) if channel is None else np.ascontiguousarray(block[:, channel])
        check_samples(mono)
        is_last = len(block) == 0
        yield mono if file.samplerate == SAMPLE_RATE_HZ else resampler.resample_chunk(mono, last=is_last)
        if is_last:
            return


def _check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        raise AudioError(f"the recording lasts {duration_s / 3600:.2f} hours; the limit is 2, so split it")


def _check_rate(sample_rate: float) -> None:
    if not 1000 <= sample_rate <= 768000 or sample_rate != int(sample_rate):
        raise AudioError(f"a sample rate of {sample_rate} Hz is not a whole number from 1000 to 768000")
