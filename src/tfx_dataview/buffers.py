"""Between Arrow and NumPy with no copy.

`pa.array` and `Array.to_numpy` import pandas, which takes longer than most runs of statistics.
On pyarrow 10 so do methods such as `Array.take`, hence the calls of `pyarrow.compute` functions.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_DTYPES = {
    pa.from_numpy_dtype(np.dtype(code)): np.dtype(code)
    for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}
_LARGE = (pa.types.is_large_list, pa.types.is_large_binary, pa.types.is_large_string)


def to_numpy(array: pa.Array) -> np.ndarray:
    """Return an array of numbers or booleans, read-only. A null is any value."""
    if pa.types.is_boolean(array.type):
        return _bits(array.buffers()[1], array)
    return _view(array, _DTYPES[array.type], len(array))


def from_numpy(values: np.ndarray) -> pa.Array:
    """Return an array of numbers or booleans, flattened."""
    data = bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, data])


def bitmap(mask: np.ndarray) -> pa.Buffer:
    """Return booleans as Arrow packs them."""
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def from_bytes(values: Sequence[bytes]) -> pa.Array:
    """Return a large binary array."""
    return binary_array(np.cumsum([0, *map(len, values)], dtype=np.int64), b"".join(values))


def to_bytes(array: pa.Array) -> list[bytes]:
    """Return the values of a binary array with no nulls, several times as fast as `to_pylist`."""
    offsets = offsets_of(array)
    block = bytes_of(array)[offsets[0] : offsets[-1]].tobytes()
    return [block[a:b] for a, b in itertools.pairwise((offsets - offsets[0]).tolist())]


def binary_array(offsets: np.ndarray, data: bytes | np.ndarray | pa.Buffer) -> pa.Array:
    """Return the large binary array whose element i is data[offsets[i]:offsets[i + 1]]."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def list_array(offsets: np.ndarray, values: pa.Array) -> pa.Array:
    """Return the large list array whose element i is values[offsets[i]:offsets[i + 1]]."""
    kind, buffers = pa.large_list(values.type), [None, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[values])


def offsets_from(lengths: np.ndarray) -> np.ndarray:
    """Return the offsets of lists or strings that have these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def bytes_of(array: pa.Array) -> np.ndarray:
    """Return the bytes that the offsets of a binary or string array point into."""
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)


def values_of(lists: pa.Array) -> pa.Array:
    """Return the values of the lists, end to end."""
    offsets = offsets_of(lists)
    return lists.values[offsets[0] : offsets[-1]]


def offsets_of(array: pa.Array) -> np.ndarray:
    """Return where each list or string starts, and where the last one ends."""
    if not len(array):
        return np.zeros(1, np.int64)
    large = any(test(array.type) for test in _LARGE)
    return _view(array, np.dtype(np.int64 if large else np.int32), len(array) + 1)


def validity_of(array: pa.Array) -> np.ndarray:
    """Return a mask of the elements that are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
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
