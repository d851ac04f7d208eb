import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from containers import FORMATS, Format, parquet


@pytest.mark.parametrize("form", [form for form in FORMATS if form.compression == "zstd"], ids=str)
def test_every_command_reads_every_container(form, cli, days, tmp_path):
    for folder in "logs/day=1", "past/day=0":
        form.write(tmp_path / folder, [day.SerializeToString() for day in days.messages])
    flags = [tmp_path / "logs", *days.options, *form.flags]
    assert [row["month"] for row in cli("head", "--json", *flags).lines] == [1, 2, -3]
    assert cli("stats", "--json", *flags).datasets["data"]["features"]["month"]["min"] == -3
    assert cli("validate", *flags, "--baseline", tmp_path / "past").status == 0
    verified = cli("verify", *flags).out
    assert verified.startswith("OK: 3 records")
    assert ("Without checksums" in verified) == (form.container != "tfrecord")


def test_the_advice_names_flags(cli, days, tmp_path):
    records = [day.SerializeToString() for day in days.messages]
    Format("delimited").write(tmp_path / "d", records)
    Format("parquet").write(tmp_path / "p", records)
    assert "pass --container delimited" in cli("head", tmp_path / "d").err
    assert cli("head", tmp_path / "d", "--container", "delimited").status == 0
    assert cli("verify", tmp_path / "d", *days.options).status == 0
    assert "with --record-column." in cli("stats", tmp_path / "p", *days.options).err


def test_head_shows_a_table(cli, tmp_path):
    columns = {
        "at": [datetime.datetime(2024, 1, 2, 3)],
        "user": [{"score": 0.5, "name": None}],
        "counts": pa.array([[("a", 0.1)]], pa.map_(pa.string(), pa.float32())),
    }
    (tmp_path / "t").write_bytes(parquet(columns))
    row = {"at": "2024-01-02T03:00:00", "user": {"score": 0.5}, "counts": {"a": 0.1}}
    assert cli("head", tmp_path / "t", "--json").lines == [row]
    assert "counts: {a: 0.1}" in cli("head", tmp_path / "t").out
    assert cli("verify", tmp_path / "t").out.startswith("OK: 1 record in 1 file")


def test_validate_writes_the_rows_of_a_table_that_are_to_blame(cli, tmp_path):
    prices = np.random.default_rng(0).uniform(1, 2, 2000).tolist()
    (tmp_path / "old").write_bytes(parquet({"price": prices}))
    (tmp_path / "new").write_bytes(parquet({"price": [*prices[:1000], *[None] * 1000]}))
    blamed = tmp_path / "blamed"
    result = cli("validate", tmp_path / "new", "--baseline", tmp_path / "old", "--records", blamed)
    assert result.status == 3
    assert pq.read_table(blamed).to_pydict() == {"price": [None] * 1000}
