"""What the page of a backtest opens on: a calendar, and why days would have stopped."""

from __future__ import annotations

import calendar
import dataclasses
import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tfx_dataview import words
from tfx_dataview.report import phrases
from tfx_dataview.report.judged import Judged, advice
from tfx_dataview.report.overview import Overview
from tfx_dataview.report.timeline import Timeline
from tfx_dataview.statistics.profile import Profile
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.verdict import Validation

_FINDINGS_OF_A_DAY = 20

_Cause = list[tuple[int, Finding]]  # Each period that failed for one reason, and its finding.


def backtest_page(results: Sequence[Validation]) -> dict[str, Any]:
    """Return the values of the template. There is a result for each day, the oldest first."""
    periods = [result.data for result in results]
    timeline = Timeline(periods, [{each.feature for each in r.failures} for r in results])
    causes = _causes(results)
    firsts = [
        dataclasses.replace(first, text=f"{periods[number].name}: {first.text}")
        for (number, first), *_ in causes
    ]
    nothing = Overview([], [], Profile({}))
    judged = Judged(nothing, timeline, firsts, results[-1].config)
    cards = judged.cards([finding for _, finding in cause] for cause in causes)
    for card, cause in zip(cards, causes, strict=True):
        card["failed"] = [number for number, _ in cause]
        card["when"] = _when(card["failed"], timeline)
    exempt = next((result.exempt for result in reversed(results) if result.exempt), {})
    sizes = [
        words.counted(len(judged.overview.features), "feature"),
        f"{phrases.examples_each(timeline.examples)} a day",
        timeline.missing,
    ]
    return {
        "overview": nothing,
        "subtitle": " · ".join(filter(None, sizes)),
        "headline": phrases.stops(results),
        "tone": "high" if causes else "calm",
        "months": list(_months(timeline.dates)),
        "days": [_day(result, judged) for result in results],
        "failures": cards,
        "exempt": judged.exempt(exempt),
        "data": judged.data(),
    }


def _causes(results: Sequence[Validation]) -> list[_Cause]:
    """A fault that lasts, or comes back, is one cause. Those that stop the most days come first."""
    causes: defaultdict[Any, _Cause] = defaultdict(list)
    for number, result in enumerate(results):
        for each in result.failures:
            causes[each.kind, each.feature, each.split, each.slice].append((number, each))
    return sorted(causes.values(), key=len, reverse=True)


def _when(numbers: list[int], timeline: Timeline) -> str:
    spans = []
    for _, run in itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        first, *others = (timeline.periods[number].name for _, number in run)
        spans.append(f"{first} to {others[-1]}" if others else first)
    days = f"{words.counted(len(numbers), 'day')}: " if len(numbers) > 1 else ""
    return days + words.listed(spans)


def _months(dates: Sequence[datetime.date]) -> Iterator[dict[str, Any]]:
    """Yield each month that has a period. A cell is a day of the month, and its period if any."""
    numbers = {date: number for number, date in enumerate(dates)}
    for first in dict.fromkeys(date.replace(day=1) for date in dates):
        days = calendar.Calendar().itermonthdays(first.year, first.month)
        cells = [(day, numbers.get(first.replace(day=day)) if day else None) for day in days]
        yield {"title": f"{first:%B %Y}", "cells": cells}


def _day(result: Validation, judged: Judged) -> dict[str, Any]:
    listed = result.findings[:_FINDINGS_OF_A_DAY]
    # No line accepts a day that cannot be read.
    is_read = all(each.kind != "damaged" for each in result.failures)
    examples = [words.counted(result.data.digest.examples, "example")] * is_read
    return {
        "name": result.data.name,
        "summary": " · ".join([f"{result.data.date:%A}", *examples]),
        "headline": result.headline if is_read else "It could not be read.",
        "tone": phrases.tone(result),
        "findings": [judged.item(each) | {"fails": each.fails} for each in listed],
        "more": len(result.findings) - len(listed),
        "advice": advice(result) if is_read and len(result.failures) <= len(listed) else None,
    }
