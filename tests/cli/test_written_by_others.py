"""Tables that pandas, Polars, DuckDB and Spark wrote. The values are those of their make.py."""

import datetime as dt
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_dataview as dv
from tfx_dataview.errors import FileError

STORED = Path(__file__).parents[1] / "stored" / "tables"
IS_OLD = pa.__version__.startswith("10.")
INTS = [-(2**63), 2**63 - 1]
FIRST, LAST = "0001-01-01T00:00:00", "9999-12-31T23:59:59.999999"
SPARK = {
    "int": INTS,
    "far": [FIRST, LAST],
    "local": [FIRST, "9999-12-31T00:00:00"],
    "date": ["0001-01-01", "9999-12-31"],
    "bytes": ["", {"base64": "/wA="}],
    "decimal": ["-" + "9" * 36 + ".99", "1.50"],
    "list": [[LAST, None], []],
    "struct": [{"at": FIRST}, None],
    "map": [{"a": LAST, "b": None}, {}],
}
SHOWN = {
    "pandas": {
        "int": INTS,
        "uint": [0, 2**64 - 1],
        "text": ["", "é\0😀"],
        "category": ["b", "a"],
        "nanos": ["1677-09-21T00:12:43.145224193", "2262-04-11T23:47:16.854775807"],
        "far": [FIRST, "9999-12-31T00:00:00"],
        "zoned": ["2024-03-31T01:30:00+01:00", "2024-10-27T02:30:00+02:00"],
        "time": ["00:00:00", "23:59:59.999999"],
        "interval": [{"left": 0, "right": 1}, {"left": 1, "right": 2.5}],
        "__index_level_0__": [None, None],
    },
    "fastparquet": {"int": INTS, "category": ["b", "a"]},
    "polars": {
        "enum": ["b", "a"],
        "far": [FIRST, LAST],
        "zoned": [FIRST + "+00:00", "9999-12-31T23:59:59.999000+00:00"],
        "time": ["00:00:00", "23:59:59.999999999"],
        "wait": [f"{1 - 2**63} milliseconds", f"{2**63 - 1} milliseconds"],
        "tags": [["a", None], []],
        "array": [[1, None], None],
        "struct": [{"at": LAST}, None],
    },
    "duckdb": {
        "far": [FIRST, "9999-12-31T00:00:00"],
        "endless": ["-infinity", "infinity"],
        "zoned": ["-infinity", "2024-01-01T12:00:00+00:00"],
        "date": ["-infinity", "infinity"],
        "time": ["00:00:00", "24:00:00"],
        "list": [["infinity", None], []],
        "struct": [{"since": "infinity"}, None],
        "by_day": [{"9999-12-31": [1]}, {}],
    },
    "spark": SPARK,
    "spark-legacy-format": SPARK,
    "spark-legacy-calendar": {name: SPARK[name] for name in ("far", "date")},
}


def sample(tool):
    return STORED / f"{tool}.parquet"


def described(records, **options):
    dataset = records.statistics(dv.StatisticsOptions(**options)).datasets[0]
    return {".".join(feature.path.step): feature.num_stats for feature in dataset.features}


@pytest.mark.parametrize("tool", SHOWN)
def test_every_command_takes_it(tool, cli, tmp_path):
    rows = cli("head", sample(tool), "--json").lines
    assert {name: [row.get(name) for row in rows[:2]] for name in SHOWN[tool]} == SHOWN[tool]
    assert cli("head", sample(tool)).status == 0
    assert cli("verify", sample(tool)).out.startswith("OK: 3 records")
    assert cli("convert", sample(tool), "--to=parquet", "--out", tmp_path / "copy").status == 0
    assert cli("head", tmp_path / "copy", "--json").lines == rows
    assert cli("stats", sample(tool), "--html", tmp_path / "report.html").status == 0
    assert cli("stats", tmp_path / "copy", "--json").datasets["data"]["num_examples"] == 3
    assert cli("validate", sample(tool), "--baseline", tmp_path / "copy").status == 0


@pytest.mark.parametrize("tool", SHOWN)
def test_every_reader_takes_it(tool):
    records = dv.read(sample(tool))
    frame, arrays = records.to_pandas(), records.to_numpy()
    assert list(frame) == list(arrays)
    assert frame["int"][:2].tolist() == arrays["int"][:2].tolist() == INTS
    parts = [records.shard(index, 2).batches(shuffle=True) for index in range(2)]
    mixed = pa.Table.from_batches([batch for part in parts for batch in part], records.schema)
    assert set(mixed["int"].to_pylist()) == {*INTS, None}
    assert str(records.profile().statistics()) == str(dv.read(records.to_arrow()).statistics())


@pytest.mark.parametrize("tool", ["spark", "spark-legacy-calendar", "polars"])
def test_far_times_keep_their_values(tool):
    records, ends = dv.read(sample(tool)), [dt.datetime.min, dt.datetime.max]
    assert records.to_arrow()["far"].to_pylist() == [*ends, None]
    assert records.to_pandas()["far"][:2].tolist() == ends
    assert records.to_numpy()["far"].tolist() == [*ends, None]
    far = described(records)["far"]
    assert (far.min, far.max) == pytest.approx((-62_135_596_800, 253_402_300_800), abs=1e-3)


