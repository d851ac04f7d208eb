import gzip
import io
import subprocess
import sys
import threading
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import file_cases
from statistics_runs import common_of, differences, features_of, source_of, statistics_of, top_of
from tfrecords import example, sequence_example, write_records
from tfx_dataview.errors import ArgumentError, DataViewWarning, FileError, RecordError
from tfx_dataview.records.source import Source
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.engine import compute_statistics
from tfx_dataview.statistics.options import StatisticsOptions

COUNT = 6000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """One uncompressed file that is large enough to be split."""
    rows = ({"id": n, "kind": "abc"[n % 3], "x": n / 7, "pad": "p" * 800} for n in range(COUNT))
    return write_records(tmp_path_factory.mktemp("large") / "data", map(example, rows))


@pytest.fixture
def write(tmp_path):
    return lambda rows, name="data": write_records(tmp_path / name, map(example, rows))


def ids_in(result):
    top = features_of(result)["id"].string_stats.rank_histogram.buckets
    return sorted(int(bucket.label) for bucket in top for _ in range(int(bucket.sample_count)))


def listing_ids(**options):
    return StatisticsOptions(
        categorical_features=["id"], num_rank_histogram_buckets=COUNT, **options
    )


@pytest.mark.parametrize("options", [{}, {"sample_rate": 0.3}, {"slice_by": ["kind"]}], ids=str)
def test_byte_ranges_of_one_file_give_what_one_worker_gives(large, options):
    threads = set()
    four = compute_statistics(
        source_of(large),
        StatisticsOptions(workers=4, **options),
        progress=lambda raw: threads.add(threading.current_thread()),
    )
    assert len(source_of(large).shards(4)) == 4 and threading.main_thread() not in threads
    assert differences(four, statistics_of(large, workers=1, **options)) == []


def test_the_batches_of_one_gzip_file_are_shared_out(large, tmp_path):
    (tmp_path / "data").write_bytes(gzip.compress(Path(large).read_bytes()))
    source, threads = source_of(tmp_path), set()

    class Watched(type(source.decoder)):
        def scattered(self, raw):
            threads.add(threading.current_thread())
            return source.decoder.scattered(raw)

    shared = compute_statistics(Source(source.paths, Watched()), StatisticsOptions(workers=2))
    assert len(threads) == 2
    assert differences(shared, statistics_of(large, workers=1)) == []


def test_estimates_repeat_from_run_to_run(large):
    first, second = (statistics_of(large, workers=4, max_distinct=100) for _ in range(2))
    assert custom_stats.is_estimate(features_of(first)["x"]) and first == second


def test_an_interrupt_stops_the_other_workers(write):
    paths = [write([{"id": 1}], f"part-{n}") for n in range(400)]
    seen = []

    def interrupt(raw):
        seen.append(raw.path)
        if raw.path == paths[0]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute_statistics(source_of(paths), StatisticsOptions(workers=2), progress=interrupt)
    assert len(seen) < 300
    assert not [t for t in threading.enumerate() if t.name.startswith("dataview-statistics")]


@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize("case", file_cases.READABLE, ids=str)
def test_readable_files(case, tmp_path):
    result = compute_statistics(source_of(case.build(tmp_path)), listing_ids(workers=2))
    assert ids_in(result) == case.ids


@pytest.mark.parametrize("case", file_cases.DAMAGED, ids=str)
def test_damaged_files(case, tmp_path):
    files = case.build(tmp_path)
    with pytest.raises(RecordError) as error:
        statistics_of(files, workers=2)
    with pytest.warns(DataViewWarning, match="leave out damaged data") as caught:
        result = compute_statistics(source_of(files, "skip"), listing_ids(workers=2))
    assert all(word in str(error.value) and word in str(caught[-1].message) for word in case.error)
    assert ids_in(result) == case.ids
    assert custom_stats.num_losses(result.datasets[0]) == 1


@pytest.mark.parametrize("case", file_cases.REFUSED, ids=str)
def test_refused_files(case, tmp_path):
    with pytest.raises(FileError) as error:
        statistics_of(case.build(tmp_path))
    assert all(word in str(error.value) for word in case.error)


@pytest.mark.filterwarnings("error")
def test_losses_can_be_collected(tmp_path):
    for name in "abc":
        (tmp_path / name).write_bytes(file_cases.framed(range(3))[:-1])
    losses = []
    compute_statistics(source_of(tmp_path, "skip"), StatisticsOptions(workers=2), losses=losses)
    assert [(loss.path[-1], loss.index) for loss in losses] == [("a", 2), ("b", 2), ("c", 2)]


