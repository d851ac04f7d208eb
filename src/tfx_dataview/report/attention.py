"""Picks out what needs attention in statistics that have no history, the most urgent first."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report.overview import FeatureRow, Overview
from tfx_dataview.statistics.figures import DataSet, Summary
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding, in_order
from tfx_dataview.validation.history import changes
from tfx_dataview.validation.verdict import of_dataset

_CAUSES = ("zeros", "stuck", "scale", "out-of-range", "new-values", "lost-values")
_MOSTLY = 0.5
_ID_UNIQUE_SHARE = 0.95
_ID_LEAST_VALUES = 50


_Splits = list[tuple[str, Summary | None]]
_Check = Callable[[Summary], tuple[float, str] | None]


def findings(overview: Overview) -> list[Finding]:
    found = [finding for dataset in overview.datasets for finding in of_dataset(dataset)]
    splits = [(printable(split.name), split) for split in overview.splits]
    for feature in overview.features:
        summaries = [(name, split.features.get(feature.path)) for name, split in splits]
        found += _between_splits(feature, summaries)
        found += _within_splits(feature, summaries)
    found += _changes_from_first(overview.splits)
    return in_order(dataclasses.replace(finding, fails=False) for finding in found)


def is_mostly_missing(summary: Summary) -> bool:
    return summary.missing_share > _MOSTLY or not summary.values


def _changes_from_first(splits: list[DataSet]) -> Iterator[Finding]:
    """What would fail a split, were the first its baseline, and has no other finding here."""
    for split in splits[1:]:
        first = printable(splits[0].name)
        for finding in changes(split, splits[:1], Config()):
            if finding.fails and finding.kind in _CAUSES:
                text = f"{printable(split.name)}, with {first} as its baseline: {finding.text}"
                yield Finding(finding.kind, finding.path, finding.score, text)


def _between_splits(feature: FeatureRow, splits: _Splits) -> Iterator[Finding]:
    types = {name: summary.type for name, summary in splits if summary and summary.values}
    if len(set(types.values())) > 1:
        text = ", ".join(f"{kind} in {name}" for name, kind in types.items())
        yield Finding("mixed-types", feature.path, 0, text)
    absent = [name for name, summary in splits if not summary or not summary.values]
    if absent and len(absent) < len(splits):
        yield Finding("absent", feature.path, len(absent), f"not in {words.listed(absent)}")
    elif feature.shift:
        shift, split = feature.shift
        if shift.is_notable:
            what = "" if shift.what == "values" else f", by {shift.what}"
            text = f"{shift.distance:.2f} in {printable(split.name)}{what}"
            yield Finding("shifted", feature.path, shift.distance, text)


def _within_splits(feature: FeatureRow, splits: _Splits) -> Iterator[Finding]:
    present = [(name, summary) for name, summary in splits if summary]
    # A split that has no values, where others do, is already named as absent.
    judged = [(name, summary) for name, summary in present if summary.values] or present
    for kind, check in _CHECKS.items():
        hits = [(hit, name) for name, summary in judged if (hit := check(summary))]
        # In a small split, a timestamp that repeats in a large one is unique by chance.
        if hits and (kind != "id-like" or check(max((s for _, s in judged), key=_size))):
            names: dict[str, list[str]] = {}
            for (_, text), name in sorted(hits, key=lambda each: -each[0][0]):
                names.setdefault(text, []).append(name)
            parts = [f"{text} in {words.listed(own)}" for text, own in names.items()]
            is_alike = len(names) == 1 and len(hits) == len(splits)
            text = next(iter(names)) if is_alike else words.listed(parts, "; ")
            yield Finding(kind, feature.path, max(score for (score, _), _ in hits), text)


def _size(summary: Summary) -> int:
    return summary.values


def _non_finite(summary: Summary) -> tuple[float, str] | None:
    numbers = summary.numbers
    if not numbers or (not numbers.nans and numbers.infinities == 0):
        return None
    parts = [f"{numbers.nans:,} NaN"] if numbers.nans else []
    if numbers.infinities != 0:
        parts.append(f"{numbers.infinities:,} infinite" if numbers.infinities else "some infinite")
    return (numbers.nans + (numbers.infinities or 0)) / max(summary.values, 1), ", ".join(parts)


def _missing(summary: Summary) -> tuple[float, str] | None:
    if not summary.values:
        return 1, "no values"
    if is_mostly_missing(summary):
        return summary.missing_share, f"{words.percent(summary.missing_share)} missing"
    return None


def _constant(summary: Summary) -> tuple[float, str] | None:
    numbers, categories = summary.numbers, summary.categories
    if summary.values < 2:
        return None
    # Integers past 2**53 can differ though their stored min and max are equal.
    if numbers and numbers.min is not None and numbers.min == numbers.max and not numbers.std_dev:
        if not numbers.nans and numbers.infinities == 0:
            return 0, f"always {words.number(numbers.min)}"
    # TFDV counts everything that is not UTF-8 as one value.
    elif categories and categories.unique == 1 and not categories.invalid_utf8:
        value = next(iter(categories.top), None)
        return 0, "always the same" if value is None else f"always {words.label(value)}"
    return None


def _id_like(summary: Summary) -> tuple[float, str] | None:
    numbers, categories, values = summary.numbers, summary.categories, summary.values
    if values < _ID_LEAST_VALUES or summary.is_timestamp:
        return None
    if categories and categories.top and not categories.invalid_utf8:
        share = min(1.0, categories.unique / values)
        mark = summary.mark
        if share >= _ID_UNIQUE_SHARE:
            return share, f"{mark}{words.percent(share)} of values are unique"
    if numbers and summary.type == "int" and numbers.distinct is not None:
        if (share := numbers.distinct / values) >= _ID_UNIQUE_SHARE:
            return share, f"{words.percent(share)} of values are unique"
    elif numbers and summary.type == "int" and numbers.std_dev:
        # The distinct values were not counted, but row numbers fill their range once and evenly.
        span = (numbers.max or 0) - (numbers.min or 0) + 1
        even = math.isclose(numbers.std_dev, span / math.sqrt(12), rel_tol=0.02)
        if even and values <= span <= values / _ID_UNIQUE_SHARE:
            return values / span, "spread like a row number"
    return None


_CHECKS: dict[str, _Check] = {
    "non-finite": _non_finite,
    "missing": _missing,
    "constant": _constant,
    "id-like": _id_like,
}
