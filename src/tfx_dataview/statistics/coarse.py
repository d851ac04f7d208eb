"""Summaries from statistics that were stored with no profile, as far as their figures tell.

Counts, bounds, means and deviations are exact. The rest becomes a sketch, with its error.
"""

from __future__ import annotations

import dataclasses
import math
import zlib

import numpy as np

from tfx_dataview.buffers import offsets_from
from tfx_dataview.kernel.features import Lengths
from tfx_dataview.kernel.numbers import NumberSummary, keys_of
from tfx_dataview.kernel.strings import HASHES_KEPT, StringSummary
from tfx_dataview.kernel.tallies import Domain
from tfx_dataview.records.declared import Declared
from tfx_dataview.statistics.figures import Bucket, Categories, DataSet, Level, Numbers, Summary
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.summaries.features import FeatureSummary
from tfx_dataview.statistics.summaries.splits import SplitSummary
from tfx_dataview.words import NOT_UTF8

_KINDS = {"int": "int", "float": "float", "string": "bytes", "bytes": "bytes", "struct": "struct"}
_SHARES = (np.arange(256) + 0.5) / 256


def coarse_summary(dataset: DataSet, origin: str) -> SplitSummary:
    """Return the summary of one data set. `origin` names it in messages."""
    named = {".".join(path): summary for path, summary in dataset.features.items()}
    options = StatisticsOptions(
        sample_rate=dataset.sample_rate,
        bytes_features=[name for name, each in named.items() if each.type == "bytes"],
        categorical_features=[
            name
            for name, each in named.items()
            if each.categories and each.type in ("int", "float")
        ],
    )
    split = SplitSummary(options)
    split.num_losses = dataset.losses
    split.whole.num_examples, split.whole.num_records = dataset.examples, dataset.records
    for path, summary in dataset.features.items():
        is_orphan = len(path) > 1 and path[:-1] not in dataset.features
        _fill(split.whole.feature((".".join(path),) if is_orphan else path), summary, origin)
    return split


def _fill(feature: FeatureSummary, summary: Summary, origin: str) -> None:
    is_typed = summary.values or summary.type != "string"  # TFDV calls one with no kind a string.
    feature.require_type(
        _KINDS.get(summary.type) if is_typed else None, len(summary.levels), origin
    )
    feature.levels = [
        _lengths(each, summary.lengths.get(n, [])) for n, each in enumerate(summary.levels)
    ]
    if buckets := summary.lengths.get("values per example"):
        ends = int(buckets[0].low), int(buckets[-1].high)
        feature.innermost = _lengths(
            Level(summary.levels[0].present, 0, *ends, summary.values), buckets
        )
    feature.declared = Declared(is_timestamp=summary.is_timestamp)
    if feature.numbers is not None and summary.numbers and summary.values:
        exact = _exact_counts(summary.numbers, summary)
        feature.numbers = _numbers(summary.numbers, summary, exact, feature.options.max_distinct)
        if exact and summary.named and len(exact) == len(summary.named):
            # Both are in order of count, so the names fit, or else the counts are the same.
            ranked = map(int, sorted(exact, key=lambda value: -exact[value]))
            names = dict(zip(ranked, summary.named, strict=True))
            feature.declared = dataclasses.replace(feature.declared, names=names)
    elif feature.strings is not None and summary.categories:
        feature.strings = _strings(summary.categories, summary, feature.capacity)


def _lengths(level: Level, quantiles: list[Bucket]) -> Lengths:
    counts = dict.fromkeys([level.min_length, level.max_length] if level.present else [], 0.0)
    if level.max_length - level.min_length <= 1 and level.present:
        longer = level.values - level.min_length * level.present
        counts[level.max_length] += longer
        counts[level.min_length] += level.present - longer
    elif quantiles and all(0 <= bucket.high < 2**63 for bucket in quantiles):
        for bucket in quantiles:
            counts[int(bucket.high)] = counts.get(int(bucket.high), 0) + bucket.size
    elif level.present:
        counts[round(level.values / level.present)] = level.present
    lengths = sorted(counts)
    return Lengths.restored(
        {
            "lengths": lengths,
            "counts": [counts[length] for length in lengths],
            "totals": [level.present, level.values],
            "weighted": [0, 0],
        }
    )


