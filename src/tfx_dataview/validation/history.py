"""Runs the rules that compare one data set with past periods."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from tfx_dataview.statistics.figures import DataSet, Path, Summary
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.rules import datasets, magnitudes, maps, presence, shifts, vocabulary
from tfx_dataview.validation.rules.comparison import Comparison

_Rule = Callable[[Comparison], Finding | None]

# The chance that sampling alone fails a data set on one kind of rule, over all of its features.
_ALPHA = 0.01
# One fault trips several rules of a row. The first that fails explains it best.
_RULES = (
    (presence.more_missing, presence.more_usable),
    (presence.empty_lists, shifts.longer_or_shorter),
    (presence.non_finite,),
    (
        presence.zeros,
        presence.stuck,
        magnitudes.scale,
        magnitudes.out_of_range,
        vocabulary.new_values,
        vocabulary.lost_values,
        shifts.shifted,
    ),
)


def changes(now: DataSet, past: Sequence[DataSet], config: Config) -> list[Finding]:
    """Return what changed in the features. Each of the data sets has examples."""
    paths = {path for dataset in (now, *past) for path in dataset.features}
    ignored = (".".join(path) for path in paths if config.ignores(path))
    return maps.without_echoes(list(_changes(now, past, config)), ignored)


def _changes(now: DataSet, past: Sequence[DataSet], config: Config) -> Iterator[Finding]:
    alpha = _ALPHA / max(len(now.features), 1)
    yield from datasets.comings_and_goings(now, past, alpha)
    for path in now.features:
        if not (summary := datasets.filled(now, path)) or config.ignores(path):
            continue
        if not (alike := _alike(path, summary, past)):
            continue
        names = [*(name for name, _ in alike), now.name]
        before = [each for _, each in alike]
        if not all(each.named for each in (summary, *before)):  # Not every writer knows names.
            summary, *before = (_unnamed(each) for each in (summary, *before))
        feature = Comparison(path, summary, before, names, alpha, config.thresholds(path))
        found = [finding for rules in _RULES if (finding := _best(feature, rules))]
        if any(finding.fails and finding.kind in maps.OF_VALUES for finding in found):
            # Lists change their length as values come and go.
            found = [finding for finding in found if finding.kind != "shifted"]
        yield from found


def _best(feature: Comparison, rules: Sequence[_Rule]) -> Finding | None:
    first = None
    for finding in filter(None, (rule(feature) for rule in rules)):
        if finding.fails:
            return finding
        first = first or finding
    return first


def _unnamed(summary: Summary) -> Summary:
    return dataclasses.replace(summary, named=None) if summary.named else summary


def _alike(path: Path, now: Summary, past: Sequence[DataSet]) -> list[tuple[str, Summary]]:
    """The periods in which the feature has the same type, and the same kind of statistics."""
    return [
        (dataset.name, before)
        for dataset in past
        if (before := datasets.filled(dataset, path))
        and datasets.type_of(before) == datasets.type_of(now)
        and (before.numbers is None) == (now.numbers is None)
    ]
