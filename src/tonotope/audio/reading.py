"""Recordings at 16 kHz."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
import soxr

from tonotope.audio.channels import ChannelMean, check_stereo
from tonotope.audio.samples import MAX_DURATION_S, SAMPLE_RATE_HZ, Audio, Floats
from tonotope.errors import AudioError
from tonotope.plumbing.files import PathLike

if TYPE_CHECKING:
    from tonotope.audio.decoding import Block, Decoding

# What a search of a folder takes for audio. A file that is named outright may have any suffix.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".sph", ".nist", ".au", ".snd", ".caf"}
    | {".flac", ".wv", ".ape", ".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2", ".aac", ".ac3", ".amr", ".wma"}
    | {".m4a", ".m4b", ".mp4", ".m4v", ".mov", ".3gp", ".3ga", ".webm", ".weba", ".mka", ".mkv", ".avi"}
)


class AudioFacts(NamedTuple):
    """Of a chained file, the highest rate and the most channels."""

    format: str
    sample_rate_hz: int
    channels: int
    duration_s: float
    length: int  # in whole samples at 16 kHz


def read_audio(
    path: PathLike | BinaryIO,
    channel: int | None = None,
    *,
    mono_is_any_channel: bool = False,
    max_duration_s: float = MAX_DURATION_S,
) -> Audio:
    """Read a recording as 16 kHz mono. Channels are averaged unless `channel` (from 0) picks one."""
    mean = ChannelMean()

    def to_mono(channels: Floats) -> Floats:
        if channel is None or (mono_is_any_channel and len(channels) == 1):
            return np.asarray(mean.of(channels), np.float32)[None]
        if not 0 <= channel < len(channels):
            raise AudioError(f"no channel {channel}: it has {len(channels)} channel(s), counted from 0")
        return channels[channel : channel + 1]

    with _decoding(path, max_duration_s) as file:
        samples = _joined(_resampled(file.blocks, to_mono, SAMPLE_RATE_HZ))
        mean.refuse_cancelling()
    return Audio.adopt(samples[0])


def read_ears(path: PathLike | BinaryIO, *, may_be_mono: bool = False, max_duration_s: float = MAX_DURATION_S) -> Audio:
    """Read a stereo recording as two ears at 16 kHz, with channel 0 on the left. Mono, if allowed, stays one."""

    def stereo(channels: Floats) -> Floats:
        if not (may_be_mono and len(channels) == 1):
            check_stereo(len(channels))
        return channels

    with _decoding(path, max_duration_s) as file:
        samples = _joined(_resampled(file.blocks, stereo, SAMPLE_RATE_HZ))
    return Audio.adopt(samples if len(samples) == 2 else samples[0])


def read_channels(path: PathLike | BinaryIO, *, max_duration_s: float = MAX_DURATION_S) -> tuple[Floats, int]:
    """All of a recording's channels, shaped (channels, samples), and the rate with which it starts."""
    with _decoding(path, max_duration_s) as file:
        first = list(itertools.islice(file.blocks, 1))
        rate = first[0].sample_rate if first else SAMPLE_RATE_HZ
        return _joined(_resampled(itertools.chain(first, file.blocks), lambda channels: channels, rate)), rate


def audio_facts(path: PathLike) -> AudioFacts:
    """Found by decoding, since a header's length can be a guess."""
    counts: Counter[int] = Counter()
    channels = 0
    with _decoding(path) as file:
        for block in file.blocks:
            counts[block.sample_rate] += block.channels.shape[1]
            channels = max(channels, len(block.channels))
        if not counts:
            raise AudioError("the audio is empty")
    duration_s = sum(count / rate for rate, count in counts.items())
    length = sum(count * SAMPLE_RATE_HZ // rate for rate, count in counts.items())
    return AudioFacts(file.format, max(counts), channels, duration_s, length)


def audio_length(path: PathLike) -> int:
    """How many samples `read_audio` gives, or one fewer where resampling rounds up."""
    try:
        status = Path(path).stat()
    except OSError:
        return audio_facts(path).length
    return _length(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _decoding(path: PathLike | BinaryIO, max_duration_s: float = MAX_DURATION_S) -> AbstractContextManager["Decoding"]:
    """FFmpeg takes a while to load, and much work needs no audio file."""
    from tonotope.audio.decoding import decoding

    return decoding(path, max_duration_s)


@functools.lru_cache(maxsize=1 << 16)
def _length(path: str, *_version: int) -> int:
    return audio_facts(path).length


def _resampled(blocks: Iterable["Block"], pick: Callable[[Floats], Floats], sample_rate: int) -> Iterator[Floats]:
    """`pick` gives the (channels, samples) of a block that are wanted."""
    picked = ((block.sample_rate, pick(block.channels)) for block in blocks)
    for (rate, count), alike in itertools.groupby(picked, lambda block: (block[0], len(block[1]))):
        if rate == sample_rate:
            yield from (channels for _, channels in alike)
            continue
        resampler = soxr.ResampleStream(rate, sample_rate, count, dtype="float32")
        for _, channels in alike:
            yield resampler.resample_chunk(np.ascontiguousarray(channels.T)).T
        yield resampler.resample_chunk(np.zeros((0, count), np.float32), last=True).T


def _joined(pieces: Iterable[Floats]) -> Floats:
    """In buffers that grow in place, so that memory follows the result."""
    buffers: list[bytearray] = []
    for piece in pieces:
        buffers = buffers or [bytearray() for _ in piece]
        if len(piece) != len(buffers):
            raise AudioError("the number of channels changes within the recording")
        for buffer, channel in zip(buffers, piece, strict=True):
            buffer += np.ascontiguousarray(channel).data
    if not any(buffers):
        raise AudioError("the audio is empty")
    count, whole = len(buffers), buffers.pop(0)
    while buffers:
        whole += buffers.pop(0)
    return np.frombuffer(whole, np.float32).reshape(count, -1)
