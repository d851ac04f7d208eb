"""Arrow tables to pandas and NumPy, where pyarrow's own way would round integers beside nulls."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tfx_dataview import buffers

if TYPE_CHECKING:
    import pandas as pd


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Integers and bools with nulls are nullable. Lists, maps and their structs are Python's."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, column in _spread(table).items():
        if pa.types.is_nested(column.type):
            rows = (row for chunk in column.chunks for row in _to_python(chunk))
            columns[name] = np.fromiter(rows, object, len(column))
        elif pa.types.is_temporal(column.type):
            columns[name] = column.to_pandas().array
        elif not _holds_numbers(column):
            columns[name] = column.to_pandas().to_numpy()  # Makes one object of equal strings.
        elif not pa.types.is_floating(column.type) and column.null_count:
            masked = _plain(_joined(column))
            nullable = pd.arrays.BooleanArray if masked.dtype == bool else pd.arrays.IntegerArray
            columns[name] = nullable(masked.data, np.ma.getmaskarray(masked))
        else:
            columns[name] = np.asarray(_plain(_joined(column)))
    return pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)


def to_numpy(table: pa.Table) -> dict[str, np.ndarray]:
    """Numbers with nulls are masked. Lists of one length give a dimension, others give objects."""
    return {name: _to_array(_joined(column)) for name, column in _spread(table).items()}


def _spread(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Return the columns, with each field of a struct under a dotted name of its own."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        while name in columns:  # A column `a.b`, beside the field `b` of `a`.
            name += "_"
        if pa.types.is_dictionary(column.type):
            parts = [chunk.dictionary_decode() for chunk in column.chunks]
            column = pa.chunked_array(parts, column.type.value_type)
        columns[name] = column
    return columns


def _joined(column: pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays(column.chunks) if column.chunks else pa.nulls(0, column.type)


def _holds_numbers(array: pa.Array | pa.ChunkedArray) -> bool:
    kind = array.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _plain(array: pa.Array) -> np.ndarray:
    if not _holds_numbers(array):
        return array.to_pandas().to_numpy(object, copy=True)
    values = buffers.to_numpy(array).copy()
    if not array.null_count:
        return values
    # What lies under the mask shows in np.asarray(), so it must not look like a zero.
    limits = np.iinfo(values.dtype) if pa.types.is_integer(array.type) else None
    filler = np.nan if limits is None else limits.min or limits.max
    filler = False if values.dtype == bool else filler
    missing = ~buffers.validity_of(array)
    values[missing] = filler
    return np.ma.array(values, mask=missing, fill_value=filler)


def _rows(array: pa.Array, values: Any) -> Iterator[Any]:
    """Cut `values`, which stand for `array.values`, into the rows of `array`."""
    offsets = buffers.offsets_of(array).tolist()
    return map(values.__getitem__, map(slice, offsets, offsets[1:]))


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def _to_python(array: pa.Array) -> list[Any]:
    """As `to_pylist`, but a column at a time, and with a dict for a map."""
    rows: list[Any]
    if _is_list(array.type):
        rows = list(_rows(array, _to_python(array.values)))
    elif pa.types.is_map(array.type):
        entries = list(zip(*map(_to_python, array.values.flatten()), strict=True))
        rows = list(map(dict, _rows(array, entries)))
    elif pa.types.is_struct(array.type) and array.null_count < len(array):
        names = itertools.repeat([field.name for field in array.type])
        values = zip(*map(_to_python, array.flatten()), strict=True)
        rows = list(map(dict, map(zip, names, values)))
    elif array.null_count == len(array):
        return [None] * len(array)
    else:
        rows = _plain(array).tolist()
    for position in np.flatnonzero(~buffers.validity_of(array)).tolist():
        rows[position] = None
    return rows


def _to_array(array: pa.Array) -> np.ndarray:
    if pa.types.is_temporal(array.type):
        return array.to_numpy(zero_copy_only=False)
    if pa.types.is_nested(array.type) and not _is_list(array.type):
        return np.fromiter(_to_python(array), object, len(array))
    if not _is_list(array.type):
        return _plain(array)
    lengths = np.diff(buffers.offsets_of(array))
    if len(array) and not array.null_count and (lengths == lengths[0]).all():
        values = _to_array(array.flatten())
        return values.reshape(len(array), lengths[0], *values.shape[1:])
    rows = np.fromiter(_rows(array, _to_array(array.values)), object, len(array))
    rows[~buffers.validity_of(array)] = None
    return rows
