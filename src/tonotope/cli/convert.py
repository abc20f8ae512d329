"""Commands that turn each input into one output."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from tonotope.cli.batch import convert_each
from tonotope.cli.options import (
    AudioOptions,
    CodecSource,
    Inputs,
    MapSource,
    Output,
    Overwrite,
    StreamCodec,
)
from tonotope.cli.printing import describe_pattern, say
from tonotope.codecs.link import Link
from tonotope.errors import TonotopeError
from tonotope.vocoders.settings import Vocoder


class Ears(StrEnum):
    ONE = "one"
    BOTH = "both"


class ExportFormat(StrEnum):
    PULSES = "pulses"
    MAT = "mat"
    DEEPACE = "deepace"


def stimulate(inputs: Inputs, output: Output, audio: AudioOptions, overwrite: Overwrite = False) -> None:
    """Audio to patterns (.npz)."""
    from tonotope.audio import AUDIO_SUFFIXES
    from tonotope.cli.sources import Sources

    sources = Sources(audio)
    sources.chain.check()

    def work(path: Path, target: Path) -> None:
        sources.transmit(path).sent.save(target)

    convert_each("stimulate", inputs, AUDIO_SUFFIXES, output, ".npz", work, overwrite)


def encode(
    inputs: Inputs, output: Output, audio: AudioOptions, codec: CodecSource = "default", overwrite: Overwrite = False
) -> None:
    """Audio or patterns to streams (.tnt)."""
    from tonotope.cli.sources import ANY_SUFFIXES, Sources
    from tonotope.codecs.container import STREAM_SUFFIX, parse_stream
    from tonotope.codecs.registry import load_codec
    from tonotope.plumbing.files import write_bytes

    sources, encoder = Sources(audio), load_codec(codec)

    def work(path: Path, target: Path) -> None:
        data = encoder.encode(sources.pattern(path))
        write_bytes(target, data)
        header = parse_stream(data).header
        rate_hz = header.origin.map.frame_rate_hz
        say(f"{target}: {header.codec}, {header.bitrate_kbps:.2f} kbit/s, frames at {rate_hz:.1f} a second")

    convert_each("encode", inputs, ANY_SUFFIXES - {STREAM_SUFFIX}, output, STREAM_SUFFIX, work, overwrite)


def decode(
    inputs: Inputs,
    output: Output,
    link: Link,
    codec: StreamCodec = None,
    overwrite: Overwrite = False,
) -> None:
    """Streams to patterns (.npz), optionally through a link that loses packets."""
    from tonotope.codecs.container import STREAM_SUFFIX
    from tonotope.codecs.registry import load_codec
    from tonotope.exchange.patterns import read_stream

    decoder = load_codec(codec) if codec else None

    def work(path: Path, target: Path) -> None:
        pattern = read_stream(path, decoder, link)
        pattern.save(target)
        describe_pattern(target, pattern)

    convert_each("decode", inputs, {STREAM_SUFFIX}, output, ".npz", work, overwrite)


def vocode(
    inputs: Inputs,
    output: Output,
    audio: AudioOptions,
    sound: Vocoder,
    codec: StreamCodec = None,
    chain: Annotated[Path | None, Option(metavar="FILE", help="A saved chain, in place of the other settings.")] = None,
    ears: Annotated[Ears, Option(case_sensitive=False, help="both: a stereo recording's sides, to stereo.")] = Ears.ONE,
    overwrite: Overwrite = False,
) -> None:
    """Audio, patterns or streams to a simulation that you can hear (.wav)."""
    from tonotope.audio import AUDIO_SUFFIXES, read_audio, read_ears, write_audio
    from tonotope.cli.sources import ANY_SUFFIXES, Sources, is_audio
    from tonotope.pipeline.chain import Chain

    if chain:
        audio.refuse("--chain sets all of that", "channel")
        if codec or sound != Vocoder():
            raise TonotopeError("--chain holds its own codec, vocoder and seed; leave their flags out")
    if ears is Ears.BOTH and audio.channel is not None:
        raise TonotopeError("--ears both takes both channels; leave --channel out")
    sources = Sources(audio, codec, sound)
    whole_chain = Chain.load(chain) if chain else sources.chain if ears is Ears.BOTH else None

    def work(path: Path, target: Path) -> None:
        if whole_chain is None:
            heard = sources.pattern_and_sound(path)[1]
        elif is_audio(path):
            heard = whole_chain.process(read_ears(path) if ears is Ears.BOTH else read_audio(path, audio.channel))
        else:
            raise TonotopeError("--chain and --ears both are for audio, and this is a pattern already")
        write_audio(target, heard)

    convert_each("vocode", inputs, AUDIO_SUFFIXES if whole_chain else ANY_SUFFIXES, output, ".wav", work, overwrite)


def export(
    inputs: Inputs,
    output: Output,
    format: Annotated[ExportFormat, Option(case_sensitive=False)],
    audio: AudioOptions,
    fitting: Annotated[
        str | None, Option(metavar="MAP", help="Take the keys of the fitting that this map states.")
    ] = None,
    codec: StreamCodec = None,
    overwrite: Overwrite = False,
) -> None:
    """Audio, patterns or streams to pulse CSVs or MATLAB files."""
    from tonotope.cli.sources import ANY_SUFFIXES, Sources
    from tonotope.exchange.matlab import write_deepace, write_mat
    from tonotope.exchange.patterns import refit
    from tonotope.exchange.pulses import write_pulses
    from tonotope.maps.refitting import Refitting

    sources, listener = Sources(audio, codec), Refitting.load(fitting) if fitting else None
    suffix, write = {
        ExportFormat.PULSES: (".csv", write_pulses),
        ExportFormat.MAT: (".mat", write_mat),
        ExportFormat.DEEPACE: (".mat", write_deepace),
    }[format]

    def work(path: Path, target: Path) -> None:
        pattern = sources.pattern(path)
        write(target, refit(pattern, listener) if listener else pattern)

    convert_each("export", inputs, ANY_SUFFIXES, output, suffix, work, overwrite)


def import_(inputs: Inputs, output: Output, map: MapSource = None, overwrite: Overwrite = False) -> None:
    """Pulse CSVs or MATLAB files to patterns (.npz). Other tools' files need their --map."""
    from tonotope.exchange.patterns import FOREIGN_SUFFIXES, read_pattern
    from tonotope.maps import load_map

    given = load_map(map) if map else None

    def work(path: Path, target: Path) -> None:
        pattern = read_pattern(path, given)
        pattern.save(target)
        describe_pattern(target, pattern)

    convert_each("import", inputs, FOREIGN_SUFFIXES, output, ".npz", work, overwrite)
