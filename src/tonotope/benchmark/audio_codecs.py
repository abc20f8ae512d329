"""Real audio codecs, placed before the strategy. Delays are removed, and rates count payload bytes only."""

import functools
import importlib.metadata
import importlib.util
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import SAMPLE_RATE_HZ, Audio
from tonotope.errors import CodecError

Pcm = NDArray[np.int16]
_PIP_STEP = 'run `pip install ".[baselines]"` in Tonotope\'s folder'
_AMR_STEP = "install an ffmpeg with libvo_amrwbenc (on Debian: `apt-get install ffmpeg libavcodec-extra`)"
_AMR_RATES_KBPS = (6.6, 8.85, 12.65, 14.25, 15.85, 18.25, 19.85, 23.05, 23.85)
# Below these the encoders would run at another rate: Opus needs 5 bytes a frame, and LC3 20.
_LOWEST_KBPS, _HIGHEST_KBPS = {"opus-5ms": 16, "opus-7.5ms": 8, "lc3": 22}, 256
_AMR_MAGIC, _AMR_FRAME = b"#!AMR-WB\n", 320
_TAIL_SAMPLES = 640
# Room for a decoder's overshoot on a mixture that peaks at 1
_HEADROOM = 0.7


@dataclass(frozen=True)
class AudioCodec:
    name: str
    delay_ms: float  # algorithmic, the frame included, as its standard states
    lag_samples: int  # of the decoder's output, which is removed
    library: str | None  # with its version, or None if it is missing
    install_step: str
    code: Callable[[Pcm], tuple[NDArray[Any], int]]

    def round_trip(self, audio: Audio) -> tuple[Audio, float]:
        """The decoded audio, aligned and as long, and the payload's bits over that length."""
        gain = _HEADROOM * 32767 / max(1, float(np.abs(audio.samples).max()))
        decoded, payload_bytes = self.code(np.pad(np.rint(audio.samples * gain), (0, _TAIL_SAMPLES)).astype(np.int16))
        aligned = decoded[self.lag_samples :][: len(audio.samples)] / gain
        return Audio(aligned), 8 * payload_bytes * len(aligned) / len(decoded)


def find_audio_codec(name: str) -> AudioCodec | None:
    """`opus-5ms-R`, `opus-7.5ms-R`, `g722`, `amr-wb-R` or `lc3-R`, with R in kbit/s."""
    if name == "g722":
        return AudioCodec(name, 1.4, 22, _pyav_version("g722"), _PIP_STEP, functools.partial(_pyav, "g722", 64, {}))
    match = re.fullmatch(r"(opus-5ms|opus-7\.5ms|amr-wb|lc3)-(\d+(?:\.\d+)?)", name)
    if not match:
        return None
    family, rate_kbps = match[1], float(match[2])
    if family == "amr-wb":
        if rate_kbps not in _AMR_RATES_KBPS:
            raise CodecError(f"{name}: AMR-WB has only the rates {', '.join(map(str, _AMR_RATES_KBPS))}")
        return AudioCodec(name, 25, 95, _ffmpeg_version(), _AMR_STEP, functools.partial(_amr_wb, rate_kbps))
    if not _LOWEST_KBPS[family] <= rate_kbps <= _HIGHEST_KBPS:
        raise CodecError(f"{name}: with these frames the rate must be {_LOWEST_KBPS[family]} to {_HIGHEST_KBPS} kbit/s")
    if family == "lc3":
        library = f"lc3py {importlib.metadata.version('lc3py')}" if importlib.util.find_spec("lc3") else None
        return AudioCodec(name, 11.5, 64, library, _PIP_STEP, functools.partial(_lc3, rate_kbps))
    delay_ms = 5.0 if family == "opus-5ms" else 7.5
    options = {"frame_duration": f"{delay_ms - 2.5:g}", "vbr": "constrained", "application": "lowdelay"}
    code = functools.partial(_pyav, "libopus", rate_kbps, options)
    return AudioCodec(name, delay_ms, 40, _pyav_version("libopus"), _PIP_STEP, code)


def _pyav_version(encoder: str) -> str | None:
    if importlib.util.find_spec("av") is None:
        return None
    import av

    return f"PyAV {av.__version__}, FFmpeg {av.ffmpeg_version_info}" if encoder in av.codecs_available else None


def _pyav(codec: str, rate_kbps: float, options: dict[str, str], pcm: Pcm) -> tuple[NDArray[Any], int]:
    import av

    encoder: Any = av.CodecContext.create(codec, "w")
    decoder: Any = av.CodecContext.create(codec, "r")
    encoder.sample_rate = decoder.sample_rate = SAMPLE_RATE_HZ
    encoder.layout = decoder.layout = "mono"
    encoder.format, encoder.bit_rate, encoder.options = "s16", round(1000 * rate_kbps), options
    frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, 0
    # Bare payloads, so that the decoder trims nothing by itself.
    payloads = [bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)]]
    frames = [decoded for payload in payloads for decoded in decoder.decode(av.Packet(payload))]
    # FFmpeg's Opus decoders always give 48 kHz.
    decoded = Audio(np.concatenate([part.to_ndarray()[0] for part in frames]), frames[0].sample_rate)
    return decoded.resampled().samples * 32768, sum(map(len, payloads))


def _lc3(rate_kbps: float, pcm: Pcm) -> tuple[NDArray[Any], int]:
    import lc3

    encoder, decoder = lc3.Encoder(7500, SAMPLE_RATE_HZ), lc3.Decoder(7500, SAMPLE_RATE_HZ)
    size, frame_bytes = encoder.get_frame_samples(), encoder.get_frame_bytes(round(1000 * rate_kbps))
    frames = pcm[: len(pcm) // size * size].reshape(-1, size)
    payloads = [encoder.encode(frame.tobytes(), frame_bytes, bit_depth=16) for frame in frames]
    decoded = b"".join(decoder.decode(payload, bit_depth=16) for payload in payloads)
    return np.frombuffer(decoded, np.int16), sum(map(len, payloads))


def _ffmpeg(arguments: str, data: bytes = b"") -> bytes:
    result = subprocess.run(["ffmpeg", "-v", "error", *arguments.split()], input=data, capture_output=True, check=False)
    if result.returncode:
        raise CodecError(f"ffmpeg failed: {result.stderr.decode(errors='replace').strip():.200}")
    return result.stdout


@functools.cache
def _ffmpeg_version() -> str | None:
    if shutil.which("ffmpeg") is None or b"libvo_amrwbenc" not in _ffmpeg("-encoders"):
        return None
    return "FFmpeg " + _ffmpeg("-version").split()[2].decode()


def _amr_wb(rate_kbps: float, pcm: Pcm) -> tuple[NDArray[Any], int]:
    arguments = f"-f s16le -ar 16000 -ac 1 -i pipe:0 -c:a libvo_amrwbenc -b:a {round(1000 * rate_kbps)} -f amr pipe:1"
    stored = _ffmpeg(arguments, pcm.astype("<i2").tobytes())
    decoded = np.frombuffer(_ffmpeg("-f amr -i pipe:0 -f s16le pipe:1", stored), "<i2")
    # The file format puts one byte of its own before each frame.
    return decoded, len(stored) - len(_AMR_MAGIC) - len(decoded) // _AMR_FRAME
