"""Numbers as their distinct values in order, each with how often it occurs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfx_dataview.statistics.buffers import from_numpy, to_numpy

_PROBE = 256


class Tally(NamedTuple):
    """Sorted values, NaNs last. Counts are floats, so that they can be weights. Never changed."""

    values: np.ndarray
    counts: np.ndarray

    def part(self, where: slice | np.ndarray) -> Tally:
        return Tally(self.values[where], self.counts[where])

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Return, for each share, the first value with more than that share at or below it."""
        below = np.cumsum(self.counts)
        # Without the nudge, rounding decides which side of a whole rank a share falls on.
        ranks = shares * (below[-1] * (1 + 1e-14))
        return self.values[np.minimum(np.searchsorted(below, ranks, "right"), len(below) - 1)]


EMPTY = Tally(np.empty(0), np.empty(0))


def count(values: np.ndarray) -> Tally:
    """Tally values, of which there is at least one, in the fastest way for their kind."""
    if values.dtype.kind != "f":
        low = values.min()
        if int(values.max()) - int(low) < 2 * len(values) + 1024:
            counts = np.bincount((values - low).view(np.int64))
            seen = np.flatnonzero(counts)
            return Tally(seen.astype(values.dtype) + low, counts[seen].astype(float))
    if len(values) > 8 * _PROBE and len(set(values[:_PROBE].tolist())) < 0.9 * _PROBE:
        hashed = from_numpy(values).value_counts()
        return weigh(to_numpy(hashed.field(0)), to_numpy(hashed.field(1)).astype(float))
    values = np.sort(values)
    starts = _run_starts(values)
    return Tally(values[starts], np.diff(starts, append=len(values)).astype(float))


def weigh(values: np.ndarray, weights: np.ndarray) -> Tally:
    """Tally values that each count as much as their weight."""
    order = np.argsort(values, kind="stable")  # This kind merges sorted runs in linear time.
    values, weights = values[order], weights[order]
    starts = _run_starts(values)
    if len(starts) == len(values):
        return Tally(values, weights)
    return Tally(values[starts], np.add.reduceat(weights, starts))


def combine(tallies: Iterable[Tally]) -> Tally:
    """Return one tally of all that `tallies` hold."""
    filled = [tally for tally in tallies if len(tally.values)]
    if len(filled) < 2:
        return filled[0] if filled else EMPTY
    return weigh(*(np.concatenate(arrays) for arrays in zip(*filled, strict=True)))


def _run_starts(values: np.ndarray) -> np.ndarray:
    new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=new[1:])
    return np.flatnonzero(new)
