"""Finds the rows of a batch that belong to each slice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, offsets_from, to_numpy
from tfx_dataview.errors import ArgumentError
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.nesting import rows_of, unnested
from tfx_dataview.statistics.names import called, is_named
from tfx_dataview.statistics.text import encoded, labels_of
from tfx_dataview.wording import argument

MAX_SLICES = 1000

# Pairs of a feature's name and its value.
SliceKey = tuple[tuple[str, bytes], ...]


def slice_name(key: SliceKey) -> str:
    """Return the name that TFDV gives the slice."""
    return "_".join(f"{name}_{value.decode(errors='backslashreplace')}" for name, value in key)


def time_label(seconds: bytes) -> bytes:
    """Return ISO 8601 in UTC, and for midnight only the date, as a partition has it."""
    return np.datetime_as_string(np.datetime64(int(seconds), "s"), "auto").encode()


def too_many_slices(slice_by: Sequence[str | Sequence[str]]) -> ArgumentError:
    named = ", ".join(repr(each if isinstance(each, str) else ",".join(each)) for each in slice_by)
    return ArgumentError(
        argument("slice_by") + f" names {named}, which gives more than {MAX_SLICES:,} slices. "
        "Slice by features with fewer distinct values."
    )


def find_slices(
    columns: Sequence[Scattered], num_rows: int, slice_by: Sequence[str | Sequence[str]]
) -> Iterator[tuple[SliceKey, np.ndarray]]:
    """Yield each slice with its rows. A row with several values is once in the slice of each."""
    crosses = {(item,) if isinstance(item, str) else tuple(sorted(item)) for item in slice_by}
    for cross in crosses:
        slices: dict[SliceKey, np.ndarray] = {(): np.arange(num_rows)}
        for name in cross:
            named = map(unnested, called(columns, name))
            found = [column for column in named if len(column.array)]
            slices = _divide(slices, name, found[0]) if found else {}
            if len(slices) > MAX_SLICES:
                raise too_many_slices(slice_by)
        yield from slices.items()


def deal_out(
    columns: Sequence[Scattered], num_rows: int, slices: Sequence[np.ndarray]
) -> list[list[Scattered]]:
    """Return the columns of each slice's rows. Each column is copied once, for all of them."""
    dealt: list[list[Scattered]] = [[] for _ in slices]
    if not slices:
        return dealt
    # The slices' rows lie end to end. A row has one place there for each slice that it is in.
    rows, edges = np.concatenate(slices), offsets_from(np.array([len(each) for each in slices]))
    if any(column.rows is not None for column in columns):
        places_by_row = np.argsort(rows, kind="stable")
        counts = np.bincount(rows, minlength=num_rows)
        ends = counts.cumsum()
    for column in columns:
        entries, places, cuts = rows, None, edges
        if column.rows is not None:
            own = counts[column.rows]
            entries = np.repeat(np.arange(len(own)), own)
            shifts = ends[column.rows] - own.cumsum()
            places = places_by_row[np.arange(len(entries)) + shifts[entries]]
            order = np.argsort(places)
            entries, places = entries[order], places[order]
            cuts = places.searchsorted(edges)
        taken, bounds = pc.take(column.array, from_numpy(entries)), cuts.tolist()
        for number in np.flatnonzero(np.diff(cuts)).tolist():
            part = slice(bounds[number], bounds[number + 1])
            kept = None if places is None else places[part] - edges[number]
            dealt[number].append(Scattered(column.path, taken[part], kept, column.declared))
    return dealt


def _divide(
    slices: dict[SliceKey, np.ndarray], name: str, column: Scattered
) -> dict[SliceKey, np.ndarray]:
    # Slices by a Timestamp's `.seconds` keep their numbers, as in TFDV.
    is_number = pa.types.is_integer(column.array.type) and is_named(column.path, [name])
    is_time = column.declared.is_timestamp and not is_number
    if is_time:
        seconds = np.floor(to_numpy(column.array)).clip(-(2.0**62), 2.0**62).astype(np.int64)
        column = column._replace(array=from_numpy(seconds))
    if pa.types.is_floating(column.array.type) or pa.types.is_struct(column.array.type):
        raise ArgumentError(
            argument("slice_by") + f" names {name!r}, which holds {column.array.type}. "
            "Slices need a feature of strings, integers or dates."
        )
    distinct, places = encoded(column.array)
    if len(distinct) > MAX_SLICES:
        raise too_many_slices((name,))
    labels = list(map(time_label, labels_of(distinct))) if is_time else labels_of(distinct)
    # Sorted by value and then by row, with each pair once.
    order = np.argsort(places.astype(np.int16), kind="stable")
    codes, rows = places[order], rows_of(column)[order]
    is_new = np.concatenate([[True], (codes[1:] != codes[:-1]) | (rows[1:] != rows[:-1])])
    codes, rows = codes[is_new], rows[is_new]
    divided = {}
    for key, members in slices.items():
        inside = np.isin(rows, members) if key else slice(None)
        starts = np.flatnonzero(np.diff(codes[inside], prepend=-1))
        for code, part in zip(
            codes[inside][starts], np.split(rows[inside], starts[1:]), strict=False
        ):
            longer = (*key, (name, labels[code]))
            divided[longer] = part
    return divided
