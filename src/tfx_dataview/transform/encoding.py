"""Serializes columns as Examples, with one pass over each column and none over the rows.

Whatever precedes a feature's values depends only on their size in bytes. So each such prefix is
made once, and Arrow joins the prefixes and the values of each row.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers, wire

_SIZED = 2  # The wire type of bytes, messages and packed numbers.
# The fields of tf.train.Feature.
_LISTS = {pa.large_binary(): 1, pa.float32(): 2, pa.int64(): 3}
_NOTHING = pa.scalar(b"", pa.large_binary())


def serialized_examples(features: Mapping[str, tuple[np.ndarray, pa.Array]]) -> pa.Array:
    """Each feature is where each row's values start, and all its bytes, float32 or int64 values."""
    pieces, sizes = [], 0
    for name, (starts, values) in features.items():
        edges, data = _encoded(values)
        rows = buffers.binary_array(edges[starts], data)
        entry = functools.partial(_entry, name.encode(), _LISTS[values.type])
        pieces += [_prefixes(_sizes(rows), entry), rows]
        sizes = sizes + _sizes(pieces[-2]) + _sizes(rows)
    return pc.binary_join_element_wise(_prefixes(np.asarray(sizes), _header), *pieces, _NOTHING)


def _encoded(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return where each value starts, and the bytes of all, as they stand within their list."""
    if values.type == pa.large_binary():
        fields = pc.binary_join_element_wise(_prefixes(_sizes(values), _header), values, _NOTHING)
        return buffers.offsets_of(fields), buffers.bytes_of(fields)
    numbers = buffers.to_numpy(values)
    if values.type == pa.float32():
        return np.arange(0, 4 * len(numbers) + 1, 4), numbers.astype("<f4").view(np.uint8)
    return _varints(numbers.view(np.uint64))


def _varints(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    width = max(1, -(-int(numbers.max(initial=0)).bit_length() // 7))
    digits = np.empty((len(numbers), width), np.uint8)
    is_used = np.ones(digits.shape, bool)
    sizes = np.ones(len(numbers), np.int64)
    for place in range(width - 1):
        rest = numbers >> np.uint64(7)
        is_used[:, place + 1] = goes_on = rest > 0
        digits[:, place] = numbers.astype(np.uint8) & 127 | goes_on.view(np.uint8) << 7
        numbers, sizes = rest, sizes + goes_on
    digits[:, -1] = numbers
    return buffers.offsets_from(sizes), np.compress(is_used.ravel(), digits)


def _prefixes(sizes: np.ndarray, make: Callable[[int], bytes]) -> pa.Array:
    coded = pc.dictionary_encode(buffers.from_numpy(sizes))
    made = buffers.from_bytes([make(size) for size in buffers.to_numpy(coded.dictionary).tolist()])
    return pc.take(made, coded.indices, boundscheck=False)


def _sizes(values: pa.Array) -> np.ndarray:
    offsets = buffers.offsets_of(values)
    return offsets[1:] - offsets[:-1]


def _header(size: int, field: int = 1) -> bytes:
    return wire.tag(field, _SIZED) + wire.varint(size)


@functools.lru_cache(1 << 14)
def _entry(name: bytes, kind: int, size: int) -> bytes:
    """Return the start of a map's entry, up to the values. Each header counts what it wraps."""
    start = _header(size) if size and kind != 1 else b""  # Numbers are packed in one field.
    start = _header(len(start) + size, kind) + start
    start = wire.bytes_field(1, name) + _header(len(start) + size, 2) + start
    return _header(len(start) + size) + start
