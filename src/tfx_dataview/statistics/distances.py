"""How far a feature moved between two data sets: the largest gap in share, from 0 to 1.

Statistics keep only some edges and some top values. Each distance is the least that these
allow, so unlike buckets or a cut-off list of values never show as a shift.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from tfx_dataview.statistics.figures import Knot, Summary, histogram_knots

# From this distance on, a shift is worth a look.
SHIFT_THRESHOLD = 0.1
_ALPHA = 0.001


class Shift(NamedTuple):
    distance: float
    what: str  # "values", "missing share" or "list length"
    chance: float  # The distance that sampling alone can give.

    @property
    def beyond_chance(self) -> bool:
        return self.distance > self.chance

    @property
    def is_notable(self) -> bool:
        return self.beyond_chance and self.distance >= SHIFT_THRESHOLD - 1e-9


def shift(a: Summary, b: Summary) -> Shift | None:
    """Return the largest distance, preferring one that chance does not explain."""
    found = [value_shift(a, b), length_shift(a, b), *_missing_shifts(a, b)]
    return max(filter(None, found), key=lambda s: (s.beyond_chance, s.distance), default=None)


def value_shift(a: Summary, b: Summary, alpha: float = _ALPHA) -> Shift | None:
    error = _value_error(a, b)
    if a.numbers and b.numbers and not (a.named and b.named):  # An enum's numbers have no order.
        distance = _kolmogorov_smirnov(a.numbers.knots(), b.numbers.knots())
        return Shift(distance, "values", _errors_at(alpha) * error)
    if a.top and b.top and bool(a.named) == bool(b.named) and error < math.inf:
        ours, theirs = _shares(a), _shares(b)
        distance = max(_excess(ours, theirs), _excess(theirs, ours))
        # Many rare values differ between any two samples: this bounds the mean of that noise.
        pooled = ((ours.get(v, 0) + theirs.get(v, 0)) / 2 for v in ours.keys() | theirs.keys())
        noise = math.fsum(map(math.sqrt, pooled)) / 2
        return Shift(distance, "values", (noise + _errors_at(alpha)) * error)
    return None


def length_shift(a: Summary, b: Summary, alpha: float = _ALPHA) -> Shift | None:
    distances = [
        _kolmogorov_smirnov(*(histogram_knots(s.lengths[title]) for s in (a, b)))
        for title in a.lengths.keys() & b.lengths.keys()
    ]
    chance = _errors_at(alpha) * _value_error(a, b)
    return Shift(max(distances), "list length", chance) if distances else None


def _missing_shifts(a: Summary, b: Summary) -> Iterator[Shift]:
    error = _error(*(s.levels[0].present + s.levels[0].missing for s in (a, b)))
    for ours, theirs in zip(a.levels, b.levels, strict=False):
        distance = abs(ours.missing_share - theirs.missing_share)
        yield Shift(distance, "missing share", _errors_at(_ALPHA) * error)


def _errors_at(alpha: float) -> float:
    """Two samples of one distribution are this many errors apart with the chance `alpha`."""
    return math.sqrt(-math.log(alpha / 2) / 2)


def _value_error(a: Summary, b: Summary) -> float:
    return _error(sample_size(a), sample_size(b))


def sample_size(summary: Summary) -> int:
    """Values within an example are rarely independent, so examples are the sample."""
    return min(summary.values, summary.levels[0].present)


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
    top = summary.top or {}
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
