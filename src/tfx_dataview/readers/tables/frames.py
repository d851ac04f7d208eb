"""Arrow tables to pandas and NumPy, where pyarrow's own way would round integers beside nulls."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tfx_dataview import buffers

if TYPE_CHECKING:
    import pandas as pd


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Integers with nulls become pandas's nullable integers, and lists become Python lists."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_large_list(column.type):
            rows = (row for chunk in column.chunks for row in _to_lists(chunk))
            columns[name] = np.fromiter(rows, object, len(column))
        elif not _holds_numbers(column):
            columns[name] = column.to_pandas().to_numpy()  # Makes one object of equal strings.
        elif pa.types.is_integer(column.type) and column.null_count:
            masked = _plain(_joined(column))
            columns[name] = pd.arrays.IntegerArray(masked.data, np.ma.getmaskarray(masked))
        else:
            columns[name] = np.asarray(_plain(_joined(column)))
    return pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)


def to_numpy(table: pa.Table) -> dict[str, np.ndarray]:
    """Numbers with nulls are masked. Lists of one length give a dimension, others give objects."""
    return {name: _to_array(_joined(table[name])) for name in table.column_names}


def _joined(column: pa.ChunkedArray) -> pa.Array:
    return pa.concat_arrays(column.chunks) if column.chunks else pa.nulls(0, column.type)


def _holds_numbers(array: pa.Array | pa.ChunkedArray) -> bool:
    return pa.types.is_integer(array.type) or pa.types.is_floating(array.type)


def _plain(array: pa.Array) -> np.ndarray:
    if not _holds_numbers(array):
        return array.to_pandas().to_numpy(object, copy=True)
    values = buffers.to_numpy(array).copy()
    if not array.null_count:
        return values
    # What lies under the mask shows in np.asarray(), so it must not look like a zero.
    limits = np.iinfo(values.dtype) if pa.types.is_integer(array.type) else None
    filler = np.nan if limits is None else limits.min or limits.max
    missing = ~buffers.validity_of(array)
    values[missing] = filler
    return np.ma.array(values, mask=missing, fill_value=filler)


def _rows(array: pa.LargeListArray, values: Any) -> Iterator[Any]:
    """Cut `values`, which stand for `array.values`, into the rows of `array`."""
    offsets = buffers.offsets_of(array).tolist()
    return map(values.__getitem__, map(slice, offsets, offsets[1:]))


def _to_lists(array: pa.Array) -> list[Any]:
    if not pa.types.is_large_list(array.type):
        return _plain(array).tolist()  # Masked values become None.
    rows = list(_rows(array, _to_lists(array.values)))
    for position in np.flatnonzero(~buffers.validity_of(array)).tolist():
        rows[position] = None
    return rows


def _to_array(array: pa.Array) -> np.ndarray:
    if not pa.types.is_large_list(array.type):
        return _plain(array)
    lengths = np.diff(buffers.offsets_of(array))
    if len(array) and not array.null_count and (lengths == lengths[0]).all():
        values = _to_array(array.flatten())
        return values.reshape(len(array), lengths[0], *values.shape[1:])
    rows = np.fromiter(_rows(array, _to_array(array.values)), object, len(array))
    rows[~buffers.validity_of(array)] = None
    return rows
