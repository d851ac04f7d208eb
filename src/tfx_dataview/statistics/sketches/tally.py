"""Numbers as their distinct values in order, each with how often it occurs."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, to_numpy

_PROBE = 256


class Tally:
    """Sorted values, NaNs last. Counts are floats, so that they can be weights. Never changed."""

    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        self.values = values
        self.counts = counts
        self._below: np.ndarray | None = None

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, np.ndarray]]:
        return Tally, (self.values, self.counts)

    @property
    def below(self) -> np.ndarray:
        """The count below each value, and then the whole count."""
        if self._below is None:
            below = np.zeros(len(self.counts) + 1)
            self.counts.cumsum(out=below[1:])
            self._below = below
        return self._below

    def part(self, where: slice | np.ndarray) -> Tally:
        return Tally(self.values[where], self.counts[where])

    def places(self, shares: np.ndarray) -> np.ndarray:
        """Find, for each share, the first value with more than that share at or below it."""
        # Without the nudge, rounding decides which side of a whole rank a share falls on.
        return self.below[1:-1].searchsorted(shares * (self.below[-1] * (1 + 1e-14)), "right")

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return self.values[self.places(shares)]


EMPTY = Tally(np.empty(0), np.empty(0))


def count(values: np.ndarray, weights: np.ndarray | None = None) -> Tally:
    """Tally values, of which there is at least one, in the fastest way for their kind.

    A value whose weights are all 0 is left out.
    """
    if values.dtype.kind != "f":
        low = values.min()
        if int(values.max()) - int(low) < 2 * len(values) + 1024:
            counts = np.bincount((values - low).view(np.int64), weights)
            seen = counts.nonzero()[0]
            return Tally(seen.astype(values.dtype) + low, counts[seen].astype(float))
    repeats = len(values) > 8 * _PROBE and len(set(values[:_PROBE].tolist())) < 0.9 * _PROBE
    if weights is not None:
        if repeats:
            encoded = pc.dictionary_encode(from_numpy(values))
            values = to_numpy(encoded.dictionary)
            weights = np.bincount(to_numpy(encoded.indices), weights)
        return weigh(values[weights > 0], weights[weights > 0])
    if repeats:
        hashed = pc.value_counts(from_numpy(values))
        return weigh(to_numpy(hashed.field(0)), to_numpy(hashed.field(1)).astype(float))
    values = np.sort(values)
    edges = _run_edges(values)
    return Tally(values[edges[:-1]], np.subtract(edges[1:], edges[:-1], dtype=float))


def weigh(values: np.ndarray, weights: np.ndarray) -> Tally:
    """Tally values that each count as much as their weight."""
    order = np.argsort(values, kind="stable")  # This kind merges sorted runs in linear time.
    values, weights = values[order], weights[order]
    starts = _run_edges(values)[:-1]
    if len(starts) == len(values):
        return Tally(values, weights)
    return Tally(values[starts], np.add.reduceat(weights, starts))


def combine(tallies: Iterable[Tally]) -> Tally:
    """Return one tally of all that `tallies` hold."""
    filled = [tally for tally in tallies if len(tally.values)]
    if len(filled) < 2:
        return filled[0] if filled else EMPTY
    values = np.concatenate([tally.values for tally in filled])
    return weigh(values, np.concatenate([tally.counts for tally in filled]))


def steps(totals: np.ndarray) -> np.ndarray:
    """Undo a cumulative sum. `np.diff` with `prepend` takes ten times as long on short arrays."""
    result = totals.copy()
    result[1:] -= totals[:-1]
    return result


def _run_edges(values: np.ndarray) -> np.ndarray:
    """Return where each run of equal values starts, and where the last one ends."""
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]
