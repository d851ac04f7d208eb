"""TFDV says the same of the same files, and its checks work on our output."""

import re

import apache_beam as beam
import numpy as np
import pytest
import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx_bsl.public import tfxio
from tfx_bsl.public.proto import slicing_spec_pb2

from statistics_runs import differences, features_of, source_of, statistics_of
from tfrecords import example, sequence_example, write_records
from tfx_dataview import DataViewError, StatisticsOptions
from tfx_dataview.demo import flights
from tfx_dataview.statistics.engine import compute_statistics

Reason = anomalies_pb2.AnomalyInfo
# What TFDV takes from its quantiles sketch, even on small data.
SKETCHED = re.compile(
    r"histograms\[0\].buckets\[\d+\].sample_count|histograms\[1\].buckets"
    r"|num_values_histogram.buckets|custom_stats\[\d\].histogram.buckets|median"
)


def tfdv_statistics(pattern, folder, options=None, reader=tfxio.TFExampleRecord):
    output = str(folder / "tfdv.pb")
    with beam.Pipeline(argv=["--runner=FnApiRunner"]) as pipeline:
        batches = pipeline | reader(str(pattern), telemetry_descriptors=["test"]).BeamSource()
        statistics = batches | tfdv.GenerateStatistics(options or tfdv.StatsOptions())
        statistics | tfdv.WriteStatisticsToBinaryFile(output)
    return tfdv.load_stats_binary(output)


def check_same(ours, theirs):
    """Compare every field but our own marks and what TFDV estimates."""
    datasets = {dataset.name: dataset for dataset in theirs.datasets}
    assert sorted(dataset.name for dataset in ours.datasets) == sorted(datasets)
    for dataset in ours.datasets:
        other = datasets[dataset.name]
        assert dataset.num_examples == other.num_examples
        assert dataset.weighted_num_examples == pytest.approx(other.weighted_num_examples)
        twins = features_of(other)
        assert sorted(features_of(dataset)) == sorted(twins)
        for name, feature in features_of(dataset).items():
            found = differences(_without_marks(feature), _without_marks(twins[name]), 1e-4, name)
            assert [item for item in found if not SKETCHED.search(item[0])] == []


def _without_marks(feature):
    copy = type(feature)()
    copy.CopyFrom(feature)
    copy.ClearField("custom_stats")
    kept = (mark for mark in feature.custom_stats if not mark.name.startswith("dataview_"))
    copy.custom_stats.extend(sorted(kept, key=lambda mark: mark.name))
    return copy


def schema_of(statistics):
    """Infer a schema as SchemaGen does. Its order follows the statistics, and means nothing."""
    schema = tfdv.infer_schema(statistics, infer_feature_shape=True)
    nested = (f.struct_domain.feature for f in schema.feature if f.HasField("struct_domain"))
    for entries in (schema.feature, schema.string_domain, *nested):
        entries.sort(key=lambda entry: entry.name)
    return schema


@pytest.fixture(scope="module")
def flight_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    rows = flights.flat_examples(flights.load_table("flights").iloc[::60])
    days = flights.aircraft_sequences(flights.load_flights().query("day_of_year % 90 == 39"))
    return write_records(folder / "examples", rows), write_records(folder / "sequences", days)


def test_taxi(shared_data, tmp_path):
    folder = shared_data / "taxi/Split-train"
    ours, theirs = statistics_of(folder), tfdv_statistics(folder / "*", tmp_path)
    assert schema_of(ours) == schema_of(theirs)
    check_same(ours, theirs)


def test_flights(flight_files, tmp_path):
    ours, theirs = statistics_of(flight_files[0]), tfdv_statistics(flight_files[0], tmp_path)
    assert schema_of(ours) == schema_of(theirs)
    check_same(ours, theirs)


def test_flights_as_sequences(flight_files, tmp_path):
    ours = statistics_of(flight_files[1])
    theirs = tfdv_statistics(flight_files[1], tmp_path, reader=tfxio.TFSequenceExampleRecord)
    assert schema_of(ours) == schema_of(theirs)
    check_same(ours, theirs)


def test_missing_and_empty_steps_and_raw_bytes(tmp_path):
    records = [
        sequence_example(
            {"never": None, "empty": []}, {"x": [[1], None, [], [2, 3]], "b": [b"\xff"]}
        ),
        sequence_example({"empty": []}, {"x": []}),
        sequence_example({}, {"x": [[4]], "b": [["a", "a"]]}),
        sequence_example({}, {}),
    ]
    path = write_records(tmp_path / "data", records)
    ours = statistics_of(path)
    theirs = tfdv_statistics(path, tmp_path, reader=tfxio.TFSequenceExampleRecord)
    assert schema_of(ours) == schema_of(theirs)
    check_same(ours, theirs)


