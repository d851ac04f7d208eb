"""Reads a statistics proto into plain values, whether we, TFDV or Facets wrote it."""

from __future__ import annotations

import math
import operator
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tensorflow_metadata.proto.v0 import statistics_pb2

from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.figures import Bucket, Categories, DataSet, Level, Numbers, Summary

_TYPES = {0: "int", 1: "float", 2: "string", 3: "bytes", 4: "struct"}
_INNER_LENGTHS = re.compile(r"level_(\d+)_value_list_length_quantiles")
_BUCKET = operator.attrgetter("low_value", "high_value", "sample_count")
_RANKED = operator.attrgetter("label", "sample_count")
_MARK_TITLES = {  # None: it is shown in another way.
    custom_stats.QUANTILES_RANK_ERROR: "rank error, at most",
    custom_stats.TOP_VALUES_COUNT_ERROR: "count error, at most",
    custom_stats.NUM_POSITIVE_INFINITIES: None,
    custom_stats.NUM_NEGATIVE_INFINITIES: None,
    custom_stats.NUM_DISTINCT: None,
    custom_stats.IS_SLICE: None,
    custom_stats.IS_TIMESTAMP: None,
    custom_stats.NUM_RECORDS: None,
    custom_stats.NUM_LOSSES: None,
    custom_stats.SAMPLE_RATE: None,
}


def read_datasets(statistics: statistics_pb2.DatasetFeatureStatisticsList) -> list[DataSet]:
    """Return the data sets in their stored order, each with a name."""
    names = {dataset.name for dataset in statistics.datasets}
    is_several = len(statistics.datasets) > 1
    return [
        DataSet(
            name=(name := dataset.name or (f"data set {number}" if is_several else "data")),
            title=name,
            examples=dataset.num_examples,
            records=custom_stats.num_records(dataset),
            losses=custom_stats.num_losses(dataset),
            sample_rate=custom_stats.sample_rate(dataset),
            is_slice=custom_stats.is_slice(dataset) or _is_slice(dataset.name, names),
            features={
                tuple(feature.path.step) or (feature.name,): _summary(feature)
                for feature in dataset.features
            },
        )
        for number, dataset in enumerate(statistics.datasets, 1)
    ]


def _is_slice(name: str, names: set[str]) -> bool:
    """TFDV's follow "All Examples", or are named "train: carrier_AA" after their data set."""
    if custom_stats.ALL_EXAMPLES in names:
        return name != custom_stats.ALL_EXAMPLES
    return any(name[: colon.start()] in names for colon in re.finditer(": ", name))


def _summary(feature: Any) -> Summary:
    kind = feature.WhichOneof("stats") or "struct_stats"
    common = getattr(feature, kind).common_stats
    levels = [_level(level) for level in common.presence_and_valency_stats or [common]]
    numbers = _numbers(feature, levels[-1].values) if kind == "num_stats" else None
    named = custom_stats.named_values(feature)
    return Summary(
        type=_TYPES.get(feature.type, "unknown"),
        levels=levels,
        numbers=numbers,
        categories=_categories(feature, kind),
        lengths=_lengths(feature, common),
        extras=_extras(feature, common),
        estimated=custom_stats.is_estimate(feature) or _counts_fractions(numbers),
        named=named if levels[-1].values else None,
        unused_names=() if levels[-1].values else tuple(named or ()),
        is_timestamp=custom_stats.is_timestamp(feature),
    )


def _level(stats: Any) -> Level:
    values = stats.tot_num_values
    if not values and math.isfinite(average := getattr(stats, "avg_num_values", 0)):
        values = round(average * stats.num_non_missing)  # Facets stores no total.
    lengths = stats.min_num_values, stats.max_num_values
    return Level(stats.num_non_missing, stats.num_missing, *lengths, values)


def _numbers(feature: Any, values: int) -> Numbers:
    stats = feature.num_stats
    by_type = {histogram.type: histogram for histogram in reversed(stats.histograms)}
    standard = _buckets(by_type.get(statistics_pb2.Histogram.STANDARD))
    nans = max((histogram.num_nan for histogram in stats.histograms), default=0)
    infinities = _infinities(stats, standard)

    def true(figure: float) -> float | None:
        # With nothing but NaNs, TFDV leaves zeros where the figures would be.
        return figure if values > nans and not math.isnan(figure) else None

    mean = true(stats.mean)
    return Numbers(
        mean=mean,
        std_dev=None if mean is None else true(stats.std_dev),  # TFDV's is 0 beside a NaN mean.
        min=true(stats.min),
        median=true(stats.median),
        max=true(stats.max),
        zeros=stats.num_zeros,
        nans=nans,
        infinities=infinities,
        distinct=custom_stats.num_distinct(feature),
        histogram=_finite_histogram(standard),
        quantiles=_buckets(by_type.get(statistics_pb2.Histogram.QUANTILES)),
        fine=_fine_histogram(feature),
        codes=custom_stats.named_values(feature, custom_stats.CODES),
    )


