"""Small inputs that other tools get wrong."""

import math
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from statistics_runs import buckets_of, common_of, differences, features_of, statistics_of, top_of
from tfrecords import example, example_list, frame, sequence_example, write_records
from tfx_dataview.errors import DataViewError
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions


@pytest.fixture
def x_of(tmp_path):
    """The statistics of a feature with one of these values in each record."""

    def run(values, **options):
        path = write_records(tmp_path / "data", [example({"x": value}) for value in values])
        return features_of(statistics_of(path, **options))["x"]

    return run


def of_array(values):
    accumulator = Accumulator(StatisticsOptions())
    accumulator.add(pa.record_batch([pa.array(values)], ["x"]))
    return features_of(accumulator.to_proto())["x"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_feature_of_one_shard_is_missing_in_the_other(tmp_path, workers):
    write_records(tmp_path / "a", [example({"x": 1, "y": 1})] * 3)
    write_records(tmp_path / "b", [example({"y": 1})] * 2)
    result = statistics_of(tmp_path, workers=workers)
    common = common_of(features_of(result)["x"])
    assert (result.datasets[0].num_examples, common.num_non_missing, common.num_missing) == (
        5,
        3,
        2,
    )


def test_uneven_shards_give_the_same_with_any_workers(tmp_path):
    for shard, part in enumerate(np.split(np.arange(1, 1001), [1, 3, 50, 51, 400, 990])):
        write_records(tmp_path / f"part-{shard}", [example({"x": int(x)}) for x in part])
    one, four = statistics_of(tmp_path, workers=1), statistics_of(tmp_path, workers=4)
    stats = features_of(one)["x"].num_stats
    assert (stats.common_stats.tot_num_values, stats.mean) == (1000, 500.5)
    assert differences(one, four) == []


def test_five_million_ids_take_bounded_memory():
    accumulator = Accumulator(StatisticsOptions())
    held = []
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    for start in range(0, 5_000_000, 50_000):
        ids = np.append(np.arange(start, start + 50_000), [-1] * 10)
        accumulator.add(pa.record_batch([pa.array(ids).cast(pa.string()), ids], ["id", "number"]))
        held.append(pa.total_allocated_bytes() - before + tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held) < 24 << 20
    features = features_of(accumulator.to_proto())
    stats = features["id"].string_stats
    assert top_of(stats)[0] == ("-1", 1000)
    assert stats.unique == pytest.approx(5_000_001, rel=0.03)
    assert custom_stats.is_estimate(features["id"]) and custom_stats.is_estimate(features["number"])


def test_a_long_string_is_not_copied_into_the_statistics(x_of):
    long = "é" * 1_500_000
    feature = x_of([long + "a", long + "b", long + "a"])
    assert feature.ByteSize() < 2000
    assert (feature.string_stats.unique, feature.string_stats.avg_length) == (2, 3_000_001)
    label, count = top_of(feature.string_stats)[0]
    assert label.startswith("ééé") and "3000001 bytes" in label and count == 2


@pytest.mark.parametrize(
    "values, mean, deviation",
    [
        ([4_000_000_000, 4_000_000_002], 4_000_000_001, 1),
        ([1e20, 3e20], 2e20, 1e20),
        ([1_700_000_000_000_000_000, 1_700_000_000_000_001_000], 1.7e18, 500),
        ([-(2**63), 2**63 - 1], -0.5, 2**63),
    ],
)
def test_large_numbers_keep_their_deviation(x_of, values, mean, deviation):
    stats = x_of(values).num_stats
    assert (stats.mean, stats.std_dev) == pytest.approx((mean, deviation), rel=1e-7)


def test_doubles_at_the_ends_of_their_range():
    stats = of_array([1.7e308, -1.7e308]).num_stats
    assert (stats.mean, stats.std_dev) == pytest.approx((0, 1.7e308))
    assert [count for *_, count in buckets_of(stats.histograms[0])] == [1, *[0] * 8, 1]
    assert of_array([1e-320, 3e-320]).num_stats.std_dev == 1e-320


def test_unsigned_integers_beyond_int64():
    stats = of_array(np.array([2**64 - 1, 2**64 - 3], np.uint64)).num_stats
    assert (stats.mean, stats.std_dev) == (2.0**64, 1)


@pytest.mark.slow
def test_more_than_two_gigabytes_of_strings(tmp_path):
    import gzip

    block = b"".join(frame(example({"x": b"%03d" % n + b"x" * 32_765})) for n in range(100))
    (tmp_path / "data").write_bytes(gzip.compress(block) * 700)
    stats = features_of(statistics_of(tmp_path))["x"].string_stats
    assert (stats.common_stats.tot_num_values, stats.avg_length) == (70_000, 32_768)
    assert (stats.unique, stats.top_values[0].frequency) == (100, 700)


def test_nan_infinity_and_missing_are_each_counted(tmp_path):
    records = [example({"x": x}) for x in (1.0, 3.0, math.nan, math.inf)] + [example({})]
    feature = features_of(statistics_of(write_records(tmp_path / "data", records)))["x"]
    stats = feature.num_stats
    assert (stats.mean, stats.std_dev, stats.min, stats.max) == (2, 1, 1, math.inf)
    assert (stats.histograms[0].num_nan, stats.common_stats.num_missing) == (1, 1)
    assert custom_stats.num_infinities(feature) == 1
    assert buckets_of(stats.histograms[0])[-1] == (math.inf, math.inf, 1)


def test_without_a_finite_value_no_figure_is_made_up(x_of):
    stats = x_of([math.nan] * 2).num_stats
    assert all(map(math.isnan, (stats.mean, stats.std_dev, stats.min, stats.max, stats.median)))
    assert stats.histograms[0].num_nan == 2
    stats = x_of([math.inf, -math.inf]).num_stats
    assert buckets_of(stats.histograms[0]) == [(-math.inf, -math.inf, 1), (math.inf, math.inf, 1)]


def test_bytes_that_are_not_utf8_are_counted(x_of):
    # The last two are the halves of one character, and so are valid only side by side.
    stats = x_of([b"\xff\xfe", b"\xff\xfe", "é", b"\xed\xa0\x80", b"\xc3", b"\xa9"]).string_stats
    assert (stats.invalid_utf8_count, stats.unique) == (5, 5)
    assert top_of(stats)[0] == ("__BYTES_VALUE__", 2)
    assert x_of([b"\xc3", b"\xa9"]).string_stats.invalid_utf8_count == 2


@pytest.mark.parametrize("layout", ["one file", "two files", "two workers"])
def test_a_type_clash_names_the_feature_the_types_and_the_file(tmp_path, layout):
    records = [example({"price": 1}), example({"price": 1.5})]
    if layout == "one file":
        write_records(tmp_path / "second", records)
    else:
        write_records(tmp_path / "first", records[:1])
        write_records(tmp_path / "second", records[1:])
    with pytest.raises(DataViewError) as error:
        statistics_of(tmp_path, workers=2 if layout == "two workers" else 1)
    message = str(error.value).replace(str(tmp_path), "")
    assert all(word in message for word in ("price", "int", "float", "second"))


def test_categorical_integers(x_of):
    feature = x_of([7, 7, 9], categorical_features=["x"])
    assert feature.type == feature.INT
    assert (feature.string_stats.unique, top_of(feature.string_stats)) == (2, [("7", 2), ("9", 1)])


def test_distinct_numbers_are_counted_until_there_are_too_many(x_of):
    assert custom_stats.num_distinct(x_of([7, 7, 9])) == 2
    assert custom_stats.num_distinct(x_of(range(16), max_distinct=16)) == 16
    assert custom_stats.num_distinct(x_of(range(17), max_distinct=16)) is None


def test_slices(tmp_path):
    path = write_records(tmp_path / "data", [example({"k": k}) for k in "aab"])
    datasets = statistics_of(path, slice_by=["k"]).datasets
    found = [(d.name, d.num_examples, custom_stats.is_slice(d)) for d in datasets]
    assert found == [("All Examples", 3, False), ("k_a", 2, True), ("k_b", 1, True)]


def test_no_kind_is_missing_and_an_empty_list_is_present(x_of):
    common = common_of(x_of([None, [], [1, 2]]))
    assert (common.num_missing, common.num_non_missing, common.min_num_values) == (1, 2, 0)
    assert common_of(x_of([None, [], [1, 2]], empty_is_missing=True)).num_missing == 2
    never = x_of([None, None])
    assert (never.type, common_of(never).num_missing) == (never.STRING, 2)


def test_no_records_give_one_empty_data_set(tmp_path):
    (dataset,) = statistics_of(write_records(tmp_path / "data.gz", [], "gzip")).datasets
    assert (dataset.num_examples, len(dataset.features)) == (0, 0)


def test_sequence_examples_are_recognised(tmp_path):
    records = [sequence_example({}, {"clicks": steps}) for steps in ([[1], [2, 3]], [[2**40]])]
    path = write_records(tmp_path / "data", records)
    stats = features_of(statistics_of(path))["##SEQUENCE##.clicks"].num_stats
    assert [level.tot_num_values for level in stats.common_stats.presence_and_valency_stats] == [
        3,
        4,
    ]
    assert stats.max == 2**40


def test_ranking_lists(tmp_path):
    records = [example_list({}, [{"label": x} for x in labels]) for labels in ([1, 0, 0], [2])]
    result = statistics_of(write_records(tmp_path / "data", records))
    stats = features_of(result)["##EXAMPLES##.label"].num_stats
    assert result.datasets[0].num_examples == 2
    assert (stats.common_stats.tot_num_values, stats.mean) == (4, 0.75)
