import datetime
import decimal
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_metadata.proto.v0.statistics_pb2 import FeatureNameStatistics, Histogram

import tfx_dataview as dv
from statistics_runs import buckets_of, common_of, features_of, top_of
from tfrecords import example, sequence_example, write_records

INT, FLOAT, STRING = (FeatureNameStatistics.Type.Value(n) for n in ("INT", "FLOAT", "STRING"))


@pytest.fixture
def describe(tmp_path):
    """Describes one data set for each list of rows, named test1, test2 and so on."""

    def run(*datasets, write=example, **options):
        files = [
            {"name": f"test{n}", "path": write_records(tmp_path / str(n), map(write, rows))}
            for n, rows in enumerate(datasets, 1)
        ]
        return dv.proto_from_tfrecord_files(files, **options)

    return run


def rows(name, values):
    return [{name: value} for value in values]


def of_table(table, function=dv.proto_from_data_frames, **options):
    return features_of(function([{"name": "table", "table": table}], **options))


def check_ends(histogram, kind, first, last):
    buckets = buckets_of(histogram)
    assert (histogram.type, len(buckets), buckets[0], buckets[9]) == (kind, 10, first, last)


def test_numbers(describe):
    (dataset,) = describe([*rows("num", range(50)), {"other": 0}]).datasets
    feature = features_of(dataset)["num"]
    stats, common = feature.num_stats, common_of(feature)
    assert (dataset.name, dataset.num_examples, feature.type) == ("test1", 51, INT)
    assert (stats.min, stats.max, stats.mean, stats.median, stats.num_zeros) == (
        0,
        49,
        24.5,
        24.5,
        1,
    )
    assert stats.std_dev == pytest.approx(14.430869689)
    assert (common.num_missing, common.num_non_missing) == (1, 50)
    assert (common.min_num_values, common.max_num_values, common.avg_num_values) == (1, 1, 1)
    check_ends(common.num_values_histogram, Histogram.QUANTILES, (1, 1, 5), (1, 1, 5))
    for histogram, kind in zip(
        stats.histograms, (Histogram.STANDARD, Histogram.QUANTILES), strict=True
    ):
        check_ends(histogram, kind, (0, 4.9, 5), (pytest.approx(44.1), 49, 5))


def test_quantiles_are_interpolated(describe):
    stats = features_of(describe(rows("num", [*range(50), *[100] * 50])))["num"].num_stats
    assert len(stats.histograms) == 2
    check_ends(stats.histograms[1], Histogram.QUANTILES, (0, 9.9, 10), (100, 100, 10))


def test_infinities_only(describe):
    stats = features_of(describe(rows("num", [math.inf, -math.inf])))["num"].num_stats
    check_ends(stats.histograms[0], Histogram.STANDARD, (-math.inf, 0.1, 1), (0.9, math.inf, 1))


def test_infinity_and_nan(describe):
    values = [*map(float, range(50)), math.inf, -math.inf, math.nan]
    feature = features_of(describe(rows("num", values)))["num"]
    stats = feature.num_stats
    assert all(map(math.isnan, (stats.min, stats.max, stats.mean, stats.median, stats.std_dev)))
    assert (feature.type, stats.num_zeros, stats.common_stats.num_non_missing) == (FLOAT, 1, 53)
    assert stats.histograms[0].num_nan == 1
    check_ends(stats.histograms[0], Histogram.STANDARD, (-math.inf, 4.9, 6), (44.1, math.inf, 6))


def test_strings(describe):
    (dataset,) = describe(rows("str", ["hello"] * 2 + ["hi"] * 3 + ["hey"])).datasets
    (feature,) = dataset.features
    stats, common = feature.string_stats, common_of(feature)
    assert (dataset.num_examples, feature.name, feature.type, stats.unique) == (6, "str", STRING, 3)
    assert stats.avg_length == pytest.approx(19 / 6)
    assert (common.num_missing, common.num_non_missing) == (0, 6)
    assert (common.min_num_values, common.max_num_values, common.avg_num_values) == (1, 1, 1)
    check_ends(common.num_values_histogram, Histogram.QUANTILES, (1, 1, 0.6), (1, 1, 0.6))
    assert top_of(stats) == [("hi", 3), ("hello", 2)]
    ranks = [
        (b.low_rank, b.high_rank, b.sample_count, b.label) for b in stats.rank_histogram.buckets
    ]
    assert ranks == [(0, 0, 3, "hi"), (1, 1, 2, "hello"), (2, 2, 1, "hey")]