def _fine_histogram(feature: Any) -> list[Bucket]:
    stored = (c.histogram for c in feature.custom_stats if c.name == custom_stats.FINE_HISTOGRAM)
    buckets = _buckets(next(stored, None))
    is_sound = len(buckets) > 2 and all(math.isfinite(b.high - b.low) for b in buckets)
    return buckets if is_sound and buckets[1].low < buckets[1].high else []


def _buckets(histogram: Any) -> list[Bucket]:
    buckets = () if histogram is None else histogram.buckets
    return [Bucket(low, high, _count(size)) for low, high, size in map(_BUCKET, buckets)]


def _count(stored: float) -> float:
    return stored if 0 < stored < math.inf else 0.0


def _infinities(stats: Any, buckets: list[Bucket]) -> int | None:
    own = [b.size for b in buckets if math.isinf(b.low) and math.isinf(b.high)]
    edges = [stats.min, stats.max, *(edge for b in buckets for edge in b[:2])]
    return round(sum(own)) or (None if any(map(math.isinf, edges)) else 0)


def _finite_histogram(buckets: list[Bucket]) -> list[Bucket]:
    """Drop the buckets of infinities, and narrow the end buckets that Facets widens for them."""
    finite = (b for b in buckets if math.isfinite(b.low) and math.isfinite(b.high))
    width = next((b.high - b.low for b in finite), 0.0)
    narrowed = (
        Bucket(
            low if math.isfinite(low) else high - width,
            high if math.isfinite(high) else low + width,
            size,
        )
        for low, high, size in buckets
    )
    kept = [b for b in narrowed if math.isfinite(b.low) and math.isfinite(b.high)]
    return kept if any(b.size for b in kept) else []


def _categories(feature: Any, kind: str) -> Categories | None:
    if kind == "bytes_stats":
        return Categories(feature.bytes_stats.unique, {}, feature.bytes_stats.avg_num_bytes, 0)
    if kind != "string_stats":
        return None
    stats = feature.string_stats
    ranked = list(map(_RANKED, stats.rank_histogram.buckets))
    top = [(value.value, value.frequency) for value in stats.top_values]
    counts = _added_up(ranked if len(ranked) >= len(top) else top)
    return Categories(stats.unique, counts, stats.avg_length, stats.invalid_utf8_count, len(top))


def _added_up(counts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Several values can share a label: all that are not UTF-8, and long ones cut short."""
    totals: dict[str, float] = {}
    for label, count in counts:
        totals[label] = totals.get(label, 0) + _count(count)
    return dict(Counter(totals).most_common())


def _lengths(feature: Any, common: Any) -> dict[int | str, list[Bucket]]:
    # Of nested lists, this histogram counts the innermost values.
    outer = "values per example" if common.presence_and_valency_stats else 0
    lengths: dict[int | str, list[Bucket]] = {
        outer: _buckets(common.num_values_histogram),
        "steps per example": _buckets(common.feature_list_length_histogram),
    }
    for custom in feature.custom_stats:
        if inner := _INNER_LENGTHS.fullmatch(custom.name):
            lengths[int(inner[1]) - 1] = _buckets(custom.histogram)
    return {title: buckets for title, buckets in lengths.items() if buckets}


def _extras(feature: Any, common: Any) -> dict[str, float | str]:
    extras: dict[str, float | str] = {}
    if common.HasField("weighted_common_stats"):
        extras["weighted present"] = common.weighted_common_stats.num_non_missing
        extras["weighted missing"] = common.weighted_common_stats.num_missing
    if feature.num_stats.HasField("weighted_numeric_stats"):
        weighted = feature.num_stats.weighted_numeric_stats
        extras["weighted mean"] = weighted.mean
        extras["weighted std dev"] = weighted.std_dev
        extras["weighted median"] = weighted.median
    for value in feature.string_stats.weighted_string_stats.top_values[:1]:
        extras["weighted top"] = value.value
    if feature.HasField("bytes_stats"):
        sizes = feature.bytes_stats
        extras["min bytes"] = sizes.min_num_bytes
        extras["max bytes"] = sizes.max_num_bytes_int or sizes.max_num_bytes
    for custom in feature.custom_stats:
        title = _MARK_TITLES.get(custom.name, custom.name)
        if title and (field := custom.WhichOneof("val")) in ("num", "str"):
            extras.setdefault(title, getattr(custom, field))
    return extras


def _counts_fractions(numbers: Numbers | None) -> bool:
    """TFDV marks no estimate, but its sketch gives itself away by counting parts of a value."""
    return bool(numbers and any(abs(b.size - round(b.size)) > 1e-6 for b in numbers.histogram))