def test_what_python_cannot_hold_is_numpys():
    duck, polars = dv.read(sample("duckdb")).to_pandas(), dv.read(sample("polars")).to_pandas()
    assert duck["date"].tolist() == [np.datetime64(n * (2**31 - 1), "D") for n in (-1, 1)] + [None]
    assert duck["zoned"][1] == dt.datetime(2024, 1, 1, 12, tzinfo=dt.timezone.utc)
    assert duck["time"][1] == dt.timedelta(days=1)
    assert polars["time"][1].value == 86_400 * 10**9 - 1
    assert polars["wait"].to_numpy()[1] == np.timedelta64(2**63 - 1, "ms")


def test_times_of_day_and_durations_are_seconds():
    assert described(dv.read(sample("duckdb")))["time"].max == 86_400
    assert described(dv.read(sample("pandas")))["time"].max == 86_399.999999
    old = dv.read(sample("fastparquet"))
    assert old.schema.field("wait").type == pa.duration("us")
    assert described(old)["wait"].max == pytest.approx(2**63 / 1e9)


def test_the_index_of_pandas_is_a_column_only_by_name():
    for table in (sample("pandas"), pq.read_table(sample("pandas"))):
        assert "__index_level_0__" not in {*dv.read(table).schema.names, *described(dv.read(table))}
        asked = dv.read(table, columns=["__index_level_0__"])
        assert asked.to_numpy()["__index_level_0__"].tolist() == [7, 3, 5]
    assert dv.read(sample("fastparquet")).to_numpy()["index"].tolist() == [7, 3, 5]


@pytest.mark.parametrize("on_damage", ["fail", "skip"])
def test_a_type_that_this_pyarrow_lacks(on_damage, cli):
    result = cli("head", sample("pandas-half"), "--json", "--on-damage", on_damage)
    if IS_OLD:
        assert "pyarrow 10.0.1 lacks" in result.err and "Upgrade" in result.err
        assert "estore" not in result.err and "skip" not in result.err
    else:
        assert result.lines == [{"half": -65504}, {"half": 0.5}, {}]


@pytest.mark.parametrize(
    ("value", "version", "cause"),
    [("[0.5, 1]::FLOAT[2]", "v1", "NULL array"), ("0.5::DOUBLE", "v2", IS_OLD and "10.0.1 lacks")],
)
def test_nulls_of_duckdb_that_pyarrow_cannot_read_are_no_damage(value, version, cause, tmp_path):
    path, rows = tmp_path / "a.parquet", f"FROM (VALUES (1, {value}), (2, NULL)) t(id, x)"
    pytest.importorskip("duckdb").sql(f"COPY ({rows}) TO '{path}' (PARQUET_VERSION {version})")
    assert dv.read(path, columns=["id"]).to_arrow().num_rows == 2
    if cause:
        with pytest.raises(FileError, match=cause):
            dv.read(path, on_damage="skip").to_arrow()
    else:
        assert dv.read(path).to_arrow()["x"].to_pylist() == [0.5, None]


def test_slices_by_sparks_partitions(cli):
    days = STORED / "spark-days"
    for more in ([], ["--field", "x"], ["--feature", "x"], ["--workers", "1"]):
        result = cli("stats", days, "--json", "--slice-by", "_date", "--slice-by", "city", *more)
        assert result.err == ""
        assert {n: (d["num_examples"], *d["features"]) for n, d in result.datasets.items()} == {
            "All Examples": (3, "x"),
            "_date_2026-03-01": (2, "x"),
            "_date_2026-03-02": (1, "x"),
            "city_New York": (1, "x"),
            "city_a/b": (1, "x"),
        }
    assert dv.read(days / "**" / "*.parquet").to_numpy()["x"].tolist() == [1, 3, 10]


@pytest.mark.parametrize("inside", ["", "day=1", "*", "**/*.parquet", "day=*/*"])
def test_a_delta_table_is_refused_by_name(inside):
    with pytest.raises(FileError, match=r"delta is a Delta table.*DeltaTable\(path\)"):
        dv.read(STORED / "delta" / inside, on_damage="skip")


def test_each_command_refuses_delta_and_warns_of_its_files(cli, tmp_path):
    table = shutil.copytree(STORED / "delta", tmp_path / "t")
    more = {"convert": ["--to=parquet", "--out", tmp_path / "out"], "validate": ["--baseline=x"]}
    for command in ("head", "stats", "verify", "convert", "validate"):
        result = cli(command, table, *more.get(command, []))
        assert (result.status, "is a Delta table" in result.err) == (1, True)
    result = cli("verify", *table.glob("day=*/*.parquet"))  # As a shell gives them.
    assert result.status == 0 and "with any rows that were deleted" in result.err


@pytest.mark.parametrize("flags", [[], ["--on-damage=skip"], ["--record-type=example"]])
def test_array_record_is_named(flags, cli):
    message = cli("head", STORED / "examples.array_record", *flags).err
    assert "is an ArrayRecord or Riegeli file" in message and "skip" not in message
