"""Samples for one ear or two, with their rate."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from tonotope.audio.channels import ChannelMean
from tonotope.errors import AudioError, wrong_type

Floats = NDArray[np.float32]

SAMPLE_RATE_HZ = 16000
MAX_DURATION_S = 2 * 3600
MAX_SAMPLES = MAX_DURATION_S * SAMPLE_RATE_HZ
# Far above any audio, even unscaled 32-bit integers, and low enough that powers stay finite in float32.
_MAX_AMPLITUDE = 1e12


@dataclass(frozen=True, init=False, eq=False)
class Audio:
    """Float32 samples with full scale at 1, shaped (samples,), or (2, samples) if made by `from_ears`.

    A (samples, channels) array is averaged, and PCM of 8, 16 or 32 bits is scaled by its full scale.
    """

    samples: Floats
    sample_rate: int

    def __init__(self, samples: ArrayLike, sample_rate: float = SAMPLE_RATE_HZ) -> None:
        if isinstance(samples, str | os.PathLike):
            raise AudioError(wrong_type(samples, "samples", path="open the file with tt.read_audio({})"))
        check_rate(sample_rate)
        values = np.asarray(samples)
        if values.dtype.kind not in "fiu":
            raise AudioError(f"samples must be real numbers, not {values.dtype}")
        if values.size == 0:
            raise AudioError("the audio is empty")
        if not (values.ndim == 1 or (values.ndim == 2 and values.shape[1] <= values.shape[0])):
            raise AudioError(f"samples must be shaped (samples,) or (samples, channels), not {values.shape}")
        check_duration(len(values) / sample_rate)
        values = scaled(values)
        check_samples(values)
        if values.ndim == 2:
            mean = ChannelMean()
            values = mean.of(values.T)
            mean.refuse_cancelling()
        self._hold(np.ascontiguousarray(values, np.float32), int(sample_rate))

    def __repr__(self) -> str:
        return f"<Audio: {self.duration_s:.2f} s at {self.sample_rate} Hz{', two ears' * (self.samples.ndim > 1)}>"

    def _repr_html_(self) -> str:
        from tonotope.audio.player import player_html

        return player_html(self)

    @classmethod
    def from_ears(cls, left: "Audio | ArrayLike", right: "Audio | ArrayLike") -> "Audio":
        """Both ears, from one-ear `Audio`s or arrays at 16 kHz."""
        left, right = (ear if isinstance(ear, Audio) else Audio(ear) for ear in (left, right))
        if left.samples.ndim > 1 or right.samples.ndim > 1:
            raise AudioError("each of left and right must hold one ear")
        if (len(left.samples), left.sample_rate) != (len(right.samples), right.sample_rate):
            raise AudioError(
                f"the left ear has {len(left.samples):,} samples at {left.sample_rate} Hz, "
                f"and the right {len(right.samples):,} at {right.sample_rate} Hz"
            )
        return cls.adopt(np.stack([left.samples, right.samples]), left.sample_rate)

    @classmethod
    def of_ears(cls, samples: Floats) -> "Audio":
        """From 16 kHz samples shaped like `samples` itself."""
        return cls(samples) if samples.ndim == 1 else cls.from_ears(*samples)

    @property
    def ears(self) -> tuple["Audio", ...]:
        """Left and right, or the only one. They share these samples."""
        if self.samples.ndim == 1:
            return (self,)
        return tuple(self.adopt(ear, self.sample_rate) for ear in self.samples)

    @property
    def duration_s(self) -> float:
        return int(self.samples.shape[-1]) / self.sample_rate

    def mono(self, what: str = "this") -> Floats:
        """The 16 kHz samples of one ear. Two are refused, naming `what` needed one."""
        if self.samples.ndim > 1:
            raise AudioError(f"{what} takes one ear, and this audio has two; pick one of audio.ears")
        return self.resampled().samples

    def resampled(self, sample_rate: int = SAMPLE_RATE_HZ) -> "Audio":
        if sample_rate == self.sample_rate:
            return self
        if self.samples.ndim > 1:
            return Audio.from_ears(*(ear.resampled(sample_rate) for ear in self.ears))
        check_rate(sample_rate)
        return Audio(soxr.resample(self.samples, self.sample_rate, sample_rate), sample_rate)

    @classmethod
    def adopt(cls, samples: Floats, sample_rate: int = SAMPLE_RATE_HZ) -> "Audio":
        """Hold samples that are known to be valid, (samples,) or (2, samples), without a check or a copy."""
        audio = cls.__new__(cls)
        audio._hold(samples, sample_rate)
        return audio

    def _hold(self, samples: Floats, sample_rate: int) -> None:
        object.__setattr__(self, "samples", samples)
        object.__setattr__(self, "sample_rate", sample_rate)


def check_audio(given: object) -> None:
    if not isinstance(given, Audio):
        remedies = {
            "path": "open the file with tt.read_audio({})",
            "array": "give the samples their rate with tt.Audio(samples, sample_rate)",
            "Pattern": "make sound of it with tt.vocode(pattern)",
        }
        raise AudioError(wrong_type(given, "a tt.Audio", **remedies))


def scaled(values: NDArray[Any]) -> NDArray[np.floating]:
    """Integer PCM as float32 with full scale at 1. Unsigned PCM has its zero in the middle."""
    if values.dtype.kind == "f":
        return values
    if values.dtype.itemsize > 4:
        # What Python's own integers become, whatever the depth of the recording that they came from
        if values.min(initial=0) < -1 or values.max(initial=0) > 1:
            raise AudioError("64-bit integers have no known full scale; give floats, or PCM of 8, 16 or 32 bits")
        return values.astype(np.float32)
    half_range = 1 << (8 * values.dtype.itemsize - 1)
    if values.dtype.kind == "u":
        values = (values ^ half_range).view(f"i{values.dtype.itemsize}")
    return np.multiply(values, 1 / half_range, dtype=np.float32)  # type: ignore[no-any-return]


def check_samples(samples: NDArray[np.floating]) -> None:
    """Refuse NaN, infinity and values that no recording has."""
    if samples.size and not -_MAX_AMPLITUDE < float(samples.min()) <= float(samples.max()) < _MAX_AMPLITUDE:
        raise AudioError("the audio holds NaN, infinite or absurdly large samples")


def check_duration(duration_s: float, max_duration_s: float = MAX_DURATION_S) -> None:
    if duration_s > max_duration_s:
        limit = f"{max_duration_s / 3600:g} hours" if max_duration_s > 3600 else f"{max_duration_s:g} s"
        raise AudioError(f"the recording lasts over the limit of {limit}, so split it")


def check_rate(sample_rate: float) -> None:
    if not 1000 <= sample_rate <= 768000 or sample_rate != int(sample_rate):
        raise AudioError(f"a sample rate of {sample_rate} Hz is not a whole number from 1000 to 768000")
