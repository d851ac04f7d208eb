"""What the pages of a check and of a backtest share: findings, and features over the days."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report.over_days import OverDays
from tfx_dataview.report.overview import FeatureRow, Overview, with_features
from tfx_dataview.report.page_data import page_data
from tfx_dataview.report.timeline import Timeline
from tfx_dataview.statistics.summaries.slicing import Slice
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import KINDS, Finding, Place
from tfx_dataview.validation.verdict import Validation

# Further cards are folded away, and have no chart.
OPEN_CARDS = 12


class Part(NamedTuple):
    """The data that a finding is about. With neither a split nor a slice, it is all of it."""

    split: str = ""
    slice: Slice | None = None

    @property
    def title(self) -> str:
        where = self.slice and "where {} is {}".format(*map(words.label, self.slice))
        return " ".join(filter(None, [printable(self.split), where])) or "All data"


class Judged:
    """The features of some periods, each with the findings on it."""

    def __init__(
        self, now: Overview, timeline: Timeline, findings: Sequence[Finding], config: Config
    ) -> None:
        described = {f for period in timeline.periods for f in period.digest.features}
        self.overview = with_features(now, described)
        self._timeline, self._findings, self._config = timeline, findings, config
        rows = list(enumerate(self.overview.features))
        self._by_name = {row.name: position for position, row in rows}
        self._by_path = {row.path: position for position, row in rows}
        self._parts: defaultdict[int | None, dict[Part, int]] = defaultdict(lambda: {Part(): 0})
        for finding in findings:
            parts = self._parts[self.position(finding)]
            parts.setdefault(Part(finding.split, finding.slice), len(parts))

    def position(self, finding: Finding) -> int | None:
        """Return the place of its feature in the list."""
        found = self._by_path.get(finding.path)
        return self._by_name.get(finding.name) if found is None and finding.name else found

    def item(self, finding: Finding) -> dict[str, Any]:
        """Return a finding's words, and what a click on it opens."""
        position = self.position(finding)
        return {
            "kind": finding.kind,
            "title": KINDS[finding.kind].title,
            "feature": position,
            "part": self._parts[position].get(Part(finding.split, finding.slice), 0),
            "name": finding.subject,
            "text": finding.text,
        }

    def cards(self, causes: Iterable[Sequence[Finding]]) -> list[dict[str, Any]]:
        """Return a card for each finding. Its repeats in later periods only add to its chart."""
        cards = []
        for number, repeats in enumerate(causes):
            # A new feature has no past to draw, and one that is never set would look full.
            has_chart = number < OPEN_CARDS and repeats[0].kind != "new-feature"
            trends = [each.trend for each in repeats if each.trend and has_chart]
            chart = self._timeline.trend(trends) if trends else None
            cards.append(self.item(repeats[0]) | {"chart": chart, "records": _records(repeats[0])})
        return cards

    def exempt(self, reasons: dict[str, str]) -> list[dict[str, Any]]:
        return [
            {"feature": self._by_name.get(name), "part": 0, "name": printable(name), "text": reason}
            for name, reason in reasons.items()
        ]

    def data(self) -> dict[str, Any]:
        """Return what the script draws from."""
        rows = self.overview.features
        placed = ((self.position(finding), finding) for finding in self._findings)
        flagged = [dataclasses.replace(f, path=rows[at].path) for at, f in placed if at is not None]
        data = page_data(self.overview, flagged, is_judged=True)
        for position, (row, own) in enumerate(zip(rows, data["features"], strict=True)):
            own["parts"] = [self._part(row, part) for part in self._parts[position]]
            own["failed"] = self._timeline.failed.get(row.name, [])
        return data | {"timeline": self._timeline.data()}

    def _part(self, row: FeatureRow, part: Part) -> dict[str, Any]:
        # A period whose splits were alike stands for each of them, as it does in the check.
        digests = [each.splits.get(part.split, each.digest) for each in self._timeline.periods]
        days = OverDays(row.name, digests, self._config.is_label(row.path))
        is_first = len(digests) == 1 and self.overview.datasets  # Its figures are all in the row.
        if is_first or not any(row.name in each.digest.places for each in self._timeline.periods):
            charts = []
        elif part.slice:
            charts = days.charts_within(part.slice)
        else:
            charts = days.charts() + [days.examples()] * bool(part.split)
        found: dict[str, Any] = {"title": part.title, "charts": charts}
        return found if part == Part() else found | {"datasets": self._datasets(part)}

    def _datasets(self, part: Part) -> list[int]:
        """A slice is among the data sets only if the statistics were sliced by its feature."""
        datasets = list(enumerate(self.overview.datasets))
        if part.slice is None:
            return [n for n, each in datasets if not each.is_slice and each.name == part.split]
        name = "_".join(part.slice)
        return [n for n, d in datasets if d.is_slice and f": {d.title}".endswith(f": {name}")]


def advice(result: Validation) -> dict[str, str] | None:
    """Return the lines that accept the failures, and where they go."""
    where, lines = result.advice
    if file := result.config.file:
        where = where.replace(printable(file), printable(_last_steps(file)))
    return {"where": where, "lines": lines} if lines else None


def _records(finding: Finding) -> dict[str, Any] | None:
    if not finding.records:
        return None
    places = tuple(Place(_last_steps(path), index) for path, index in finding.records)
    named, count = len(places), max(finding.num_records, len(places))
    return {
        "count": f"The first {named} of {count:,} records" if count > named else "The records",
        "is_cut": count > named,
        "lines": list(dataclasses.replace(finding, records=places, num_records=0).record_lines()),
    }


def _last_steps(path: str) -> str:
    """A report travels, and a home folder is private."""
    return "/".join(path.split("/")[-2:])
