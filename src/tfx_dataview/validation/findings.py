"""What a check can find, the most urgent first."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tfx_dataview.escaping import printable
from tfx_dataview.statistics.figures import Path


class Kind(NamedTuple):
    title: str
    flag: str
    severity: str


KINDS = {
    "damaged": Kind("Damaged data left out", "damaged", "high"),
    "empty": Kind("No examples", "empty", "high"),
    "stale": Kind("Records of another time", "stale", "high"),
    "incomplete": Kind("Part of the period is missing", "incomplete", "high"),
    "duplicates": Kind("Repeated records", "duplicates", "high"),
    "volume": Kind("Number of examples", "volume", "high"),
    "schema": Kind("Against the schema", "schema", "high"),
    "mixed-types": Kind("Type differs", "type differs", "high"),
    "absent": Kind("Absent", "absent", "high"),
    "new-feature": Kind("New feature", "new", "high"),
    "non-finite": Kind("NaN or infinite", "NaN or infinite", "high"),
    "more-missing": Kind("Missing more often", "more missing", "high"),
    "empty-lists": Kind("More empty lists", "empty lists", "high"),
    "zeros": Kind("More zeros or empty strings", "zeros", "high"),
    "stuck": Kind("Stuck on one value", "stuck", "high"),
    "scale": Kind("Change of scale", "scale", "high"),
    "out-of-range": Kind("Far out of range", "out of range", "high"),
    "new-values": Kind("New values", "new values", "high"),
    "lost-values": Kind("Lost values", "lost values", "high"),
    "format": Kind("Text of another form", "other form", "high"),
    "shifted": Kind("Shifted", "shifted", "high"),
    "fuller": Kind("Present more often", "more present", "medium"),
    "missing": Kind("Mostly missing", "mostly missing", "medium"),
    "constant": Kind("Constant", "constant", "low"),
    "id-like": Kind("Id-like", "id-like", "low"),
    "config": Kind("Unused setting", "unused setting", "low"),
}


class Trend(NamedTuple):
    """One figure in each period, the checked one last. None: the period has no such figure."""

    title: str
    is_share: bool
    points: list[tuple[str, float | None]]
    is_time: bool = False  # The figures are seconds since 1970.


class Blame(NamedTuple):
    """What marks the records behind a finding."""

    test: Literal["missing", "present", "empty", "non-finite", "among", "not-among", "outside"]
    # For "outside", the least and the greatest that are fine.
    values: tuple[float | str, ...] = ()
    by_name: bool = False  # The values may be an enum's names, and not its numbers.
    within: tuple[str, str] | None = None  # Only records in which this feature has this value.


class Place(NamedTuple):
    """A record: its file, and its index there, from 0."""

    path: str
    index: int  # type: ignore[assignment]


@dataclass(frozen=True)
class Finding:
    """One thing that changed, or that needs attention.

    Attributes:
        kind: The rule that found it, such as "scale".
        path: The feature's path, or () if it is about the whole data set.
        score: A share, a distance or a factor, by which findings of one kind are ordered.
        text: The figures before and after, safe to print.
        fails: Whether it fails the data. If not, it is worth a look.
        split: The split that it is in, if it is in only some of them.
        records: The first few records to blame, if there are any and they could be read.
        num_records: How many records are to blame in all.
        slice: The feature and the value of the slice that it is in, if it is in only one.
    """

    kind: str
    path: Path
    score: float
    text: str
    fails: bool = False
    split: str = ""
    records: tuple[Place, ...] = ()
    trend: Trend | None = field(default=None, repr=False)
    blame: Blame | None = field(default=None, repr=False)
    reason: Any = field(default=None, repr=False)  # For a schema, the reason as TFDV gave it.
    num_records: int = 0
    slice: tuple[str, str] | None = None
    name: str | None = field(default=None, repr=False)  # The feature's, where it is not its path.
    holds: bool = field(default=True, repr=False)  # Whether it fails for as long as it lasts.

    def __post_init__(self) -> None:  # Rules compute with NumPy, whose scalars JSON refuses.
        self.__dict__.update(
            score=float(self.score), fails=bool(self.fails), holds=bool(self.holds)
        )

    @property
    def feature(self) -> str | None:
        """The feature's name, or None if it is about the whole data set."""
        return self.name or (".".join(self.path) if self.path else None)

    def __str__(self) -> str:
        subject = self.subject
        return f"{subject}: {self.text}" if subject else self.text

    @property
    def subject(self) -> str:
        """The feature and the split, safe to print."""
        feature = '""' if self.feature == "" else self.feature
        return printable(" in ".join(filter(None, (feature, self.split))))

    def record_lines(self) -> Iterator[str]:
        """Yield a line for each file of `records`, safe to print."""
        for path, places in itertools.groupby(self.records, key=lambda place: place.path):
            indices = [str(place.index) for place in places]
            noun = "records" if len(indices) > 1 else "record"
            yield f"{printable(path)}, {noun} {', '.join(indices)}"
        if self.num_records > len(self.records):
            yield f"These are the first {len(self.records)} of {self.num_records:,}."


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    ranks = {kind: rank for rank, kind in enumerate(KINDS)}
    return sorted(findings, key=lambda each: (not each.fails, ranks[each.kind], -each.score))
