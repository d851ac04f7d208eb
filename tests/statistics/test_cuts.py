"""Tables and statistics do not depend on files, batches or workers, nor does their cost."""

import dataclasses
import gc
import random
import subprocess
import sys
import weakref

import pyarrow as pa
import pytest

import tfx_dataview as dv
from events import events, types
from random_features import made_up
from statistics_runs import differences
from tfrecords import example, example_list, sequence_example, write_records
from tfx_dataview.errors import ArgumentError, FeatureTypeError
from tfx_dataview.readers.tfdata.epochs import Chunk
from tfx_dataview.records import batches, columns
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.summaries.features import FeatureSummary


@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize("form", ["example", "sequence", "example-list", "proto"])
def test_any_cut_gives_the_same_table_and_statistics(tmp_path, monkeypatch, form):
    how = {"decoder": types().Event} if form == "proto" else {"record_type": form}
    for seed in range(2 if form == "proto" else 8):
        rng = random.Random(seed)
        records = events(12, seed) if form == "proto" else list(made_up(form, rng))
        edges = [0, *sorted(rng.choices(range(len(records)), k=7)), len(records)]
        for number in range(8):
            part = records[edges[number] : edges[number + 1]]
            write_records(tmp_path / str(seed) / f"part-{number}", part, "gzip")
        whole = dv.read(write_records(tmp_path / f"{seed}.whole", records), **how)
        cut = dv.read(tmp_path / str(seed), **how)

        table = whole.to_arrow()
        assert cut.to_arrow().equals(table)
        assert pa.Table.from_batches(cut.batches(rng.randint(1, 3))).equals(table)

        options = dv.StatisticsOptions(
            slice_by=["surface" if form == "proto" else "by"],
            weight_feature=None if form == "proto" else "w",
            feature_allowlist=["i"] if seed % 4 == 3 else None,
            empty_is_missing=seed % 3 == 2 or None,
        )
        expected = whole.statistics(options)
        for workers, small in (1, 0), (3, 0), (2, 120):
            monkeypatch.setattr(batches, "_SMALL_BYTES", small)
            found = cut.statistics(dataclasses.replace(options, workers=workers))
            assert differences(found, expected) == [], (seed, workers)
        if form != "proto":  # From the columns that have a null for each gap.
            dense = Accumulator(options)
            for batch, _ in whole._rows.batches():
                dense.add(batch)
            assert differences(dense.to_proto(), expected) == [], seed


def presence(statistics, name):
    (feature,) = (f for f in statistics.datasets[0].features if f.path.step[-1] == name)
    levels = feature.num_stats.common_stats.presence_and_valency_stats
    return [(level.num_non_missing, level.num_missing) for level in levels]


def test_a_nested_feature_that_a_whole_file_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_SMALL_BYTES", 0)
    write_records(tmp_path / "s" / "a", [sequence_example({"u": 1}, {})] * 90)
    write_records(tmp_path / "s" / "b", [sequence_example({"u": 1}, {"clicks": [1, 0]})] * 10)
    assert presence(dv.read(tmp_path / "s").statistics(), "clicks") == [(10, 90), (20, 0)]

    write_records(tmp_path / "r" / "a", [example_list({}, [{"id": 1}] * 2)] * 90)
    write_records(tmp_path / "r" / "b", [example_list({}, [{"id": 1, "click": 1}] * 2)] * 10)
    for names in None, ["click"]:
        lists = dv.read(tmp_path / "r", columns=names)
        assert lists.to_arrow()["click"].to_pylist() == [[None, None]] * 90 + [[1, 1]] * 10
        assert presence(lists.statistics(), "click") == [(100, 0), (20, 180)]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_change_of_type_is_one_error_with_file_and_record(tmp_path, workers):
    write_records(tmp_path / "a", [example({"x": 1, "y": 1})] * 3)
    write_records(tmp_path / "b", [example({"y": 1}), example({"x": "one", "y": 1})])
    options = dv.StatisticsOptions(workers=workers)
    for take in (lambda r: r.to_pandas()), (lambda r: r.statistics(options)):
        with pytest.raises(FeatureTypeError, match="b, record 1: the feature 'x' is bytes here"):
            take(dv.read(tmp_path, on_damage="skip"))
        assert take(dv.read(tmp_path, columns=["y"])) is not None  # The message's cure.


def test_features_that_slice_and_weigh_need_not_be_among_the_columns(tmp_path):
    path = write_records(
        tmp_path / "a", [example({"s": "a", "x": n % 2, "w": 2}) for n in range(5)]
    )
    options = dv.StatisticsOptions(slice_by=["x"], weight_feature="w")
    for decoder in None, dv.ExampleDecoder.infer(path):
        datasets = dv.read(path, decoder, columns=["s"]).statistics(options).datasets
        assert [(d.name, d.weighted_num_examples, len(d.features)) for d in datasets] == [
            ("All Examples", 10, 1),
            ("x_0", 6, 1),
            ("x_1", 4, 1),
        ]


