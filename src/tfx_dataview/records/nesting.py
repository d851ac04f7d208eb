"""Goes into the lists and structs of a column, and keeps track of the row of each value."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import bitmap, from_numpy, offsets_from, to_numpy, validity_of
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.declared import Declared

LISTS = {pa.list_(pa.null()).id: False, pa.large_list(pa.null()).id: True}  # Whether each is large.


def leaf_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values inside any lists."""
    while kind.id in LISTS:
        kind = kind.value_type
    return kind


def lengths_of(lists: pa.Array) -> np.ndarray:
    """Return the length of each list, and 0 for a null."""
    lengths = to_numpy(pc.list_value_length(lists))
    return lengths * validity_of(lists) if lists.null_count else lengths


def rows_of(column: Scattered) -> np.ndarray:
    """Return the row of each entry."""
    return np.arange(len(column.array)) if column.rows is None else column.rows


def unnested(column: Scattered) -> Scattered:
    """Return the values inside all lists that are not null, with the row of each."""
    while column.array.type.id in LISTS:
        column = elements(column)
    if not column.array.null_count:
        return column
    kept = np.flatnonzero(validity_of(column.array))
    values = pc.take(column.array, from_numpy(kept)) if len(kept) else column.array[:0]
    return column._replace(array=values, rows=rows_of(column)[kept])


def elements(column: Scattered) -> Scattered:
    """Return the elements of a column's outermost lists, with the row of each."""
    lengths, inner = lengths_of(column.array), pc.list_flatten(column.array)
    is_one_each = len(inner) == len(lengths) and lengths.all()
    rows = column.rows if is_one_each else np.repeat(rows_of(column), lengths)
    return column._replace(array=inner, rows=rows)


def fields_of(column: Scattered) -> list[Scattered]:
    """Return the fields of a column of structs. Each has an entry for each struct."""
    structs = unnested(column)
    return [
        Scattered((*column.path, field.name), child, structs.rows, Declared.of(field))
        for field, child in zip(structs.array.type, structs.array.flatten(), strict=True)
    ]


def with_leaves(array: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return the same lists, of what `convert` makes of their values."""
    if array.type.id not in LISTS:
        return convert(array)
    return lists_like(array, with_leaves(pc.list_flatten(array), convert))


def lists_like(lists: pa.Array, values: pa.Array, kept: np.ndarray | None = None) -> pa.Array:
    """Return lists of the same lengths and nulls, which hold `values`, or the `kept` ones."""
    offsets = offsets_from(lengths_of(lists))
    if kept is not None:
        offsets = offsets_from(kept.astype(np.int64))[offsets]
        values = pc.take(values, from_numpy(np.flatnonzero(kept))) if kept.any() else values[:0]
    return with_nulls_of(lists, pa.large_list(values.type), [pa.py_buffer(offsets)], [values])


def with_nulls_of(
    like: pa.Array, kind: pa.DataType, data: list[pa.Buffer], children: list[pa.Array] | None = None
) -> pa.Array:
    """Return an array of these buffers that is null where `like` is."""
    validity = bitmap(validity_of(like)) if like.null_count else None
    return pa.Array.from_buffers(kind, len(like), [validity, *data], like.null_count, 0, children)
