"""Between Arrow and NumPy with no copy.

`pa.array` and `Array.to_numpy` import pandas, which takes longer than most runs of statistics.
On pyarrow 10 so do methods such as `Array.take`, hence the calls of `pyarrow.compute` functions.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_DTYPES = {
    pa.from_numpy_dtype(np.dtype(code)): np.dtype(code)
    for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}
_LARGE = (pa.types.is_large_list, pa.types.is_large_binary, pa.types.is_large_string)


def to_numpy(array: pa.Array) -> np.ndarray:
    """Return an array of numbers or booleans that has no nulls."""
    if pa.types.is_boolean(array.type):
        return _bits(array.buffers()[1], array)
    return _view(array, _DTYPES[array.type], len(array))


def from_numpy(values: np.ndarray) -> pa.Array:
    """Return a 1-D array of numbers."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_bytes(values: Sequence[bytes]) -> pa.Array:
    """Return a large binary array."""
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(values))]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers)


def offsets_of(array: pa.Array) -> np.ndarray:
    """Return where each list or string starts, and where the last one ends."""
    if not len(array):
        return np.zeros(1, np.int64)
    large = any(test(array.type) for test in _LARGE)
    return _view(array, np.dtype(np.int64 if large else np.int32), len(array) + 1)


def validity_of(array: pa.Array) -> np.ndarray:
    """Return a mask of the elements that are not null."""
    if not array.null_count:
        return np.ones(len(array), bool)
    return _bits(array.buffers()[0], array)


def _view(array: pa.Array, dtype: np.dtype, count: int) -> np.ndarray:
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, count, array.offset * dtype.itemsize)


def _bits(buffer: pa.Buffer, array: pa.Array) -> np.ndarray:
    if not len(array):
        return np.empty(0, bool)
    skip, start = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=skip)
    return np.unpackbits(packed, count=start + len(array), bitorder="little")[start:].view(bool)
