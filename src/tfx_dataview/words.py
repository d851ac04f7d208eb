"""Numbers and values as words, the same in findings, in the terminal and on the page."""

from __future__ import annotations

import datetime
import math
import unicodedata

from tfx_dataview.escaping import printable

# TFDV's label for a value that is not UTF-8.
NOT_UTF8 = "__BYTES_VALUE__"

_LONGEST_LABEL = 120
_LEFT_TO_RIGHT = "\u200e"
_EPOCH = datetime.datetime(1970, 1, 1)


def number(value: float | None, digits: int = 4) -> str:
    """Round a fraction to `digits` significant digits. A whole part is never rounded."""
    if value is None:
        return "-"
    if not math.isfinite(value) or abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.{digits}g}".replace("e+", "e")
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}" if abs(value) >= 9999.5 else f"{value:.0f}"  # Years have no comma.
    return f"{value + 0.0:.{digits}g}"


def amount(value: float | None) -> str:
    """As `number`, for what cannot be a year."""
    is_short = value is not None and 999.5 <= abs(value) < 9999.5
    return f"{value:,.0f}" if is_short else number(value)


def moment(seconds: float | None) -> str:
    """Return seconds since 1970 as a date and time in UTC, if the calendar reaches that far."""
    try:
        return "-" if seconds is None else str(_EPOCH + datetime.timedelta(seconds=round(seconds)))
    except OverflowError:
        return number(seconds)


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def percent(share: float, mark: str = "") -> str:
    """Never rounds some to none, or nearly all to all. `mark` stands before an estimate."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{mark}{share:.1%}".replace(".0%", "%")


def label(value: str) -> str:
    """Return a value from the data as one short line, quoted if blanks would hide in it."""
    if value == NOT_UTF8:
        return "(not UTF-8)"
    text = printable(value[:_LONGEST_LABEL]) + ("…" if len(value) > _LONGEST_LABEL else "")
    text = text if text and text == text.strip() else f'"{text}"'
    # Else a share that follows Hebrew or Arabic would be drawn to its left, beside another value.
    return text + _LEFT_TO_RIGHT if not text.isascii() and _runs_leftwards(text) else text


def _runs_leftwards(text: str) -> bool:
    return any(unicodedata.bidirectional(character) in ("R", "AL", "AN") for character in text)


def listed(names: list[str], between: str = ", ") -> str:
    return between.join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
