"""Parquet files, Arrow tables and data frames; partitions, and the origin of each row."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_dataview as dv
from containers import Format, parquet
from events import events, types
from file_cases import flipped
from tfrecords import example, sequence_example, write_records
from tfx_dataview.records import sharding
from tfx_dataview.statistics import custom_stats

NOON = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.timezone.utc)
TABLE = pa.table(
    {
        "id": pa.array([1, 2, None, 2**62], pa.int64()),
        "name": pa.array(["a", "b", "a", None]).dictionary_encode(),
        "paid": [True, False, True, None],
        "at": pa.array([NOON, None, NOON + datetime.timedelta(hours=2), None]),
        "day": [NOON.date()] * 4,
        "wait": pa.array([1500, 500, None, None], pa.duration("ms")),
        "price": [decimal.Decimal("1.50"), decimal.Decimal("2.50"), None, None],
        "tags": [["x", "y"], [], None, ["x"]],
        "pair": pa.array([[1, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.int8(), 2)),
        "user": [{"age": 30, "since": NOON}, None, {"age": 40, "since": None}, {"age": None}],
        "items": [[{"size": 1.0}, {"size": 3.0}], [], None, [{"size": None}]],
        "scores": pa.array(
            [[("p", 1.0), ("q", 5.0)], [("p", 3.0)], [], None], pa.map_(pa.string(), pa.float32())
        ),
    }
)


def features(records, **options):
    (dataset, *_) = records.statistics(dv.StatisticsOptions(**options)).datasets
    return {".".join(feature.path.step): feature for feature in dataset.features}


@pytest.fixture(params=["parquet", "arrow", "sliced"])
def table(request, tmp_path):
    if request.param == "parquet":
        pq.write_table(TABLE, tmp_path / "t.parquet", row_group_size=3)
        return tmp_path
    if request.param == "arrow":
        return TABLE
    return pa.concat_tables([TABLE, TABLE]).combine_chunks()[4:]


def test_a_table_is_read_as_it_is(table):
    records = dv.read(table)
    assert records.to_arrow().to_pylist() == TABLE.to_pylist()
    assert {batch.schema for batch in records.batches(1)} == {records.schema}
    assert records.to_pandas()["user.age"].tolist() == [30, pd.NA, 40, pd.NA]
    assert records.to_numpy()["id"][3] == 2**62
    parts = [records.shard(index, 2).batches(shuffle=True) for index in range(2)]
    mixed = [row for part in parts for batch in part for row in batch.to_pylist()]
    assert sorted(mixed, key=lambda row: row["pair"]) == TABLE.to_pylist()
    chosen = dv.read(table, columns=["user.age", "id"]).to_arrow()
    assert chosen.to_pydict() == {"user.age": [30, None, 40, None], "id": [1, 2, None, 2**62]}
    with pytest.raises(dv.DataViewError, match=r"no column 'user\.agee'; did you mean user\.age"):
        dv.read(table, columns=["user.agee"]).to_arrow()


def test_statistics_describe_each_type(table):
    found = features(dv.read(table))
    means = {name: f.num_stats.mean for name, f in found.items() if f.HasField("num_stats")}
    assert means == pytest.approx(
        {
            "id": (3 + 2**62) / 3,
            "paid": 2 / 3,
            "at": NOON.timestamp() + 3600,
            "day": NOON.timestamp() - 12 * 3600,
            "wait": 1,
            "price": 2,
            "pair": 4.5,
            "user.age": 35,
            "user.since": NOON.timestamp(),
            "items.size": 2,
            "scores.value": 3,
            "scores[p]": 2,
            "scores[q]": 5,
        },
        rel=1e-12,
    )
    times = {name for name, feature in found.items() if custom_stats.is_timestamp(feature)}
    assert times == {"at", "day", "user.since"}
    assert [(v.value, v.frequency) for v in found["name"].string_stats.top_values] == [
        ("a", 2),
        ("b", 1),
    ]
    assert found["tags"].string_stats.common_stats.num_missing == 1
    assert set(features(dv.read(table), feature_allowlist=["user.age"])) == {"user", "user.age"}
    assert set(features(dv.read(table, columns=["paid"]))) == {"paid"}


def test_data_frames():
    frame = pd.DataFrame({"x": [1.0, np.nan, 3.0], 7: pd.Categorical(list("aba"))})
    assert dv.read(frame[::-1][1:]).to_arrow().to_pydict() == {"x": [None, 1], "7": ["b", "a"]}
    assert dv.read(frame.set_index("x")).schema.names == ["7", "x"]
    for each in (frame, pl.DataFrame({"x": [1.0, None, 3.0], "s": list("abc")})):
        numbers = features(dv.read(each))["x"].num_stats
        assert (numbers.mean, numbers.common_stats.num_missing) == (2, 1)
    assert features(dv.read(frame.astype({"x": "float16"})))["x"].num_stats.mean == 2
    assert dv.read(frame[:0]).statistics().datasets[0].num_examples == 0
    with pytest.raises(dv.DataViewError, match="one type"):
        dv.read(pd.DataFrame({"mixed": [1, "a"]}))
    with pytest.raises(dv.DataViewError, match="two columns named 'x'"):
        dv.read(pa.table([[1], [2]], ["x", "x"]))


def test_workers_share_a_table(monkeypatch):
    monkeypatch.setattr(sharding, "MIN_SHARD_BYTES", 100)
    numbers = features(dv.read(pa.table({"n": range(1001)})), workers=4)["n"].num_stats
    assert (numbers.mean, numbers.common_stats.num_non_missing) == (500, 1001)


def test_validate_takes_frames_and_names_rows():
    def day(seed):
        return pd.DataFrame({"price": np.random.default_rng(seed).uniform(1, 2, 2000)})

    assert dv.validate(day(0), baseline=day(1)).passed
    broken = day(0)
    broken.loc[1000:, "price"] = None
    (failure,) = dv.validate(broken, baseline=[day(1), pa.Table.from_pandas(day(2))]).failures
    assert failure.records[0] == ("<table>", 1000)


def test_files_may_differ_in_columns_but_not_in_types(tmp_path):
    (tmp_path / "a").write_bytes(parquet({"s": ["x"], "later": [None]}))
    large = pa.array(["y"], pa.large_string())
    (tmp_path / "b").write_bytes(parquet({"new": [5], "s": large, "later": [1.5]}))
    expected = {"s": ["x", "y"], "later": [None, 1.5], "new": [None, 5]}
    assert dv.read(tmp_path).to_arrow().to_pydict() == expected
    assert dv.read(tmp_path, columns=["new"]).to_arrow().to_pydict() == {"new": [None, 5]}
    assert features(dv.read(tmp_path))["new"].num_stats.common_stats.num_missing == 1
    (tmp_path / "c").write_bytes(parquet({"s": [1]}))
    with pytest.raises(dv.DataViewError, match=r"'s' is large_string in .*a, and int64 in .*c"):
        dv.read(tmp_path).to_arrow()
    assert dv.read(tmp_path, columns=["new"]).to_arrow().num_rows == 3


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (NOON, 1.5),
        (NOON, datetime.timedelta(1)),
        (datetime.timedelta(1), 1.5),
        (NOON.time(), datetime.timedelta(1)),
        (True, 5),
        ([NOON], [1.5]),
    ],
)
def test_statistics_do_not_pool_unlike_columns(one, other, tmp_path):
    for name, value in ("a", one), ("b", other):
        (tmp_path / name).write_bytes(parquet({"t": [value], "s": [{"t": value, "n": 1}]}))
    for allowed in (None, ["t"], ["s"], ["s.t"]):
        with pytest.raises(dv.DataViewError, match=r"t' is .* in .*a, and .* in .*b\. Write"):
            features(dv.read(tmp_path), feature_allowlist=allowed)
    assert features(dv.read(tmp_path), feature_allowlist=["s.n"])["s.n"].num_stats.mean == 1


def test_statistics_pool_moments_of_any_zone(tmp_path):
    for name, value in ("a", NOON), ("b", NOON.replace(tzinfo=None)), ("c", NOON.date()):
        (tmp_path / name).write_bytes(parquet({"t": [value]}))
    (tmp_path / "d").write_bytes(parquet({"t": pa.nulls(1, pa.float64())}))
    assert features(dv.read(tmp_path))["t"].num_stats.median == NOON.timestamp()


def test_a_damaged_row_group_and_a_cut_file_can_be_skipped(tmp_path):
    data = parquet({"n": range(30)}, row_group_size=10)
    second = pq.read_metadata(pa.BufferReader(data)).row_group(1).column(0).dictionary_page_offset
    (tmp_path / "a").write_bytes(flipped(data, second))
    (tmp_path / "b").write_bytes(data[:-1])
    with pytest.raises(dv.RecordError, match="a, record 10: row group 1 is damaged"):
        dv.read(tmp_path).to_arrow()
    with pytest.warns(dv.DataViewWarning, match="10 rows are lost.* 1 more"):
        table = dv.read(tmp_path, on_damage="skip").to_arrow()
    assert table["n"].to_pylist() == [*range(10), *range(20, 30)]


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda path: dv.read(path, types().Event), "record_column"),
        (lambda path: dv.read(TABLE, types().Event), "takes no decoder"),
        (lambda path: dv.read(path).to_tf_dataset(), "from_tensor_slices"),
        (lambda path: dv.read(path, container="tfrecord"), "is a Parquet file"),
        (lambda path: dv.read(path, container="message", record_column="n"), "is for Parquet"),
    ],
)
def test_what_a_table_cannot_do(use, words, tmp_path):
    (tmp_path / "t").write_bytes(parquet({"n": [1]}))
    with pytest.raises(dv.DataViewError, match=words):
        use(tmp_path)


@pytest.mark.filterwarnings("error::tfx_dataview.DataViewWarning")
@pytest.mark.parametrize("pattern", ["", "*"])
def test_partitions_open_from_their_root(pattern, tmp_path):
    folders = ["day=1/city=New%20York", "day=1/city=__HIVE_DEFAULT_PARTITION__", "day=2"]
    for number, folder in enumerate(folders):
        write_records(tmp_path / folder / "part", [example({"id": number})])
        (tmp_path / folder / "_SUCCESS").touch()
    (tmp_path / "_SUCCESS").touch()
    write_records(tmp_path / "_temporary/day=3/part", [example({"id": 9})])
    assert dv.read(tmp_path / pattern, with_origin=True).to_arrow().to_pydict() == {
        "id": [0, 1, 2],
        "_file": [str(tmp_path / folder / "part") for folder in folders],
        "_record": [0, 0, 0],
        "day": ["1", "1", "2"],
        "city": ["New York", None, None],
    }


def test_the_origin_of_rows_of_a_repeated_field(tmp_path):
    messages = events(20)
    Format("delimited").write(tmp_path / "hour=07", [m.SerializeToString() for m in messages])
    expected = [number for number, message in enumerate(messages) for _ in message.items]
    for decoder, options in [
        (types().Event, {"rows": "items", "columns": ["items.sku"]}),
        (dv.ProtoDecoder(types().Event, ["items.sku"], rows="items"), {}),
    ]:
        records = dv.read(tmp_path, decoder, with_origin=True, **options)
        table = pa.Table.from_batches(records.batches(3), records.schema)
        assert table["_record"].to_pylist() == expected
        assert set(table["hour"].to_pylist()) == {"07"}
    with pytest.raises(dv.DataViewError, match="without with_origin"):
        records.to_tf_dataset()


def test_a_partition_never_displaces_a_column(tmp_path):
    write_records(tmp_path / "s/day=1/part", [sequence_example({}, {"day": [7]})])
    row = dv.read(tmp_path / "s", with_origin=True).to_arrow().to_pylist()[0]
    assert (row["day"], row["day_"]) == ([7], "1")


def test_statistics_slice_by_partition(tmp_path):
    rows = pa.table({"day": [1, 1, 2], "x": [1.0, 3.0, 10.0]})
    pq.write_to_dataset(rows, tmp_path, partition_cols=["day"])
    options = dv.StatisticsOptions(slice_by=["day"], feature_allowlist=["x"])
    datasets = dv.read(tmp_path, with_origin=True).statistics(options).datasets
    assert [d.features[0].num_stats.mean for d in datasets] == pytest.approx([14 / 3, 2, 10])


def test_statistics_slice_by_dates_that_polars_also_keeps_in_the_files(tmp_path):
    days = [datetime.date(9999, 12, 31), NOON.date(), NOON.date()]
    times = [NOON, NOON + datetime.timedelta(seconds=0.5), None]
    pl.DataFrame({"day": days, "at": times}).write_parquet(tmp_path, partition_by="day")
    found = dv.read(tmp_path).statistics(dv.StatisticsOptions(slice_by=["day", "at"]))
    assert {dataset.name: dataset.num_examples for dataset in found.datasets[1:]} == {
        "day_2024-01-01": 2,
        "day_9999-12-31": 1,
        "at_2024-01-01T12:00": 2,
    }


def test_a_file_with_no_values_does_not_make_floats_of_integers(tmp_path):
    pd.DataFrame({"id": [np.nan]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"id": [2**53 + 1]}).to_parquet(tmp_path / "b.parquet")
    assert dv.read(tmp_path).to_arrow()["id"].to_pylist() == [None, 2**53 + 1]


def test_a_column_with_the_name_of_a_maps_part_is_refused_by_statistics():
    with pytest.raises(dv.errors.FileError, match=r"column 'scores\.key'.* Rename one"):
        dv.read(TABLE.append_column("scores.key", TABLE["id"])).statistics()


def test_pandas_own_types_are_shuffled():
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"month": months, "range": pd.interval_range(0, 3)})
    (batch,) = dv.read(frame).batches(shuffle=True)
    pairs = zip(batch["month"].storage.to_pylist(), batch["range"].storage.to_pylist(), strict=True)
    assert {month: ends["left"] for month, ends in pairs} == {648: 0, 649: 1, 650: 2}


def test_nulls_inside_lists_and_maps_are_not_counted_as_values():
    table = pa.table(
        {
            "floats": [[1.0, None], None, [None]],
            "ints": [[1, None], None, [None]],
            "m": pa.array([[("a", None)], [("a", 1)], [("a", 3)]], pa.map_(pa.string(), pa.int8())),
        }
    )
    found = {f.path.step[0]: f.num_stats for f in dv.read(table).statistics().datasets[0].features}
    assert found["floats"].histograms[0].num_nan == 2
    ints = found["ints"].common_stats
    assert (ints.num_non_missing, ints.min_num_values, ints.tot_num_values) == (2, 0, 1)
    assert (found["m[a]"].common_stats.num_missing, found["m[a]"].mean) == (1, 2)


def test_a_nan_in_a_frames_embeddings_fails_the_check():
    earlier, rows = np.random.default_rng(0).random((2, 50, 4))
    before = pd.DataFrame({"e": list(earlier)})
    rows[7] = np.nan
    (failure,) = dv.validate(pd.DataFrame({"e": list(rows)}), before).failures
    assert (failure.kind, [place.index for place in failure.records]) == ("non-finite", [7])


def test_a_frame_loses_no_digit_column_or_named_index():
    ids = pa.array([2**60 + 1, None]).dictionary_encode()
    frame = dv.read(pa.table({"id": ids, "a": [{"b": 1}] * 2, "a.b": [2, 2]})).to_pandas()
    assert frame.iloc[0].to_dict() == {"id": 2**60 + 1, "a.b": 1, "a.b_": 2}
    index = pd.MultiIndex.from_tuples([("x", 0)], names=["k", None])
    assert dv.read(pd.DataFrame({"n": [1]}, index)).to_arrow().to_pylist() == [{"n": 1, "k": "x"}]
