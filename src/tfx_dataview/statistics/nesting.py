"""Takes an Arrow batch apart into features: the lengths of their lists, and their flat values."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import offsets_of, validity_of
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.declared import UNDECLARED, Declared

Path = tuple[str, ...]


class Lists(NamedTuple):
    """One level of nesting. A missing list has length 0."""

    lengths: np.ndarray
    total: int
    num_missing: int
    # Its nulls are the missing lists. None if the missing lists are just the empty ones.
    array: pa.Array | None

    def presence(self) -> np.ndarray:
        return self.lengths > 0 if self.array is None else validity_of(self.array)


class Column(NamedTuple):
    """A feature in one batch."""

    path: Path
    # The levels of the structs around it, and then its own, from the outside in.
    outer: tuple[Lists, ...]
    levels: tuple[Lists, ...]
    values: pa.Array
    declared: Declared = UNDECLARED
    only_rows: np.ndarray | None = None  # If the outermost level has lists for these rows alone.

    def rows(self, num_rows: int) -> np.ndarray:
        """Return the row that each value belongs to."""
        rows = np.arange(num_rows) if self.only_rows is None else self.only_rows
        return spread(rows, self.outer + self.levels)


def spread(figures: np.ndarray, levels: Iterable[Lists]) -> np.ndarray:
    """Repeat a figure for each list so that there is one for each element inside `levels`."""
    for level in levels:
        figures = np.repeat(figures, level.lengths)
    return figures


def names_of(path: Path) -> tuple[str, str]:
    """Return what options may call a feature: with and without the likes of ##SEQUENCE##."""
    marked = len(path) > 1 and path[0].startswith("##")
    return ".".join(path), ".".join(path[marked:])


def is_named(path: Path, names: Container[str]) -> bool:
    return any(name in names for name in names_of(path))


def split_columns(columns: Iterable[Scattered], empty_is_missing: bool) -> Iterator[Column]:
    """Yield each column, and after a struct its fields."""
    for column in columns:
        yield from _split(column, (), empty_is_missing)


def _split(column: Scattered, outer: tuple[Lists, ...], empty_is_missing: bool) -> Iterator[Column]:
    array, levels = column.array, []
    while isinstance(array, pa.ListArray | pa.LargeListArray):
        lists, array = _unnest(array, empty_is_missing)
        levels.append(lists)
    if isinstance(array, pa.NullArray):
        # A feature with no kind: lists of an unknown type, all of them missing.
        levels.append(Lists(np.zeros(len(array), np.int64), 0, len(array), None))
        array = array.slice(0, 0)
    elif not levels:
        # Bare values count as lists of one.
        nulls = array.null_count
        lengths = validity_of(array).view(np.int8)
        levels.append(Lists(lengths, len(array) - nulls, nulls, None))
        array = pc.drop_null(array) if nulls else array
    yield Column(column.path, outer, tuple(levels), array, column.declared, column.rows)
    if isinstance(array, pa.StructArray):
        for field, child in zip(array.type, array.flatten(), strict=True):
            inner = Scattered((*column.path, field.name), child, column.rows, Declared.of(field))
            yield from _split(inner, (*outer, *levels), empty_is_missing)


def _unnest(array: pa.Array, empty_is_missing: bool) -> tuple[Lists, pa.Array]:
    offsets = offsets_of(array)
    lengths = offsets[1:] - offsets[:-1]
    inner = pc.list_flatten(array) if array.null_count else array.values[offsets[0] : offsets[-1]]
    if len(inner) != offsets[-1] - offsets[0]:  # Arrow lets a null list cover values.
        lengths = lengths * validity_of(array)
    if empty_is_missing:
        return Lists(lengths, len(inner), len(array) - int(np.count_nonzero(lengths)), None), inner
    return Lists(lengths, len(inner), array.null_count, array), inner
