"""Arrow tables to pandas and NumPy, where pyarrow's own way would round integers beside nulls."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tfx_dataview import buffers
from tfx_dataview.readers.tables.python_times import times_for_numpy, times_for_pandas
from tfx_dataview.records.nesting import cut_like, entries_of, flattened, is_any_list, lengths_of
from tfx_dataview.records.table_types import has_children
from tfx_dataview.records.times import is_time

if TYPE_CHECKING:
    import pandas as pd


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Integers and bools with nulls are nullable. Lists, maps and their structs are Python's."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, column in _spread(table).items():
        if has_children(column.type) or pa.types.is_union(column.type):
            columns[name] = _objects(column.chunks)
        elif is_time(column.type):
            columns[name] = times_for_pandas(_joined(column.chunks))
        elif not _holds_numbers(column):
            columns[name] = column.to_pandas().to_numpy()  # Makes one object of equal strings.
        elif not pa.types.is_floating(column.type) and column.null_count:
            masked = _plain(_joined(column.chunks))
            nullable = pd.arrays.BooleanArray if masked.dtype == bool else pd.arrays.IntegerArray
            columns[name] = nullable(masked.data, np.ma.getmaskarray(masked))
        else:
            columns[name] = np.asarray(_plain(_joined(column.chunks)))
    return pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)


def to_numpy(table: pa.Table) -> dict[str, np.ndarray]:
    """Numbers with nulls are masked. Lists of one length give a dimension, others give objects."""
    return {name: _to_array(column.chunks) for name, column in _spread(table).items()}


def _spread(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Return the columns, with each field of a struct under a dotted name of its own.

    Each has at least one chunk. Only those of a fixed width can be joined: others may pass 2 GiB.
    """
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        while name in columns:  # A column `a.b`, beside the field `b` of `a`.
            name += "_"
        chunks = column.chunks or [pa.nulls(0, column.type)]
        columns[name] = pa.chunked_array(list(map(_spelt_out, chunks)))
    return columns


def _spelt_out(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _joined(chunks: list[pa.Array]) -> pa.Array:
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def _holds_numbers(array: pa.Array | pa.ChunkedArray) -> bool:
    kind = array.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _plain(array: pa.Array) -> np.ndarray:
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


def _single_values(array: pa.Array) -> np.ndarray:
    """Return text, times or decimals as objects, with None for a null."""
    series = times_for_pandas(array) if is_time(array.type) else array.to_pandas()
    values = series.to_numpy(object, copy=True)
    if array.null_count:
        values[~buffers.validity_of(array)] = None
    return values


def _objects(chunks: list[pa.Array]) -> np.ndarray:
    if not (has_children(kind := chunks[0].type) or pa.types.is_union(kind)):
        return np.concatenate(list(map(_single_values, chunks)))
    rows = itertools.chain.from_iterable(map(_to_python, chunks))
    return np.fromiter(rows, object, sum(map(len, chunks)))


def _to_python(array: pa.Array) -> list[Any]:
    """As `to_pylist`, but a column at a time, and with a dict for a map."""
    array = _spelt_out(array)
    kind = array.type
    rows: list[Any]
    if array.null_count == len(array):
        return [None] * len(array)
    if is_any_list(kind):
        rows = list(cut_like([array], _to_python(flattened(array))))
    elif pa.types.is_map(kind):
        lists = entries_of(array)
        pairs = list(zip(*map(_to_python, flattened(lists).flatten()), strict=True))
        # A list or a dict cannot be a key, so such a map stays a list of pairs.
        rows = list(map(list if has_children(kind.key_type) else dict, cut_like([lists], pairs)))
    elif pa.types.is_struct(kind):
        names = itertools.repeat([field.name for field in kind])
        fields = map(_to_python, array.flatten())
        values = zip(*fields, strict=True) if kind.num_fields else [()] * len(array)
        rows = list(map(dict, map(zip, names, values)))
    elif _holds_numbers(array):
        rows = _plain(array).tolist()
    elif pa.types.is_union(kind):
        return array.to_pylist()
    else:
        return _single_values(array).tolist()
    for position in np.flatnonzero(~buffers.validity_of(array)).tolist():
        rows[position] = None
    return rows


def _to_array(chunks: list[pa.Array]) -> np.ndarray:
    chunks = list(map(_spelt_out, chunks))
    if is_time(chunks[0].type):
        return times_for_numpy(_joined(chunks))
    if _holds_numbers(chunks[0]):
        return _plain(_joined(chunks))
    if not is_any_list(chunks[0].type):
        return _objects(chunks)
    values = _to_array(list(map(flattened, chunks)))
    lengths = np.concatenate(list(map(lengths_of, chunks)))
    is_there = np.concatenate(list(map(buffers.validity_of, chunks)))
    if len(lengths) and is_there.all() and (lengths == lengths[0]).all():
        return values.reshape(len(lengths), lengths[0], *values.shape[1:])
    rows = np.fromiter(cut_like(chunks, values), object, len(lengths))
    rows[~is_there] = None
    return rows
