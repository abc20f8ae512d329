"""MATLAB files: `magnitudes` as the Nucleus Toolbox lays them out, and DeepACE's `lgf`."""

import math
import zlib
from pathlib import Path

import numpy as np
import scipy.io

from tonotope.audio import MAX_SAMPLES
from tonotope.errors import MapError, PatternError, naming
from tonotope.maps import Map
from tonotope.pattern import FORMAT_VERSION, Origin, Pattern
from tonotope.plumbing.files import PathLike, atomic_path
from tonotope.strategies.plain import imported_pattern

_OURS = ("origin", "format_version", "frame_rate_hz", "band_centres_hz")
_MAX_CELLS = 22 * MAX_SAMPLES // 16
# SciPy's reader lets these through on a damaged file.
_READ_ERRORS = (
    scipy.io.matlab.MatReadError, zlib.error,
    ArithmeticError, LookupError, MemoryError, OSError, TypeError, UnboundLocalError, ValueError,
)  # fmt: skip


def write_mat(path: PathLike, pattern: Pattern) -> None:
    """`magnitudes`, bands x frames, with -1 where a band is not stimulated."""
    _write(path, pattern, {"magnitudes": pattern.magnitudes.T.astype(np.float64)})


def write_deepace(path: PathLike, pattern: Pattern) -> None:
    """`lgf`, frames x bands, with 0 where a band is not stimulated."""
    _write(path, pattern, {"lgf": np.maximum(pattern.magnitudes, 0)})


def read_mat(path: PathLike, map: Map | None = None) -> Pattern:
    """`lgf` is frames x bands, and any other matrix bands x frames. Other tools' files need `map`."""
    with naming(path), Path(path).open("rb") as file:
        try:
            # Any bytes can pass for version 4, whose sizes SciPy would then trust.
            if scipy.io.matlab.matfile_version(file)[0] != 1:
                raise PatternError("not a MATLAB file of version 5 to 7; save it with the option -v7")
            shapes = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(file)}
            name = _pattern_variable(shapes)
            file.seek(0)
            variables = scipy.io.loadmat(file, variable_names=[name, "origin", "format_version"])
            version = int(np.ravel(variables.get("format_version", FORMAT_VERSION))[0])
            stored = "".join(np.ravel(variables.get("origin", "")))
            matrix = np.asarray(variables[name])
        except _READ_ERRORS as error:
            raise PatternError(f"not a MATLAB file, or damaged ({error!s:.80})") from error
        if version > FORMAT_VERSION:
            raise PatternError(f"pattern format {version} is newer than this Tonotope; upgrade it")
        origin = Origin.from_json(stored) if stored else None
        if origin and map and origin.map.signature != map.signature:
            raise MapError("it holds its own map, whose analysis differs from the one given")
        map = map or (origin.map if origin else None)
        if map is None:
            raise MapError("it does not say how it was made; give its map with --map")
        frames = _as_frames(matrix, name, map.band_count, is_ours=origin is not None)
        if origin is None or origin.frame_count != len(frames):
            return imported_pattern(frames, map, zero_is_off=name == "lgf")
        return Pattern(frames, origin.model_copy(update={"map": map}), zero_is_off=name == "lgf")


def _write(path: PathLike, pattern: Pattern, matrix: dict[str, object]) -> None:
    extras = (pattern.origin.to_json(), FORMAT_VERSION, pattern.frame_rate_hz, pattern.map.centres_hz)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        scipy.io.savemat(file, matrix | dict(zip(_OURS, extras, strict=True)), do_compression=True)


def _pattern_variable(shapes: dict[str, tuple[tuple[int, ...], str]]) -> str:
    for name, (shape, _) in shapes.items():
        if math.prod(shape) > _MAX_CELLS:
            raise PatternError(f"{name!r:.40} is shaped {shape}, over the limit of {_MAX_CELLS:,} values")
    matrices = {name: shape for name, (shape, kind) in shapes.items() if kind in ("double", "single")}
    named = [name for name in matrices if name in ("magnitudes", "lgf")]
    candidates = named or [name for name, shape in matrices.items() if min(shape) > 1]
    if len(candidates) != 1:
        raise PatternError(f"it must hold one matrix, or one named magnitudes or lgf, not {list(shapes)!r:.120}")
    return candidates[0]


def _as_frames(matrix: np.ndarray, name: str, band_count: int, is_ours: bool) -> np.ndarray:
    layout, frames = ("frames x bands", matrix) if name == "lgf" else ("bands x frames", matrix.T)
    if frames.ndim != 2 or frames.shape[1] != band_count:
        hint = "; it seems to be the wrong way round, so transpose it" if frames.shape[0] == band_count else ""
        raise PatternError(f"{name!r:.40} is shaped {matrix.shape}, not {layout} with {band_count} bands{hint}")
    if len(frames) == band_count > 1 and not is_ours:
        raise PatternError(f"{name!r:.40} is square, so frames cannot be told from bands; add a frame")
    return frames
