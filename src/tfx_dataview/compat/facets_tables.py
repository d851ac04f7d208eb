"""Turns data frames and arrays into Arrow, as Facets takes their values."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import validity_of
from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.records.columns import assemble
from tfx_dataview.records.nesting import LISTS, lists_like
from tfx_dataview.records.table_columns import widened


def columns_of(table: Any, origin: str) -> dict[str, Any]:
    """Return the columns of a data frame, a mapping or a structured array, by name."""
    if isinstance(table, np.ndarray) and table.dtype.names:
        pairs = [(name, table[name]) for name in table.dtype.names]
    elif isinstance(table, Mapping) or (hasattr(table, "columns") and hasattr(table, "items")):
        pairs = [(str(name), column) for name, column in table.items()]
    else:
        raise ArgumentTypeError(
            f"The table of {origin!r} must be a data frame, a mapping of names to arrays or a "
            f"structured array, not {type(table).__name__}."
        )
    columns: dict[str, Any] = {}
    for name, column in pairs:
        if name in columns:
            raise ArgumentError(f"{origin!r} has two columns named {name!r}. Rename one.")
        if isinstance(column, str | bytes | Mapping) or not _has_length(column):
            raise ArgumentTypeError(
                f"The column {name!r} of {origin!r} must be an array with a row for each "
                f"example, not {type(column).__name__}."
            )
        columns[name] = column
    if len({len(column) for column in columns.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ArgumentError(f"The columns of {origin!r} need the same number of rows: {sizes}.")
    return columns


def to_batch(
    columns: Mapping[str, Any], wanted: Container[str] | None, origin: str
) -> pa.RecordBatch:
    """Return the `wanted` columns. Times become nanoseconds, and unknown objects their text."""
    arrays = {}
    for name, column in columns.items():
        if wanted is None or name in wanted:
            try:
                arrays[name] = _describable(_to_arrow(column))
            except pa.ArrowException as error:
                raise ArgumentTypeError(
                    f"The column {name!r} of {origin!r} cannot be described: {error}. "
                    "Convert it to numbers or strings, or leave it out of `features`."
                ) from error
    return assemble(len(next(iter(columns.values()), ())), arrays, "", {})


def _has_length(column: Any) -> bool:
    return hasattr(column, "__len__") and getattr(column, "ndim", 1) > 0


def _to_arrow(column: Any) -> pa.Array:
    if isinstance(column, np.ndarray) and column.ndim > 1:
        offsets = np.arange(len(column) + 1) * int(np.prod(column.shape[1:]))
        return pa.LargeListArray.from_arrays(offsets, _to_arrow(column.reshape(-1)))
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and not dtype.isnative:
        column = column.astype(dtype.newbyteorder("="))
    if isinstance(column, np.ma.MaskedArray) and column.dtype.kind == "f":
        column = column.filled(np.nan)  # Given a mask, Arrow keeps NaN as a value.
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        array = _as_text(column)
    if isinstance(array, pa.ChunkedArray):
        large = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
        return pa.concat_arrays(array.cast(large.get(array.type, array.type)).chunks)
    return _as_text(column) if isinstance(array, pa.ExtensionArray) else array


def _as_text(column: Any) -> pa.Array:
    import pandas as pd

    cells = pd.Series(list(column), dtype=object)
    texts = cells.map(str).where(cells.notna(), None)
    return pa.array(texts.tolist(), pa.large_string(), from_pandas=True)


def _describable(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _describable(array.dictionary_decode())
    if pa.types.is_temporal(kind):
        return array.cast(_in_nanoseconds(kind)).view(pa.int64())
    if kind.id in LISTS:
        values = _describable(array.flatten())
        return lists_like(array, values, validity_of(values))
    return _as_text(array.to_pylist()) if pa.types.is_nested(kind) else widened(array)


def _in_nanoseconds(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_duration(kind):
        return pa.duration("ns")
    if pa.types.is_time(kind):
        return pa.time64("ns")
    return pa.timestamp("ns", getattr(kind, "tz", None))
