"""The profile: what statistics produce. It can be stored, and two of them can be added."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Literal

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.coarse import coarse_summary
from tfx_dataview.statistics.export.tfdv_format import write_split
from tfx_dataview.statistics.figures import DataSet, Level
from tfx_dataview.statistics.profile_states import FORMAT, states_of, summaries_of
from tfx_dataview.statistics.reading import read_datasets
from tfx_dataview.statistics.slices import slice_name, time_label
from tfx_dataview.statistics.summaries.datasets import DatasetSummary
from tfx_dataview.statistics.summaries.splits import SplitSummary

# Two profiles that differ in one of these count different things.
_SAME_OPTIONS = (
    "feature_allowlist",
    "sample_rate",
    "slice_by",
    "weight_feature",
    "empty_is_missing",
)


class Profile:
    """The summaries and sketches of every feature, of one data set or of several named ones.

    Get one from `Records.profile` or `load_profile`. `a + b` is the profile of the data of both,
    and so is `sum` of many: what is exact stays exact, and estimates keep their stated bounds. Data
    sets of the same name, such as an artifact's splits, are added to each other.
    """

    def __init__(
        self,
        splits: Mapping[str, SplitSummary] | None = None,
        stored: DatasetFeatureStatisticsList | None = None,
        origin: str = "the statistics",
    ) -> None:
        self._splits = None if splits is None else dict(splits)
        self._stored = stored  # The statistics that it was made from, if it was.
        self._figures: list[DataSet] | None = None  # Of those, once they have been asked for.
        self._origin = origin

    def statistics(self) -> DatasetFeatureStatisticsList:
        """Return TFDV's statistics: each data set, and after it its slices."""
        return self._exported(unlisted=False)

    def save(self, path: AnyPath) -> None:
        """Write one Arrow file for `load_profile`, whole or not at all."""
        stored = None if self._stored is None else self._stored.SerializeToString()
        FORMAT.write(os.fspath(path), states_of(splits_of(self), stored))

    def __add__(self, other: Profile) -> Profile:
        if not isinstance(other, Profile):
            return NotImplemented
        mine, theirs = self._addends(), other._addends()
        if len(mine) == len(theirs) == 1:
            name = next(iter(mine)) if mine.keys() == theirs.keys() else ""
            return Profile({name: added(*mine.values(), *theirs.values())})
        if mine.keys().isdisjoint(theirs):
            raise ArgumentError(
                f"These profiles cannot be added: one has the data sets {list(mine)}, and the "
                f"other {list(theirs)}. Make both of the same splits."
            )
        both = {name: [s[name] for s in (mine, theirs) if name in s] for name in mine | theirs}
        return Profile({name: added(*splits) for name, splits in both.items()})

    def __radd__(self, other: Literal[0]) -> Profile:
        return self if isinstance(other, int) and not other else NotImplemented

    def __repr__(self) -> str:
        splits = splits_of(self)
        examples = sum(split.whole.num_examples for split in splits.values())
        features = {path for split in splits.values() for path in split.whole.features}
        names = f" in {', '.join(map(repr, splits))}" if len(splits) > 1 else ""
        return f"<Profile of {examples:,} examples and {len(features):,} features{names}>"

    def _exported(self, unlisted: bool) -> DatasetFeatureStatisticsList:
        result = DatasetFeatureStatisticsList()
        if self._stored is not None:
            result.CopyFrom(self._stored)
        for name, split in splits_of(self).items() if self._stored is None else ():
            write_split(split, name, result, unlisted)
        return result

    def _addends(self) -> dict[str, SplitSummary]:
        stored = [] if self._stored is None else self._stored.datasets
        if len(stored) > len(splits_of(self)) or any(d.weighted_num_examples for d in stored):
            raise ArgumentError(
                f"The slices or weights in {self._origin} were stored without a profile, so they "
                "cannot be added to others. Compute a profile of that data."
            )
        return splits_of(self)


def splits_of(profile: Profile) -> dict[str, SplitSummary]:
    """Return the summary of each data set that is no slice."""
    if profile._splits is None:
        wholes = [d for d in profile._figures or read_datasets(profile._stored) if not d.is_slice]
        is_unnamed = len(wholes) == 1 and wholes[0].name in ("data", custom_stats.ALL_EXAMPLES)
        profile._splits = {
            "" if is_unnamed else d.name: coarse_summary(d, profile._origin) for d in wholes
        }
    return profile._splits


def each_split(profile: Profile) -> dict[str, Profile]:
    """Return a profile of each data set that is no slice, with no name, as an artifact has them."""
    if profile._stored is None:
        return {name: Profile({"": split}) for name, split in splits_of(profile).items()}
    pairs = zip(figures_of(profile), profile._stored.datasets, strict=True)
    wholes = [DatasetFeatureStatisticsList(datasets=[p]) for d, p in pairs if not d.is_slice]
    return {
        name: Profile(stored=whole, origin=profile._origin)
        for name, whole in zip(splits_of(profile), wholes, strict=True)
    }


def is_coarse(profile: Profile) -> bool:
    """Tell whether it was made from statistics, and not from records."""
    return profile._stored is not None


