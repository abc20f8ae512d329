"""Finding a codec by name, by file, or by what a stream says."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tonotope.codecs.container import parse_stream
from tonotope.codecs.dae import DaeCodec
from tonotope.codecs.dpcm import DPCM_BITS, DpcmCodec
from tonotope.codecs.interface import BaseCodec, TrainedCodec
from tonotope.codecs.stream import StreamCodec
from tonotope.errors import CodecError, ModelError, naming
from tonotope.models.model import Model, load_model
from tonotope.models.shipped import CURRENT_DEFAULTS, WEIGHTS_FOLDER, shipped_family, shipped_model, shipped_names
from tonotope.plumbing.files import PathLike

DEFAULT_CODEC = CURRENT_DEFAULTS.codec
FIGURES_FILE = WEIGHTS_FOLDER / "figures.json"
_FAMILIES: dict[str, Callable[[Model], TrainedCodec]] = {
    "vq-dae": DaeCodec,
    "sq-dae": DaeCodec,
    "msq-dae": DaeCodec,
    "stream": StreamCodec,
}


def codec_names() -> list[str]:
    return [*(name for name in shipped_names() if shipped_family(name) in _FAMILIES), *DPCM_BITS]


def load_codec(source: PathLike = "default") -> BaseCodec:
    """A shipped codec by name, or a model file."""
    name = source.lower() if isinstance(source, str) else None
    name = DEFAULT_CODEC if name == "default" else name
    if name is not None and name in codec_names():
        return DpcmCodec(name) if name in DPCM_BITS else _from_model(shipped_model(name))
    with naming(source):
        if not Path(source).is_file():
            raise CodecError(f"neither a model file nor a codec ({', '.join(['default', *codec_names()])})")
        return _from_model(load_model(source))


def codec_for_stream(data: bytes) -> BaseCodec:
    """The shipped codec whose weights made this stream."""
    header = parse_stream(data).header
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
    """Each shipped codec's costs, and its figures as `make results` measured them on the test scenes."""
    figures = json.loads(FIGURES_FILE.read_text(encoding="utf-8"))
    return [
        {"name": codec.name, "is_default": codec.name == DEFAULT_CODEC, "survives_loss": codec.survives_loss}
        | codec.costs()
        | figures.get(codec.name, {})
        for codec in map(load_codec, codec_names())
    ]
