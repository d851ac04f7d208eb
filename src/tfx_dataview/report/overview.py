"""Lines up each feature across the data sets, and measures its shift between splits."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import ArgumentTypeError
from tfx_dataview.statistics.distances import Shift, shift
from tfx_dataview.statistics.figures import DataSet, Path, Summary
from tfx_dataview.statistics.names import nanos_of, profile_name
from tfx_dataview.statistics.profile import Profile, figures_of
from tfx_dataview.validation.digest import Described

_DOT = re.compile(r"\.(?![^\[]*\])")


@dataclass(frozen=True)
class FeatureRow:
    path: Path
    summaries: list[Summary | None]  # One for each data set of the overview.
    shifts: list[tuple[Shift, DataSet]]  # Of each other split, from the baseline.
    past_types: tuple[str, ...] = ()  # Of a feature that only other periods have.

    @property
    def shift(self) -> tuple[Shift, DataSet] | None:
        """The split that is furthest from the baseline."""
        return max(self.shifts, key=lambda p: (p[0].beyond_chance, p[0].distance), default=None)

    @property
    def name(self) -> str:
        return profile_name(self.path, self.is_timestamp)

    @property
    def is_timestamp(self) -> bool:
        is_now = any(summary and summary.is_timestamp for summary in self.summaries)
        return is_now or "timestamp" in self.past_types

    @property
    def type(self) -> str:
        """Every type it has. One with no values is left out: TFDV calls that a string."""
        summaries = [summary for summary in self.summaries if summary]
        typed = [summary for summary in summaries if summary.values] or summaries
        return "/".join(
            dict.fromkeys(summary.declared_type for summary in typed) or self.past_types
        )


@dataclass(frozen=True)
class Overview:
    datasets: list[DataSet]  # Splits, the baseline first; then slices.
    features: list[FeatureRow]  # In tree order.
    profile: Profile

    @property
    def splits(self) -> list[DataSet]:
        """The data sets that should be alike. Slices are meant to differ."""
        return _splits(self.datasets)

    @property
    def wholes(self) -> int:
        """How many of the data sets are no slices."""
        return sum(not dataset.is_slice for dataset in self.datasets)


def overview(profile: Profile | DatasetFeatureStatisticsList) -> Overview:
    profile = as_profile(profile)
    datasets = figures_of(profile)
    datasets.sort(key=lambda d: (d.is_slice, not d.examples, d.name != "train"))
    splits = _splits(datasets)
    paths = sorted({path for dataset in datasets for path in dataset.features}, key=_tree_order)
    features = [
        FeatureRow(
            path, [dataset.features.get(path) for dataset in datasets], _shifts(path, splits)
        )
        for path in paths
    ]
    nanos = {nanos_of(feature.path) for feature in features if feature.is_timestamp}
    return Overview(
        datasets, [f for f in features if f.path not in nanos and not _only_a_parent(f)], profile
    )


def with_features(now: Overview, described: Iterable[Described]) -> Overview:
    """Add a row for each feature of other periods that the data sets lack."""
    names = {feature.name for feature in now.features}
    paths: dict[str, Path] = {}
    types: defaultdict[str, set[str]] = defaultdict(set)
    for each in sorted(each for each in described if each.name not in names):
        paths[each.name] = each.path
        types[each.name].add(each.type)
    added = [
        FeatureRow(path, [None] * len(now.datasets), [], tuple(sorted(types[name])))
        for name, path in paths.items()
    ]
    features = sorted([*now.features, *added], key=lambda feature: _tree_order(feature.path))
    return Overview(now.datasets, features, now.profile)


def tree_steps(path: Path) -> Path:
    """A view names a nested field with dots, in a single step. A map's key may have dots too."""
    split = ((step, _DOT.split(step)) for step in path)
    return tuple(part for step, parts in split for part in (parts if all(parts) else [step]))


def as_profile(given: Any) -> Profile:
    if isinstance(given, Profile):
        return given
    if isinstance(given, DatasetFeatureStatisticsList):
        return Profile(stored=given)
    # Facets has its own copy of the message, in another package, with the same field numbers.
    if type(given).__name__ == DatasetFeatureStatisticsList.__name__:
        return Profile(stored=DatasetFeatureStatisticsList.FromString(given.SerializeToString()))
    raise ArgumentTypeError(
        f"A report needs a DatasetFeatureStatisticsList, not a {type(given).__name__}. A Profile "
        "will do too. Get one from dv.read(files).profile() or dv.load_statistics(path)."
    )


def _splits(datasets: list[DataSet]) -> list[DataSet]:
    return [dataset for dataset in datasets if dataset.examples and not dataset.is_slice]


def _shifts(path: Path, splits: list[DataSet]) -> list[tuple[Shift, DataSet]]:
    if not splits or (baseline := splits[0].features.get(path)) is None:
        return []
    return [
        (found, split)
        for split in splits[1:]
        if path in split.features and (found := shift(baseline, split.features[path]))
    ]


def _only_a_parent(feature: FeatureRow) -> bool:
    """A struct that is there exactly once in every example, such as ##SEQUENCE##."""
    return all(
        summary is not None
        and summary.type == "struct"
        and all(level[1:4] == (0, 1, 1) for level in summary.levels)
        for summary in feature.summaries
    )


def _tree_order(path: Path) -> tuple[list[tuple[bool, list[str], str]], Path]:
    """Plain fields before nested ones, and f2 before f10."""
    steps = tree_steps(path)
    keys = [(depth < len(steps), _natural(step), step) for depth, step in enumerate(steps, 1)]
    return keys, path


def _natural(name: str) -> list[str]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [part.zfill(20) if i % 2 else part for i, part in enumerate(parts)]