def read_profile(path: str) -> Profile:
    """Read what `Profile.save` wrote."""
    splits, stored = FORMAT.read(path, lambda states: summaries_of(states, path))
    statistics = None if stored is None else DatasetFeatureStatisticsList.FromString(stored)
    return Profile(splits, statistics, path)


def added(*splits: SplitSummary) -> SplitSummary:
    """Return the summary of all their data."""
    filled = [split for split in splits if split.whole.num_examples] or list(splits)
    for other in filled[1:]:
        _require_alike(filled[0], other)
    options = dataclasses.replace(
        filled[0].options,
        max_distinct=min(split.options.max_distinct for split in filled),
        categorical_features=[n for split in filled for n in split.options.categorical_features],
        bytes_features=[n for split in filled for n in split.options.bytes_features],
    )
    total = SplitSummary(options, checked_by=())
    for split in splits:
        total.merge(split, widens=True)
    total.complete()
    return total


def together(splits: Mapping[str, SplitSummary]) -> SplitSummary:
    """Return the summary of all the splits. Where types clash, the largest stands for them."""
    try:
        return added(*splits.values()) if len(splits) > 1 else next(iter(splits.values()))
    except ArgumentError:
        return max(splits.values(), key=lambda split: split.whole.num_examples)


def side_by_side(named: Mapping[str, Profile]) -> Profile:
    """Return one profile of the data sets: each as "name", or one of several as "name: split"."""
    splits = {
        f"{name}: {own}" if name and len(splits_of(profile)) > 1 else name or own: split
        for name, profile in named.items()
        for own, split in splits_of(profile).items()
    }
    if not any(map(is_coarse, named.values())):
        return Profile(splits)
    return Profile(splits, join_statistics({n: each.statistics() for n, each in named.items()}))


def join_statistics(
    named: Mapping[str, DatasetFeatureStatisticsList],
) -> DatasetFeatureStatisticsList:
    """Return one list of the data sets: each whole as "name", and a slice as "name: slice"."""
    joined, of_wholes = DatasetFeatureStatisticsList(), ("", custom_stats.ALL_EXAMPLES)
    for name, statistics in named.items():
        # TFDV writes slices in no order.
        for dataset in sorted(statistics.datasets, key=lambda each: each.name != of_wholes[1]):
            copy = joined.datasets.add()
            copy.CopyFrom(dataset)
            if name:
                is_whole = len(statistics.datasets) == 1 or dataset.name in of_wholes
                copy.name = name if is_whole else f"{name}: {dataset.name}"
    return joined


def figures_of(profile: Profile) -> list[DataSet]:
    """Return the figures of each data set and slice, with what only a profile knows of them."""
    if is_coarse(profile):
        profile._figures = profile._figures or read_datasets(profile._stored)
        return list(profile._figures)
    datasets = read_datasets(profile._exported(unlisted=True))
    pairs = zip(datasets, _titled(splits_of(profile)), strict=True)
    return [_with_items(dataset, title, summary) for dataset, (title, summary) in pairs]


def _titled(splits: Mapping[str, SplitSummary]) -> Iterator[tuple[str, DatasetSummary]]:
    """Yield the summaries as they are exported. A slice's enum, bool or Timestamp is spelt out."""
    for name, split in splits.items():
        yield "", split.whole
        names = {f.name: f.declared.names for f in split.whole.features.values()}
        names = split.value_names | names
        times = {
            p[-1]
            for p, f in split.whole.features.items()
            if f.declared.is_timestamp and f.kind == "int"
        }
        for key, summary in sorted(split.slices.items()):
            named = [
                (by, names[by].get(int(v), "").encode() or v) if names.get(by) else (by, v)
                for by, v in key
            ]
            named = [(by, time_label(v) if by in times else v) for by, v in named]
            yield f"{name}: " * bool(name) + slice_name(tuple(named)), summary


def _with_items(dataset: DataSet, title: str, summary: DatasetSummary) -> DataSet:
    """The key of a map in a repeated message is missing from items, and not only from rows."""
    features = dict(dataset.features)
    for path, figures in dataset.features.items():
        if items := summary.items_with(path):
            features[path] = dataclasses.replace(figures, items=Level(*items, 1, 1, figures.values))
    return dataclasses.replace(dataset, title=title or dataset.title, features=features)


def _require_alike(one: SplitSummary, other: SplitSummary) -> None:
    for option in _SAME_OPTIONS:
        first, second = getattr(one.options, option), getattr(other.options, option)
        if first != second:
            raise ArgumentError(
                f"These profiles cannot be added: one was made with {option}={first!r}, and the "
                f"other with {second!r}. Make both with the same options."
            )
    known = {feature.name: feature for feature in one.whole.features.values() if feature.kind}
    for theirs in other.whole.features.values():
        if (mine := known.get(theirs.name)) is None or mine.kind != theirs.kind:
            continue
        if mine.path != theirs.path and theirs.path not in one.whole.features:
            how = "comes from records in one, and from a table in the other"
        elif (mine.numbers is None, not mine.capacity) != (
            theirs.numbers is None,
            not theirs.capacity,
        ):
            how = "is among the categorical_features or bytes_features of only one"
        else:
            continue
        raise ArgumentError(
            f"These profiles cannot be added: {mine.name!r} {how}. Make both alike."
        )
