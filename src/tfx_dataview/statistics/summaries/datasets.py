"""A mergeable summary of a set of examples: a whole data set, or one slice of it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tfx_dataview.statistics.nesting import Column, Path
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
        self.features: dict[Path, FeatureSummary] = {}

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
        return sum(self.feature(column.path).add(column, weights, origin) for column in columns)

    def count_records(self, count: int) -> None:
        self.num_records = (self.num_records or 0) + count

    def flush(self) -> None:
        for feature in self.features.values():
            feature.flush()

    def merge(self, other: DatasetSummary) -> None:
        self.num_examples += other.num_examples
        self.weighted_num_examples += other.weighted_num_examples
        if other.num_records is not None:
            self.count_records(other.num_records)
        for path, feature in other.features.items():
            self.feature(path).merge(feature)
