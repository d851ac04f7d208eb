"""Periods: their names and dates, and what is kept of each once it has been judged."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.dates import date_in
from tfx_dataview.records.columns import FeaturePath
from tfx_dataview.statistics.profile import Profile, splits_of
from tfx_dataview.validation.digest import Digest
from tfx_dataview.wording import argument

DateLike = datetime.date | str


class Failure(NamedTuple):
    """What a later check needs to know of a finding that failed."""

    feature: str | None
    kind: str
    holds: bool  # Whether it fails for as long as it lasts, and not only twice.
    since: str  # The setting that was in force for the feature, if one was.


@dataclasses.dataclass(frozen=True)
class Period:
    """One day, span or delivery.

    Attributes:
        splits: Its splits, unless they are alike, as random ones are.
        used: The outputs of the model's view, if only their fields may fail.
        is_of_a_view: Whether the features are themselves the outputs of a pipeline's view.
        identities: What each feature is on the wire, if the records' definition is known.
        waived: The features whose faults passed only because the view does not decode them.
        profile: What the digests were made from. A history does not keep it.
    """

    name: str
    date: datetime.date | None
    digest: Digest
    splits: dict[str, Digest] = dataclasses.field(default_factory=dict)
    failures: Sequence[Failure] = ()
    profile: Profile | None = None
    used: Sequence[str] = ()
    is_of_a_view: bool = False
    identities: Mapping[str, str] = dataclasses.field(default_factory=dict)
    waived: Sequence[FeaturePath] = ()

    @functools.cached_property
    def paths(self) -> set[FeaturePath]:
        """Of its features: those with a value, and where the profile is at hand, the others too."""
        splits = splits_of(self.profile).values() if self.profile else ()
        declared = (path for split in splits for path in split.whole.features)
        return {*declared, *(feature.path for feature in self.digest.features)}


def as_date(given: DateLike, what: str = argument("period")) -> datetime.date:
    """Take a date, or its ISO text."""
    if isinstance(given, datetime.date):
        return datetime.date(given.year, given.month, given.day)
    with contextlib.suppress(TypeError, ValueError):
        return datetime.date.fromisoformat(given)
    raise ArgumentError(what + f" must be a date, such as 2026-03-09, not {given!r}.")


def date_of_files(given: Iterable[str], files: Iterable[str]) -> datetime.date | None:
    """Return the date that all the given paths end with, or else the one of their files.

    Among those, a folder's counts before a file's, which may be the day when it was written.
    """
    for dates in map(date_in, given), (date_in(f.rpartition("/")[0]) or date_in(f) for f in files):
        if len(own := set(dates)) == 1 and None not in own:
            return own.pop()
    return None


def period_names(paths: Sequence[str]) -> list[str]:
    """Return the last step of each path that tells them apart, or else a number for each."""
    for steps in zip(*(reversed(path.rstrip("/").split("/")) for path in paths), strict=False):
        if all(steps) and len(set(steps)) == len(steps):
            return list(steps)
    return [f"period {number}" for number in range(1, len(paths) + 1)]
