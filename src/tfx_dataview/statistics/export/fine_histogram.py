"""A histogram for people: ten buckets from min to max show one bar for any long-tailed feature.

The inner buckets span the bulk of the values, and each holds its low edge. Their width is a power
of two and their edges are multiples of it, so those of two data sets can be lined up exactly. The
first bucket counts what lies below them, and the last what lies above.
"""

from __future__ import annotations

import math

import numpy as np
from tensorflow_metadata.proto.v0.statistics_pb2 import FeatureNameStatistics

from tfx_dataview.statistics.custom_stats import FINE_HISTOGRAM
from tfx_dataview.statistics.export.buckets import counts_between, write_buckets
from tfx_dataview.statistics.sketches.tally import Tally

MOST_BUCKETS = 32
_BULK = np.array([0.005, 0.995])


def write_fine_histogram(finite: Tally, out: FeatureNameStatistics) -> None:
    """Add the custom statistic, unless all values are alike or the edges would not be exact."""
    if len(finite.values) < 2:
        return
    values = finite.values
    least, most = float(values[0]), float(values[-1])
    low, high = finite.quantiles(_BULK).astype(float).tolist()
    # A short tail is worth its buckets.
    spread = high - low
    low = least if low - least <= spread / 2 or not spread else low
    high = most if most - high <= spread / 2 or not spread else high
    if values.dtype.kind != "f" and most - least < MOST_BUCKETS:
        low, high = least, most  # Each integer can have its own bucket, however rare it is.
    if not 1e-290 < high - low < 1e290:
        return
    width = 2.0 ** math.floor(math.log2((high - low) / MOST_BUCKETS))
    if width < 1 and (values.dtype.kind != "f" or (values == np.floor(values)).all()):
        width = 1.0
    while high // width - low // width >= MOST_BUCKETS:
        width *= 2
    if max(-low, high) / width >= 2**52:
        return
    edges = np.arange(low // width, high // width + 2) * width
    edges = np.concatenate([[min(least, edges[0])], edges, [max(most, edges[-1])]])
    write_buckets(
        edges, counts_between(finite, edges), out.custom_stats.add(name=FINE_HISTOGRAM).histogram
    )
