"""Puts histograms with different edges on one axis, so that they can be compared."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tfx_dataview.statistics.distances import histogram_knots
from tfx_dataview.statistics.figures import Bucket, Numbers, Summary

_MOST_BUCKETS = 32


class Axis(NamedTuple):
    edges: list[float]
    whole: bool = False  # Values and edges are integers, and a bucket stops short of its high edge.
    below: bool = False  # There is one more bar, for a tail below the first edge.
    above: bool = False


class Bars(NamedTuple):
    shares: list[float]
    guessed: list[int]  # The bars that are estimates, as the stored edges are others.

    @property
    def rebinned(self) -> bool:
        return bool(self.guessed)


def common_histograms(
    summaries: Sequence[Summary | None], most: int | None = None, wholes: int | None = None
) -> tuple[Axis, list[Bars | None]]:
    """Return an axis of at most `most` buckets, and each summary's share of values in them.

    Those after the first `wholes` are slices of them. They do not set the axis, or one outlier in
    a small slice would squash the rest.
    """
    drawn = _drawn(summaries[:wholes]) or _drawn(summaries)
    numbers = [summary.numbers for summary in drawn if summary.numbers]
    if not numbers:
        return Axis([]), [None] * len(summaries)
    whole = all(summary.type == "int" for summary in drawn)
    axis = _fine_axis(numbers, most or _MOST_BUCKETS, whole) or _even_axis(numbers, most, whole)
    return axis, [_bars(summary, axis) for summary in summaries]


def _drawn(summaries: Sequence[Summary | None]) -> list[Summary]:
    return [s for s in summaries if s and s.numbers and s.numbers.histogram]


def _fine_axis(numbers: Sequence[Numbers], most: int, whole: bool) -> Axis | None:
    """The widths of fine histograms are powers of two, so the widest has edges of them all."""
    fine = [n.fine for n in numbers if n.fine]
    constants = [n.histogram[0].low for n in numbers if not n.fine and _is_constant(n.histogram)]
    if not fine or len(fine) + len(constants) < len(numbers):
        return None
    width = max(buckets[1].high - buckets[1].low for buckets in fine)
    starts = [*constants, *(buckets[i].low for buckets in fine for i in (1, -2))]
    low, high = min(starts), max(starts)
    if not math.isfinite(2 * (high - low) / width):
        return None
    while high // width - low // width >= most:
        width *= 2
    edges = [(low // width + i) * width for i in range(int(high // width - low // width) + 2)]
    below = any(buckets[0].size and buckets[0].low < edges[0] for buckets in fine)
    above = any(buckets[-1].size and buckets[-1].high >= edges[-1] for buckets in fine)
    return Axis(edges, whole, below, above)


def _even_axis(numbers: Sequence[Numbers], most: int | None, whole: bool) -> Axis:
    stored = [n.histogram for n in numbers]
    low, high = min(h[0].low for h in stored), max(h[-1].high for h in stored)
    count = 1 if low == high else max(10 if len(h) == 1 else len(h) for h in stored)
    count = min(count, most or count)
    if whole and 0 < high - low < count and abs(low) < 2**52:
        # Else the buckets that no integer falls in would look like gaps in the data.
        return Axis([float(n) for n in range(math.ceil(low), math.floor(high) + 2)], whole)
    spanning = (e for e in map(_edges, stored) if (e[0], e[-1], len(e)) == (low, high, count + 1))
    # Written so that the width between -1e308 and 1e308 cannot overflow.
    even = [low * (1 - i / count) + high * (i / count) for i in range(count + 1)]
    return Axis(next(spanning, even))


def _is_constant(histogram: Sequence[Bucket]) -> bool:
    return histogram[0].low == histogram[-1].high


def _edges(histogram: Sequence[Bucket]) -> list[float]:
    return [histogram[0].low, *(bucket.high for bucket in histogram)]


def _bars(summary: Summary | None, axis: Axis) -> Bars | None:
    if not (summary and (numbers := summary.numbers) and (histogram := numbers.histogram)):
        return None
    if _edges(histogram) == axis.edges and not numbers.fine:
        total = sum(bucket.size for bucket in histogram)
        return Bars([bucket.size / total for bucket in histogram], [])
    cuts = axis.edges[0 if axis.below else 1 : None if axis.above else -1]
    known = dict(histogram_knots(numbers.fine)[1:-1])
    known |= {x: 0.0 for x in cuts if x <= histogram[0].low}
    known |= {x: 1.0 for x in cuts if x > histogram[-1].high}
    if summary.type == "int":
        known = _between_neighbours(histogram) | known
    unknown = [x for x in cuts if x not in known]
    known |= zip(unknown, _estimates(numbers, unknown, summary.type == "int"), strict=True)
    below = [0.0, *(known[x] for x in cuts), 1.0]
    guessed = {bar for at, x in enumerate(cuts) if x in unknown for bar in (at, at + 1)}
    return Bars([max(0.0, b - a) for a, b in itertools.pairwise(below)], sorted(guessed))


def _between_neighbours(histogram: Sequence[Bucket]) -> dict[float, float]:
    """An edge that lies between two integers gives the exact share below the greater."""
    knots = histogram_knots(histogram)
    return {float(math.ceil(x)): share for x, share in knots if 1e-6 < x % 1 < 1 - 1e-6}


def _estimates(numbers: Numbers, cuts: list[float], whole: bool) -> list[float]:
    """Return the share of values below each cut, taking them as even between two knots."""
    if not cuts:
        return []
    knots = numbers.knots()
    if whole:
        exact = set(histogram_knots(numbers.fine)[1:-1])
        knots = sorted(k if k in exact else (_between_integers(*k), k[1]) for k in knots)
        cuts = [float(math.ceil(x)) for x in cuts]
    xs = [x for x, _ in knots]
    shares = list(itertools.accumulate((share for _, share in knots), max))
    return [_share_below(x, xs, shares) for x in cuts]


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
