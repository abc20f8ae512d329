"""Raw PCM through a live chain."""

from typing import Any, BinaryIO, Literal, Self

import numpy as np
from pydantic import model_validator

from tonotope.audio import Floats
from tonotope.audio.channels import ChannelMean
from tonotope.errors import AudioError
from tonotope.pipeline.live import LiveChain
from tonotope.plumbing.settings import Settings

_MAX_BLOCK_SAMPLES = 4096
_SAMPLES_TO_JUDGE_CHANNELS = 8000


class PcmFormat(Settings):
    error_type = AudioError

    encoding: Literal["s16le", "f32le"] = "s16le"
    channels: int = 1
    channel: int | None = None
    ears: int = 1

    @model_validator(mode="after")
    def _check_channel(self) -> Self:
        if self.channel is not None and self.channel >= self.channels:
            raise ValueError(f"no channel {self.channel} among {self.channels}, counted from 0")
        if self.ears == 2 and self.channels != 2:
            raise ValueError(f"two ears need stereo input, not {self.channels} channel(s)")
        return self

    @property
    def frame_bytes(self) -> int:
        return self.channels * (2 if self.encoding == "s16le" else 4)

    def to_ears(self, data: bytes, mean: ChannelMean) -> Floats:
        is_float = self.encoding == "f32le"
        values = np.frombuffer(data, "<f4") if is_float else np.frombuffer(data, "<i2") / np.float32(32768)
        frames = values.reshape(-1, self.channels)
        if self.ears == 2:
            return np.asarray(frames.T, np.float32)
        return np.asarray(mean.of(frames.T) if self.channel is None else frames[:, self.channel], np.float32)

    def to_bytes(self, samples: Floats) -> bytes:
        values = samples.astype("<f4") if self.encoding == "f32le" else np.rint(samples * 32768).astype("<i2")
        return values.T.tobytes()


def pump(live: LiveChain, format: PcmFormat, source: Any, sink: BinaryIO) -> None:
    """Process whatever has arrived at the buffered `source`, without waiting for a block to fill."""
    waiting, start, mean, sample_count = b"", b"", ChannelMean(), 0
    while chunk := source.read1(_MAX_BLOCK_SAMPLES * format.frame_bytes):
        start += chunk[: 4 - len(start)]
        if start in (b"RIFF", b"fLaC", b"OggS"):
            raise AudioError("the input is an audio file, not raw PCM; convert it with sox or ffmpeg")
        waiting += chunk
        whole = len(waiting) - len(waiting) % format.frame_bytes
        samples = format.to_ears(waiting[:whole], mean)
        if (sample_count := sample_count + samples.shape[-1]) >= _SAMPLES_TO_JUDGE_CHANNELS:
            mean.refuse_cancelling()
        sink.write(format.to_bytes(live.push(samples)))
        sink.flush()
        waiting = waiting[whole:]
    sink.write(format.to_bytes(live.flush()))
    sink.flush()
    mean.refuse_cancelling()
    if waiting:
        raise AudioError("the input ended in the middle of a sample; check --pcm and --channels")