def test_a_file_of_a_registered_scheme_is_fetched_once_and_shared_out(large):
    class Store(MemoryFileSystem):
        protocol = "statistics-store"
        store, pseudo_dirs = {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.replace("statistics-store://", "memory://"))

        def _open(self, path, mode="rb", **more):
            file = super()._open(path, mode, **more)
            # Its parent would hand all readers one file object, and so one position.
            return io.BytesIO(file.getvalue()) if mode == "rb" else file

    fsspec.register_implementation(Store.protocol, Store, clobber=True)
    Store().put_file(large, "/bucket/data")
    assert len(source_of("statistics-store://bucket").shards(3)) == 1
    assert (
        differences(statistics_of("statistics-store://bucket", workers=3), statistics_of(large))
        == []
    )


@pytest.mark.parametrize("limit", [1, 3, 4, 6, 99])
def test_a_record_limit_takes_the_first_records(write, limit):
    paths = [write([{"id": n} for n in range(3 * s, 3 * s + 3)], f"part-{s}") for s in range(2)]
    result = compute_statistics(source_of(paths), listing_ids(max_records=limit, workers=2))
    assert ids_in(result) == list(range(6))[:limit]


def test_a_limit_of_zero_reads_nothing(large):
    assert statistics_of(large, max_records=0).datasets[0].num_examples == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("on_damage", ["fail", "skip"])
def test_damage_past_the_limit_does_not_count(tmp_path, on_damage):
    (tmp_path / "data").write_bytes(file_cases.framed(range(4))[:-1])
    result = compute_statistics(source_of(tmp_path, on_damage), listing_ids(max_records=3))
    assert (ids_in(result), custom_stats.num_losses(result.datasets[0])) == ([0, 1, 2], 0)


def test_a_sample_is_fair_and_follows_its_seed(large):
    def sample(seed):
        return compute_statistics(source_of(large), listing_ids(sample_rate=0.25, seed=seed))

    first, second = set(ids_in(sample(1))), set(ids_in(sample(2)))
    assert first == set(ids_in(sample(1)))
    # Each within four standard deviations.
    assert len(first) == pytest.approx(COUNT / 4, abs=135)
    assert len(first & second) == pytest.approx(COUNT / 16, abs=75)
    assert sum(first) / len(first) == pytest.approx(COUNT / 2, abs=160)
    assert custom_stats.sample_rate(sample(1).datasets[0]) == 0.25


def test_each_file_gets_a_sample_of_its_own(write):
    paths = [write([{"id": n} for n in range(100)], name) for name in "ab"]
    ids = ids_in(compute_statistics(source_of(paths), listing_ids(sample_rate=0.5)))
    assert len(ids) < 1.8 * len(set(ids))


def test_the_allowlist_keeps_what_slices_and_weights_need(write):
    path = write([{"x": 1, "k": "a", "w": 3}, {"x": 5, "k": "b", "w": 1}])
    result = statistics_of(path, feature_allowlist=["x"], slice_by=["k"], weight_feature="w")
    assert [list(features_of(dataset)) for dataset in result.datasets] == [["x"]] * 3
    assert features_of(result)["x"].num_stats.weighted_numeric_stats.mean == 2


def test_the_allowlist_gets_past_a_type_clash(write):
    path = write([{"x": 1, "clash": 1}, {"x": 3, "clash": "a"}])
    assert features_of(statistics_of(path, feature_allowlist=["x"]))["x"].num_stats.mean == 2


@pytest.mark.parametrize("name", ["clicks", "##SEQUENCE##.clicks"])
def test_a_feature_list_goes_by_its_plain_name(tmp_path, name):
    record = sequence_example({"user": 1}, {"clicks": [7, 7], "views": [1]})
    path = write_records(tmp_path / "data", [record])
    features = features_of(
        statistics_of(path, feature_allowlist=[name], categorical_features=[name])
    )
    assert list(features) == ["##SEQUENCE##", "##SEQUENCE##.clicks"]
    assert top_of(features["##SEQUENCE##.clicks"].string_stats) == [("7", 2)]


@pytest.mark.parametrize("option", ["feature_allowlist", "slice_by", "categorical_features"])
def test_a_misspelt_name_is_pointed_out(write, option):
    with pytest.warns(DataViewWarning, match=f"{option} names 'prise'.*did you mean price"):
        statistics_of(write([{"price": 1}]), **{option: ["prise"]})


