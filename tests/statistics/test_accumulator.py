"""Merging any split of the data equals one pass, and one pass equals NumPy."""

import collections
import functools
import itertools
import math
import pickle
import statistics as exact

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statistics_runs import buckets_of, common_of, differences, features_of, top_of
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions

INTS = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)
FLOATS = st.floats(width=32) | st.sampled_from([0.0, -0.0, 1.0])
BYTES = st.binary(max_size=2) | st.sampled_from([b"a", "é".encode(), b"x" * 2000, b"\xff" * 2000])


def lists(values):
    return st.none() | st.lists(values, max_size=3)


SCHEMA = pa.schema(
    {
        "int": pa.large_list(pa.int64()),
        "float": pa.large_list(pa.float32()),
        "bytes": pa.large_list(pa.large_binary()),
        "steps": pa.large_list(pa.large_list(pa.int64())),
        "key": pa.large_list(pa.int64()),
        "weight": pa.large_list(pa.float32()),
    }
)
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "int": lists(INTS),
            "float": lists(FLOATS),
            "bytes": lists(BYTES),
            "steps": lists(lists(st.integers(0, 9))),
            "key": lists(st.integers(0, 2)),
            "weight": st.integers(0, 4).map(lambda weight: [weight]),
        }
    ),
    min_size=1,
    max_size=12,
)


def accumulated(*batches, **options):
    accumulator = Accumulator(StatisticsOptions(**options))
    for batch in batches:
        accumulator.add(batch)
    return accumulator


def batch_of(rows):
    return pa.RecordBatch.from_pylist(rows, SCHEMA)


def flat(rows, name):
    return [value for row in rows for value in row[name] or ()]


def column(values):
    return pa.record_batch([pa.array(values)], ["x"])


@settings(max_examples=60)
@given(ROWS, st.data(), st.booleans())
def test_merging_any_split_in_any_order_equals_one_pass(rows, data, empty_is_missing):
    options = {
        "slice_by": ["key"],
        "weight_feature": "weight",
        "empty_is_missing": empty_is_missing,
    }
    whole = batch_of(rows)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=4)))
    parts = [accumulated(whole[a:b], **options) for a, b in itertools.pairwise([0, *cuts, None])]
    parts = [pickle.loads(pickle.dumps(p)) if data.draw(st.booleans()) else p for p in parts]
    merged = functools.reduce(Accumulator.merge, data.draw(st.permutations(parts)))
    assert differences(merged.to_proto(), accumulated(whole, **options).to_proto()) == []


@settings(max_examples=100)
@given(ROWS)
def test_one_pass_equals_numpy(rows):
    features = features_of(accumulated(batch_of(rows)).to_proto())
    for name in ("int", "float", "bytes"):
        lengths = [len(row[name]) for row in rows if row[name] is not None]
        common = common_of(features[name])
        assert (common.num_non_missing, common.tot_num_values) == (len(lengths), sum(lengths))
        assert common.num_missing == len(rows) - len(lengths)
        assert common.min_num_values == min(lengths, default=0)
        assert common.max_num_values == max(lengths, default=0)
    for name in ("int", "float"):
        if finite := [value for value in flat(rows, name) if math.isfinite(value)]:
            _check_numbers(features[name].num_stats, flat(rows, name), finite)
    if values := flat(rows, "bytes"):
        stats, counts = features["bytes"].string_stats, collections.Counter(values)
        assert stats.unique == len(counts)
        assert stats.avg_length == pytest.approx(np.mean([len(value) for value in values]))
        assert stats.invalid_utf8_count == sum(
            v.decode(errors="ignore").encode() != v for v in values
        )
        assert [n for _, n in top_of(stats)] == [n for _, n in counts.most_common(20)]
    steps = flat(rows, "steps")
    _, inner = common_of(features["steps"]).presence_and_valency_stats
    assert inner.num_missing == steps.count(None)
    assert inner.tot_num_values == sum(len(step or ()) for step in steps)


def _check_numbers(stats, values, finite):
    numbers = [value for value in values if not math.isnan(value)]
    assert (stats.min, stats.max) == (float(min(numbers)), float(max(numbers)))
    assert stats.num_zeros == values.count(0)
    assert stats.histograms[0].num_nan == len(values) - len(numbers)
    # Python's own mean and deviation work in fractions, where NumPy's would round.
    deviation = exact.pstdev(finite)
    assert stats.mean == pytest.approx(exact.mean(finite), rel=1e-12, abs=1e-12 * deviation)
    assert stats.std_dev == pytest.approx(deviation, rel=1e-12, abs=0)
    assert stats.median == float(exact.median_high(finite))
    if max(finite) - min(finite) > 1e-9 * max(map(abs, finite)):
        counts, edges = np.histogram(np.array(finite, float))
        found = [bucket for bucket in buckets_of(stats.histograms[0]) if math.isfinite(bucket[0])]
        assert found == list(zip(edges, edges[1:], counts, strict=False))
    assert sum(n for *_, n in buckets_of(stats.histograms[1])) == pytest.approx(len(finite))


