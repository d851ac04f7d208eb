"""Mergeable summaries of a feature's strings or categories."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, from_numpy, offsets_of, to_bytes, to_numpy
from tfx_dataview.records.utf8 import invalid_utf8
from tfx_dataview.statistics.sketches.distinct import Distinct
from tfx_dataview.statistics.summaries import text

# A hash table of more values than this falls out of the processor's cache.
_AT_ONCE = 1 << 17


class SizeSummary:
    """The sizes of strings, in bytes."""

    def __init__(self) -> None:
        self.count = 0
        self.total = 0
        self.least: float = math.inf
        self.most = 0

    def add(self, array: pa.Array, weights: np.ndarray | None = None) -> int:
        offsets = offsets_of(array)
        sizes = offsets[1:] - offsets[:-1]
        self.count += len(sizes)
        self.total += int(offsets[-1] - offsets[0])
        self.least = min(self.least, int(sizes.min()))
        self.most = max(self.most, int(sizes.max()))
        return 0

    def flush(self) -> None:
        """Nothing waits."""

    def merge(self, other: SizeSummary) -> None:
        self.count += other.count
        self.total += other.total
        self.least = min(self.least, other.least)
        self.most = max(self.most, other.most)

    @property
    def mean(self) -> float:
        return self.total / (self.count or 1)


class _Counted(NamedTuple):
    values: pa.Array
    # How often each value was seen since it was last dropped, and its Misra-Gries counter.
    counts: np.ndarray
    scores: np.ndarray

    def take(self, places: np.ndarray) -> _Counted:
        values = pc.take(self.values, from_numpy(places))
        return _Counted(values, self.counts[places], self.scores[places])


class StringSummary:
    """Exact counts of up to `capacity` values, and past that a Misra-Gries sketch.

    A count is then too low by at most `error`, which is at most the total / (capacity + 1). The
    sketch stays full even if no value repeats: from a short list of values, SchemaGen would infer
    that there are no others.
    """

    def __init__(self, capacity: int) -> None:
        self.sizes = SizeSummary()
        self._num_invalid = 0
        self.error = 0.0
        self._capacity = capacity
        self._waiting: list[pa.Array] = []
        self._waiting_weights: list[np.ndarray] = []
        self._counted = _Counted(from_bytes([]), np.empty(0), np.empty(0))
        self._dropped: Distinct | None = None

    def add(self, array: pa.Array, weights: np.ndarray | None = None) -> int:
        """Take in values, to be counted at the next `flush`. Return the bytes that they hold."""
        array = text.as_binary(array)
        self.sizes.add(array)
        if self.sizes.most > text.LONGEST_KEPT:
            array = text.shorten(array)
        # A copy, because a slice would keep the whole batch in memory.
        array = pa.concat_arrays([array])
        self._waiting.append(array)
        if weights is not None:
            self._waiting_weights.append(weights)
        return array.get_total_buffer_size()

    def flush(self) -> None:
        if self._waiting:
            waiting, weights = self._waiting, self._waiting_weights
            self._waiting, self._waiting_weights = [], []
            if weights:
                self._absorb(waiting, np.concatenate(weights))
                return
            values = pa.chunked_array(waiting)
            step = max(_AT_ONCE, 2 * self._capacity)
            for start in range(0, len(values), step):
                self._absorb(values.slice(start, step).chunks, None)

    def merge(self, other: StringSummary) -> None:
        self.sizes.merge(other.sizes)
        self._num_invalid += other._num_invalid
        self.error += other.error
        self._waiting += other._waiting
        self._waiting_weights += other._waiting_weights
        if other._dropped is not None:
            self._dropped_values().merge(other._dropped)
        if len(other._counted.values):
            self._absorb([other._counted.values], other._counted.counts, other._counted.scores)

    @property
    def num_invalid(self) -> int:
        """How many values are not UTF-8."""
        self.flush()
        return self._num_invalid

    @property
    def is_estimate(self) -> bool:
        self.flush()
        return self._dropped is not None

    def num_distinct(self) -> int:
        if not self.is_estimate:
            return len(self._counted.values)
        seen = self._dropped_values()
        seen.add(self._counted.values)  # Adding a value twice changes nothing.
        return min(max(seen.estimate(), self._capacity + 1), self.sizes.count)

    def top(self, limit: int) -> list[tuple[bytes, float]]:
        """Return the most frequent values with their counts. Of equals, the greater is first."""
        self.flush()
        values, counts, _ = self._counted
        table = pa.Table.from_arrays([from_numpy(counts), values], ["count", "value"])
        order = pc.sort_indices(table, [("count", "descending"), ("value", "descending")])
        best = self._counted.take(to_numpy(order)[:limit])
        pairs = zip(to_bytes(best.values), best.counts.tolist(), strict=True)
        return [(value, count) for value, count in pairs if count]

    def _absorb(
        self, arrays: list[pa.Array], counts: np.ndarray | None, scores: np.ndarray | None = None
    ) -> None:
        old = self._counted
        # Arrow numbers values in the order it meets them, so the known ones keep their places.
        everything = pa.chunked_array([old.values, *arrays])
        known = len(old.values)
        if counts is None:
            hashed = pc.value_counts(everything)
            values, counts = hashed.field(0), to_numpy(hashed.field(1)).astype(float)
            counts[:known] -= 1
            if (invalid := invalid_utf8(values)) is not None:
                self._num_invalid += int(counts[invalid].sum())
        else:
            encoded = pc.dictionary_encode(pa.concat_arrays(everything.chunks))
            values, places = encoded.dictionary, to_numpy(encoded.indices)[known:]
            counts = np.bincount(places, counts, len(values))
            scores = None if scores is None else np.bincount(places, scores, len(values))
        scores = counts.copy() if scores is None else scores
        counts[:known] += old.counts
        scores[:known] += old.scores
        self._counted = _Counted(values, counts, scores)
        if len(values) > self._capacity:
            self._prune()

    def _prune(self) -> None:
        counted = self._counted
        self._dropped_values().add(counted.values)
        # Stable, so that among equal scores the values with a count behind them stay.
        order = np.argsort(-counted.scores, kind="stable")
        floor = float(counted.scores[order[self._capacity]])
        kept = counted.take(order[: self._capacity])
        self._counted = kept._replace(scores=kept.scores - floor)
        self.error += floor

    def _dropped_values(self) -> Distinct:
        if self._dropped is None:
            self._dropped = Distinct()
        return self._dropped