def test_a_column_goes_by_the_name_that_the_schema_shows(tmp_path):
    path = write_records(tmp_path / "a", [sequence_example({"x": 7}, {"x": [1, 2]})])
    assert dv.read(path).schema.names == ["context.x", "x"]
    assert dv.read(path, columns=["context.x"]).to_arrow().to_pydict() == {"context.x": [7]}


@pytest.fixture
def entries_seen(monkeypatch):
    """How many lists each call on a feature's summary has taken in."""
    seen, add = [], FeatureSummary.add

    def watched(self, column, *rest):
        seen.append(len(column.array))
        return add(self, column, *rest)

    monkeypatch.setattr(FeatureSummary, "add", watched)
    return seen


def test_work_follows_the_values_and_not_the_names(tmp_path, entries_seen):
    records = [example({f"f{n % 300}": n, "by": n % 2}) for n in range(3000)]
    options = dv.StatisticsOptions(slice_by=["by"], workers=1)
    statistics = dv.read(write_records(tmp_path / "a", records)).statistics(options)
    assert statistics.datasets[0].features[1].num_stats.common_stats.num_missing == 2990
    assert sum(entries_seen) == 2 * 6000


def test_tiny_files_are_counted_together_and_damage_in_one_is_named(tmp_path, entries_seen):
    for number in range(60):
        write_records(tmp_path / f"{number:02}", [example({"x": number})] * 2)
    dv.read(tmp_path).statistics(dv.StatisticsOptions(workers=1))
    assert entries_seen == [120]
    write_records(tmp_path / "40", [example({"x": 1}), b"\xff"])
    with pytest.raises(dv.RecordError, match="40, record 1: the record does not decode"):
        dv.read(tmp_path).statistics()


def test_a_sample_finds_its_files_place_without_a_search(tmp_path):
    class Unsearchable(tuple):
        index = None

    source = dv.read(write_records(tmp_path / "a", [example({"x": 1})] * 100))
    object.__setattr__(source._source, "paths", Unsearchable(source._source.paths))
    options = dv.StatisticsOptions(sample_rate=0.5)
    assert 30 < source.statistics(options).datasets[0].num_examples < 70


def test_there_is_a_summary_for_each_worker_however_many_files(tmp_path, monkeypatch):
    for number in range(16):
        write_records(tmp_path / str(number), [example({"x": number})])
    made, make = [], Accumulator.__init__
    monkeypatch.setattr(Accumulator, "__init__", lambda *given: made.append(make(*given)))
    assert dv.read(tmp_path).statistics(dv.StatisticsOptions(workers=2)).datasets[0].num_examples
    assert len(made) == 2


def test_too_many_features_are_refused_and_the_cures_work(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "MAX_FEATURES", 10)
    monkeypatch.setattr(batches, "_SMALL_BYTES", 0)
    for number in range(4):
        write_records(
            tmp_path / "many" / str(number), [example({f"f{number}{n}": 1 for n in "abc"})]
        )
    write_records(tmp_path / "one", [example({f"f{n}a": 1 for n in range(12)})])
    for path in tmp_path / "many", tmp_path / "one":
        for take in dv.Records.to_arrow, dv.Records.statistics:
            with pytest.raises(ArgumentError, match="over 10 features"):
                take(dv.read(path, on_damage="skip"))
            assert take(dv.read(path, columns=["f1a"])) is not None
        options = dv.StatisticsOptions(feature_allowlist=["f1a"])
        assert len(dv.read(path).statistics(options).datasets[0].features) == 1


PEAK = """
import sys, tfx_dataview as dv
shapes = [(batch.num_rows, batch.num_columns) for batch in dv.read(sys.argv[1]).batches()]
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(sum(rows for rows, _ in shapes), *{columns for _, columns in shapes}, int(peak) >> 10)
"""


def test_a_few_records_with_many_names_take_little_memory(tmp_path):
    rare = [example({f"r{number}_{n}": n for n in range(50)}) for number in range(60)]
    path = write_records(tmp_path / "a", [example({"x": 1})] * 150_000 + rare)
    printed = subprocess.check_output([sys.executable, "-c", PEAK, path])
    rows, width, megabytes = map(int, printed.split())
    assert (rows, width) == (150_060, 3001) and megabytes < 400


@pytest.mark.parametrize("is_proto", [False, True])
def test_a_dropped_dataset_frees_its_cache(tmp_path, monkeypatch, is_proto):
    path = write_records(tmp_path / "a", events(5) if is_proto else [example({"x": 1})] * 5)
    records = dv.read(path, types().Event, columns=["clicked"]) if is_proto else dv.read(path)
    read, made = Source._read, []
    monkeypatch.setattr(Source, "_read", lambda *given: made.append(1) or read(*given))
    others = [o for o in gc.get_objects() if type(o) is Chunk]  # Of other tests' datasets.
    dataset = records.to_tf_dataset(cache=True).map(lambda batch: batch)
    gc.collect()
    assert len(list(dataset)) == 1
    made.clear()
    assert len(list(dataset)) == 1 and not made
    known = set(map(id, others))
    new = (o for o in gc.get_objects() if type(o) is Chunk and id(o) not in known)
    cached = [weakref.ref(o.records) for o in new if len(o) == 5]
    del dataset
    gc.collect()
    assert cached and not any(each() is not None for each in cached)
