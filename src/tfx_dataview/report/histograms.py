"""Puts histograms with different edges on one axis, so that they can be compared."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tfx_dataview.report.summary import Bucket, Numbers, Summary

# At `x`, the share of values below x is at most `share`, and of those up to x at least `share`.
# That holds whichever side of an edge the writer put the values that lie on it.
Knot = tuple[float, float]


class Bars(NamedTuple):
    shares: list[float]
    rebinned: bool


def histogram_knots(buckets: Sequence[Bucket]) -> list[Knot]:
    total = sum(bucket.size for bucket in buckets)
    if not total or not all(math.isfinite(b.low) and math.isfinite(b.high) for b in buckets):
        return []
    reached = itertools.accumulate(bucket.size for bucket in buckets)
    ends = [(b.high, size / total) for b, size in zip(buckets, reached, strict=True)]
    return [(buckets[0].low, 0.0), *ends]


def number_knots(numbers: Numbers) -> list[Knot]:
    """All that is known of the distribution of the finite values, in order."""
    knots = histogram_knots(numbers.histogram)
    if numbers.infinities == 0:  # Otherwise writers differ on what the quantiles are shares of.
        knots += histogram_knots(numbers.quantiles)
    return sorted(knots)


def common_histograms(
    summaries: Sequence[Summary | None], buckets: int | None = None
) -> tuple[list[float], list[Bars | None]]:
    """Return edges that span every summary, and each one's share of values between them."""
    stored = [s.numbers.histogram for s in summaries if s and s.numbers and s.numbers.histogram]
    if not stored:
        return [], [None] * len(summaries)
    low, high = min(h[0].low for h in stored), max(h[-1].high for h in stored)
    count = 1 if low == high else buckets or max(10 if len(h) == 1 else len(h) for h in stored)
    spanning = (e for e in map(_edges, stored) if (e[0], e[-1], len(e)) == (low, high, count + 1))
    # Written so that the width between -1e308 and 1e308 cannot overflow.
    even = [low * (1 - i / count) + high * (i / count) for i in range(count + 1)]
    edges = next(spanning, even)
    return edges, [_bars(summary, edges) for summary in summaries]


def _edges(histogram: Sequence[Bucket]) -> list[float]:
    return [histogram[0].low, *(bucket.high for bucket in histogram)]


def _bars(summary: Summary | None, edges: list[float]) -> Bars | None:
    if not (summary and summary.numbers and (histogram := summary.numbers.histogram)):
        return None
    if _edges(histogram) == edges:
        total = sum(bucket.size for bucket in histogram)
        return Bars([bucket.size / total for bucket in histogram], rebinned=False)
    knots, inner = number_knots(summary.numbers), edges[1:-1]
    if summary.type == "int":
        knots = sorted((_between_integers(x, share), share) for x, share in knots)
        inner = [_between_integers(x, 0.5) for x in inner]
    xs = [x for x, _ in knots]
    shares = list(itertools.accumulate((share for _, share in knots), max))
    below = [0.0, *(_share_below(x, xs, shares) for x in inner), 1.0]
    rebinned = histogram[0].low < histogram[-1].high
    return Bars([max(0.0, b - a) for a, b in itertools.pairwise(below)], rebinned)


def _between_integers(x: float, share: float) -> float:
    """Give the integer n the stretch from n to n + 1, so that none is spread over two buckets."""
    if x != math.floor(x):
        return float(math.ceil(x))
    return x if share == 0 else x + 1 if share > 1 - 1e-12 else x + 0.5


def _share_below(x: float, xs: list[float], shares: list[float]) -> float:
    right = bisect.bisect_left(xs, x)
    if right in (0, len(xs)):
        return 1.0 if right else 0.0
    left = right - 1
    width = xs[right] / 2 - xs[left] / 2
    along = (x / 2 - xs[left] / 2) / width if width else 0.0
    return shares[left] + along * (shares[right] - shares[left])
