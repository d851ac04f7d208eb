"""Recognises the features that are meant to differ in each period."""

from __future__ import annotations

import enum
import itertools
import re
from collections.abc import Sequence

from tfx_dataview.statistics.figures import Path, Summary
from tfx_dataview.validation.rules.movement import ENOUGH_PERIODS

_CALENDAR_WORDS = {"year", "quarter", "month", "week", "weekday", "dow", "day", "date", "hour"}
_CALENDAR_WORDS |= {"dayofweek", "dayofmonth", "dayofyear", "weekofyear", "weekend", "holiday"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_DATE = re.compile(r"(19|20)\d\d[-/.]?[01]\d|\d\d?[-/.]\d\d?[-/.](19|20)\d\d")
# The years 2001 to 2096 in seconds since 1970, and in milli-, micro- and nanoseconds.
_EPOCHS = [(1e9 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
_DIGITS = re.compile(r"\d+")
_MOST_CALENDAR_VALUES = 366
_UNIQUE = 0.95
_MANY_IDS = 50
_HASH = re.compile(r"[0-9a-f]{12}", re.IGNORECASE)  # The last group of a UUID has as many digits.


class Clock(enum.Enum):
    TIME = enum.auto()  # Always new, but of a steady size: seconds that become milliseconds show.
    COUNTER = enum.auto()  # Ids and row numbers, which may grow by any factor.
    CALENDAR = enum.auto()  # May also be 0, or one value, for a whole period.


def clock_of(path: Path, now: Summary, past: Sequence[Summary]) -> Clock | None:
    if now.is_timestamp:
        return Clock.TIME
    if _is_calendar(path, past):
        return Clock.CALENDAR
    if now.named:
        return None
    if _is_numbered_on(now, past) or all(_is_text_id(path, each) for each in past):
        return Clock.COUNTER
    if all(map(_is_time, past)):
        return Clock.TIME
    if now.type == "int" and (all(map(_is_unique, past)) or _counts_on(now, past)):
        return Clock.COUNTER
    return None


def _is_calendar(path: Path, past: Sequence[Summary]) -> bool:
    """Only its name tells the month from a label that sticks, or the day from a code that moved."""
    if _CALENDAR_WORDS.isdisjoint(word.lower() for word in _WORD.findall(path[-1])):
        return False
    cycles = set()
    for summary in past:
        if (numbers := summary.numbers) and numbers.min is not None and numbers.max is not None:
            # Not "clicks_per_day": a calendar has few values, and no fractions.
            if numbers.max - numbers.min > _MOST_CALENDAR_VALUES or numbers.max % 1:
                return False
            cycles.add((numbers.min, numbers.max) if numbers.min < numbers.max else None)
        elif summary.categories and summary.categories.unique <= _MOST_CALENDAR_VALUES:
            cycles.add(None)
        else:
            return False
    # Periods that each go round the whole cycle, as a day's hours do, are alike.
    return len(past) < ENOUGH_PERIODS or len(cycles) > 1 or None in cycles


def _is_time(summary: Summary) -> bool:
    if summary.categories:
        top = list(itertools.islice(summary.categories.top, 5))
        return bool(top) and all(map(_DATE.match, top))
    median = (summary.numbers.median or 0) if summary.numbers else 0
    return any(low <= median <= high for low, high in _EPOCHS)


def _is_numbered_on(now: Summary, past: Sequence[Summary]) -> bool:
    """Whether each period's strings give way to others with new digits, as batch numbers do."""
    *before, values = tops = [summary.top or {} for summary in (*past, now)]
    if not all(tops) or any(len(top) == 1 for top in tops):
        return False
    if any(not a.keys().isdisjoint(b) for a, b in itertools.pairwise(tops)):
        return False
    known = {_DIGITS.sub("0", value) for top in before for value in top}
    return all(_DIGITS.sub("0", value) in known for value in values)


def _is_text_id(path: Path, summary: Summary) -> bool:
    """Few values, also hashed ones, are a vocabulary."""
    if not summary.categories or summary.categories.unique < _MANY_IDS:
        return False
    last_word = ["", *_WORD.findall(path[-1])][-1].lower()
    top = list(itertools.islice(summary.categories.top, 5))
    return last_word in ("id", "uuid", "guid") or (bool(top) and all(map(_HASH.search, top)))


def _is_unique(summary: Summary) -> bool:
    """Whether the integers all differ though they lie close, as amounts in cents do not."""
    numbers = summary.numbers
    if not numbers or numbers.min is None or numbers.max is None or not numbers.distinct:
        return False
    width = numbers.max - numbers.min + 1
    return numbers.distinct >= _UNIQUE * summary.values and summary.values**2 > 10 * width


def _counts_on(now: Summary, past: Sequence[Summary]) -> bool:
    """Whether the values start near the end of the baseline's, and cover a like stretch."""
    ranges = [(s.numbers.min, s.numbers.max) for s in (*past, now) if s.numbers]
    known = [(low, high) for low, high in ranges if low is not None and high is not None]
    if len(known) <= len(past):
        return False
    *before, (low, high) = known
    start, end = max(before, key=lambda ends: ends[1])
    width = end - start
    # Ten widths leave room for a baseline from the week before.
    return width > 2 and -width / 20 <= low - end <= 10 * width and 0 < high - low <= 4 * width
