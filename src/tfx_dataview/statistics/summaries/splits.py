"""A mergeable summary of one named data set, such as a split: the whole, and its slices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tfx_dataview.kernel import features as kernel
from tfx_dataview.kernel.tallies import LeastHashes
from tfx_dataview.records.columns import require_few_features
from tfx_dataview.statistics import map_keys
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.slices import MAX_SLICES, SliceKey, too_many_slices
from tfx_dataview.statistics.summaries.datasets import DatasetSummary
from tfx_dataview.statistics.summaries.features import FeatureSummary
from tfx_dataview.statistics.summaries.slicing import Slicing

# A share of the records is then known to within 1.6 points, as a standard error.
RECORD_HASHES = 1024

# Calls a function on parts of a list, which may be at the same time.
Sharing = Callable[[Callable[[list[Any]], object], list[Any]], object]


def alone(function: Callable[[list[Any]], object], items: list[Any]) -> None:
    function(items)


class SplitSummary:
    """It pickles, and holds no records.

    Args:
        checked_by: If it is to be checked, the features to slice by there. That adds `slicing`
            and `records`, which are None otherwise.
    """

    def __init__(self, options: StatisticsOptions, checked_by: Sequence[str] | None = None) -> None:
        self.options = options
        self.whole = DatasetSummary(options)
        self.slices: dict[SliceKey, DatasetSummary] = {}
        # Of the enums and bools to slice by, which need not be among the features.
        self.value_names: dict[str, dict[int, str]] = {}
        self.num_losses = 0
        self.slicing = None if checked_by is None else Slicing(checked_by)
        self.records = None if checked_by is None else LeastHashes(RECORD_HASHES)
        self.crowded_maps: set[str] = set()

    def slice(self, key: SliceKey) -> DatasetSummary:
        if key not in self.slices:
            if len(self.slices) == MAX_SLICES:
                raise too_many_slices(self.options.slice_by)
            self.slices[key] = DatasetSummary(self.options)
        return self.slices[key]

    @property
    def datasets(self) -> list[DatasetSummary]:
        return [self.whole, *self.slices.values()]

    def merge(self, other: SplitSummary, share: Sharing = alone, widens: bool = False) -> None:
        """Take in all that `other` holds, and leave it unchanged. `widens` is `adopt_type`'s."""
        pairs = self.whole.pairs_with(other.whole, widens)
        if self.slicing and other.slicing:
            self.slicing.merge(other.slicing, pairs)
        elif other.whole.num_examples:
            self.slicing = None
        if self.records and other.records:
            self.records.merge(other.records)
        elif other.whole.num_examples:
            self.records = None
        for key, summary in other.slices.items():
            pairs += self.slice(key).pairs_with(summary, widens)
        share(kernel.merge, pairs)
        for by, names in other.value_names.items():
            self.value_names[by] = self.value_names.get(by, {}) | names
        self.num_losses += other.num_losses
        self.crowded_maps |= other.crowded_maps
        self.keep_limits()

    def keep_limits(self) -> None:
        features = self.whole.features
        if len(features) > map_keys.MAX_KEYS:
            keys = {path: f.declared for path, f in features.items() if f.declared.key is not None}
            dropped = map_keys.past_the_limit(keys)
            self.crowded_maps |= {
                name for path, name in dropped.items() if not keys[path].is_unlisted
            }
            for summary in self.datasets if dropped else ():
                summary.features = {
                    path: feature
                    for path, feature in summary.features.items()
                    if not any(path[: depth + 1] in dropped for depth in range(len(path)))
                }
        require_few_features(len(self.whole.features))

    def flush(self) -> None:
        """Count the values that wait, where that saves memory."""
        kernel.flush(list(self._features()), kernel.Extent.SOME)

    def settle(self) -> None:
        """Count all values that wait."""
        kernel.flush(list(self._features()), kernel.Extent.ALL)

    def finish(self, share: Sharing = alone) -> None:
        """Bring each summary to the size that is stored, after the last batch."""
        share(lambda features: kernel.flush(features, kernel.Extent.LAST), list(self._features()))
        self.complete()

    def complete(self) -> None:
        """Make the summary independent of where its batches were cut."""
        for summary in self.slices.values():
            for path, feature in self.whole.features.items():
                summary.feature(path).adopt_type(feature, widens=True)
        for summary in self.datasets:
            summary.complete()
        if self.slicing:
            self.slicing.finish(self.whole.features.values())

    def _features(self) -> Iterable[FeatureSummary]:
        return (feature for summary in self.datasets for feature in summary.features.values())
