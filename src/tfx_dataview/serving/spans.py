"""Spans as people name them. TFX numbers a day's span from 1970, and others are plain integers."""

from __future__ import annotations

import datetime

_EPOCH = datetime.date(1970, 1, 1)


def span_of_day(day: datetime.date) -> int:
    return (day - _EPOCH).days


# A span does not say which kind it is. Counters stay below these, and hours are far above.
_DAYS = range(span_of_day(datetime.date(2000, 1, 1)), span_of_day(datetime.date(2100, 1, 1)))


def date_of(span: int) -> str | None:
    """Return the ISO date of a span that is a day's."""
    return str(_EPOCH + datetime.timedelta(span)) if span in _DAYS else None


def span_name(span: int) -> str:
    return date_of(span) or f"span {span}"