def test_tfdvs_own_options_mean_the_same(tmp_path):
    random = np.random.default_rng(0)
    rows = (
        {
            "k": "ab"[n % 2],
            "code": n % 5,
            "x": list(random.random(n % 3 + 1)),
            "w": n % 7 + 0.5,
            "no": 1,
        }
        for n in range(200)
    )
    path = write_records(tmp_path / "data", map(example, rows))
    schema = schema_of(statistics_of(path))
    tfdv.get_feature(schema, "code").int_domain.is_categorical = True
    options = tfdv.StatsOptions(
        schema=schema,
        feature_allowlist=["k", "code", "x", "w"],
        weight_feature="w",
        num_top_values=2,
        num_rank_histogram_buckets=3,
        num_histogram_buckets=4,
        slicing_config=slicing_spec_pb2.SlicingConfig(slicing_specs=[{"feature_keys": ["k"]}]),
    )
    ours = compute_statistics(source_of(path), options)
    assert len(ours.datasets) == 3
    check_same(ours, tfdv_statistics(path, tmp_path, options))


def test_tfdvs_defaults_are_ours_and_what_we_lack_is_named():
    assert StatisticsOptions.from_tfdv(tfdv.StatsOptions()) == StatisticsOptions()
    options = tfdv.StatsOptions(label_feature="y", enable_semantic_domain_stats=True)
    with pytest.raises(DataViewError, match="label_feature, enable_semantic_domain_stats"):
        StatisticsOptions.from_tfdv(options)


@pytest.fixture
def trips(tmp_path):
    """Statistics of made-up trips. `shift` moves the fares, and `cash` is a share of payments."""

    def run(seed, shift=0.0, cash=0.5, planted=()):
        random = np.random.default_rng(seed)
        rows = [
            {"fare": random.normal(10 + shift), "pay": "cash" if random.random() < cash else "card"}
            for _ in range(2000)
        ]
        return statistics_of(write_records(tmp_path / "data", map(example, [*rows, *planted])))

    return run


def reasons(anomalies):
    return {name: [r.type for r in info.reason] for name, info in anomalies.anomaly_info.items()}


@pytest.mark.parametrize(
    "planted, feature, reason",
    [
        ({"fare": 10.0, "pay": "gold"}, "pay", Reason.ENUM_TYPE_UNEXPECTED_STRING_VALUES),
        ({"pay": "cash"}, "fare", Reason.FEATURE_TYPE_LOW_FRACTION_PRESENT),
        ({"fare": -1.0, "pay": "cash"}, "fare", Reason.FLOAT_TYPE_SMALL_FLOAT),
        ({"fare": np.nan, "pay": "cash"}, "fare", Reason.FLOAT_TYPE_HAS_NAN),
        ({"fare": np.inf, "pay": "cash"}, "fare", Reason.FLOAT_TYPE_HAS_INF),
        ({"fare": 10.0, "pay": "cash", "tip": 1}, "tip", Reason.SCHEMA_NEW_COLUMN),
    ],
)
def test_one_planted_record_is_an_anomaly(trips, planted, feature, reason):
    schema = schema_of(trips(0))
    domain = tfdv.get_feature(schema, "fare").float_domain
    domain.min, domain.disallow_nan, domain.disallow_inf = 0, True, True
    assert reasons(tfdv.validate_statistics(trips(1), schema)) == {}
    found = reasons(tfdv.validate_statistics(trips(1, planted=[planted]), schema))
    assert list(found) == [feature] and reason in found[feature]


@pytest.mark.parametrize("check, other", [("drift", "previous"), ("skew", "serving")])
def test_a_planted_shift_is_found(trips, check, other):
    before = trips(0)
    schema = schema_of(before)
    fare, pay = (
        getattr(tfdv.get_feature(schema, n), f"{check}_comparator") for n in ("fare", "pay")
    )
    fare.jensen_shannon_divergence.threshold = pay.infinity_norm.threshold = 0.1

    def compare(after):
        return reasons(tfdv.validate_statistics(after, schema, **{f"{other}_statistics": before}))

    assert compare(trips(1)) == {}
    assert compare(trips(1, shift=2)) == {
        "fare": [Reason.COMPARATOR_JENSEN_SHANNON_DIVERGENCE_HIGH]
    }
    assert compare(trips(1, cash=0.8)) == {"pay": [Reason.COMPARATOR_L_INFTY_HIGH]}


def test_estimates_give_no_closed_domain(tmp_path):
    path = write_records(tmp_path / "data", (example({"id": f"id{n}"}) for n in range(3000)))
    statistics = statistics_of(path, max_distinct=16)
    schema = schema_of(statistics)
    assert not schema.string_domain
    assert reasons(tfdv.validate_statistics(statistics, schema)) == {}
