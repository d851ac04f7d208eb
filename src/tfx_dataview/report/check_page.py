"""What the page of a check opens on: the verdict, the findings, and how to accept them."""

from __future__ import annotations

from typing import Any

from tfx_dataview.escaping import printable
from tfx_dataview.report import phrases
from tfx_dataview.report.judged import Judged, advice
from tfx_dataview.report.overview import overview
from tfx_dataview.report.timeline import Timeline
from tfx_dataview.validation.verdict import Validation


def check_page(result: Validation, title: str) -> dict[str, Any]:
    """Return the values of the template."""
    periods, now = [*result.baseline, result.data], overview(result.profile)
    timeline = Timeline(periods, [{each.feature for each in p.failures} for p in periods])
    judged = Judged(now, timeline, result.findings, result.config)
    failures = judged.cards([each] for each in result.failures)
    notes = judged.cards([each] for each in result.findings if not each.fails)
    checked = f"{result.data.date} · " if result.data.date and result.data.name not in title else ""
    return {
        "overview": now,
        "subtitle": checked + phrases.sizes(now.datasets, len(now.features)),
        "headline": result.headline,
        "tone": phrases.tone(result),
        "range": _range(timeline),
        "failures": failures,
        "advice": advice(result),
        "notes": notes,
        "exempt": judged.exempt(result.exempt),
        "data": judged.data(),
    }


def _range(timeline: Timeline) -> str:
    """One line on the past periods, however many they are."""
    names = [printable(period.name) for period in timeline.periods[:-1]]
    if not names:
        return ""
    span = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
    gaps = timeline.missing and f" {timeline.missing}."
    return f"Compared with {span}, of {phrases.examples_each(timeline.examples[:-1])}.{gaps}"