def _exact_counts(numbers: Numbers, summary: Summary) -> dict[float, float] | None:
    """Return how often each finite value occurs, where the figures tell that."""
    finite = summary.values - numbers.nans - (numbers.infinities or 0)
    if numbers.min is None or not finite:
        return {}
    if numbers.min == numbers.max and not numbers.std_dev:
        return {numbers.min: finite}
    if numbers.codes:
        return {float(code): count for code, count in numbers.codes.items()}
    below, *inner, above = numbers.fine or [Bucket(0, 0, 1)] * 2
    if below.size or above.size or summary.estimated or inner[0].high - inner[0].low != 1:
        return None
    counts = {bucket.low: bucket.size for bucket in inner if bucket.size}
    return counts if len(counts) == numbers.distinct and numbers.max in counts else None


def _numbers(
    numbers: Numbers, summary: Summary, exact: dict[float, float] | None, max_distinct: int
) -> NumberSummary:
    infinities = 1 if numbers.infinities is None else numbers.infinities
    negative = infinities // (1 + (numbers.max == math.inf)) if numbers.min == -math.inf else 0
    count, knots = summary.values - numbers.nans - infinities, numbers.knots()
    state = NumberSummary(Domain.REAL, max_distinct).state()
    state["not_finite"] = [negative, infinities - negative, numbers.nans]
    if exact is None and count > 0 and knots:
        zeros = [(0.0, numbers.zeros / count)] if numbers.min == 0 else []
        edges, shares = np.array(sorted(knots + zeros)).T
        shares = np.maximum.accumulate(shares)
        points = np.interp(_SHARES, shares, edges / 2) * 2  # A whole step can overflow.
        points, times = np.unique(
            points.round() if summary.type == "int" else points, return_counts=True
        )
        mean, deviation = numbers.mean, numbers.std_dev
        if mean is None or deviation is None or not math.isfinite(mean + deviation):
            mean = float(np.average(points, weights=times / times.sum()))
            deviation = math.hypot(*(points - mean) * np.sqrt(times / times.sum()))
        exact = dict.fromkeys(edges[[0, -1]].tolist(), 0.0)  # These keep the bounds.
        state |= {
            "pivot": int(keys_of(np.array([mean]))[0]),
            "spilled": [count, numbers.zeros, 0, deviation],
            "layer_keys": [keys_of(points)],
            "layer_counts": [times * count / len(_SHARES)],
            "layer_errors": [count * max(np.diff(shares).max(initial=0), 1 / len(_SHARES))],
        }
    values = sorted(value for value in exact or () if math.isfinite(value))
    state |= {
        "keys": keys_of(np.array(values, float)),
        "counts": [(exact or {})[v] for v in values],
    }
    return NumberSummary.restored(state, max_distinct)


def _strings(categories: Categories, summary: Summary, capacity: int) -> StringSummary:
    top = list(categories.top.items())[:capacity]
    values = [b"\xff" if value == NOT_UTF8 else value.encode() for value, _ in top]
    counts, sizes = np.array([count for _, count in top], float), np.array(list(map(len, values)))
    # Of the values that are not listed, only their number is known. Hashes of no value stand in.
    unlisted = max(categories.unique - len(top), 0) if capacity else 0
    kept, random = min(unlisted, HASHES_KEPT), np.random.default_rng(zlib.crc32(counts.tobytes()))
    hashes = (np.arange(kept) + random.random(kept) * 0.999) / max(unlisted, 1) * 2.0**64
    error = min(counts, default=summary.values) + float(
        summary.extras.get("count error, at most", 0)
    )
    extremes = (summary.extras.get(f"{end} bytes", categories.mean_bytes) for end in ("min", "max"))
    total = summary.values * categories.mean_bytes
    state = {
        "text": b"".join(values),
        "offsets": offsets_from(sizes),
        "counts": counts,
        "debts": np.zeros(len(top)),
        "sizes": [summary.values, categories.invalid_utf8, total, *extremes],
        "error": error if unlisted else None,
        "dropped": hashes.astype(np.uint64),
    }
    return StringSummary.restored(state, capacity)
