"""A mergeable summary of a set of examples: a whole data set, or one slice of it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tfx_dataview.records.columns import EXAMPLES_COLUMN, ITEMS, SEQUENCE_COLUMN
from tfx_dataview.statistics.nesting import Column, Path
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.summaries.features import FeatureSummary, Level


class DatasetSummary:
    """Counts of examples, and a summary of each feature."""

    def __init__(self, options: StatisticsOptions) -> None:
        self.options = options
        self.num_examples = 0
        self.weighted_num_examples = 0.0
        # Counted only where one record gives many examples.
        self.num_records: int | None = None
        self.features: dict[Path, FeatureSummary] = {}
        self._items = Level()  # Of ranking lists.

    def feature(self, path: Path) -> FeatureSummary:
        if path not in self.features:
            self.features[path] = FeatureSummary(path, self.options)
        return self.features[path]

    def add(
        self, columns: Iterable[Column], num_rows: int, weights: np.ndarray | None, origin: str
    ) -> int:
        """Take in a batch from the file `origin`. Return the bytes that wait for `flush`."""
        self.num_examples += num_rows
        if weights is not None:
            self.weighted_num_examples += float(weights.sum())
        waiting = 0
        for column in columns:
            if column.path == ITEMS:
                self._items.add(column.levels[0], weights)
            else:
                waiting += self.feature(column.path).add(column, weights, origin)
        return waiting

    def complete(self) -> None:
        """Count what only batches with a nested feature show: its struct, and a list's items."""
        for path, feature in self.features.items():
            if path in ((SEQUENCE_COLUMN,), (EXAMPLES_COLUMN,)) and feature.kind == "struct":
                (level,) = feature.levels
                level.lengths[1] = self.num_examples
                level.weighted_present = level.weighted_total = self.weighted_num_examples
            elif path[:-1] == ITEMS[:-1] and self._items.lengths:
                feature.levels[0] = Level()
                feature.levels[0].merge(self._items)
                feature.innermost.lengths += {0: self._items.present - feature.innermost.present}

    def count_records(self, count: int) -> None:
        self.num_records = (self.num_records or 0) + count

    def flush(self) -> None:
        for feature in self.features.values():
            feature.flush()

    def merge(self, other: DatasetSummary) -> None:
        self.num_examples += other.num_examples
        self.weighted_num_examples += other.weighted_num_examples
        self._items.merge(other._items)
        if other.num_records is not None:
            self.count_records(other.num_records)
        for path, feature in other.features.items():
            self.feature(path).merge(feature)
