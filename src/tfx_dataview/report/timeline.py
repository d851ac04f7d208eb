"""The axis that all charts over the days share, and the form in which the script gets a chart."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.validation.findings import Trend
from tfx_dataview.validation.periods import Period
from tfx_dataview.validation.series import Calendar

Chart = dict[str, Any]
Unit = Literal["number", "count", "share", "time"]


@dataclasses.dataclass(frozen=True)
class Timeline:
    """Periods, the oldest first, and for each the features that failed. None is the whole."""

    periods: Sequence[Period]
    failures: Sequence[set[str | None]]

    @functools.cached_property
    def dates(self) -> list[datetime.date]:
        """Of all periods, or of all but the checked one. Empty if they give no order."""
        dates = [period.date for period in self.periods if period.date]
        is_dated = all(period.date for period in self.periods[:-1])
        return dates if is_dated and all(a < b for a, b in itertools.pairwise(dates)) else []

    @functools.cached_property
    def places(self) -> list[int]:
        """Where each period lies, counted in periods from the first. Missing ones leave room."""
        steps = np.ones(len(self.periods) - 1, int)
        gaps = np.rint(np.diff([date.toordinal() for date in self.dates]) / self._length)
        steps[: len(gaps)] = np.maximum(gaps, 1)
        return [0, *steps.cumsum().tolist()]

    @property
    def missing(self) -> str:
        """Say how many periods are not there between the first and the last, if any."""
        count = self.places[-1] + 1 - len(self.periods)
        periods = words.counted(count, "day" if self.are_days else "period")
        return f"{periods} {'is' if count == 1 else 'are'} missing" if count else ""

    @functools.cached_property
    def failed(self) -> Mapping[str | None, list[int]]:
        """The periods in which each feature failed."""
        found = defaultdict(list)
        for number, names in enumerate(self.failures):
            for name in names:
                found[name].append(number)
        return dict(found)

    @property
    def examples(self) -> np.ndarray:
        """Of a sample, how many it was taken from."""
        return np.rint([each.digest.examples / each.digest.sample_rate for each in self.periods])

    def data(self) -> dict[str, Any]:
        is_sampled = any(period.digest.sample_rate < 1 for period in self.periods)
        weekdays = [f"{date:%a} " for date in self.dates] if self.are_days else []
        return {
            "names": [printable(period.name) for period in self.periods],
            "weekdays": weekdays,
            "places": self.places,
            "isDated": bool(self.dates),
            "examples": bars("Examples", "≈" * is_sampled, self.examples, "count"),
            "failed": [number for number, names in enumerate(self.failures) if names],
        }

    def trend(self, trends: Sequence[Trend]) -> Chart:
        """Draw the figure behind a finding, or behind its repeats in later periods."""
        first, numbers = trends[0], {each.name: n for n, each in enumerate(self.periods)}
        figures = np.full(len(self.periods), np.nan)
        for trend in (each for each in trends if each.title == first.title):
            for name, figure in trend.points:
                figures[numbers[name]] = np.nan if figure is None else figure
        title = first.title[:1].upper() + first.title[1:].rstrip(",")
        if first.is_time:
            return lines(title, {"": figures}, "time")
        return bars(title, "", figures, "share" if first.is_share else "number")

    @property
    def are_days(self) -> bool:
        return bool(self.dates) and self._length == 1

    @functools.cached_property
    def _length(self) -> float:
        return Calendar(np.array([date.toordinal() for date in self.dates]), False).length


def lines(
    title: str,
    named: Mapping[str, np.ndarray],
    unit: Unit = "number",
    band: Sequence[np.ndarray] = (),
) -> Chart:
    """Each array has a figure for each period, or NaN. `band` is a low and a high one."""
    rounded = _rounded(np.array([*named.values(), *band], float), unit, digits=4)
    chart = {"title": title, "unit": unit, "lines": list(zip(named, rounded, strict=False))}
    return chart | {"band": rounded[-2:]} if band else chart


def bars(title: str, name: str, figures: np.ndarray, unit: Unit = "number") -> Chart:
    """They keep more digits, so as to round as the text of a finding beside them does."""
    (rounded,) = _rounded(np.array([figures], float), unit, digits=8)
    return {"title": title, "unit": unit, "lines": [(name, rounded)], "bars": True}


def _rounded(rows: np.ndarray, unit: Unit, digits: int) -> list[Any]:
    """Few digits keep the page small, and so does one figure for a row that never changes."""
    known = np.isfinite(rows)
    if not known.any():
        return [None] * len(rows)
    with np.errstate(all="ignore"):
        # Latitudes differ only in their later digits.
        sizes, width = np.abs(rows), np.ptp(rows[known])
        digits += int(np.clip(np.log10(sizes[known].max() / width), 0, 15 - digits) if width else 3)
        places = digits - 1 - np.floor(np.log10(sizes))
        scales = 10 ** np.clip(places, 0, 22)  # Greater powers of ten are not exact.
        short = np.where(places > 22, rows, np.rint(rows * scales) / scales)
    if unit == "share":  # Nearly all must not become all.
        short[(short == 1) & (rows < 1 - 1e-9)] = 0.9999
    found = short.astype(object)
    is_whole = (short == np.rint(short)) & (sizes < 2**53)
    found[is_whole], found[~known] = short[is_whole].astype(np.int64), None
    return [row[0] if row.count(row[0]) == len(row) else row for row in found.tolist()]