@settings(max_examples=50)
@given(ROWS)
def test_a_whole_weight_counts_as_that_many_copies(rows):
    copies = [row for row in rows for _ in range(row["weight"][0])]
    weighted = accumulated(batch_of(rows), weight_feature="weight").to_proto()
    assert weighted.datasets[0].weighted_num_examples == len(copies)
    ours, expected = features_of(weighted), features_of(accumulated(batch_of(copies)).to_proto())
    for name in ("int", "steps"):
        a, b = ours[name].num_stats, expected[name].num_stats
        for field in ("num_missing", "num_non_missing", "tot_num_values"):
            assert getattr(a.common_stats.weighted_common_stats, field) == getattr(
                b.common_stats, field
            )
        for field in ("mean", "std_dev", "median", "histograms") * bool(b.histograms):
            assert differences(getattr(a.weighted_numeric_stats, field), getattr(b, field)) == []
    strings = ours["bytes"].string_stats.weighted_string_stats
    assert top_of(strings) == top_of(expected["bytes"].string_stats)


@settings(max_examples=50)
@given(ROWS)
def test_a_slice_equals_the_statistics_of_its_rows(rows):
    _, *slices = accumulated(batch_of(rows), slice_by=["key"]).to_proto().datasets
    keys = sorted(set(flat(rows, "key")))
    assert [dataset.name for dataset in slices] == [f"key_{key}" for key in keys]
    for key, dataset in zip(keys, slices, strict=True):
        own = [row for row in rows if key in (row["key"] or ())]
        (expected,) = accumulated(batch_of(own)).to_proto().datasets
        assert dataset.num_examples == len(own)
        for a, b in zip(dataset.features, expected.features, strict=True):
            assert differences(a.num_stats, b.num_stats) == []
            assert differences(a.string_stats, b.string_stats) == []


@pytest.mark.parametrize("step", [1, 10**12, 0.5], ids=["close", "far apart", "floats"])
def test_many_repeated_numbers_equal_numpy(step):
    random = np.random.default_rng(0)
    values, weights = random.integers(-40, 40, 5000) * step, random.integers(3, size=5000)
    batch = pa.record_batch([values, weights], ["x", "w"])
    stats = features_of(accumulated(batch, weight_feature="w").to_proto())["x"].num_stats
    for found, all_ in ((stats, values), (stats.weighted_numeric_stats, values.repeat(weights))):
        assert (found.mean, found.std_dev) == pytest.approx((all_.mean(), all_.std()), rel=1e-12)
        assert [n for *_, n in buckets_of(found.histograms[0])] == list(np.histogram(all_)[0])


def test_merging_leaves_the_other_accumulator_as_it_was():
    values = np.random.default_rng(0).integers(300, size=1000)
    batch = pa.record_batch([values, pa.array(values).cast(pa.string())], ["number", "text"])
    other = accumulated(batch, max_distinct=64, num_rank_histogram_buckets=64)
    before = other.to_proto()
    total = Accumulator(other.options).merge(other).merge(other)
    total.add(batch)
    assert total.to_proto().datasets[0].num_examples == 3000
    assert other.to_proto() == before


@pytest.mark.parametrize("parts", [1, 7, 200])
@pytest.mark.parametrize("shape", ["normal", "sorted", "ties"])
def test_estimated_quantiles_are_within_their_stated_error(shape, parts):
    values = np.random.default_rng(0).normal(size=400_000)
    if shape == "sorted":
        values = np.sort(np.exp(values * 5))
    elif shape == "ties":
        values[::3] = 0.25
    accumulators = [accumulated(column(part)) for part in np.array_split(values, parts)]
    for accumulator in accumulators:
        accumulator.flush()
    feature = features_of(functools.reduce(Accumulator.merge, accumulators).to_proto())["x"]
    stats, error = (
        feature.num_stats,
        custom_stats.read_mark(feature, custom_stats.QUANTILES_RANK_ERROR),
    )
    assert 0 < error < 0.001
    assert (stats.min, stats.max) == (values.min(), values.max())
    assert (stats.mean, stats.std_dev) == pytest.approx((values.mean(), values.std()), rel=1e-12)
    for decile, (_, edge, _) in enumerate(buckets_of(stats.histograms[1]), 1):
        assert np.mean(values < edge) - error <= decile / 10 <= np.mean(values <= edge) + error
    counts = [count for *_, count in buckets_of(stats.histograms[0])]
    assert counts == pytest.approx(np.histogram(values)[0], abs=2 * error * len(values))
    assert sum(counts) == pytest.approx(len(values))


@pytest.mark.parametrize("parts", [1, 40])
def test_estimated_top_values_are_within_their_stated_error(parts):
    values = np.random.default_rng(0).zipf(1.1, 200_000)
    truth = collections.Counter(values.astype(str).tolist())
    options = {"max_distinct": 1000, "categorical_features": ["x"]}
    accumulators = [accumulated(column(part), **options) for part in np.array_split(values, parts)]
    for accumulator in accumulators:
        accumulator.flush()
    feature = features_of(functools.reduce(Accumulator.merge, accumulators).to_proto())["x"]
    error = custom_stats.read_mark(feature, custom_stats.TOP_VALUES_COUNT_ERROR)
    assert 0 < error <= len(values) / 1001
    listed = {b.label: b.sample_count for b in feature.string_stats.rank_histogram.buckets}
    assert all(count - error <= listed.get(value, 0) <= count for value, count in truth.items())
    assert top_of(feature.string_stats)[:10] == truth.most_common(10)
    assert feature.string_stats.unique == pytest.approx(len(truth), rel=0.03)
