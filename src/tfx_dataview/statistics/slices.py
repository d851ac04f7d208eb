"""Finds the rows of a batch that belong to each slice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, offsets_from, to_numpy, validity_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.records.columns import Scattered
from tfx_dataview.statistics.nesting import Column, is_named
from tfx_dataview.statistics.summaries.text import as_binary, shorten

MAX_SLICES = 1000

# Pairs of a feature's name and its value.
SliceKey = tuple[tuple[str, bytes], ...]


def slice_name(key: SliceKey) -> str:
    """Return the name that TFDV gives the slice."""
    return "_".join(f"{name}_{value.decode(errors='backslashreplace')}" for name, value in key)


def too_many_slices(slice_by: object) -> ArgumentError:
    return ArgumentError(
        f"slice_by={slice_by!r} gives more than {MAX_SLICES:,} slices. "
        "Slice by features with fewer distinct values."
    )


def find_slices(
    columns: Sequence[Column], num_rows: int, slice_by: Sequence[str | Sequence[str]]
) -> Iterator[tuple[SliceKey, np.ndarray]]:
    """Yield each slice with its rows. A row with several values is once in the slice of each."""
    crosses = {(item,) if isinstance(item, str) else tuple(sorted(item)) for item in slice_by}
    for cross in crosses:
        slices: dict[SliceKey, np.ndarray] = {(): np.arange(num_rows)}
        for name in cross:
            found = [c for c in columns if len(c.values) and is_named(c.path, [name])]
            slices = _divide(slices, name, found[0], num_rows) if found else {}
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
    slices: dict[SliceKey, np.ndarray], name: str, column: Column, num_rows: int
) -> dict[SliceKey, np.ndarray]:
    if pa.types.is_floating(column.values.type) or pa.types.is_struct(column.values.type):
        raise ArgumentError(
            f"slice_by names {name!r}, which holds {column.values.type}. "
            "Slices need a feature of strings or integers."
        )
    encoded = pc.dictionary_encode(as_binary(pc.drop_null(column.values)))
    labels = shorten(encoded.dictionary).to_pylist()
    rows = column.rows(num_rows)[validity_of(column.values)]
    # Sorted by value and then by row, with each pair once.
    pairs = np.unique(to_numpy(encoded.indices).astype(np.int64) * num_rows + rows)
    codes, rows = np.divmod(pairs, num_rows)
    divided = {}
    for key, members in slices.items():
        inside = np.isin(rows, members) if key else slice(None)
        present, starts = np.unique(codes[inside], return_index=True)
        for code, part in zip(present, np.split(rows[inside], starts[1:]), strict=False):
            longer = (*key, (name, labels[code]))
            divided[longer] = part
    return divided
