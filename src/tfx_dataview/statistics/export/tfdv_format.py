"""Writes summaries as statistics protos, by TFDV's conventions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from tensorflow_metadata.proto.v0.statistics_pb2 import (
    DatasetFeatureStatistics,
    DatasetFeatureStatisticsList,
    FeatureNameStatistics,
    Histogram,
)

from tfx_dataview.kernel.features import Lengths
from tfx_dataview.kernel.numbers import FINE_BUCKETS, Distribution
from tfx_dataview.kernel.strings import StringSummary, rank_buckets
from tfx_dataview.records.columns import FeaturePath
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.names import is_named
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.slices import slice_name
from tfx_dataview.statistics.summaries.datasets import DatasetSummary
from tfx_dataview.statistics.summaries.features import FeatureSummary
from tfx_dataview.statistics.summaries.splits import SplitSummary
from tfx_dataview.words import NOT_UTF8

TYPES = {
    "int": FeatureNameStatistics.INT,
    "float": FeatureNameStatistics.FLOAT,
    "bytes": FeatureNameStatistics.STRING,
    "struct": FeatureNameStatistics.STRUCT,
    None: FeatureNameStatistics.STRING,
}
_NOT_UTF8 = NOT_UTF8.encode()
_STANDARD, _QUANTILES = Histogram.STANDARD, Histogram.QUANTILES


def write_split(
    split: SplitSummary, name: str, out: DatasetFeatureStatisticsList, unlisted: bool = False
) -> None:
    """Add the data set `name` and then its slices, with the `unlisted` keys of maps or without."""
    notes = {
        custom_stats.NUM_LOSSES: split.num_losses,
        custom_stats.SAMPLE_RATE: split.options.sample_rate,
    }
    paths = sorted(
        path
        for path, feature in split.whole.features.items()
        if (unlisted or not feature.declared.is_unlisted)
        and (feature.num_values or not feature.declared.hidden_if_unused)
    )
    whole_name = name or (custom_stats.ALL_EXAMPLES if split.options.slice_by else "")
    _write_dataset(split.whole, paths, notes, out.datasets.add(name=whole_name))
    for key, summary in sorted(split.slices.items()):
        dataset = out.datasets.add(name=f"{name}: {slice_name(key)}" if name else slice_name(key))
        _write_dataset(summary, paths, notes | {custom_stats.IS_SLICE: 1}, dataset)


def _write_dataset(
    summary: DatasetSummary,
    paths: list[FeaturePath],
    notes: Mapping[str, float | None],
    out: DatasetFeatureStatistics,
) -> None:
    """Fill `out`. Those of the `notes` that are set become marks on every feature."""
    out.num_examples = summary.num_examples
    out.weighted_num_examples = summary.weighted_num_examples
    options, notes = summary.options, {name: note for name, note in notes.items() if note}
    for path in paths:
        feature = summary.features[path]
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


def _write_values(
    feature: FeatureSummary, options: StatisticsOptions, out: FeatureNameStatistics
) -> Any:
    """Describe the values, and return the common statistics that go with their kind."""
    strings = feature.strings
    if feature.numbers is not None:
        if feature.num_values:
            _write_numbers(feature.numbers.result(), feature, options, out)
        elif feature.declared.is_timestamp:
            out.custom_stats.add(name=custom_stats.IS_TIMESTAMP, num=1)
        elif names := feature.declared.names:
            _write_names(names, [(number, 0) for number in names], out)
        return out.num_stats.common_stats
    if feature.kind == "struct":
        return out.struct_stats.common_stats
    if feature.kind in ("bytes", None) and is_named(feature.path, options.bytes_features):
        out.type = FeatureNameStatistics.BYTES
        if strings is not None and strings.count:
            out.bytes_stats.avg_num_bytes = strings.mean_bytes
            out.bytes_stats.min_num_bytes = strings.least_bytes
            out.bytes_stats.max_num_bytes = strings.most_bytes
            out.bytes_stats.max_num_bytes_int = int(strings.most_bytes)
        return out.bytes_stats.common_stats
    if strings is not None:
        _write_strings(strings, feature, options, out)
    return out.string_stats.common_stats


def _write_numbers(
    numbers: Distribution,
    feature: FeatureSummary,
    options: StatisticsOptions,
    out: FeatureNameStatistics,
) -> None:
    stats = out.num_stats
    _write_distribution(numbers, int(numbers.nans), options, stats)
    least, most = stats.min, stats.max = numbers.bounds()
    stats.num_zeros = int(numbers.zeros)
    rank_error = numbers.rank_error
    if feature.weighted_numbers is not None:
        weighted = feature.weighted_numbers.result()
        _write_distribution(weighted, int(numbers.nans), options, stats.weighted_numeric_stats)
        rank_error = max(rank_error, weighted.rank_error)
    figures = {
        custom_stats.QUANTILES_RANK_ERROR: rank_error,
        custom_stats.NUM_DISTINCT: None if numbers.rank_error else len(numbers),
        custom_stats.NUM_NEGATIVE_INFINITIES: numbers.negative_infinities,
        custom_stats.NUM_POSITIVE_INFINITIES: numbers.positive_infinities,
    }
    write_marks(figures, out)
    if fine := numbers.fine_buckets():
        out.custom_stats.add(name=custom_stats.FINE_HISTOGRAM).histogram.MergeFromString(fine)
    if feature.declared.is_timestamp:
        out.custom_stats.add(name=custom_stats.IS_TIMESTAMP, num=1)
    names = feature.declared.names
    are_codes = feature.kind == "int" and len(numbers) <= FINE_BUCKETS <= most - least
    if (names or are_codes) and not numbers.rank_error:
        values, counts = numbers.arrays()
        _write_names(names, zip(values.tolist(), counts.tolist(), strict=True), out)


def _write_names(
    names: Mapping[int, str], counts: Iterable[tuple[int, float]], out: FeatureNameStatistics
) -> None:
    kind = custom_stats.NAMED_VALUES if names else custom_stats.CODES
    ranked = sorted(counts, key=lambda pair: -pair[1])
    top = [(names.get(number, str(number)).encode(), count) for number, count in ranked]
    out.custom_stats.add(name=kind).rank_histogram.MergeFromString(rank_buckets(top))


def _write_distribution(
    numbers: Distribution, nans: int, options: StatisticsOptions, out: Any
) -> None:
    out.mean, out.std_dev, out.median = numbers.mean, numbers.deviation, numbers.quantile(0.5)
    standard = out.histograms.add(num_nan=nans)
    if count := numbers.negative_infinities:
        standard.buckets.add(low_value=-math.inf, high_value=-math.inf, sample_count=count)
    standard.MergeFromString(numbers.even_buckets(options.num_histogram_buckets))
    if count := numbers.positive_infinities:
        standard.buckets.add(low_value=math.inf, high_value=math.inf, sample_count=count)
    quantiles = numbers.quantile_buckets(options.num_quantiles_histogram_buckets)
    out.histograms.add(num_nan=nans, type=_QUANTILES).MergeFromString(quantiles)


def _write_strings(
    strings: StringSummary,
    feature: FeatureSummary,
    options: StatisticsOptions,
    out: FeatureNameStatistics,
) -> None:
    stats = out.string_stats
    stats.unique = strings.num_distinct()
    stats.avg_length = strings.mean_bytes
    stats.invalid_utf8_count = int(strings.num_invalid)
    sizes = options.num_top_values, options.num_rank_histogram_buckets
    write_top(strings, *sizes, stats)
    if feature.weighted_strings is not None:
        write_top(feature.weighted_strings, *sizes, stats.weighted_string_stats)
    if strings.is_estimate:
        out.custom_stats.add(name=custom_stats.TOP_VALUES_COUNT_ERROR, num=strings.error)
    elif feature.declared.names and strings.count:  # An enum that was made categorical.
        counts = [(int(value), count) for value, count in strings.top(stats.unique)]
        _write_names(feature.declared.names, counts, out)


def write_top(strings: StringSummary, num_top_values: int, num_ranks: int, out: Any) -> None:
    top = strings.top_labels(max(num_top_values, num_ranks), _NOT_UTF8)
    for value, count in top[:num_top_values]:
        out.top_values.add(value=value, frequency=count)
    if ranked := rank_buckets(top[:num_ranks]):
        out.rank_histogram.MergeFromString(ranked)


def _write_presence(
    feature: FeatureSummary, expected: int, options: StatisticsOptions, out: Any
) -> None:
    levels = feature.levels
    out.num_non_missing = levels[0].present
    out.num_missing = expected - levels[0].present
    out.tot_num_values = levels[-1].total
    sizes = feature.innermost if len(levels) > 1 else levels[0]
    if sizes.present:
        lengths, histogram = sizes.result(), out.num_values_histogram
        out.min_num_values, out.max_num_values = int(lengths.least), int(lengths.most)
        out.avg_num_values = sizes.total / sizes.present
        histogram.type = _QUANTILES
        histogram.MergeFromString(lengths.quantile_buckets(options.num_values_histogram_buckets))
    for level in levels if len(levels) > 1 else ():
        least, most = level.result().bounds() if level.present else (0, 0)
        out.presence_and_valency_stats.add(
            num_missing=expected - level.present,
            num_non_missing=level.present,
            min_num_values=int(least),
            max_num_values=int(most),
            tot_num_values=level.total,
        )
        expected = level.total


def _write_weighted_presence(levels: list[Lengths], expected: float, out: Any) -> None:
    def write(level: Lengths, expected: float, total: float, out: Any) -> None:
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


def _write_inner_lengths(levels: list[Lengths], buckets: int, out: FeatureNameStatistics) -> None:
    for number, level in enumerate(levels[1:], start=2):
        lengths, name = level.result(), f"level_{number}_value_list_length_"
        for kind, code, wire in (
            ("quantiles", _QUANTILES, lengths.quantile_buckets(buckets)),
            ("standard", _STANDARD, lengths.even_buckets(buckets)),
        ):
            histogram = out.custom_stats.add(name=name + kind).histogram
            histogram.type = code
            histogram.MergeFromString(wire)
