"""Writes the samples beside it. README.md has the versions. Run it as `python make.py [TOOL...]`."""

import datetime as dt
import decimal
import os
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

D = decimal.Decimal
LOW, HIGH, INF, NAN = -(2**63), 2**63 - 1, float("inf"), float("nan")


def pandas():
    import numpy as np
    import pandas as pd

    frame = pd.DataFrame(
        {
            "int": pd.array([LOW, HIGH, None], "Int64"),
            "uint": np.array([0, 2**64 - 1, 1], "u8"),
            "float": [-INF, 1.7e308, NAN],
            "bool": pd.array([True, False, None], "boolean"),
            "text": ["", "é\0😀", None],
            "bytes": [b"", b"\xff\0", None],
            "category": pd.Categorical(["b", "a", None], ["b", "a", "unused"], ordered=True),
            "nanos": pd.Series([pd.Timestamp.min, pd.Timestamp.max, None], dtype="M8[ns]"),
            "far": np.array(["0001-01-01", "9999-12-31", "NaT"], "M8[s]"),
            "zoned": pd.to_datetime(["2024-03-31 01:30", "2024-10-27 02:30", None]).tz_localize(
                "Europe/Oslo", ambiguous=True
            ),
            "date": [dt.date.min, dt.date.max, None],
            "time": [dt.time.min, dt.time.max, None],
            "wait": pd.Series([pd.Timedelta.min, pd.Timedelta.max, None], dtype="m8[ns]"),
            "decimal": [D("-" + "9" * 66 + ".0000000001"), D("1.5"), None],
            "period": pd.PeriodIndex(["1969-12", "2024-02", None], freq="M"),
            "interval": pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2.5), None]),
            "list": [[1.5, None], [], None],
            "dict": [{"a": 1, "b": ["x"]}, {"a": None, "b": None}, None],
            "nothing": [None] * 3,
        }
    )
    frame.index = [7, 3, 5]
    frame.to_parquet("pandas.parquet")
    pd.DataFrame({"half": np.array([-65504, 0.5, NAN], "f2")}).to_parquet("pandas-half.parquet")
    plain = ["int", "uint", "float", "bool", "text", "category", "nanos", "wait"]
    frame[plain].to_parquet("fastparquet.parquet", engine="fastparquet")


def polars():
    import polars as pl

    far = [dt.datetime.min, dt.datetime.max, None]
    columns = {
        "int": ([LOW, HIGH, None], pl.Int64),
        "uint": ([0, 2**64 - 1, None], pl.UInt64),
        "tiny": ([-128, 127, None], pl.Int8),
        "float": ([-INF, NAN, None], pl.Float32),
        "text": (["", "é\0😀", None], pl.String),
        "bytes": ([b"", b"\xff\0", None], pl.Binary),
        "category": (["b", "a", None], pl.Categorical),
        "enum": (["b", "a", None], pl.Enum(["b", "a", "unused"])),
        "far": (far, pl.Datetime("us")),
        "zoned": (far, pl.Datetime("ms", "UTC")),
        "nanos": ([LOW + 1, HIGH, None], pl.Datetime("ns")),
        "date": ([-(2**31), 2**31 - 1, None], pl.Date),
        "time": ([0, 86_400 * 10**9 - 1, None], pl.Time),
        "wait": ([LOW + 1, HIGH, None], pl.Duration("ms")),
        "decimal": ([D("-" + "9" * 36 + ".99"), D("1.50"), None], pl.Decimal(38, 2)),
        "list": ([[1, None], [], None], pl.List(pl.Int32)),
        "tags": ([["a", None], [], None], pl.List(pl.Categorical)),
        "array": ([[1, None], None, [5, 6]], pl.Array(pl.Float32, 2)),
        "struct": ([{"at": far[1]}, {"at": None}, None], pl.Struct({"at": pl.Datetime("us")})),
        "nothing": ([None] * 3, pl.Null),
    }
    series = [pl.Series(name, values, kind) for name, (values, kind) in columns.items()]
    pl.DataFrame(series).write_parquet("polars.parquet")


