"""Writes summaries as statistics protos, by TFDV's conventions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from tensorflow_metadata.proto.v0.statistics_pb2 import (
    DatasetFeatureStatistics,
    FeatureNameStatistics,
)

from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.export.buckets import write_quantiles, write_standard
from tfx_dataview.statistics.export.fine_histogram import MOST_BUCKETS, write_fine_histogram
from tfx_dataview.statistics.nesting import is_named
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.summaries.datasets import DatasetSummary
from tfx_dataview.statistics.summaries.features import FeatureSummary, Level
from tfx_dataview.statistics.summaries.numeric import Distribution, NumericSummary
from tfx_dataview.statistics.summaries.strings import SizeSummary, StringSummary

TYPES = {
    "int": FeatureNameStatistics.INT,
    "float": FeatureNameStatistics.FLOAT,
    "bytes": FeatureNameStatistics.STRING,
    "struct": FeatureNameStatistics.STRUCT,
    None: FeatureNameStatistics.STRING,
}


def write_dataset(
    summary: DatasetSummary, notes: Mapping[str, float | None], out: DatasetFeatureStatistics
) -> None:
    """Fill `out`. Those of the `notes` that are set become marks on every feature."""
    out.num_examples = summary.num_examples
    out.weighted_num_examples = summary.weighted_num_examples
    options = summary.options
    for path, feature in sorted(summary.features.items()):
        proto = out.features.add(type=TYPES[feature.kind])
        proto.path.step.extend(path)
        common = _write_values(feature, options, proto)
        parent = summary.features[path[:-1]].levels[-1] if len(path) > 1 else None
        _write_presence(feature, parent.total if parent else summary.num_examples, options, common)
        if options.weight_feature is not None:
            expected = parent.weighted_total if parent else summary.weighted_num_examples
            _write_weighted_presence(feature.levels, expected, common)
        if feature.kind is not None:
            _write_inner_lengths(feature.levels, options.num_values_histogram_buckets, proto)
        write_marks(notes, proto)
        if summary.num_records is not None:
            proto.custom_stats.add(name=custom_stats.NUM_RECORDS, num=summary.num_records)


def write_marks(figures: Mapping[str, float | None], out: FeatureNameStatistics) -> None:
    for name, figure in figures.items():
        if figure:
            out.custom_stats.add(name=name, num=figure)


def label_of(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return custom_stats.NOT_UTF8


def _write_values(
    feature: FeatureSummary, options: StatisticsOptions, out: FeatureNameStatistics
) -> Any:
    """Describe the values, and return the common statistics that go with their kind."""
    values = feature.values
    if feature.kind is None and is_named(feature.path, options.bytes_features):
        values = SizeSummary()
    if isinstance(values, NumericSummary):
        _write_numbers(feature, options, out)
        return out.num_stats.common_stats
    if isinstance(values, SizeSummary):
        out.type = FeatureNameStatistics.BYTES
        if values.count:
            out.bytes_stats.avg_num_bytes = values.mean
            out.bytes_stats.min_num_bytes = values.least
            out.bytes_stats.max_num_bytes = out.bytes_stats.max_num_bytes_int = values.most
        return out.bytes_stats.common_stats
    if feature.kind == "struct":
        return out.struct_stats.common_stats
    if values is not None:
        _write_strings(feature, options, out)
    return out.string_stats.common_stats


def _write_numbers(
    feature: FeatureSummary, options: StatisticsOptions, out: FeatureNameStatistics
) -> None:
    if not feature.levels[-1].total:
        return
    numbers = feature.values.result()
    _write_distribution(numbers, options, out.num_stats)
    out.num_stats.min, out.num_stats.max = numbers.bounds()
    out.num_stats.num_zeros = int(numbers.moments.zeros)
    rank_error = numbers.rank_error
    if feature.weighted_values is not None:
        weighted = feature.weighted_values.result()
        _write_distribution(weighted, options, out.num_stats.weighted_numeric_stats)
        rank_error = max(rank_error, weighted.rank_error)
        for histogram in out.num_stats.weighted_numeric_stats.histograms:
            histogram.num_nan = int(numbers.nans)
    for histogram in out.num_stats.histograms:
        histogram.num_nan = int(numbers.nans)
    figures = {
        custom_stats.QUANTILES_RANK_ERROR: rank_error,
        custom_stats.NUM_DISTINCT: None if numbers.rank_error else len(numbers.finite.values),
        custom_stats.NUM_NEGATIVE_INFINITIES: numbers.negative_infinities,
        custom_stats.NUM_POSITIVE_INFINITIES: numbers.positive_infinities,
    }
    write_marks(figures, out)
    write_fine_histogram(numbers.finite, out)
    write_marks({custom_stats.IS_TIMESTAMP: feature.declared.is_timestamp}, out)
    finite, names = numbers.finite, feature.declared.names or {}
    is_few = feature.kind == "int" and len(finite.values) <= MOST_BUCKETS
    are_codes = is_few and out.num_stats.max - out.num_stats.min >= MOST_BUCKETS
    if (names or are_codes) and not numbers.rank_error:
        _write_names(names, zip(finite.values.tolist(), finite.counts.tolist(), strict=True), out)


def _write_names(
    names: Mapping[int, str], counts: Iterable[tuple[int, float]], out: FeatureNameStatistics
) -> None:
    kind = custom_stats.NAMED_VALUES if names else custom_stats.CODES
    add = out.custom_stats.add(name=kind).rank_histogram.buckets.add
    for rank, (number, count) in enumerate(sorted(counts, key=lambda pair: -pair[1])):
        add(low_rank=rank, high_rank=rank, label=names.get(number, str(number)), sample_count=count)


def _write_distribution(numbers: Distribution, options: StatisticsOptions, out: Any) -> None:
    finite = numbers.finite
    out.mean, out.std_dev = numbers.moments.mean, numbers.moments.deviation
    out.median = float(finite.quantiles(np.array([0.5]))[0]) if len(finite.values) else math.nan
    standard = out.histograms.add()
    if count := numbers.negative_infinities:
        standard.buckets.add(low_value=-math.inf, high_value=-math.inf, sample_count=count)
    write_standard(finite, options.num_histogram_buckets, standard)
    if count := numbers.positive_infinities:
        standard.buckets.add(low_value=math.inf, high_value=math.inf, sample_count=count)
    write_quantiles(finite, options.num_quantiles_histogram_buckets, out.histograms.add())


def _write_strings(
    feature: FeatureSummary, options: StatisticsOptions, out: FeatureNameStatistics
) -> None:
    strings = feature.values
    out.string_stats.unique = strings.num_distinct()
    out.string_stats.avg_length = strings.sizes.mean
    out.string_stats.invalid_utf8_count = strings.num_invalid
    sizes = options.num_top_values, options.num_rank_histogram_buckets
    write_top(strings, *sizes, out.string_stats)
    if feature.weighted_values is not None:
        write_top(feature.weighted_values, *sizes, out.string_stats.weighted_string_stats)
    if strings.is_estimate:
        out.custom_stats.add(name=custom_stats.TOP_VALUES_COUNT_ERROR, num=strings.error)
    elif feature.declared.names and strings.sizes.count:  # An enum that was made categorical.
        counts = [(int(value), count) for value, count in strings.top(strings.num_distinct())]
        _write_names(feature.declared.names, counts, out)


def write_top(strings: StringSummary, num_top_values: int, num_ranks: int, out: Any) -> None:
    top = strings.top(max(num_top_values, num_ranks))
    for value, count in top[:num_top_values]:
        out.top_values.add(value=label_of(value), frequency=count)
    add = out.rank_histogram.buckets.add
    for rank, (value, count) in enumerate(top[:num_ranks]):
        add(low_rank=rank, high_rank=rank, label=label_of(value), sample_count=count)


def _write_presence(
    feature: FeatureSummary, expected: int, options: StatisticsOptions, out: Any
) -> None:
    levels = feature.levels
    out.SetInParent()
    out.num_non_missing = levels[0].present
    out.num_missing = expected - levels[0].present
    out.tot_num_values = levels[-1].total
    sizes = feature.innermost if len(levels) > 1 else levels[0]
    if sizes.lengths:
        out.min_num_values, out.max_num_values = min(sizes.lengths), max(sizes.lengths)
        out.avg_num_values = sizes.total / sizes.present
        buckets = options.num_values_histogram_buckets
        write_quantiles(sizes.tally(), buckets, out.num_values_histogram)
    for level in levels if len(levels) > 1 else ():
        out.presence_and_valency_stats.add(
            num_missing=expected - level.present,
            num_non_missing=level.present,
            min_num_values=min(level.lengths, default=0),
            max_num_values=max(level.lengths, default=0),
            tot_num_values=level.total,
        )
        expected = level.total


def _write_weighted_presence(levels: list[Level], expected: float, out: Any) -> None:
    def write(level: Level, expected: float, total: float, out: Any) -> None:
        missing = expected - level.weighted_present
        # Two sums of the same weights differ by rounding, which must not read as missing values.
        out.num_missing = missing if missing > 1e-12 * expected else 0
        out.num_non_missing = level.weighted_present
        out.tot_num_values = total
        out.avg_num_values = total / (level.weighted_present or 1)

    write(levels[0], expected, levels[-1].weighted_total, out.weighted_common_stats)
    for level in levels if len(levels) > 1 else ():
        write(level, expected, level.weighted_total, out.weighted_presence_and_valency_stats.add())
        expected = level.weighted_total


def _write_inner_lengths(levels: list[Level], buckets: int, out: FeatureNameStatistics) -> None:
    for number, level in enumerate(levels[1:], start=2):
        for kind, write in (("quantiles", write_quantiles), ("standard", write_standard)):
            mark = out.custom_stats.add(name=f"level_{number}_value_list_length_{kind}")
            write(level.tally(), buckets, mark.histogram)
