"""A mergeable summary of a feature's numbers."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import to_numpy
from tfx_dataview.statistics.sketches.moments import Moments
from tfx_dataview.statistics.sketches.quantiles import QuantileSketch
from tfx_dataview.statistics.sketches.tally import EMPTY, Tally, combine, count

_TAIL = 64


class Distribution(NamedTuple):
    """All that is known of some numbers. `finite` is an estimate if `rank_error` is not 0."""

    finite: Tally
    moments: Moments
    rank_error: float
    negative_infinities: float
    positive_infinities: float
    nans: float

    def bounds(self) -> tuple[float, float]:
        """Return the least and the greatest value, infinities included; NaN if there is none."""
        ends = [float(value) for value in (*self.finite.values[:1], *self.finite.values[-1:])]
        if self.negative_infinities:
            ends.append(-math.inf)
        if self.positive_infinities:
            ends.append(math.inf)
        return min(ends, default=math.nan), max(ends, default=math.nan)


class NumericSummary:
    """An exact tally that spills into a sketch whenever it has more than `max_distinct` values."""

    def __init__(self, max_distinct: int) -> None:
        self._max_distinct = max_distinct
        self._waiting: list[np.ndarray] = []
        self._waiting_weights: list[np.ndarray] = []
        self._tally = EMPTY
        self._sketch = QuantileSketch()
        self._spilled = Moments()
        self._not_finite = np.zeros(3)  # -inf, inf, NaN

    def add(self, array: pa.Array, weights: np.ndarray | None = None) -> int:
        """Take in values, to be counted at the next `flush`. Return the bytes that they hold."""
        values = to_numpy(array)
        # A copy, because a view would keep the whole batch in memory.
        self._waiting.append(values.astype(_working_type(values.dtype)))
        if weights is not None:
            self._waiting_weights.append(weights)
        return 8 * len(values)

    def flush(self) -> None:
        if not self._waiting:
            return
        values = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        weights = np.concatenate(self._waiting_weights) if self._waiting_weights else None
        tally = count(values, weights)
        self._waiting, self._waiting_weights = [], []
        self._absorb(self._finite(tally))

    def merge(self, other: NumericSummary) -> None:
        self._waiting += other._waiting
        self._waiting_weights += other._waiting_weights
        self._not_finite = self._not_finite + other._not_finite
        if other._spilled.count:
            self._spilled += other._spilled
            self._sketch.merge(other._sketch)
        self._absorb(other._tally)

    def result(self) -> Distribution:
        self.flush()
        moments = self._spilled + Moments.of(self._tally)
        error = self._sketch.error / float(moments.count or 1)
        finite = combine([self._tally, *self._sketch.tallies()])
        return Distribution(finite, moments, error, *self._not_finite.tolist())

    def _finite(self, tally: Tally) -> Tally:
        values, counts = tally.values, tally.counts
        if not len(values) or (math.isfinite(values[0]) and math.isfinite(values[-1])):
            return tally
        kinds = (values == -np.inf, values == np.inf, np.isnan(values))
        self._not_finite = self._not_finite + np.array([counts[kind].sum() for kind in kinds])
        return tally.part(np.isfinite(values))

    def _absorb(self, tally: Tally) -> None:
        self._tally = combine([self._tally, tally])
        if len(self._tally.values) > self._max_distinct:
            # Both ends stay exact: they hold the bounds, and outliers too rare for the sketch.
            tail = min(_TAIL, self._max_distinct // 4)
            middle = self._tally.part(slice(tail, -tail))
            self._spilled += Moments.of(middle)
            self._sketch.add(middle)
            self._tally = self._tally.part(np.r_[:tail, -tail:0])


def _working_type(dtype: np.dtype) -> type:
    if dtype.kind == "f":
        return np.float64 if dtype.itemsize == 8 else np.float32
    return np.uint64 if dtype == np.uint64 else np.int64