def duckdb():
    import duckdb

    columns = {
        "int": ("BIGINT", LOW, HIGH),
        "uint": ("UBIGINT", 0, 2**64 - 1),
        "huge": ("HUGEINT", -(2**127) + 1, 2**127 - 1),
        "float": ("FLOAT", "-inf", "nan"),
        "text": ("VARCHAR", "", "é😀"),
        "bytes": ("BLOB", "", r"\xff\x00"),
        "enum": ("ENUM('b', 'a')", "b", "a"),
        "far": ("TIMESTAMP", "0001-01-01", "9999-12-31"),
        "endless": ("TIMESTAMP", "-infinity", "infinity"),
        "zoned": ("TIMESTAMPTZ", "-infinity", "2024-01-01 12:00:00+00"),
        "nanos": ("TIMESTAMP_NS", "1970-01-01 00:00:00.000000001", "infinity"),
        "date": ("DATE", "-infinity", "infinity"),
        "time": ("TIME", "00:00:00", "24:00:00"),
        "interval": ("INTERVAL", "1 day", "14 months 3 days 4 seconds"),
        "decimal": ("DECIMAL(38, 2)", "-" + "9" * 36 + ".99", "1.50"),
        "small": ("DECIMAL(4, 1)", "-999.9", "1.5"),
        "uuid": ("UUID", uuid.UUID(int=0), uuid.UUID(int=2**128 - 1)),
        "json": ("JSON", "{}", '{"a": 1}'),
        "list": ("DATE[]", "[infinity, NULL]", "[]"),
        "struct": ("STRUCT(since TIMESTAMP)", "{since: infinity}", "{since: NULL}"),
        "map": ("MAP(VARCHAR, INTEGER)", "{a=1, b=NULL}", "{}"),
        "by_day": ("MAP(DATE, INTEGER[])", "{9999-12-31=[1]}", "{}"),
    }
    rows = [
        ", ".join(f"'{each[row]}'::{each[0]} AS \"{name}\"" for name, each in columns.items())
        for row in (1, 2)
    ]
    rows.append(", ".join(["NULL"] * len(columns)))
    duckdb.sql(f"COPY (SELECT {' UNION ALL SELECT '.join(rows)}) TO 'duckdb.parquet'")


def spark():
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.sql.session.timeZone", "UTC")
    for kind in ("int96", "datetime"):
        builder = builder.config(f"spark.sql.parquet.{kind}RebaseModeInWrite", "CORRECTED")
    session = builder.getOrCreate()
    far = "timestamp'0001-01-01'", "timestamp'9999-12-31 23:59:59.999999'"
    columns = {
        "int": (f"{LOW}L", f"{HIGH}L"),
        "tiny": ("-128Y", "127Y"),
        "float": ("float('-inf')", "float('nan')"),
        "text": ("''", "'é😀'"),
        "bytes": ("X''", "X'FF00'"),
        "far": far,
        "local": ("timestamp_ntz'0001-01-01'", "timestamp_ntz'9999-12-31'"),
        "date": ("date'0001-01-01'", "date'9999-12-31'"),
        "decimal": ("-" + "9" * 36 + ".99BD", "1.50BD"),
        "list": (f"array({far[1]}, NULL)", "array()"),
        "struct": (f"named_struct('at', {far[0]})", "named_struct('at', NULL)"),
        "map": (f"map('a', {far[1]}, 'b', NULL)", "map()"),
    }
    rows = [", ".join(f"{v[row]} AS `{name}`" for name, v in columns.items()) for row in (0, 1)]
    rows.append(", ".join(["NULL"] * len(columns)))
    frame = session.sql("SELECT " + " UNION ALL SELECT ".join(rows)).coalesce(1)

    def write(frame, name):
        with tempfile.TemporaryDirectory() as folder:
            frame.write.parquet(folder, mode="overwrite")
            shutil.copy(next(Path(folder).glob("*.parquet")), name)

    write(frame, "spark.parquet")
    days = "(1.0D, '2026-03-01', 'New York'), (3.0D, '2026-03-01', NULL), (10.0D, '2026-03-02', 'a/b')"
    days = session.sql(f"SELECT * FROM VALUES {days} AS t(x, _date, city)").coalesce(1)
    days.write.partitionBy("_date", "city").parquet("spark-days", mode="overwrite")
    session.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    write(frame, "spark-legacy-format.parquet")
    for kind in ("int96", "datetime"):
        session.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "LEGACY")
    write(frame.select("int", "far", "date"), "spark-legacy-calendar.parquet")


def delta():
    import pyarrow as pa
    from deltalake import DeltaTable, write_deltalake

    shutil.rmtree("delta", ignore_errors=True)
    write_deltalake("delta", pa.table({"id": [1, 2, 3], "day": ["1", "1", "2"]}), partition_by="day")
    DeltaTable("delta").delete("id = 2")


def array_record():
    from array_record.python.array_record_module import ArrayRecordWriter

    writer = ArrayRecordWriter("examples.array_record", "group_size:1")
    writer.write(b"\n\0")
    writer.close()
    os.truncate("examples.array_record", 256)  # The rest is padding, to 128 KiB.


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    for tool in sys.argv[1:] or ["pandas", "polars", "duckdb", "spark", "delta", "array_record"]:
        globals()[tool]()
