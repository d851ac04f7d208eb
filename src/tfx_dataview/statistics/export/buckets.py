"""Histograms of a tally."""

from __future__ import annotations

import math

import numpy as np
from tensorflow_metadata.proto.v0.statistics_pb2 import Histogram

from tfx_dataview.statistics.sketches.tally import Tally, steps

# A bucket on the wire: its tag and length, and three doubles with a tag each.
_BUCKET = np.dtype(
    {
        "names": ["low", "high", "count"],
        "formats": ["<f8"] * 3,
        "offsets": [3, 12, 21],
        "itemsize": 29,
    }
)
_ONE_BUCKET = Histogram(buckets=[{"low_value": 1, "high_value": 1, "sample_count": 1}])
_BUCKET_BYTES = _ONE_BUCKET.SerializeToString()


def write_buckets(edges: np.ndarray, counts: np.ndarray, out: Histogram) -> None:
    """Add buckets as bytes. To add each as a message would take most of a wide table's time."""
    wire = bytearray(_BUCKET_BYTES * len(counts))
    buckets = np.frombuffer(wire, _BUCKET)
    buckets["low"], buckets["high"], buckets["count"] = edges[:-1], edges[1:], counts
    out.MergeFromString(bytes(wire))


def even_edges(low: float, high: float, buckets: int) -> np.ndarray:
    if math.isfinite(high - low):
        return np.linspace(low, high, buckets + 1)
    return np.linspace(low / 2, high / 2, buckets + 1) * 2


def counts_between(tally: Tally, edges: np.ndarray) -> np.ndarray:
    """Count as NumPy does: a bucket holds its low edge, and the last one both edges."""
    ends = tally.values.astype(float, copy=False).searchsorted(edges[1:])
    ends[-1] = len(tally.values)
    return steps(tally.below[ends])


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
    if len(tally.values) == 1:
        write_buckets(tally.values.repeat(buckets + 1), tally.counts.repeat(buckets) / buckets, out)
    elif len(tally.values):
        places = tally.places(np.arange(buckets + 1) / buckets)
        places[0] = -1
        highs = places[1:]
        first, after = highs.searchsorted(highs), highs.searchsorted(highs, "right")
        counts = (tally.below[highs + 1] - tally.below[places[first] + 1]) / (after - first)
        places[0] = 0
        write_buckets(tally.values[places], counts, out)
