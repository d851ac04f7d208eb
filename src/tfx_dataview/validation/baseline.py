"""Decides which past periods say what is normal, for each feature on its own.

A period that failed for a feature does not count for it, so that a fault which lasts keeps failing.
"""

from __future__ import annotations

import collections
import datetime
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tfx_dataview.records.columns import FeaturePath
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.periods import Failure, Period

# Four of each weekday. Older periods are another season.
PERIODS = 28
# Where these fail, the period is not a sample of any day, and teaches nothing.
_SPOILING = ("empty", "stale", "incomplete", "duplicates")
# In these, a first period that was odd looks just as a second one that is faulty.
_EITHER_WAY = (
    *("volume", "duplicates", "stale", "mixed-types", "absent", "new-feature", "scale"),
    *("out-of-range", "new-values", "lost-values", "format", "shifted"),
)


def recent(newest_first: Iterable[Period]) -> list[Period]:
    """Return the last periods in order, with as many more as a lasting fault has taken."""
    taken: list[Period] = []
    failed: collections.Counter[str | None] = collections.Counter()
    for period in newest_first:
        taken.append(period)
        names = {failure.feature for failure in period.failures}
        failed.update(names if len(taken) <= PERIODS else names & failed.keys())
        if len(taken) >= PERIODS and len(taken) - max(failed.values(), default=0) >= PERIODS // 2:
            break
    return taken[::-1]


def _part(date: datetime.date | None) -> int:
    """Monday to Thursday are alike. Which of the other days are the weekend differs by country."""
    return max(date.weekday(), 3) if date else 0


class Baseline:
    """The periods before one of this `date`, the oldest first."""

    def __init__(
        self, periods: Sequence[Period], date: datetime.date | None, config: Config
    ) -> None:
        self.periods, self._date, self._config = periods, date, config
        self._failures: dict[str | None, dict[int, list[Failure]]] = collections.defaultdict(dict)
        for number, period in enumerate(periods):
            for failure in period.failures:
                self._failures[failure.feature].setdefault(number, []).append(failure)
        self._alike = [n for n, each in enumerate(periods) if _part(each.date) == _part(date) != 0]
        self._whole = np.array([period.digest.examples > 0 for period in periods], bool)
        self._whole = self._counting(None, (), lambda kind: kind in _SPOILING)

    def counting(
        self, name: str | None, path: FeaturePath, normal: Sequence[str] = ()
    ) -> np.ndarray:
        """Return a mask of the periods that count for a feature, or for the data set as a whole.

        `normal` are kinds of failure that have turned out to be the feature's nature.
        """
        counts = self._counting(name, path, lambda kind: kind not in normal)
        if self.is_past_change(path):
            counts &= self._since(path)
        counts[np.flatnonzero(counts)[:-PERIODS]] = False
        return counts

    def is_past_change(self, path: FeaturePath) -> bool:
        """Tell whether an accepted change has begun, and the history has a period with it."""
        return bool(self._since(path).any())

    def _since(self, path: FeaturePath) -> np.ndarray:
        since = self._config.since(path)
        if since is None or self._date is None or self._date <= since:
            return np.zeros(len(self.periods), bool)
        return np.array(
            [bool(p.date and p.date >= since and p.digest.examples) for p in self.periods]
        )

    def _counting(
        self, name: str | None, path: FeaturePath, matters: Callable[[str], bool]
    ) -> np.ndarray:
        counts, failed = self._whole.copy(), {}
        for number, failures in self._failures.get(name, {}).items():
            own = [each for each in failures if matters(each.kind)]
            if own := [each for each in own if not self._is_forgiven(each, path, number)]:
                failed[number] = own
        for number, failures in failed.items():
            # What could be the world moving on is normal once it has lasted for two periods.
            has_lasted = number - 1 in failed or number + 1 in failed
            counts[number] &= has_lasted and not any(failure.holds for failure in failures)
        thin = [n for n, own in failed.items() if all(f.kind == "volume" for f in own)]
        if len(thin) >= 7:
            # Fewer records, but sound ones, on each day of a week: the traffic itself has fallen.
            counts[thin] = self._whole[thin]
        healthy = np.flatnonzero(counts).tolist()
        either_way = [n for n, own in failed.items() if all(f.kind in _EITHER_WAY for f in own)]
        if len(healthy) == 1 and len(either_way) > 1 and not self.is_past_change(path):
            counts[either_way] = self._whole[either_way]  # Two outvote one.
        elif healthy and not counts[self._alike].any():
            # What has come on every day like this one, and has gone again, belongs to such days.
            # Not so what never is normal, or what is all that a long history has left of them.
            is_new = len(self.periods) < PERIODS
            for number in (number for number in self._alike if number < healthy[-1]):
                own = failed.get(number, [])
                is_sure = any(
                    (each.holds and not is_new)
                    or each.kind == "non-finite"
                    or (each.kind == "zeros" and self._config.is_label(path))
                    for each in own
                )
                counts[number] = self._whole[number] and not is_sure
        return counts

    def _is_forgiven(self, failure: Failure, path: FeaturePath, number: int) -> bool:
        """A change may be accepted days after it began. A relapse failed in spite of the line."""
        since, date = self._config.since(path), self.periods[number].date
        if since is not None and (failure.since == since.isoformat() or not date or date < since):
            return False
        return self._config.accepts(path, failure.kind)
