"""What our statistics say beyond TFDV's fields, kept as custom statistics of a feature."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.statistics_pb2 import (
        DatasetFeatureStatistics,
        FeatureNameStatistics,
    )

# Present when the median and the histograms are estimates: the most that a rank is off by, as a
# share of the values.
QUANTILES_RANK_ERROR = "dataview_quantiles_rank_error"
# Present when `unique` and the top values are estimates: the most that a count is too low by.
TOP_VALUES_COUNT_ERROR = "dataview_top_values_count_error"
# How many different finite numbers there are. Absent when the quantiles are estimates.
NUM_DISTINCT = "dataview_num_distinct"
# Up to 34 buckets over the bulk of the values, for charts.
FINE_HISTOGRAM = "dataview_fine_histogram"
NUM_POSITIVE_INFINITIES = "dataview_num_positive_infinities"
NUM_NEGATIVE_INFINITIES = "dataview_num_negative_infinities"
# Of an enum or a bool: a rank histogram of its values' names, the most frequent first.
NAMED_VALUES = "dataview_named_values"
# Of a few integers that lie too far apart for the fine histogram: the same, by their digits.
CODES = "dataview_codes"
# The values are seconds since 1970.
IS_TIMESTAMP = "dataview_is_timestamp"
# These describe the data set. It has no custom statistics, so each of its features carries them.
NUM_RECORDS = "dataview_num_records"
NUM_LOSSES = "dataview_num_losses"
SAMPLE_RATE = "dataview_sample_rate"
IS_SLICE = "dataview_is_slice"

# TFDV's name, which its checks and viewers know.
ALL_EXAMPLES = "All Examples"


def is_estimate(feature: FeatureNameStatistics) -> bool:
    """Whether the median and histograms, or `unique` and the top values, come from a sketch."""
    names = (QUANTILES_RANK_ERROR, TOP_VALUES_COUNT_ERROR)
    return any(read_mark(feature, name) is not None for name in names)


def num_infinities(feature: FeatureNameStatistics) -> int:
    """Return how many values are infinite, of either sign."""
    names = (NUM_POSITIVE_INFINITIES, NUM_NEGATIVE_INFINITIES)
    return int(sum(read_mark(feature, name) or 0 for name in names))


def num_distinct(feature: FeatureNameStatistics) -> int | None:
    """Return how many different finite numbers a feature has, or None if that is not known."""
    count = read_mark(feature, NUM_DISTINCT)
    return None if count is None else int(count)


def named_values(
    feature: FeatureNameStatistics, kind: str = NAMED_VALUES
) -> dict[str, float] | None:
    """Return how often each value of an enum or a bool occurs, by name. Others give None."""
    stored = (mark for mark in feature.custom_stats if mark.name == kind)
    return next(({b.label: b.sample_count for b in m.rank_histogram.buckets} for m in stored), None)


def is_timestamp(feature: FeatureNameStatistics) -> bool:
    """Whether the values are the seconds of a Timestamp."""
    return bool(read_mark(feature, IS_TIMESTAMP))


def is_slice(dataset: DatasetFeatureStatistics) -> bool:
    """Whether we wrote this data set as a slice of the last one before it that is not one."""
    return bool(_dataset_mark(dataset, IS_SLICE))


def num_records(dataset: DatasetFeatureStatistics) -> int | None:
    """Return the number of records if each gave many rows, and None if examples are records."""
    count = _dataset_mark(dataset, NUM_RECORDS)
    return None if count is None else int(count)


def num_losses(dataset: DatasetFeatureStatistics) -> int:
    """Return how many damaged records, or damaged ends of files, were skipped."""
    return int(_dataset_mark(dataset, NUM_LOSSES) or 0)


def sample_rate(dataset: DatasetFeatureStatistics) -> float | None:
    """Return the share of the records that was sampled, or None if there was no sampling."""
    return _dataset_mark(dataset, SAMPLE_RATE)


def read_mark(feature: FeatureNameStatistics, name: str) -> float | None:
    """Return the custom statistic `name`, or None if the feature has none."""
    return next((mark.num for mark in feature.custom_stats if mark.name == name), None)


def _dataset_mark(dataset: DatasetFeatureStatistics, name: str) -> float | None:
    return read_mark(dataset.features[0], name) if dataset.features else None