def test_a_name_that_is_not_even_close_is_pointed_out(write):
    with pytest.warns(DataViewWarning, match="'zzz', which no example has"):
        statistics_of(write([{"price": 1}]), feature_allowlist=["zzz"])


def test_slices_by_combinations(write):
    path = write([{"a": "x", "b": [1, 2, 2]}, {"a": "y", "b": 1}, {"a": "y"}])
    found = [(d.name, d.num_examples) for d in statistics_of(path, slice_by=[("a", "b")]).datasets]
    assert found == [("All Examples", 3), ("a_x_b_1", 1), ("a_x_b_2", 1), ("a_y_b_1", 1)]


@pytest.mark.parametrize("name, words", [("id", "more than 1,000 slices"), ("x", "holds float")])
def test_unusable_slices_are_refused(large, name, words):
    with pytest.raises(ArgumentError, match=words):
        statistics_of(large, slice_by=[name])


@pytest.mark.parametrize(
    "second, words",
    [
        ({}, "none, or several"),
        ({"w": [1.0, 2.0]}, "none, or several"),
        ({"w": -1.0}, "-1.0"),
        ({"w": float("nan")}, "nan"),
    ],
)
def test_unusable_weights_are_refused(write, second, words):
    with pytest.raises(ArgumentError, match=f"'w' needs one number.*data.*{words}"):
        statistics_of(write([{"w": 1.0}, second]), weight_feature="w")


def test_bucket_and_top_value_counts(large):
    features = features_of(
        statistics_of(
            large,
            num_histogram_buckets=3,
            num_quantiles_histogram_buckets=4,
            num_values_histogram_buckets=5,
            num_top_values=1,
            num_rank_histogram_buckets=2,
        )
    )
    x, kind = features["x"].num_stats, features["kind"].string_stats
    histograms = [*x.histograms, x.common_stats.num_values_histogram, kind.rank_histogram]
    assert [len(histogram.buckets) for histogram in histograms] == [3, 4, 5, 2]
    assert (len(kind.top_values), kind.unique) == (1, 3)


def test_bytes_features_are_described_by_size_alone(write):
    path = write([{"image": b"\xff" * 10}, {"image": b"\xff" * 30}])
    feature = features_of(statistics_of(path, bytes_features=["image"]))["image"]
    sizes = feature.bytes_stats
    assert feature.type == feature.BYTES
    assert (sizes.min_num_bytes, sizes.avg_num_bytes, sizes.max_num_bytes) == (10, 20, 30)


def test_a_view_with_many_rows_for_each_record(tmp_path):
    from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
    from tfx_dataview.module_files.flights_pb2 import AircraftDay
    from tfx_dataview.views.view_decoder import ViewDecoder

    first = AircraftDay(legs=[{"carrier": "AA", "dep_delay": 4}, {"carrier": "AA"}])
    path = write_records(tmp_path / "data", [first, AircraftDay(legs=[{"carrier": "UA"}])])
    decoder = ProtoDecoder(AircraftDay, ["legs.carrier", "legs.dep_delay"], rows="legs")
    source = Source([path], ViewDecoder(decoder))

    datasets = compute_statistics(source, StatisticsOptions(slice_by=["legs.carrier"])).datasets
    assert [(d.num_examples, custom_stats.num_records(d)) for d in datasets] == [
        (3, 2),
        (2, 1),
        (1, 1),
    ]
    assert list(features_of(datasets[0])) == ["legs.carrier", "legs.dep_delay"]
    assert common_of(features_of(datasets[0])["legs.dep_delay"]).num_missing == 2

    stock = StatisticsOptions(empty_is_missing=False, feature_allowlist=["legs.dep_delay"])
    (delay,) = compute_statistics(source, stock).datasets[0].features
    assert (common_of(delay).num_missing, common_of(delay).tot_num_values) == (0, 1)


def test_statistics_of_examples_import_nothing_heavy(large):
    code = (
        "import sys, tfx_dataview as dv;"
        "dv.read(sys.argv[1]).statistics(dv.StatisticsOptions("
        "    sample_rate=0.9, slice_by=['kind'], weight_feature='id', max_distinct=16,"
        "    num_rank_histogram_buckets=16, categorical_features=['id']));"
        "print(*{'tensorflow', 'apache_beam', 'tfx', 'pandas'}.intersection(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, large], text=True).strip() == ""
