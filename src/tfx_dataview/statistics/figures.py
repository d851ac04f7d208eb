"""Statistics as plain values, which the table, the page and the JSON are all made from."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

Path = tuple[str, ...]
# At `x`, the share of values below x is at most `share`, and of those up to x at least `share`.
# That holds whichever side of an edge the writer put the values that lie on it.
Knot = tuple[float, float]


class Bucket(NamedTuple):
    low: float
    high: float
    size: float


def histogram_knots(buckets: Sequence[Bucket]) -> list[Knot]:
    total = sum(bucket.size for bucket in buckets)
    if not total or not all(math.isfinite(b.low) and math.isfinite(b.high) for b in buckets):
        return []
    reached = itertools.accumulate(bucket.size for bucket in buckets)
    ends = [(b.high, size / total) for b, size in zip(buckets, reached, strict=True)]
    return [(buckets[0].low, 0.0), *ends]


class Level(NamedTuple):
    """One level of a feature's nested lists, the outermost first."""

    present: int
    missing: int
    min_length: int
    max_length: int
    values: int

    @property
    def missing_share(self) -> float:
        return self.missing / (self.present + self.missing) if self.missing else 0.0


@dataclass(frozen=True)
class Numbers:
    """A figure is None where the proto has no true one. Histograms have finite edges."""

    mean: float | None
    std_dev: float | None
    min: float | None
    median: float | None
    max: float | None
    zeros: int
    nans: int
    infinities: int | None  # None: there are some, and the proto does not say how many.
    distinct: int | None
    histogram: list[Bucket]
    quantiles: list[Bucket]
    fine: list[Bucket]  # Ours only. The first and the last bucket are the tails.
    codes: dict[str, float] | None = None  # Ours only. Of a few integers that lie far apart.

    def knots(self) -> list[Knot]:
        """Return all that is known of the distribution of the finite values, in order."""
        knots = histogram_knots(self.histogram) + histogram_knots(self.fine)
        if self.infinities == 0:  # Otherwise writers differ on what the quantiles are shares of.
            knots += histogram_knots(self.quantiles)
        # The edges of the fine histogram are round numbers, which may lie past the values.
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        return sorted((min(max(x, low), high), share) for x, share in knots)


@dataclass(frozen=True)
class Categories:
    unique: int
    top: dict[str, float]  # Most frequent first.
    mean_bytes: float
    invalid_utf8: int
    listed: int = 0  # How many of `top` are the top values. The rest are from the rank histogram.


@dataclass(frozen=True)
class Summary:
    """One feature in one data set."""

    type: str
    levels: list[Level]
    numbers: Numbers | None
    categories: Categories | None
    lengths: dict[int | str, list[Bucket]]  # Quantiles of list lengths, by level or by title.
    extras: dict[str, float | str]  # Weighted figures and custom statistics.
    estimated: bool  # The median and histograms, or `unique` and the top values.
    named: dict[str, float] | None = None  # Of an enum or a bool: counts, the greatest first.
    unused_names: tuple[str, ...] = ()  # Of an enum or a bool that has no values.
    is_timestamp: bool = False  # The numbers are seconds since 1970.
    items: Level | None = None  # Of a map's key in repeated messages: those with it and without.

    @property
    def declared_type(self) -> str:
        """The type as its user knows it."""
        if names := self.named or self.unused_names:
            return "bool" if set(names) <= {"true", "false"} else "enum"
        return "timestamp" if self.is_timestamp else self.type

    @property
    def mark(self) -> str:
        """What stands before a figure that may be an estimate."""
        return "≈" if self.estimated else ""

    @property
    def top(self) -> dict[str, float] | None:
        """The counts to show in place of a histogram, if there are any."""
        return self.named or (self.categories.top if self.categories else None)

    @property
    def values(self) -> int:
        return self.levels[-1].values

    @property
    def missing_share(self) -> float:
        """Of the level that lacks the most: a field can be in every row and in few items."""
        return max(level.missing_share for level in ([self.items] if self.items else self.levels))


@dataclass(frozen=True)
class DataSet:
    name: str
    title: str  # As its name, with the values of enums and bools by their names.
    examples: int
    records: int | None  # Where one record gives many examples.
    losses: int  # Damaged records, or ends of files, that were skipped.
    sample_rate: float | None
    is_slice: bool
    features: dict[Path, Summary]
