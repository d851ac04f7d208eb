"""From the TensorProtos of a model's outputs to columns."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import (
    bitmap,
    bytes_of,
    from_bytes,
    from_numpy,
    offsets_from,
    offsets_of,
    to_numpy,
    values_of,
)
from tfx_dataview.errors import DecoderError, UndecodableError

_BOOL, _STRING, _BFLOAT16, _HALF = 10, 7, 14, 19
# By TensorFlow's number of a type: how `tensor_content` holds it, and the field that else does.
_TYPES = {
    1: ("f4", "float_val"),
    2: ("f8", "double_val"),
    3: ("i4", "int_val"),
    4: ("u1", "int_val"),
    5: ("i2", "int_val"),
    6: ("i1", "int_val"),
    9: ("i8", "int64_val"),
    17: ("u2", "int_val"),
    22: ("u4", "uint32_val"),
    23: ("u8", "uint64_val"),
    _BOOL: ("u1", "bool_val"),
    _BFLOAT16: ("u2", "half_val"),
    _HALF: ("u2", "half_val"),
}
_MAX_IMPLIED = 1 << 22  # Values or rows of a batch that shapes claim, beyond the bytes written.


def output_columns(outputs: pa.Array) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """Return how many rows each log has, and for each output a list of values in each row.

    A tensor's first dimension counts its rows. An output that a log lacks is null there.
    """
    keys, tensors = values_of(outputs).flatten()
    logs = np.repeat(np.arange(len(outputs)), np.diff(offsets_of(outputs)))
    rows, sizes = _shapes(_field(_field(tensors, "tensor_shape"), "dim"), tensors.nbytes)
    counts = np.zeros(len(outputs), np.int64)
    counts[logs] = rows
    if (counts[logs] != rows).any():
        raise UndecodableError("its outputs differ in their first dimension")
    names, columns = pc.dictionary_encode(keys), {}
    for number, name in enumerate(names.dictionary.to_pylist()):
        own = np.flatnonzero(to_numpy(names.indices) == number)
        if not np.diff(logs[own]).all():
            raise UndecodableError(f"it has the output {name!r} twice")
        widths = np.full(len(outputs), -1)
        widths[logs[own]] = sizes[own] // np.maximum(rows[own], 1)
        widths = np.repeat(widths, counts)
        values = _values(name, pc.take(tensors, from_numpy(own)), sizes[own])
        buffers = [bitmap(widths >= 0), pa.py_buffer(offsets_from(np.maximum(widths, 0)))]
        kind = pa.large_list(values.type)
        columns[name] = pa.Array.from_buffers(kind, len(widths), buffers, children=[values])
    return counts, dict(sorted(columns.items()))


def _field(structs: pa.Array, name: str) -> pa.Array:
    return structs.field(structs.type.get_field_index(name))


def _shapes(dims: pa.Array, written: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and the number of values of each tensor. A scalar is one row."""
    ranks = np.diff(offsets_of(dims))
    lengths = to_numpy(_field(values_of(dims), "size")).astype(float)  # Floats do not wrap.
    starts = offsets_from(ranks)[:-1][ranks > 0]
    rows, sizes = np.ones(len(dims)), np.ones(len(dims))
    with np.errstate(all="ignore"):
        rows[ranks > 0], sizes[ranks > 0] = lengths[starts], np.multiply.reduceat(lengths, starts)
    if (lengths < 0).any() or not np.maximum(rows, sizes).sum() <= written + _MAX_IMPLIED:
        raise UndecodableError("the shape of an output is negative, or far larger than its values")
    return rows.astype(np.int64), sizes.astype(np.int64)


def _values(name: str, tensors: pa.Array, sizes: np.ndarray) -> pa.Array:
    dtype, *others = np.unique(to_numpy(_field(tensors, "dtype"))).tolist()
    if others:
        raise UndecodableError(f"the output {name!r} changes its type")
    if dtype == _STRING:
        lists = _field(tensors, "string_val")
        pool = pa.concat_arrays([values_of(lists).cast(pa.large_binary()), from_bytes([b""])])
        return pc.take(pool, from_numpy(_places(name, np.diff(offsets_of(lists)), sizes)))
    if dtype not in _TYPES:
        raise DecoderError(
            f"The output {name!r} has TensorFlow's type number {dtype}, which has no column here. "
            "Read the logs as they are, with PredictionLog as their message type."
        )
    stored, field = np.dtype(_TYPES[dtype][0]), _TYPES[dtype][1]
    content, lists = _field(tensors, "tensor_content"), _field(tensors, field)
    edges = offsets_of(content)
    is_packed = np.diff(edges) > 0
    if (np.diff(edges) != sizes * stored.itemsize * is_packed).any():
        raise UndecodableError(f"the bytes of the output {name!r} do not fit its shape")
    listed = np.append(to_numpy(values_of(lists)).astype(stored), stored.type(0))
    values, packed = np.empty(sizes.sum(), stored), np.repeat(is_packed, sizes)
    values[packed] = bytes_of(content)[edges[0] : edges[-1]].view(stored)
    values[~packed] = listed[_places(name, np.diff(offsets_of(lists)), sizes * ~is_packed)]
    return from_numpy(_widened(values, dtype))


def _places(name: str, written: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return where each value is, among those written and one zero after them.

    A tensor's last value stands for all that follow it, and no value stands for zeros.
    """
    if (written > sizes).any():
        raise UndecodableError(f"the output {name!r} has more values than its shape")
    edges = offsets_from(written)
    places = np.arange(sizes.sum()) + np.repeat(edges[:-1] - offsets_from(sizes)[:-1], sizes)
    places = np.minimum(places, np.repeat(edges[1:] - 1, sizes))
    return np.where(np.repeat(written > 0, sizes), places, edges[-1])


def _widened(values: np.ndarray, dtype: int) -> np.ndarray:
    if dtype == _HALF:
        return values.view(np.float16).astype(np.float32)
    if dtype == _BFLOAT16:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.int64) if values.itemsize < 4 else values
