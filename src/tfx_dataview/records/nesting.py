"""Goes into the lists and structs of a column, and keeps track of the row of each value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import bitmap, from_numpy, offsets_from, to_numpy, validity_of
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.declared import Declared

LISTS = {pa.list_(pa.null()).id: False, pa.large_list(pa.null()).id: True}  # Whether each is large.
_VIEWS = [getattr(pa, name) for name in ("list_view", "large_list_view") if hasattr(pa, name)]
_ANY_LIST = {*LISTS, pa.list_(pa.null(), 1).id, *(view(pa.null()).id for view in _VIEWS)}


def is_any_list(kind: pa.DataType) -> bool:
    """Tell whether this is a list of any layout, and not a map."""
    return kind.id in _ANY_LIST


def entries_of(array: pa.Array) -> pa.Array:
    """Return maps as lists of structs, which more of Arrow's functions take. Lists stay lists."""
    if not pa.types.is_map(array.type):
        return array
    kind, buffers = pa.list_(array.values.type), array.buffers()[:2]
    return pa.Array.from_buffers(kind, len(array), buffers, -1, array.offset, [array.values])


def leaf_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values inside any lists."""
    while kind.id in LISTS:
        kind = kind.value_type
    return kind


def lengths_of(lists: pa.Array) -> np.ndarray:
    """Return the length of each list, and 0 for a null."""
    lengths = to_numpy(pc.list_value_length(lists))
    return lengths * validity_of(lists) if lists.null_count else lengths


def flattened(lists: pa.Array) -> pa.Array:
    """Return the values of the lists that are not null, end to end."""
    if lists.null_count == len(lists):  # On which pyarrow 10 may fail.
        return pa.nulls(0, lists.type.value_type)
    return pc.list_flatten(lists)


def cut_like(lists: Sequence[pa.Array], values: Any) -> Iterator[Any]:
    """Cut `values`, which stand for the flattened values of `lists`, into a part for each list."""
    offsets = offsets_from(np.concatenate(list(map(lengths_of, lists)))).tolist()
    return map(values.__getitem__, map(slice, offsets, offsets[1:]))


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
    lengths, inner = lengths_of(column.array), flattened(column.array)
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
    return lists_like(array, with_leaves(flattened(array), convert))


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
