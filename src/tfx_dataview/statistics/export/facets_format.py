"""Writes summaries as statistics protos, by Facets' conventions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList, Histogram

from tfx_dataview.kernel.numbers import Distribution
from tfx_dataview.kernel.strings import StringSummary
from tfx_dataview.records.columns import FeaturePath
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.export.tfdv_format import TYPES, write_marks, write_top
from tfx_dataview.statistics.names import names_of
from tfx_dataview.statistics.summaries.datasets import DatasetSummary
from tfx_dataview.statistics.summaries.features import FeatureSummary

_BUCKETS = 10
_TOP_VALUES = 2


def write_datasets(named: Sequence[tuple[str, DatasetSummary]]) -> DatasetFeatureStatisticsList:
    """Return the data sets, each with the features of all of them in the same order."""
    kinds: dict[FeaturePath, str | None] = {}
    for _, summary in named:
        summary.complete()
        for path, feature in summary.features.items():
            if feature.kind != "struct":
                kinds[path] = kinds.get(path) or feature.kind
    result = DatasetFeatureStatisticsList()
    for name, summary in named:
        dataset = result.datasets.add(name=name, num_examples=summary.num_examples)
        for path in sorted(kinds):
            full, plain = names_of(path)
            feature = summary.feature(path)
            kind = feature.kind or kinds[path] or "int"
            out = dataset.features.add(name=full if (plain,) in kinds else plain, type=TYPES[kind])
            stats = out.string_stats if kind == "bytes" else out.num_stats
            if _write_presence(feature, summary.num_examples, stats.common_stats):
                if feature.strings:
                    _write_strings(feature.strings, out)
                elif feature.numbers:
                    _write_numbers(feature.numbers.result(), out)
    return result


def _write_presence(feature: FeatureSummary, num_examples: int, out: Any) -> bool:
    """Count an example without values as missing. Tell whether any has values."""
    is_nested = len(feature.levels) > 1
    sizes = feature.levels[0] if len(feature.levels) == 1 else feature.innermost
    lengths = sizes.result()
    out.num_non_missing = sizes.present - int(lengths.zeros)
    out.num_missing = num_examples - out.num_non_missing
    if not out.num_non_missing:
        return False
    out.min_num_values, out.max_num_values = int(lengths.least), int(lengths.most)
    out.avg_num_values = sizes.total / sizes.present
    out.tot_num_values = sizes.total
    _write_quantiles(lengths, out.num_values_histogram)
    if is_nested:
        _write_quantiles(feature.levels[0].result(), out.feature_list_length_histogram)
    return True


def _write_strings(strings: StringSummary, out: Any) -> None:
    out.string_stats.unique = strings.num_distinct()
    out.string_stats.avg_length = strings.mean_bytes
    write_top(strings, _TOP_VALUES, out.string_stats.unique, out.string_stats)
    if strings.is_estimate:
        out.custom_stats.add(name=custom_stats.TOP_VALUES_COUNT_ERROR, num=strings.error)


def _write_numbers(numbers: Distribution, out: Any) -> None:
    stats = out.num_stats
    stats.num_zeros = int(numbers.zeros)
    stats.mean, stats.std_dev = numbers.mean, numbers.deviation
    stats.min, stats.max = numbers.bounds()
    if numbers.nans:
        stats.mean = stats.std_dev = stats.min = stats.median = stats.max = math.nan
    else:
        stats.median = _median(numbers)
        if infinite := [end for end in (stats.min, stats.max) if math.isinf(end)]:
            stats.mean, stats.std_dev = sum(infinite), math.nan
    _write_standard(numbers, stats.histograms.add())
    _write_quantiles(numbers, stats.histograms.add())
    write_marks({custom_stats.QUANTILES_RANK_ERROR: numbers.rank_error}, out)


def _median(numbers: Distribution) -> float:
    values, counts = numbers.arrays()
    values = np.concatenate([[-np.inf], values, [np.inf]])
    counts = np.concatenate([[numbers.negative_infinities], counts, [numbers.positive_infinities]])
    last = round(counts.sum()) - 1
    low, high = _at_ranks(values, counts, np.array([last // 2, (last + 1) // 2])).tolist()
    return low if low == high else low / 2 + high / 2


def _write_standard(numbers: Distribution, out: Histogram) -> None:
    """Add the buckets of `np.histogram`, with the outer ones widened to hold infinities."""
    low, high = (numbers.least, numbers.most) if len(numbers) else (0.0, 1.0)
    if low == high:
        low, high = low - 0.5, high + 0.5
    out.type, out.num_nan = Histogram.STANDARD, int(numbers.nans)
    out.MergeFromString(numbers.even_buckets(_BUCKETS, low, high))
    if numbers.negative_infinities:
        out.buckets[0].low_value = -math.inf
        out.buckets[0].sample_count += numbers.negative_infinities
    if numbers.positive_infinities:
        out.buckets[-1].high_value = math.inf
        out.buckets[-1].sample_count += numbers.positive_infinities


def _write_quantiles(numbers: Distribution, out: Histogram) -> None:
    """Add buckets of equal count, with edges that are interpolated as in `np.percentile`."""
    if not len(numbers):
        return
    values, counts = numbers.arrays()
    total = round(counts.sum())
    ranks = (total - 1) * (np.arange(_BUCKETS + 1) / _BUCKETS)
    low, high = (_at_ranks(values, counts, whole(ranks)) for whole in (np.floor, np.ceil))
    share, half_step = ranks % 1, high / 2 - low / 2  # The whole step can overflow.
    with np.errstate(over="ignore"):
        upward, downward = low + half_step * share * 2, high - half_step * (1 - share) * 2
    out.type = Histogram.QUANTILES
    for start, stop in itertools.pairwise(np.where(share < 0.5, upward, downward).tolist()):
        out.buckets.add(low_value=start, high_value=stop, sample_count=total / _BUCKETS)


def _at_ranks(values: np.ndarray, counts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    return values[counts.cumsum().searchsorted(ranks + 0.5)].astype(float)
