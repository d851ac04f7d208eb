"""What the page's script draws from. Figures are already words; only charts get numbers."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report import phrases
from tfx_dataview.report.histograms import Bars, common_histograms
from tfx_dataview.report.overview import FeatureRow, Overview, tree_steps
from tfx_dataview.statistics.figures import Bucket, Path, Summary
from tfx_dataview.statistics.names import profile_name
from tfx_dataview.validation.findings import KINDS, Finding
from tfx_dataview.validation.oddities import is_mostly_missing
from tfx_dataview.words import NOT_UTF8

_TOP_VALUES = 20


def page_data(
    overview: Overview, findings: list[Finding], *, is_judged: bool = False
) -> dict[str, Any]:
    """`is_judged`: the findings are those of a check, in which only some fail."""
    ranked: defaultdict[Path, list[tuple[int, Finding]]] = defaultdict(list)
    for rank, finding in enumerate(findings):
        ranked[finding.path].append((rank, finding))
    return {
        "datasets": [
            {"name": words.label(each.title), "examples": each.examples, "isSlice": each.is_slice}
            for each in overview.datasets
        ],
        "features": [
            {
                **_feature(feature, overview),
                "flags": [_flag(finding, is_judged) for _, finding in ranked[feature.path]],
                "attention": min((rank for rank, _ in ranked[feature.path]), default=len(findings)),
            }
            for feature in overview.features
        ],
    }


def _feature(feature: FeatureRow, overview: Overview) -> dict[str, Any]:
    last = profile_name(feature.path[-1:], feature.is_timestamp)
    *parents, leaf = map(printable, tree_steps((*feature.path[:-1], last)))
    axis, bars = common_histograms(feature.summaries, wholes=overview.wholes)
    values = _top_values(feature, overview)
    summaries = [
        summary and _summary(feature.path, summary, own, values)
        for summary, own in zip(feature.summaries, bars, strict=True)
    ]
    shifts = {id(split): shift.distance for shift, split in feature.shifts if shift.beyond_chance}
    return {
        "name": printable(feature.name),
        "parents": parents,
        "leaf": leaf,
        "type": feature.type,
        "shifts": [round(shifts.get(id(dataset), 0), 4) for dataset in overview.datasets],
        "shifted": feature.shift and feature.shift[0].what,
        "columns": max((list(s["brief"]) for s in summaries if s), key=len, default=[]),
        "axis": axis._asdict(),
        "shape": _shape(feature),
        "dates": feature.is_timestamp,
        "labels": [words.label(value) for value in values],
        "summaries": summaries,
    }


def _shape(feature: FeatureRow) -> str:
    """Say how long the lists are, unless they are single values."""
    filled = [summary.levels for summary in feature.summaries if summary and summary.values]
    sizes = [
        (min(level.min_length for level in alike), max(level.max_length for level in alike))
        for alike in zip(*filled, strict=False)
    ]
    while sizes and sizes[-1][1] <= 1:
        sizes.pop()
    return "".join(f"[{low:,}]" if low == high else f"[{low:,} to {high:,}]" for low, high in sizes)


def _flag(finding: Finding, is_judged: bool) -> dict[str, str]:
    kind = KINDS[finding.kind]
    label = f"{kind.flag} {finding.score:.2f}" if finding.kind == "shifted" else kind.flag
    is_note = is_judged and not finding.fails and kind.severity == "high"
    split = f"in {printable(finding.split)}: " if finding.split else ""
    return {
        "label": label,
        "severity": "medium" if is_note else kind.severity,
        "text": split + finding.text,
    }


def _top_values(feature: FeatureRow, overview: Overview) -> list[str]:
    shares: Counter[str] = Counter()
    most = max((summary.values for summary in feature.summaries if summary), default=0)
    for dataset, summary in zip(overview.datasets, feature.summaries, strict=True):
        if summary and summary.top and summary.values:
            # A small split counts as much as a large one, but a tiny slice must not pick the order.
            total = most if dataset.is_slice else summary.values
            top = list(summary.top.items())[:_TOP_VALUES]
            shares.update({value: count / total for value, count in top})
    values = [value for value, _ in shares.most_common(_TOP_VALUES)]
    return [] if values == [NOT_UTF8] else values


def _summary(path: Path, summary: Summary, bars: Bars | None, values: list[str]) -> dict[str, Any]:
    data: dict[str, Any] = {
        "brief": phrases.brief(summary, compact=True),
        "facts": list(phrases.facts(path, summary).items()),
        "missing": _short(summary.missing_share),
    }
    if is_mostly_missing(summary):
        data["mostlyMissing"] = True
    if bars and not summary.named:
        estimated = bars.rebinned or summary.estimated
        data["histogram"] = {"shares": list(map(_short, bars.shares)), "estimated": estimated}
        if bars.guessed:
            data["histogram"]["guessed"] = bars.guessed
    if (numbers := summary.numbers) and numbers.min != numbers.max and not summary.named:
        # Without the extremes, this chart shows the bulk that outliers squash in the histogram.
        if points := _points(numbers.quantiles, ends=False):
            data["quantiles"] = {"points": points, "estimated": summary.estimated}
    elif values and summary.top is not None and summary.values:
        data["top"] = _top(summary, summary.top, values)
    names = phrases.nouns(path, summary)
    lengths = {
        key if isinstance(key, str) else phrases.length_title(names, key): _points(b, ends=True)
        for key, b in summary.lengths.items()
        if isinstance(key, str) or 0 <= key < len(summary.levels)
    }
    data["lengths"] = {
        title.capitalize(): {"points": points}
        for title, points in lengths.items()
        if any(length != 1 for _, length in points)
    }
    return data


def _top(summary: Summary, counts: dict[str, float], values: list[str]) -> dict[str, Any]:
    unlisted = 0 if sum(counts.values()) >= summary.values else None
    found = [counts.get(value, unlisted) for value in values]
    return {
        "shares": [count and _short(count / summary.values, 6) for count in found],
        "counts": [f"{count or 0:,.0f}" for count in found],
        "estimated": summary.estimated,
    }


def _points(quantiles: list[Bucket], *, ends: bool) -> list[tuple[float, float]]:
    if not quantiles:
        return []
    edges = [quantiles[0].low, *(bucket.high for bucket in quantiles)]
    points = [(_short(i / len(quantiles)), edge) for i, edge in enumerate(edges)]
    return [point for point in (points if ends else points[1:-1]) if math.isfinite(point[1])]


def _short(share: float, digits: int = 4) -> float:
    """Few digits keep the page small, but nearly all must not become all."""
    short = float(f"{share:.{digits}g}")
    return 0.9999 if short == 1 and share < 1 - 1e-9 else short if share > 1e-12 else 0
