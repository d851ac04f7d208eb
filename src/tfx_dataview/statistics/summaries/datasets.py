"""A mergeable summary of a set of examples: a whole data set, or one slice of it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tfx_dataview.kernel import features as kernel
from tfx_dataview.records.columns import (
    EXAMPLES_COLUMN,
    ITEMS,
    SEQUENCE_COLUMN,
    FeaturePath,
    Scattered,
)
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.summaries.features import FeatureSummary


class DatasetSummary:
    """Counts of examples, and a summary of each feature."""

    def __init__(self, options: StatisticsOptions) -> None:
        self.options = options
        self.num_examples = 0
        self.weighted_num_examples = 0.0
        # Counted only where one record gives many examples.
        self.num_records: int | None = None
        self.features: dict[FeaturePath, FeatureSummary] = {}
        self.items = FeatureSummary(ITEMS, options)  # Of ranking lists.

    def feature(self, path: FeaturePath) -> FeatureSummary:
        found = self.items if path == ITEMS else self.features.get(path)
        if found is None:
            found = self.features[path] = FeatureSummary(path, self.options)
        return found

    def add(
        self,
        columns: Iterable[Scattered],
        batch: kernel.Batch,
        num_rows: int,
        weights: np.ndarray | None,
        origin: str,
    ) -> None:
        """Take in the columns of a new `batch`, from the file `origin`."""
        self.num_examples += num_rows
        if weights is not None:
            self.weighted_num_examples += float(weights.sum())
        for column in columns:
            self.feature(column.path).add(column, batch, origin)
        batch.count()

    def complete(self) -> None:
        """Count what only batches with a nested feature show: its struct, and a list's items."""
        for path, feature in self.features.items():
            if path in ((SEQUENCE_COLUMN,), (EXAMPLES_COLUMN,)) and feature.kind == "struct":
                (level,) = feature.levels
                level.add(1, self.num_examples - level.present)
                level.weighted_present = level.weighted_total = self.weighted_num_examples
            elif path[:-1] == ITEMS[:-1] and self.items.levels and self.items.levels[0].present:
                lists = feature.levels[0] = kernel.Lengths()
                lists.merge(self.items.levels[0])
                feature.innermost.add(0, lists.present - feature.innermost.present)

    def items_with(self, path: FeaturePath) -> tuple[int, int] | None:
        """Of a map's key in repeated messages: how many of those have it, and how many lack it."""
        feature = self.features[path]
        if feature.declared.key is None or feature.declared.in_map is None:
            return None
        name, depth = feature.declared.in_map
        keys, values = (self.features.get((f"{name}.{part}",)) for part in ("key", "value"))
        if depth < 2 or keys is None or values is None or len(values.levels) != depth:
            return None
        return feature.num_values, keys.levels[depth - 2].total - feature.num_values

    def count_records(self, count: int) -> None:
        self.num_records = (self.num_records or 0) + count

    def pairs_with(
        self, other: DatasetSummary, widens: bool
    ) -> list[tuple[FeatureSummary, FeatureSummary]]:
        """Take in the counts of `other`. Return each feature with the one to merge into it."""
        self.num_examples += other.num_examples
        self.weighted_num_examples += other.weighted_num_examples
        if other.num_records is not None:
            self.count_records(other.num_records)
        pairs = [
            (self.feature(each.path), each) for each in (other.items, *other.features.values())
        ]
        for mine, theirs in pairs:
            mine.adopt_type(theirs, widens)
        return pairs
