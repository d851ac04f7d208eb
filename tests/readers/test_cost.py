"""Memory follows the output, and parts can be equal."""

import subprocess
import sys
import threading
import warnings
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_dataview as dv
from containers import parquet
from tfrecords import example, example_list, field, write_records
from tfx_dataview.errors import ArgumentError
from tfx_dataview.readers.tables import shuffled
from tfx_dataview.records.examples import arrays


def peak_megabytes(code, folder):
    """Run `code` in a process of its own, and return how far its memory grew."""
    peak = "int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) >> 10"
    start = f"import re, tfx_dataview as dv; dv.read; before = {peak}\n"
    command = [sys.executable, "-c", f"{start}{code}\nprint(({peak}) - before)"]
    return int(subprocess.check_output(command, cwd=folder))


@pytest.mark.slow
def test_over_2_gib_of_bytes(tmp_path):
    table = pa.table({"b": [bytes(1 << 20)] * 110})
    with pq.ParquetWriter(tmp_path / "t", table.schema) as writer:
        for _ in range(19):
            writer.write_table(table)
    code = "assert sum(map(len, dv.read('t').batches(shuffle=True))) == 2090"
    assert peak_megabytes(code, tmp_path) < 1500
    values = dv.read(pa.concat_tables([table] * 19)).to_numpy()["b"]
    assert (len(values), len(values[-1])) == (2090, 1 << 20)


@pytest.mark.parametrize("size", [7, 1000])
def test_shuffled_batches_stay_within_the_pool(size, monkeypatch):
    monkeypatch.setattr(shuffled, "_POOL_BYTES", 10_000)
    monkeypatch.setattr(shuffled, "_BYTES_AT_ONCE", 1000)
    values = [b"%0500d" % n for n in range(200)]
    batches = list(dv.read(pa.table({"b": values})).batches(size, shuffle=True, seed=0))
    assert sorted(value for batch in batches for value in batch["b"].to_pylist()) == values
    assert {len(batch) for batch in batches[:-1]} == {min(size, 19)}
    assert max(batch.get_total_buffer_size() for batch in batches) < 25_000


@pytest.mark.slow
def test_two_million_names_are_refused_at_once(tmp_path):
    entries = np.zeros((2_000_000, 11), np.uint8)
    entries[:, :4] = list(b"\n\x09\n\x07")
    entries[:, 4:] = np.char.zfill(np.arange(len(entries)).astype("S7"), 7)[:, None].view(np.uint8)
    write_records(tmp_path / "a", [field(1, entries.tobytes()) + example({"id": 5})])
    code = """
assert dv.read("a", columns=["id"]).to_arrow().to_pydict() == {"id": [5]}
for use in (dv.read("a").to_arrow, dv.read("a", on_damage="skip").statistics):
    try:
        use()
    except dv.DataViewError as error:
        assert "over 100,000 features" in str(error)
    else:
        raise AssertionError
"""
    assert peak_megabytes(code, tmp_path) < 300


def test_names_past_the_limit_are_still_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_FEATURES", 3)
    many = {f"n{number}": number for number in range(9)}
    path = write_records(tmp_path / "a", [example(many | {"id": n}) for n in range(2)])
    assert dv.read(path, columns=["id", "n8"]).to_numpy()["id"].tolist() == [0, 1]
    with pytest.raises(ArgumentError, match="which is the limit"):
        dv.read(path, on_damage="skip").to_arrow()
    write_records(
        path, [example(many | {"id": 1, "bad": 1}).replace(b"bad\x12\x05", b"bad\x12\x09")]
    )
    with pytest.raises(dv.RecordError):
        dv.read(path, record_type="example", columns=["id"]).to_arrow()


def test_a_ranking_list_past_the_limit_is_no_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_GAPS", 50)
    sparse = example_list({}, [{f"n{number}": 1} for number in range(20)])
    path = write_records(tmp_path / "a", [example_list({}, [{"n0": 1}]), sparse])
    with pytest.raises(dv.RecordError, match=r"record 1: .*which is the limit") as raised:
        dv.read(path, on_damage="skip").to_arrow()
    assert raised.value.arguments == ["columns"]
    assert dv.read(path, columns=["n0"]).to_arrow().num_rows == 2


def test_no_worker_touches_the_filters_of_warnings(tmp_path, monkeypatch):
    """They are the whole process's, so two threads that save and restore them can lose them."""
    for name in "ab":
        write_records(tmp_path / name, [example({"x": 1})] * 2 + [field(1, field(9, b"new"))])
    threads, enter = [], warnings.catch_warnings.__enter__

    def entering(self):
        threads.append(threading.current_thread())
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", entering)
    found = dv.read(tmp_path).statistics(dv.StatisticsOptions(workers=2))
    assert found.datasets[0].num_examples == 6
    assert set(threads) <= {threading.current_thread()}


@pytest.mark.parametrize("is_table", [False, True])
def test_equal_shards_give_each_machine_as_many_batches(is_table, tmp_path):
    edges = [0, 350, 400, 401, 900, 1003]
    for number, (start, stop) in enumerate(pairwise(edges)):
        rows = [example({"id": n, "pad": "x" * number**3}) for n in range(start, stop)]
        write_records(tmp_path / str(number), rows, "gzip")
        if is_table:
            (tmp_path / str(number)).write_bytes(parquet({"id": range(start, stop)}))
    records = dv.read(tmp_path)
    machines = [records.shard(rank, 4, equal=True) for rank in range(4)]
    batches = [
        [
            batch["id"].to_pylist()
            for n in range(3)
            for batch in each.shard(n, 3).batches(16, shuffle=True)
        ]
        for each in machines
    ]
    assert len({tuple(map(len, each)) for each in batches}) == 1
    assert sorted(chain(*chain(*batches))) == list(range(1000))
    with pytest.raises(ArgumentError, match="equal=True"):
        records.shard(0, 2).shard(0, 2, equal=True)


def test_equal_shards_of_a_table_in_memory():
    records = dv.read(pa.table({"id": range(5)}))
    assert records.shard(1, 2, equal=True).to_numpy()["id"].tolist() == [2, 3]
    assert records.shard(1, 9, equal=True).to_arrow().num_rows == 0
