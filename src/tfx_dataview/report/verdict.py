"""The part of the page that shows a check: its verdict, and each finding over the periods."""

from __future__ import annotations

import itertools
import math
import os
from dataclasses import replace
from typing import Any

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report.overview import Overview, overview
from tfx_dataview.validation.findings import KINDS, Finding, Place, Trend
from tfx_dataview.validation.verdict import Validation

_LABELLED_BARS = 8
_THINNEST_BAR = 1.5


def periods_of(result: Validation) -> Overview:
    return overview(result.profile)


def verdict_data(result: Validation, overview: Overview) -> dict[str, Any]:
    positions = {feature.path: position for position, feature in enumerate(overview.features)}
    return {
        "passed": result.passed,
        "headline": result.headline,
        "groups": [
            {
                "title": "Failures" if fails else "Worth a look",
                "severity": "high" if fails else "medium",
                "cards": [_card(finding, positions.get(finding.path)) for finding in group],
            }
            for fails, group in itertools.groupby(result.findings, key=lambda each: each.fails)
        ],
    }


def _card(finding: Finding, position: int | None) -> dict[str, Any]:
    # Only the last steps of a path, since a report travels and a home folder is private.
    records = tuple(Place(os.path.join(*path.split("/")[-2:]), i) for path, i in finding.records)
    return {
        "kind": finding.kind,
        "title": KINDS[finding.kind].title,
        "feature": position,
        "name": finding.subject,
        "text": finding.text,
        "records": list(replace(finding, records=records).record_lines()),
        "chart": finding.trend and _chart(finding.trend),
    }


def _chart(trend: Trend) -> dict[str, Any]:
    """Bars from 0, in a box that is 100 high."""
    sizes = [x / 2 if x and math.isfinite(x) else 0.0 for _, x in trend.points]  # No overflow.
    top, span = max(0, *sizes), (max(0, *sizes) - min(0, *sizes)) or 1
    write = words.moment if trend.is_time else words.number
    bars = []
    for number, ((name, figure), size) in enumerate(zip(trend.points, sizes, strict=True), 1):
        height = max(abs(size) / span * 100, _THINNEST_BAR) if size else 0
        start = top / span * 100 - (height if size > 0 else 0)
        bars.append(
            {
                "name": printable(name),
                "label": words.percent(figure or 0) if trend.is_share else write(figure),
                "is_labelled": not trend.is_time
                and (len(sizes) <= _LABELLED_BARS or number in (1, len(sizes))),
                "top": round(min(max(start, 0), 100 - height), 2),
                "height": round(height, 2),
            }
        )
    return {"title": trend.title, "bars": bars}
