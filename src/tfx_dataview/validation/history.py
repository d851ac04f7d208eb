"""Runs the rules that compare one data set with past periods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.rules import datasets, magnitudes, presence, shifts, vocabulary
from tfx_dataview.validation.rules.comparison import Comparison
from tfx_dataview.validation.summary import DataSet, Path, Summary

# The chance that sampling alone fails a data set on one kind of rule, over all of its features.
_ALPHA = 0.01
# One fault trips several rules of a row. The first that fails explains it best.
_RULES = (
    (presence.more_missing,),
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


def changes(now: DataSet, past: Sequence[DataSet], config: Config) -> Iterator[Finding]:
    """Yield what changed in the features. Each of the data sets has examples."""
    alpha = _ALPHA / max(len(now.features), 1)
    yield from datasets.comings_and_goings(now, past, alpha)
    for path in now.features:
        if not (summary := datasets.filled(now, path)) or config.ignores(path):
            continue
        if not (alike := _alike(path, summary, past)):
            continue
        names = [*(name for name, _ in alike), now.name]
        before = [each for _, each in alike]
        feature = Comparison(path, summary, before, names, alpha, config.thresholds(path))
        for rules in _RULES:
            found = []
            for finding in filter(None, (rule(feature) for rule in rules)):
                found.append(finding)
                if finding.fails:
                    break
            if found:
                yield found[-1] if found[-1].fails else found[0]


def _alike(path: Path, now: Summary, past: Sequence[DataSet]) -> list[tuple[str, Summary]]:
    """The periods in which the feature has the same type, and the same kind of statistics."""
    return [
        (dataset.name, before)
        for dataset in past
        if (before := datasets.filled(dataset, path))
        and datasets.type_of(before) == datasets.type_of(now)
        and (before.numbers is None) == (now.numbers is None)
    ]
