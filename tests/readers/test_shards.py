"""Shards and shuffled batches, for training outside TensorFlow."""

import importlib.util
import multiprocessing
import pickle
import random
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import tfx_dataview as dv
from events import events, types
from tfrecords import example, write_records
from tfx_dataview.errors import ArgumentError
from tfx_dataview.readers.tables import shuffled
from tfx_dataview.records import sharding

START = 1 << 21  # From here on, all the ids have one size.


def write(folder, counts, compression=None):
    ids = iter(range(START, 2 * START))
    for number, count in enumerate(counts):
        records = [example({"id": next(ids)}) for _ in range(count)]
        write_records(folder / f"part-{number:02}", records, compression)
    return dv.read(folder)


def ids_of(batches):
    return [number - START for batch in batches for number in batch["id"].to_pylist()]


def test_shards_are_disjoint_complete_and_even(tmp_path):
    for seed in range(25):
        rng = random.Random(seed)
        counts = rng.choices([1, 3, 40, 300], k=rng.choice([1, 1, 2, 9]))
        records = write(tmp_path / str(seed), counts, "gzip" if len(counts) == 1 else None)
        count = rng.randint(1, 7)
        parts = [records.shard(index, count) for index in range(count)]
        found = [ids_of(part.batches()) for part in parts]
        assert sorted(chain(*found)) == list(range(sum(counts))), seed
        assert np.ptp([len(each) for each in found]) <= (1 if len(counts) == 1 else 2 * count), seed
        halves = [ids_of(parts[0].shard(index, 2).batches()) for index in range(2)]
        assert sorted(chain(*halves)) == found[0], seed
        assert abs(len(halves[0]) - len(halves[1])) <= 2 * count + 2, seed
        assert parts[0].statistics().datasets[0].num_examples == len(found[0])


def test_a_shard_has_the_columns_of_the_whole_and_opens_only_its_files(tmp_path):
    write_records(tmp_path / "a", [example({"x": 1})] * 2)
    write_records(tmp_path / "b", [example({"y": [1, 2]})] * 2)
    records = dv.read(tmp_path, with_origin=True)
    assert records.schema.names == ["_file", "_record", "x", "y"]
    first = pickle.loads(pickle.dumps(records.shard(0, 3)))
    (tmp_path / "b").unlink()
    assert first.to_arrow().schema == next(first.batches()).schema == records.schema


def test_shards_of_a_table_and_of_tensors(tmp_path):
    table = dv.read(pa.table({"id": range(START, START + 7)}))
    assert [ids_of(table.shard(n, 2).batches()) for n in range(2)] == [[0, 2, 4, 6], [1, 3, 5]]
    (batch,) = write(tmp_path, [7]).shard(1, 3).to_tf_dataset()
    assert list(batch["id"].numpy() - START) == [1, 4]


@pytest.mark.parametrize(("index", "count"), [(2, 2), (-1, 2), (0, 0), (0.5, 2)])
def test_a_shard_that_does_not_exist(tmp_path, index, count):
    with pytest.raises(ArgumentError, match=r"index must be one of 0 to 1|count"):
        write(tmp_path, [1]).shard(index, count)


def read_in_a_child(records, index, queue):
    queue.put(ids_of(records.shard(index, 2).batches(8, shuffle=True)))


def test_shards_work_after_a_fork(tmp_path):
    records, context = write(tmp_path, [30, 21]), multiprocessing.get_context("fork")
    assert len(records.to_arrow()) == 51
    queue = context.Queue()
    for index in range(2):
        context.Process(target=read_in_a_child, args=(records, index, queue), daemon=True).start()
    assert sorted(queue.get(timeout=60) + queue.get(timeout=60)) == list(range(51))


def test_shuffled_batches_are_full_and_mix_a_sorted_file(tmp_path, monkeypatch):
    monkeypatch.setattr(shuffled, "_POOL_ROWS", 500)
    monkeypatch.setattr(shuffled, "_BYTES_AT_ONCE", 600)
    monkeypatch.setattr(sharding, "MIN_SHARD_BYTES", 1000)
    records = write(tmp_path, [5030])
    batches = list(records.batches(100, shuffle=True, seed=1))
    assert [len(batch) for batch in batches] == [100] * 50 + [30]
    order = ids_of(batches)
    assert sorted(order) == list(range(5030))
    assert np.median([np.std(ids_of([batch])) for batch in batches]) > 0.8 * np.std(order)
    assert order == ids_of(records.batches(100, shuffle=True, seed=1))
    assert ids_of(records.batches(shuffle=True)) != ids_of(records.batches(shuffle=True))
    with pytest.raises(ArgumentError, match="Leave out uniform"):
        records.batches(shuffle=True, uniform=False)


def test_shuffled_rows_of_nested_protos_stay_whole(tmp_path):
    records = dv.read(write_records(tmp_path / "log", events(50)), types().Event, with_origin=True)
    table = pa.Table.from_batches(records.batches(16, shuffle=True, seed=0))
    assert not table.equals(records.to_arrow())
    assert table.sort_by("_record").equals(records.to_arrow())


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="scripts/test-torch runs it")
def test_the_manuals_DataLoader_gives_each_record_once(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "reading.md").read_text()
    (recipe,) = re.findall(r"```py\n(import torch.*?)```", page, re.DOTALL)
    others = {"month": 1, "hour": 2, "distance": 3}
    write_records(
        tmp_path / "examples" / "a", [example(others | {"flight": n}) for n in range(5000)]
    )
    check = """
for epoch in range(2):
    flights = torch.cat([batch["flight"] for batch in loader]).tolist()
    assert flights != sorted(flights) == list(range(5000))
assert loader.num_workers == 2 and "tensorflow" not in __import__("sys").modules
"""
    subprocess.run([sys.executable, "-c", recipe + check], cwd=tmp_path, check=True, timeout=300)
