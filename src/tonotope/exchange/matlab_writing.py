"""A large matrix in a MATLAB file of version 5, a block at a time. SciPy would hold it three times over."""

import struct
import zlib
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tonotope.errors import PatternError

_INT8, _INT32, _UINT32, _MATRIX, _COMPRESSED = 1, 5, 6, 14, 15
# The array's class, and the type of its data
_KINDS = {np.float64: (6, 9), np.float32: (7, 7)}
_MOST_BYTES = (1 << 31) - 1024


def append_matrix(
    file: BinaryIO, name: str, shape: tuple[int, ...], kind: type[np.floating[Any]], columns: Iterable[NDArray[Any]]
) -> None:
    """To what `scipy.io.savemat` has written. `columns` are blocks of whole columns, each shaped (columns, rows)."""
    (array_class, data_type), size = _KINDS[kind], shape[0] * shape[1] * np.dtype(kind).itemsize
    if size > _MOST_BYTES:
        raise PatternError(f"its matrix would take {size:,} bytes, and MATLAB's limit is 2 GB; split the recording")
    head = _element(_UINT32, struct.pack("=II", array_class, 0)) + _element(_INT32, struct.pack("=ii", *shape))
    head += _element(_INT8, name.encode()) + _tag(data_type, size)
    start, packer, filling = file.tell(), zlib.compressobj(level=1), bytes(-size % 8)
    file.write(_tag(_COMPRESSED, 0) + packer.compress(_tag(_MATRIX, len(head) + size + len(filling)) + head))
    file.writelines(packer.compress(np.ascontiguousarray(block, kind).data) for block in columns)
    file.write(packer.compress(filling) + packer.flush())
    packed_size = file.tell() - start - 8
    file.seek(start)
    file.write(_tag(_COMPRESSED, packed_size))


def _tag(data_type: int, size: int) -> bytes:
    return struct.pack("=II", data_type, size)


def _element(data_type: int, data: bytes) -> bytes:
    return _tag(data_type, len(data)) + data + bytes(-len(data) % 8)
