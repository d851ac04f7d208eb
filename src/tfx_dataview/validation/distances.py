"""How far a feature moved between two data sets: the largest gap in share, from 0 to 1.

Statistics keep only some edges and some top values. Each distance is the least that these
allow, so unlike buckets or a cut-off list of values never show as a shift.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfx_dataview.validation.summary import Bucket, Numbers, Summary

# At `x`, the share of values below x is at most `share`, and of those up to x at least `share`.
# That holds whichever side of an edge the writer put the values that lie on it.
Knot = tuple[float, float]

# Two samples of one distribution exceed this many times sqrt(1/n + 1/m) once in 1,000.
_CHANCE = 1.95


class Shift(NamedTuple):
    distance: float
    what: str  # "values", "missing share" or "list length"
    beyond_chance: bool


def histogram_knots(buckets: Sequence[Bucket]) -> list[Knot]:
    total = sum(bucket.size for bucket in buckets)
    if not total or not all(math.isfinite(b.low) and math.isfinite(b.high) for b in buckets):
        return []
    reached = itertools.accumulate(bucket.size for bucket in buckets)
    ends = [(b.high, size / total) for b, size in zip(buckets, reached, strict=True)]
    return [(buckets[0].low, 0.0), *ends]


def number_knots(numbers: Numbers) -> list[Knot]:
    """All that is known of the distribution of the finite values, in order."""
    knots = histogram_knots(numbers.histogram) + histogram_knots(numbers.fine)
    if numbers.infinities == 0:  # Otherwise writers differ on what the quantiles are shares of.
        knots += histogram_knots(numbers.quantiles)
    return sorted(knots)


def shift(a: Summary, b: Summary) -> Shift | None:
    """Return the largest distance, preferring one that chance does not explain."""
    return max(_shifts(a, b), key=lambda s: (s.beyond_chance, s.distance), default=None)


def _shifts(a: Summary, b: Summary) -> Iterator[Shift]:
    # Values within an example are rarely independent, so examples are the sample.
    error = _error(min(a.values, a.levels[0].present), min(b.values, b.levels[0].present))
    if a.numbers and b.numbers:
        distance = _kolmogorov_smirnov(number_knots(a.numbers), number_knots(b.numbers))
        yield Shift(distance, "values", distance > _CHANCE * error)
    if a.categories and b.categories and a.categories.top and b.categories.top and error < math.inf:
        ours, theirs = _shares(a), _shares(b)
        distance = max(_excess(ours, theirs), _excess(theirs, ours))
        # Many rare values differ between any two samples: this bounds the mean of that noise.
        pooled = ((ours.get(v, 0) + theirs.get(v, 0)) / 2 for v in ours.keys() | theirs.keys())
        noise = math.fsum(map(math.sqrt, pooled)) / 2
        yield Shift(distance, "values", distance > (noise + _CHANCE) * error)
    for title in a.lengths.keys() & b.lengths.keys():
        distance = _kolmogorov_smirnov(*(histogram_knots(s.lengths[title]) for s in (a, b)))
        yield Shift(distance, "list length", distance > _CHANCE * error)
    rows = _error(*(s.levels[0].present + s.levels[0].missing for s in (a, b)))
    for ours_level, theirs_level in zip(a.levels, b.levels, strict=False):
        distance = abs(ours_level.missing_share - theirs_level.missing_share)
        yield Shift(distance, "missing share", distance > _CHANCE * rows)


def _error(n: int, m: int) -> float:
    return math.sqrt(1 / n + 1 / m) if n and m else math.inf


def _kolmogorov_smirnov(a: list[Knot], b: list[Knot]) -> float:
    return max(_lead(a, b), _lead(b, a)) if a and b else 0.0


def _lead(a: list[Knot], b: list[Knot]) -> float:
    """The most by which a's cumulative share is certain to exceed b's."""
    xs = [x for x, _ in b]
    ceilings = [*itertools.accumulate((share for _, share in reversed(b)), min, initial=1.0)][::-1]
    return max(0.0, *(share - ceilings[bisect.bisect_right(xs, x)] for x, share in a))


def _shares(summary: Summary) -> dict[str, float]:
    top = summary.categories.top if summary.categories else {}
    total = max(summary.values, sum(top.values()))
    return {value: count / total for value, count in top.items()}


def _excess(a: dict[str, float], b: dict[str, float]) -> float:
    """The least total variation distance, from the values that are more common in a."""
    rest, rarest = max(0.0, 1 - math.fsum(b.values())), min(b.values())
    listed = math.fsum(max(0.0, share - b[value]) for value, share in a.items() if value in b)
    # In b, each of the others is no more common than its rarest, and together they fit in the rest.
    others = [share for value, share in a.items() if value not in b]
    one_by_one = math.fsum(max(0.0, share - rarest) for share in others)
    return listed + max(one_by_one, math.fsum(others) - rest)
