"""Sums, extremes, moments and quantiles.

TFT's graph reduces each batch in the type of its values, so its rounding and overflow depend on the
size of a batch. These take the values themselves, and reduce them in 64 bits. The total then passes
through TFT's own combiner, which gives it TFT's types and shapes, and TFT's answers for no data.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from tfx_bsl.sketches import QuantilesSketch

from tfx_dataview.transform.analyzer import Analyzer, State


class _Dense:
    def __init__(self, values: np.ndarray, per_element: bool) -> None:
        self.values = values
        self._axis = 0 if per_element else None

    def reduce(self, how: np.ufunc, values: np.ndarray, start: Any) -> np.ndarray:
        return how.reduce(values, self._axis, initial=start)

    def beside_each(self, totals: np.ndarray) -> np.ndarray:
        return totals


class _Sparse:
    def __init__(self, indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> None:
        self.values = values
        self._shape = tuple(shape[1:])
        self._elements = np.zeros(len(values), np.int64)
        if len(values) and self._shape:
            self._elements = np.ravel_multi_index(tuple(indices.T[1:]), self._shape)

    def reduce(self, how: np.ufunc, values: np.ndarray, start: Any) -> np.ndarray:
        totals = np.full(self._shape, start, values.dtype)
        how.at(totals.reshape(-1), self._elements, values)
        return totals

    def beside_each(self, totals: np.ndarray) -> np.ndarray:
        return totals.reshape(-1)[self._elements]


class _Reduction(Analyzer):
    """Takes one dense tensor, or the indices, values and shape of a sparse one."""

    def __init__(self, combiner: Any, per_element: bool, is_sparse: bool) -> None:
        self.recipe = f"{type(self).__name__} {per_element} {is_sparse}"
        self._combiner = combiner
        self._per_element = per_element
        self._is_sparse = is_sparse
        self._totals: State = []

    def add(self, *values: Any) -> None:
        batch = _Sparse(*values) if self._is_sparse else _Dense(values[0], self._per_element)
        with np.errstate(all="ignore"):
            self.merge(self._of_batch(batch))

    def state(self) -> State:
        return self._totals

    def merge(self, state: State) -> None:
        if self._totals and state:
            # Sparse batches differ in width, each being as wide as its longest row.
            shape = np.maximum(np.shape(self._totals[0]), np.shape(state[0]))
            both = ([self._widened(each, shape) for each in s] for s in (self._totals, state))
            with np.errstate(all="ignore"):
                state = self._merged(*both)
        self._totals = [np.asarray(each) for each in state or self._totals]

    def results(self, folder: str) -> list[Any]:
        combiner = self._combiner
        parts = [combiner.create_accumulator()]
        with np.errstate(all="ignore"):
            if self._totals:
                parts.append(combiner.add_input(combiner.create_accumulator(), self._for_tft()))
            return list(combiner.extract_output(combiner.merge_accumulators(parts)))

    def _widened(self, totals: np.ndarray, shape: np.ndarray) -> np.ndarray:
        if totals.shape == tuple(shape):
            return totals
        wide = np.full(shape, self._start(totals.dtype), totals.dtype)
        wide[tuple(map(slice, totals.shape))] = totals
        return wide

    def _start(self, dtype: np.dtype) -> Any:
        return 0

    def _for_tft(self) -> State:
        return self._totals

    def _of_batch(self, batch: _Dense | _Sparse) -> State:
        raise NotImplementedError

    def _merged(self, one: State, other: State) -> State:
        raise NotImplementedError


class Sum(_Reduction):
    """`tft.sum` and `tft.size`."""

    def _of_batch(self, batch: _Dense | _Sparse) -> State:
        return [batch.reduce(np.add, batch.values.astype(f"{batch.values.dtype.kind}8"), 0)]

    def _merged(self, one: State, other: State) -> State:
        return [one[0] + other[0]]


class Extremes(_Reduction):
    """`tft.min` and `tft.max`, which TFT keeps as the maxima of -x and of x.

    As in TFT, NaN is the result where it occurs, except in a sparse tensor taken per element.
    """

    def _of_batch(self, batch: _Dense | _Sparse) -> State:
        start = self._start(batch.values.dtype)
        return [batch.reduce(self._larger, x, start) for x in (0 - batch.values, batch.values)]

    def _merged(self, one: State, other: State) -> State:
        return [self._larger(a, b) for a, b in zip(one, other, strict=True)]

    @property
    def _larger(self) -> np.ufunc:
        return np.fmax if self._is_sparse else np.maximum

    def _start(self, dtype: np.dtype) -> Any:
        if dtype.kind == "f":
            return np.nan if self._is_sparse else -np.inf
        return np.iinfo(dtype).min + self._is_sparse


class Moments(_Reduction):
    """`tft.mean` and `tft.var` of the finite values: their count, mean and squared deviations."""

    def _of_batch(self, batch: _Dense | _Sparse) -> State:
        is_finite = np.isfinite(batch.values)
        values = np.where(is_finite, batch.values, 0).astype(np.float64)
        count = batch.reduce(np.add, is_finite.astype(np.int64), 0)
        mean = batch.reduce(np.add, values, 0) / np.maximum(count, 1)
        deviations = np.where(is_finite, values - batch.beside_each(mean), 0)
        return [count, mean, batch.reduce(np.add, deviations * deviations, 0)]

    def _merged(self, one: State, other: State) -> State:
        count, step = one[0] + other[0], other[1] - one[1]
        share = other[0] / np.maximum(count, 1)
        return [count, one[1] + share * step, one[2] + other[2] + one[0] * share * step * step]

    def _for_tft(self) -> State:
        count, mean, squares = self._totals
        return [count, mean, squares / np.maximum(count, 1), np.zeros(())]


class Quantiles(Analyzer):
    """`tft.quantiles`, in the sketch that TFT uses, which takes a batch at a time already."""

    def __init__(self, combiner: Any) -> None:
        self._combiner = combiner
        self._sketch = combiner.create_accumulator()
        # Even an empty sketch holds its epsilon and its number of elements.
        self.recipe = f"Quantiles {combiner.create_accumulator().__getstate__().hex()}"

    def add(self, *values: Any) -> None:
        self._combiner.add_input(self._sketch, values)

    def state(self) -> State:
        return [np.frombuffer(self._combiner.compact(self._sketch).__getstate__(), np.uint8)]

    def merge(self, state: State) -> None:
        other = QuantilesSketch.__new__(QuantilesSketch)  # As pickle would, with no pickle stored.
        other.__setstate__(state[0].tobytes())
        self._sketch.Merge(other)

    def results(self, folder: str) -> list[Any]:
        return self._combiner.extract_output(self._sketch)