def test_data_sets_list_the_same_features_in_the_same_order(describe):
    first, second = describe([{"str": "one", "num": 0}] * 2, [{"num": 1, "a": "two"}]).datasets
    assert [(d.name, d.num_examples) for d in (first, second)] == [("test1", 2), ("test2", 1)]
    assert list(features_of(first)) == list(features_of(second)) == ["a", "num", "str"]
    assert (first.features[1].num_stats.max, second.features[1].num_stats.max) == (0, 1)
    absent = features_of(first)["a"]
    assert (absent.type, common_of(absent).num_missing) == (STRING, 2)


def test_a_list_of_features(describe):
    data = [{"kept": 1, "ignored": 5}, {"kept": 2, "ignored": 6}, {"kept": 3}]
    (dataset,) = describe(data, features=["kept"]).datasets
    (feature,) = dataset.features
    assert (dataset.num_examples, feature.name, feature.type) == (3, "kept", INT)
    assert (feature.num_stats.min, feature.num_stats.max) == (1, 3)
    histogram = common_of(feature).num_values_histogram
    check_ends(histogram, Histogram.QUANTILES, (1, 1, 0.3), (1, 1, 0.3))
    with pytest.warns(dv.DataViewWarning, match="did you mean kept"):
        describe(data, features=["kep"])


def test_feature_list_lengths(describe):
    records = [sequence_example({"user": 1}, {"x": steps}) for steps in ([1], [2, [2, 2]], [3])]
    features = features_of(describe(records, write=bytes, is_sequence=True))
    assert list(features) == ["x", "user"]
    common = common_of(features["x"])
    check_ends(
        common.feature_list_length_histogram, Histogram.QUANTILES, (1, 1, 0.3), (1.8, 2, 0.3)
    )
    assert (common.max_num_values, features["x"].num_stats.mean) == (3, 2)
    assert not common_of(features["user"]).HasField("feature_list_length_histogram")
    with pytest.warns(dv.DataViewWarning, match="feature lists are left out"):
        assert list(features_of(describe(records, write=bytes))) == ["user"]


def test_a_feature_list_that_shares_its_name_with_the_context_stays_apart(describe):
    result = describe([sequence_example({"x": 1}, {"x": ["a"]})], write=bytes, is_sequence=True)
    assert {n: f.type for n, f in features_of(result).items()} == {
        "x": INT,
        "##SEQUENCE##.x": STRING,
    }


def test_an_empty_list_is_missing_and_a_constant_has_ten_buckets(describe):
    stats = features_of(describe(rows("x", [[], [4, 4], None])))["x"].num_stats
    assert (stats.common_stats.num_missing, stats.common_stats.num_non_missing) == (2, 1)
    check_ends(stats.histograms[0], Histogram.STANDARD, (3.5, 3.6, 0), (4.4, 4.5, 0))


def test_max_entries(describe):
    data = rows("x", range(10_001))
    limits = ({}, {"max_entries": 2}, {"max_entries": None})
    assert [describe(data, **o).datasets[0].num_examples for o in limits] == [10_000, 2, 10_001]


@settings(max_examples=60)
@given(st.lists(st.integers(-9, 9) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=30))
def test_arrays_give_what_numpy_gives(values):
    values = np.array(values, float)
    stats = of_table({"x": values}, dv.proto_from_arrays)["x"].num_stats
    expected = (values.mean(), values.std(), np.median(values))
    assert (stats.mean, stats.std_dev, stats.median) == pytest.approx(expected, abs=1e-8)
    counts, edges = np.histogram(values)
    assert buckets_of(stats.histograms[0]) == list(zip(edges, edges[1:], counts, strict=False))
    highs = [high for _, high, _ in buckets_of(stats.histograms[1])]
    assert highs == pytest.approx(np.percentile(values, range(10, 101, 10)), abs=1e-8)


