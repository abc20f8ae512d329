"""Audio files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from tonotope.audio.samples import SAMPLE_RATE_HZ, Audio, Floats, check_duration, check_rate, check_samples
from tonotope.errors import AudioError, naming
from tonotope.plumbing.files import PathLike

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".sph", ".nist", ".au"}
    | {".caf", ".w64", ".rf64"}
)
_BLOCK_VALUES = 1 << 19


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


@contextmanager
def _open(path: PathLike) -> Iterator[soundfile.SoundFile]:
    with naming(path):
        if not Path(path).is_file() or Path(path).stat().st_size == 0:
            raise AudioError("the file is empty" if Path(path).is_file() else "no such file")
        try:
            with soundfile.SoundFile(path) as file:
                check_rate(file.samplerate)
                check_duration(file.frames / file.samplerate)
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
