"""Picks out what needs attention in statistics that have no history, the most urgent first."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report.overview import FeatureRow, Overview
from tfx_dataview.statistics.figures import Summary
from tfx_dataview.statistics.profile import splits_of
from tfx_dataview.validation.digest import Digest
from tfx_dataview.validation.findings import Finding, in_order
from tfx_dataview.validation.oddities import ODDITIES, of_splits
from tfx_dataview.validation.splitting import differences

_CAUSES = ("zeros", "stuck", "scale", "out-of-range", "new-values", "lost-values", "format")

_Splits = list[tuple[str, Summary | None]]


def findings(overview: Overview) -> list[Finding]:
    found = [dataclasses.replace(finding, split="") for finding in of_splits(overview.profile)]
    splits = [(printable(split.name), split) for split in overview.splits]
    for feature in overview.features:
        summaries = [(name, split.features.get(feature.path)) for name, split in splits]
        own = (*_between_splits(feature, summaries), *_within_splits(feature, summaries))
        found += (dataclasses.replace(finding, name=feature.name) for finding in own)
    found += _changes_from_first(overview)
    return in_order(dataclasses.replace(finding, fails=False) for finding in found)


def _changes_from_first(overview: Overview) -> Iterator[Finding]:
    """What would fail a split, were the first its baseline, and has no other finding here."""
    if len(overview.splits) < 2:
        return
    splits = splits_of(overview.profile)
    digests = {
        each.name: Digest.of(splits[each.name]) for each in overview.splits if each.name in splits
    }
    for found in differences(digests, _CAUSES, both_ways=False):
        first = printable(overview.splits[0].name)
        text = f"{printable(found.split)}, with {first} as its baseline: {found.text}"
        yield Finding(found.kind, found.path, found.score, text, name=found.name)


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
    for kind, check in ODDITIES.items():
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
