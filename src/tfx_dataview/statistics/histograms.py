"""Histograms of a tally."""

from __future__ import annotations

import math

import numpy as np
from tensorflow_metadata.proto.v0.statistics_pb2 import Histogram

from tfx_dataview.statistics.tally import Tally


def write_buckets(edges: np.ndarray, counts: np.ndarray, out: Histogram) -> None:
    ends = edges.astype(float).tolist()
    for low, high, count in zip(ends, ends[1:], counts.tolist(), strict=False):
        out.buckets.add(low_value=low, high_value=high, sample_count=count)


def even_edges(low: float, high: float, buckets: int) -> np.ndarray:
    if math.isfinite(high - low):
        return np.linspace(low, high, buckets + 1)
    return np.linspace(low / 2, high / 2, buckets + 1) * 2


def counts_between(tally: Tally, edges: np.ndarray) -> np.ndarray:
    """Count as NumPy does: a bucket holds its low edge, and the last one both edges."""
    starts = np.searchsorted(tally.values.astype(float), edges[1:-1], "left")
    below = np.concatenate([[0], np.cumsum(tally.counts)])
    return np.diff(below[np.concatenate([[0], starts, [-1]]).astype(int)])


def write_standard(tally: Tally, buckets: int, out: Histogram) -> None:
    """Add buckets of equal width, or a single one if all values are the same."""
    out.type = Histogram.STANDARD
    if len(tally.values):
        low, high = float(tally.values[0]), float(tally.values[-1])
        edges = even_edges(low, high, buckets if low < high else 1)
        write_buckets(edges, counts_between(tally, edges), out)


def write_quantiles(tally: Tally, buckets: int, out: Histogram) -> None:
    """Add buckets whose edges are values. As in TFDV, those that end alike share their count."""
    out.type = Histogram.QUANTILES
    if len(tally.values):
        edges = tally.quantiles(np.arange(buckets + 1) / buckets)
        edges[0] = tally.values[0]
        highs, group, sizes = np.unique(edges[1:], return_inverse=True, return_counts=True)
        upto = np.cumsum(tally.counts)[np.searchsorted(tally.values, highs)]
        write_buckets(edges, (np.diff(upto, prepend=0) / sizes)[group], out)
