"""The one test, by which every series of figures is judged.

A change fails if sampling does not explain it, it is large in itself, and it is well beyond how
much the series has moved among the past periods.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import numpy as np

# A day has thousands of series. Five standard errors happen by chance once in three million.
ERRORS = 5
# Real movement has long tails: a storm or a sale is six or seven of a series' usual moves.
MOVES = 8
# A change of half the size that fails is worth a look.
NOTED = 0.5
# How many periods have half the say of a long history. A week has each weekday once.
HALF_SAY = 2


class Scale(NamedTuple):
    """How a kind of figure is compared. Sizes are in the units that `convert` gives."""

    convert: Callable[[np.ndarray], np.ndarray]
    large: float  # The least change that matters, given a long history.
    sure: float  # The least that is unmistakable, given a single period.


def angle(shares: np.ndarray) -> np.ndarray:
    """Cohen's h is a difference of these. Its sampling variance is 1 / n at any share."""
    return 2 * np.arcsin(np.sqrt(np.minimum(np.maximum(shares, 0), 1)))


# Cohen's small effect, 0.2, is 1% where there was none. His medium one is 50% becoming 74%.
SHARE = Scale(angle, 0.5, 0.6)
RARE = Scale(angle, 0.2, 0.6)  # Of what has hardly ever happened.
ALIEN = Scale(angle, 0.15, 0.25)  # Of values unlike all others, which need no history to suspect.
DISTANCE = Scale(np.asarray, 0.2, 0.4)
# In doublings. Prices and sizes seldom double overnight, and the least change of unit is near 2.5.
SIZE = Scale(np.asarray, 1.15, 2)
# Public holidays keep about 65% of a day's traffic, and weekends half.
COUNT = Scale(np.log2, 0.7, 1.15)
# Even the weekend of a tool for offices keeps a fiftieth.
_FEWEST = math.log2(50)


@dataclasses.dataclass(frozen=True)
class Calendar:
    """When the periods are, the checked one last. Weekdays matter only where they are days."""

    days: np.ndarray  # Since 1970, or 0, 1, 2 and so on where no dates are known.
    is_dated: bool

    @property
    def length(self) -> float:
        """How many days a period has. Between only two dates there may be a weekend."""
        gaps = np.diff(self.days)
        return float(median(gaps)) if len(gaps) and min(gaps) > 3 else 1

    def __post_init__(self) -> None:
        are_days = self.is_dated and self.length == 1
        weekdays = (self.days.astype(int) + 3) % 7 * are_days
        self.__dict__.update(weekdays=weekdays.tolist(), weekends=(weekdays >= 5).tolist())

    weekdays: list[int] = dataclasses.field(init=False)
    weekends: list[bool] = dataclasses.field(init=False)

    def pairs(self, periods: list[int]) -> list[list[tuple[int, int]]]:
        """Pair each period with the last of its part of the week, and with that of its weekday."""
        found: list[list[tuple[int, int]]] = []
        for kinds in self.weekends, self.weekdays:
            last: dict[int, int] = {}
            found.append([])
            for period in periods:
                if kinds[period] in last:
                    found[-1].append((last[kinds[period]], period))
                last[kinds[period]] = period
        return found


class Series(NamedTuple):
    """One figure in each period, the checked one last. It is NaN where a period does not count."""

    figures: np.ndarray
    variances: np.ndarray  # Of each figure's sampling error, on its scale.
    scale: Scale
    side: int = 1  # Whether a fault would raise the figure, lower it (-1), or either (0).


class Change(NamedTuple):
    step: float  # How far the figure is past what was expected, on its scale.
    strength: float  # 1 or more fails.


def change_of(series: Series, calendar: Calendar) -> Change | None:
    """Judge the last figure. Return None unless it is at least worth a look."""
    scale = series.scale
    *before, now = values = scale.convert(series.figures).tolist()
    past = [period for period, value in enumerate(before) if value == value]
    if not past or now != now:
        return None
    peers = [t for t in past if calendar.weekends[t] == calendar.weekends[-1]]
    alike = [t for t in peers if calendar.weekdays[t] == calendar.weekdays[-1]]
    recent = (peers or past)[-7:]
    side = series.side or (1 if now > values[recent[-1]] else -1)
    if side * (now - values[recent[-1]]) < NOTED * scale.large / 2:
        return None

    pairs, days = calendar.pairs(past), calendar.days.tolist()
    slope = _slope(pairs[1], values, days)
    moved = {t: side * (values[t] + slope * (days[-1] - days[t])) for t in past}
    expected = [
        moved[recent[-1]],
        median(moved[t] for t in recent),
        *(moved[t] for t in alike[-1:]),
    ]
    if slope:
        expected.append(side * values[recent[-1]])  # Growth may pause.
    step = side * now - max(expected)
    # A count has its own level on each weekday. Any other figure is normal if it has been seen.
    margin = side * now - max(moved[t] for t in ((alike or recent) if scale is COUNT else past))

    large = scale.large + (scale.sure - scale.large) * _doubt(len(peers) if alike else 1)
    variances = series.variances.tolist()
    sampling = variances[-1] + median(variances[t] for t in recent) / len(recent)
    notable = NOTED * scale.large
    if not alike and (calendar.weekends[-1] or not peers):
        # The first Saturday, or the first Monday after a weekend, can be another world.
        large = _FEWEST if scale is COUNT else max(2 * scale.sure, 1.2 * (scale.convert is angle))
        notable = NOTED * large
        sampling *= 1 if peers or calendar.weekends[-1] else 4
    moves = [_movement(own, values, variances, days, slope) for own in pairs]
    movement = min(moves) if len(pairs[1]) >= 7 else moves[0]
    noise = math.sqrt(ERRORS**2 * sampling + MOVES**2 * movement)
    beyond = min(step / (noise or 1e-9), 2 * margin / scale.large)
    return Change(step, min(step / large, beyond)) if step >= notable and beyond >= NOTED else None


def _doubt(periods: int) -> float:
    """From 1 for a single period, down towards 0."""
    return (HALF_SAY + 1) / (HALF_SAY + periods)


def _slope(pairs: list[tuple[int, int]], values: list[float], days: list[float]) -> float:
    """Return the daily change of a series that keeps going one way, and else 0."""
    slopes = [(values[b] - values[a]) / max(days[b] - days[a], 1) for a, b in pairs[-7:]]
    is_steady = len(slopes) >= 3 and (min(slopes) > 0 or max(slopes) < 0)
    return median(slopes) if is_steady else 0


def _movement(
    pairs: list[tuple[int, int]],
    values: list[float],
    variances: list[float],
    days: list[float],
    slope: float,
) -> float:
    """Return the variance from period to period that sampling does not explain."""
    squares = sorted(
        ((values[b] - values[a] - slope * (days[b] - days[a])) ** 2 - variances[a] - variances[b])
        / 2
        for a, b in pairs
    )
    # One odd period must not blind the check for weeks. It is in two of the pairs.
    kept = squares[:-2] if len(squares) >= 7 else squares
    return max(sum(kept) / len(kept), 0) if kept else 0