def test_each_kind_of_column_in_a_data_frame():
    day = datetime.date(1970, 1, 2)
    features = of_table(
        pd.DataFrame(
            {
                "float": [1.0, np.nan, 3.0],
                "nullable": pd.array([1, None, 3], "Int64"),
                "bool": [True, None, True],
                "text": ["a", None, "a"],
                "category": pd.Categorical(["a", None, "a"]),
                "mixed": [1, None, "a"],
                "time": pd.to_datetime([day, None, day], utc=True),
                "date": [day, None, day],
                "duration": pd.to_timedelta([1, None, 1], "s"),
                "decimal": [decimal.Decimal("1.5"), None, decimal.Decimal("2.5")],
                "lists": [[1, 2, None], None, [3]],
                "objects": [{"a": 1}, None, {"a": 2}],
                "periods": pd.PeriodIndex(["2020", None, "2020"], freq="Y"),
                7: [2**70, None, 1],
            }
        )
    )
    assert {
        (common_of(f).num_non_missing, common_of(f).num_missing) for f in features.values()
    } == {(2, 1)}
    means = {n: (f.type, f.num_stats.mean) for n, f in features.items() if f.type != STRING}
    assert means == {
        "float": (FLOAT, 2),
        "nullable": (INT, 2),
        "bool": (INT, 1),
        "time": (INT, 86_400e9),
        "date": (INT, 86_400e9),
        "duration": (INT, 1e9),
        "decimal": (FLOAT, 2),
        "lists": (INT, 2),
    }
    assert top_of(features["category"].string_stats) == [("a", 2)]
    assert top_of(features["periods"].string_stats) == [("2020", 2)]
    assert top_of(features["mixed"].string_stats) == [("a", 1), ("1", 1)]
    assert common_of(features["lists"]).max_num_values == 2


def test_arrays_of_any_shape():
    table = {
        "grid": np.array([[[1, 2], [3, np.nan]], [[np.nan] * 2] * 2]),
        "masked": np.ma.masked_array([5, 6], [False, True]),
        "text": np.array(["é", "é"]),
        "half": np.array([1, 2], np.float16),
        "big-endian": np.array([1, 2], ">i4"),
    }
    features = of_table(table, dv.proto_from_arrays)
    grid = features["grid"].num_stats
    assert (grid.mean, grid.common_stats.num_missing, grid.common_stats.max_num_values) == (2, 1, 3)
    assert (features["masked"].num_stats.max, common_of(features["masked"]).num_missing) == (5, 1)
    assert top_of(features["text"].string_stats) == [("é", 2)]
    assert features["half"].num_stats.mean == features["big-endian"].num_stats.mean == 1.5
    structured = np.array([(1, b"a"), (3, b"b")], [("n", "i4"), ("s", "S1")])
    assert of_table(structured, dv.proto_from_arrays, features=["n"])["n"].num_stats.mean == 2


def test_an_empty_data_frame():
    (feature,) = of_table(pd.DataFrame({"x": []})).values()
    assert common_of(feature).num_non_missing == 0


@pytest.mark.parametrize(
    "entries, words",
    [
        (pd.DataFrame({"x": [1]}), "Expected a list like"),
        ([{"table": {}}], "no name"),
        ([{"name": "a"}], "no 'table'"),
        ([{"name": "a", "table": [1]}], "must be a data frame"),
        ([{"name": "a", "table": {"x": 1}}], "'x' of 'a' must be an array"),
        ([{"name": "a", "table": {"x": [1], "y": [1, 2]}}], "x has 1, y has 2"),
        ([{"name": "a", "table": pd.DataFrame([[1, 2]], columns=["x", "x"])}], "two columns"),
    ],
)
def test_bad_arguments_are_explained(entries, words):
    with pytest.raises(dv.DataViewError, match=words):
        dv.proto_from_data_frames(entries)
