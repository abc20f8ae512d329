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
from tonotope.models.shipped import WEIGHTS_FOLDER, shipped_model, shipped_model_with_hash, shipped_names
from tonotope.plumbing.files import PathLike

DEFAULT_CODEC = "stream-6"
FIGURES_FILE = WEIGHTS_FOLDER / "figures.json"
_FAMILIES: dict[str, Callable[[Model], TrainedCodec]] = {
    "vq-dae": DaeCodec,
    "sq-dae": DaeCodec,
    "msq-dae": DaeCodec,
    "stream": StreamCodec,
}


def codec_names() -> list[str]:
    return [*(name for name in shipped_names() if name.rpartition("-")[0] in _FAMILIES), *DPCM_BITS]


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
    if header.codec in DPCM_BITS:
        return DpcmCodec(header.codec)
    model = shipped_model_with_hash(header.weights_hash, header.codec)
    if model is None:
        raise CodecError(
            f"the stream is from weights that are not shipped ({header.codec!r:.60}, "
            f"{header.weights_hash!r:.20}); give their model file with --codec"
        )
    return _from_model(model)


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
