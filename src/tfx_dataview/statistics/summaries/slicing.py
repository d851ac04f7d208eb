"""A few figures of every feature in each of a few slices, which show a fault within one platform.

The figures lie with the features. This says which slices there are, and puts the rows in them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, to_numpy
from tfx_dataview.kernel.features import padded
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.nesting import leaf_type, rows_of, unnested
from tfx_dataview.statistics.names import is_named
from tfx_dataview.statistics.slices import MAX_SLICES
from tfx_dataview.statistics.summaries.features import FeatureSummary
from tfx_dataview.statistics.text import encoded, labels_of

# Where none are named: how many features slice, and the most values that one of them may have.
# Integers get fewer, since with more they are usually counts or hours, and not codes.
_CHOSEN, _MOST_TEXTS, _MOST_CODES = 8, 64, 12
_PROBE = 512

Slice = tuple[str, str]  # The name of a feature, and one of its values.


class Slicing:
    """The slices, in the order of the features' figures, and how many rows each has.

    Args:
        named: The features to slice by. If there are none, the first rows choose some.
    """

    def __init__(self, named: Sequence[str] = ()) -> None:
        self.named = tuple(named)
        # The most values of each feature that slices. None until there have been rows.
        self.limits: dict[str, int] | None = None
        self.places: dict[Slice, int] = {}
        self.rows = np.zeros(0)

    def groups(
        self, columns: Sequence[Scattered], num_rows: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Count rows. Return each row's group, and for each group its slice by each feature."""
        if not num_rows:
            return None
        if self.limits is None:
            self.limits = {} if self.named else _chosen(columns, num_rows)
        found = []
        for column in columns if self.limits or self.named else ():
            name = ".".join(column.path)
            if is_named(column.path, self.named) and _is_discrete(column):
                self.limits.setdefault(name, MAX_SLICES)
            if (
                self.limits.get(name)
                and (places := self._places(name, column, num_rows)) is not None
            ):
                found.append(places)
        if not found:
            return None
        joint, bound = np.zeros(num_rows, np.int64), 1
        for places in found:
            if bound > 2**40:
                joint, bound = _numbered(joint).astype(np.int64), num_rows
            joint, bound = joint * (len(self.places) + 1) + places, bound * (len(self.places) + 1)
        groups = _numbered(joint)
        sizes = np.bincount(groups)
        members = np.empty(len(sizes), np.int64)
        members[groups] = np.arange(num_rows)
        slices = np.stack([places[members] for places in found], axis=1)
        counted = np.bincount(slices.ravel() + 1, sizes.repeat(len(found)), len(self.places) + 1)
        self.rows = _longer(self.rows, len(self.places)) + counted[1:]
        return groups, slices

    def merge(self, other: Slicing, pairs: Iterable[tuple[FeatureSummary, FeatureSummary]]) -> None:
        """Take in `other`, and the figures of its features. Only what both slice by is complete."""
        if other.limits is None:
            return
        if self.limits is None:
            self.named, self.limits = other.named, dict(other.limits)
        is_alike = bool(self.named) and self.named == other.named  # Then absent means no rows.
        for name in self.limits.keys() | other.limits.keys():
            limits = (each.get(name, MAX_SLICES * is_alike) for each in (self.limits, other.limits))
            self.limits[name] = min(limits)
        own = np.array([self.places.setdefault(key, len(self.places)) for key in other.places], int)
        self.rows = _longer(self.rows, len(self.places))
        self.rows[own[: len(other.rows)]] += other.rows
        for mine, theirs in pairs:
            if theirs.by_slice is not None:
                mine.by_slice = padded(mine.by_slice, len(self.places))
                mine.by_slice[own[: len(theirs.by_slice)]] += theirs.by_slice
        for name, _ in self.places:
            self._keep_limit(name)

    def finish(self, features: Iterable[FeatureSummary]) -> None:
        """Forget the features that turned out to have too many values, and sort the slices."""
        limits = self.limits or {}
        kept = sorted(key for key in self.places if limits.get(key[0]))
        order = [self.places[key] for key in kept]
        for feature in features:
            if feature.by_slice is not None:
                feature.by_slice = padded(feature.by_slice, len(self.places))[order]
        self.rows = _longer(self.rows, len(self.places))[order]
        self.places = {key: place for place, key in enumerate(kept)}

    def _places(self, name: str, column: Scattered, num_rows: int) -> np.ndarray | None:
        """Return the slice of each row, or -1. A row with several values goes by its first."""
        assert self.limits is not None
        values = unnested(column)
        if not len(values.array):
            return None
        distinct, codes = encoded(values.array)
        if len(distinct) > self.limits[name]:
            self.limits[name] = 0
            return None
        keys = ((name, _title(value, column)) for value in labels_of(distinct))
        own = np.array([self.places.setdefault(key, len(self.places)) for key in keys], np.int32)
        self._keep_limit(name)
        if values.rows is None and len(codes) == num_rows:
            return own[codes]
        places = np.full(num_rows, -1, np.int32)
        places[rows_of(values)[::-1]] = own[codes[::-1]]
        return places

    def _keep_limit(self, name: str) -> None:
        if self.limits and sum(key[0] == name for key in self.places) > self.limits.get(name, 0):
            self.limits[name] = 0


def _chosen(columns: Sequence[Scattered], num_rows: int) -> dict[str, int]:
    """Choose by type and then by name, so that the order of the rows hardly matters."""
    candidates = [
        (_is_number(column), ".".join(column.path), column)
        for column in columns
        if 2 * len(column.array) > num_rows and _is_discrete(column)
    ]
    limits: dict[str, int] = {}
    for is_number, name, column in sorted(candidates, key=lambda each: each[:2]):
        limit = _MOST_CODES if is_number else _MOST_TEXTS
        first = unnested(Scattered(column.path, column.array[:_PROBE]))
        if len(column.array) > num_rows or (np.diff(rows_of(first)) == 0).any():
            continue
        is_few = 0 < len(encoded(first.array)[0]) <= min(limit, len(first.array) / 2)
        if is_few and len(encoded(unnested(column).array)[0]) <= limit:
            limits[name] = limit
        if len(limits) == _CHOSEN:
            break
    return limits


def _is_discrete(column: Scattered) -> bool:
    kind, declared = leaf_type(column.array.type), column.declared
    is_other = pa.types.is_floating(kind) or pa.types.is_nested(kind) or pa.types.is_null(kind)
    return not (is_other or declared.is_timestamp or (declared.in_map and declared.key is None))


def _is_number(column: Scattered) -> bool:
    return pa.types.is_integer(leaf_type(column.array.type)) and not column.declared.names


def _title(value: bytes, column: Scattered) -> str:
    text = value.decode(errors="backslashreplace")
    return column.declared.names.get(int(text), text) if column.declared.names else text


def _numbered(codes: np.ndarray) -> np.ndarray:
    return to_numpy(pc.dictionary_encode(from_numpy(codes)).indices)


def _longer(counts: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([counts, np.zeros(size - len(counts))])
