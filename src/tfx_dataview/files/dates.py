"""The dates that paths and spans stand for."""

from __future__ import annotations

import contextlib
import datetime
import re

EPOCH = datetime.date(1970, 1, 1)

_BETWEEN = r"[-_.]?|/[A-Za-z_]*=?"
_DATE = re.compile(rf"(?<!\d)((?:19|20)\d\d)(?:{_BETWEEN})(\d\d)(?:{_BETWEEN})(\d\d)(?!\d)")
_UNPADDED = re.compile(r"(?<!\d)((?:19|20)\d\d)/month=(\d\d?)/day=(\d\d?)(?!\d)")


def date_in(path: str) -> datetime.date | None:
    """Return the last date that a path spells, as 2026-03-09, 20260309 or 2026/03/09 do."""
    for match in reversed([*_UNPADDED.finditer(path), *_DATE.finditer(path)]):
        with contextlib.suppress(ValueError):
            return datetime.date(*map(int, match.groups()))
    return None


def span_of_day(day: datetime.date) -> int:
    return (day - EPOCH).days


def date_of_span(span: int) -> datetime.date | None:
    """TFX numbers dates from 1970. Counters stay far below 2000's, and hours are far above."""
    is_day = 10_957 <= span < 50_000
    return EPOCH + datetime.timedelta(span) if is_day else date_in(str(span))


def date_of(span: int) -> str | None:
    """Return the span's date as JSON holds it."""
    date = date_of_span(span)
    return date.isoformat() if date else None


def span_name(span: int) -> str:
    return date_of(span) or f"span {span}"
