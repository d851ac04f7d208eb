"""An estimate of how many distinct strings there are, from the least of their hashes."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import bytes_of, offsets_of
from tfx_dataview.kernel.hashing import hashes

_KEPT = 16384  # The standard error is 1 / sqrt(_KEPT).
_HASHES = 1 << 64


class Distinct:
    """A sketch of the k minimum values. Order and repeats change nothing, and merging is exact."""

    def __init__(self) -> None:
        self._least = np.empty(0, np.uint64)

    def add(self, strings: pa.Array) -> None:
        """Take in a binary array with no nulls."""
        offsets = offsets_of(strings).astype(np.int64, copy=False)
        if len(self._least) < _KEPT and len(strings) > 2 * _KEPT:
            self.add(strings[: 2 * _KEPT])  # So that few of the rest have to be sorted.
        most = int(self._least[-1]) if len(self._least) == _KEPT else _HASHES - 1
        self._keep(hashes(bytes_of(strings), offsets, most))

    def merge(self, other: Distinct) -> None:
        self._keep(other._least)

    def estimate(self) -> int:
        if len(self._least) < _KEPT:
            return len(self._least)
        return (_KEPT - 1) * _HASHES // int(self._least[-1])

    def _keep(self, more: np.ndarray) -> None:
        # A stable sort merges two sorted runs in one pass, where np.union1d would start afresh.
        both = np.sort(np.concatenate([self._least, np.sort(more)]), kind="stable")
        is_new = np.ones(len(both), bool)
        is_new[1:] = both[1:] != both[:-1]
        self._least = both[is_new][:_KEPT].copy()
