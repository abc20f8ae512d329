"""Users' own codecs and strategies, named as `module:object`."""

import importlib
import importlib.util
import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tonotope.codecs.interface import Codec
from tonotope.errors import CodecError, TonotopeError
from tonotope.pattern import Pattern

Coder = Callable[[Pattern], tuple[Pattern, float]]


@contextmanager
def users_code(name: str) -> Iterator[None]:
    """A fault in a plug-in is that plug-in's failure, and no reason to stop the others."""
    try:
        yield
    except TonotopeError:
        raise
    except Exception as error:
        raise CodecError(f"{name} raised {type(error).__name__}: {error!s:.200}") from error


def load_plugin(name: str, folder: Path) -> Any:
    """The object that `package.module:object` or `file.py:object` names, found from `folder`."""
    source, _, attribute = name.rpartition(":")
    if source.endswith(".py"):
        folder, source = (folder / source).parent, Path(source).stem
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    with users_code(name):
        # Long-lived Dask workers would otherwise go on running an older version.
        known = sys.modules.get(source)
        importlib.invalidate_caches()
        module = importlib.reload(known) if known else importlib.import_module(source)
        found = getattr(module, attribute)
        found = found() if inspect.isclass(found) else found
    if not (isinstance(found, Codec) or is_strategy(found) or callable(found)):
        raise CodecError(f"{name} is not a codec, a strategy or a function")
    return found


def is_strategy(plugin: object) -> bool:
    return hasattr(plugin, "process")


def plugin_coder(plugin: Any) -> Coder:
    """Gives the decoded pattern and its bits: counted for a codec, and as declared by a function."""

    def through_codec(pattern: Pattern) -> tuple[Pattern, float]:
        encoder = plugin.encoder()
        return plugin.decode(plugin.encode(pattern)), sum(len(encoder.push(frame)) for frame in pattern.magnitudes)

    def through_function(pattern: Pattern) -> tuple[Pattern, float]:
        magnitudes, bit_count = plugin(pattern)
        if not 0 <= bit_count < math.inf:
            raise CodecError(f"the function declared {bit_count} bits")
        return pattern.with_magnitudes(magnitudes), float(bit_count)

    return through_codec if isinstance(plugin, Codec) else through_function
