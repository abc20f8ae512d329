"""Finding a codec by name, by file, or by what a stream says."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tonotope.codecs.autoencoders.codec import DaeCodec
from tonotope.codecs.container import Stream, StreamHeader, parse_stream
from tonotope.codecs.default import default_codec_name
from tonotope.codecs.dpcm.codec import DPCM_BITS, DpcmCodec
from tonotope.codecs.fixed.codec import FixedCodec
from tonotope.codecs.interface import BaseCodec, BlockDecoder, BlockEncoder, TrainedCodec, check_codable
from tonotope.codecs.superseded.relay.codec import RelayCodec
from tonotope.codecs.superseded.stream.codec import StreamCodec
from tonotope.errors import CodecError, ModelError, naming
from tonotope.link.settings import Link
from tonotope.maps import Map, load_map
from tonotope.models.model import Model, load_model
from tonotope.models.shipped import CURRENT_DEFAULTS, WEIGHTS_FOLDER, shipped_family, shipped_model, shipped_names
from tonotope.plumbing.files import PathLike
from tonotope.signals.pattern import PatternSource

FIGURES_FILE = WEIGHTS_FOLDER / "figures.json"
_FAMILIES: dict[str, Callable[[Model], TrainedCodec]] = {
    "vq-dae": DaeCodec,
    "sq-dae": DaeCodec,
    "msq-dae": DaeCodec,
    "stream": StreamCodec,
    "relay": RelayCodec,
    "fixed": FixedCodec,
}
_SUPERSEDED = ("relay-", "stream-")


class DefaultCodec(BaseCodec):
    """The default for each map and size of packet. By itself it is the one for single frames of the research map."""

    def __init__(self) -> None:
        self._own = own = self.for_map(load_map())
        self.name, self.map, self.weights_hash, self.survives_loss = (
            own.name,
            own.map,
            own.weights_hash,
            own.survives_loss,
        )

    def for_map(self, map: Map) -> BaseCodec:
        return _default_for(map, 1)

    def for_packets(self, packet_frames: int) -> BaseCodec:
        return self._own.for_packets(packet_frames)

    def bit_count(self, first_frame: int, frame_count: int) -> int | None:
        return self._own.bit_count(first_frame, frame_count)

    @property
    def identity(self) -> str:
        return self._own.identity

    def encoder(self) -> BlockEncoder:
        return self._own.encoder()

    def decoder(self) -> BlockDecoder:
        return self._own.decoder()

    def costs(self) -> dict[str, int]:
        return self._own.costs()

    def decoded(self, stream: Stream, link: Link | None = None) -> PatternSource:
        """Any shipped codec's stream, so also one of an earlier default."""
        return codec_for_header(stream.header).decoded(stream, link)


class _DefaultFixedCodec(FixedCodec):
    """It was got as the default, and so changes with the map and the size of packet."""

    def for_map(self, map: Map) -> Any:
        return self if map == self.map else _default_for(map, self.layout.packet_frames)

    def for_packets(self, packet_frames: int) -> Any:
        return self if packet_frames == self.layout.packet_frames else _default_for(self.map, packet_frames)

    def decoded(self, stream: Stream, link: Link | None = None) -> PatternSource:
        return codec_for_header(stream.header).decoded(stream, link)


def _default_for(map: Map, packet_frames: int) -> BaseCodec:
    check_codable(map, "default")
    size = Link(packet_frames=packet_frames).packet_frames
    name = default_codec_name(map, packet_frames=size)
    return load_codec(name).for_map(map) if name in DPCM_BITS else _DefaultFixedCodec(shipped_model(name), map, size)


def codec_names() -> list[str]:
    return [*(name for name in shipped_names() if shipped_family(name) in _FAMILIES), *DPCM_BITS]


def load_codec(source: PathLike = "default") -> BaseCodec:
    """Load a codec.

    Args:
        source: A name that `tonotope codecs` lists, a model file, or "default" for the codec that suits each map.

    Returns:
        The codec, with the methods of `tt.Codec`. Its `for_map` sets it up for live use with one map.
    """
    name = source.lower() if isinstance(source, str) else None
    if name == "default":
        return DefaultCodec()
    if name is not None and name in codec_names():
        return DpcmCodec(name) if name in DPCM_BITS else _from_model(shipped_model(name))
    with naming(source):
        if not Path(source).is_file():
            raise CodecError(f"neither a model file nor a codec ({', '.join(['default', *codec_names()])})")
        return _from_model(load_model(source))


def codec_for_stream(data: bytes) -> BaseCodec:
    """The shipped codec whose weights made this stream."""
    return codec_for_header(parse_stream(data).header)


def codec_for_header(header: StreamHeader) -> BaseCodec:
    for name in sorted(codec_names(), key=lambda name: name != header.codec):
        if header.weights_hash in ((codec := load_codec(name)).identity, codec.weights_hash):
            return codec
    raise CodecError(
        f"the stream is from weights that are not shipped ({header.codec!r:.60}, "
        f"{header.weights_hash!r:.20}); give their model file with --codec"
    )


def _from_model(model: Model) -> TrainedCodec:
    if model.card.family not in _FAMILIES:
        raise ModelError(f"a {model.card.family!r:.40} model is not a codec that this Tonotope knows")
    return _FAMILIES[model.card.family](model)


def describe_codecs() -> list[dict[str, Any]]:
    """Each shipped codec's costs, and its figures on the test scenes, in packets of the usual size."""
    figures = json.loads(FIGURES_FILE.read_text(encoding="utf-8"))
    rows = [
        {
            "name": codec.name,
            "is_default": codec.name in CURRENT_DEFAULTS.codecs.values(),
            "is_superseded": codec.name.startswith(_SUPERSEDED),
            "survives_loss": codec.survives_loss,
        }
        | codec.for_packets(Link().packet_frames).costs()
        | figures.get(codec.name, {})
        for codec in map(load_codec, codec_names())
    ]
    return sorted(rows, key=lambda row: (not row["name"].startswith("fixed"), row["is_superseded"]))
