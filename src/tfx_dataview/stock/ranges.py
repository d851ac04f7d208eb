"""Lets a run name ExampleGen's span by its date or its number, where TFX wants a RangeConfig."""

from __future__ import annotations

import datetime
import json
from typing import Any

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.dates import span_of_day


def with_range(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return a task's parameters with `range_config` as JSON, or as "" for the newest span."""
    given = parameters.get("range_config")
    if not isinstance(given, str) or given.lstrip().startswith("{"):
        return parameters
    if given := given.strip():
        span = _span(given)
        given = json.dumps({"staticRange": {"startSpanNumber": span, "endSpanNumber": span}})
    return parameters | {"range_config": given}


def _span(text: str) -> int:
    try:
        return int(text) if text.isdecimal() else span_of_day(datetime.date.fromisoformat(text))
    except ValueError as error:
        raise ArgumentError(
            f"The run's day must be a date such as 2026-03-09, or a span's number, not {text!r}."
        ) from error
