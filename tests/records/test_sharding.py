import random

import pytest

from file_cases import flipped
from tfrecords import frame, write_records
from tfx_dataview.records import sharding
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.containers import cuts
from tfx_dataview.records.source import Source


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(sharding, "MIN_SHARD_BYTES", 50)
    monkeypatch.setattr(cuts, "_BLOCK", 512)


def read(shards):
    losses = []
    batches = [
        batch
        for shard in shards
        for batch in Source([], on_damage="skip").raw_batches(shard, losses)
    ]
    pairs = [pair for b in batches for pair in zip(b.indices.tolist(), b.to_list(), strict=True)]
    return pairs, [str(loss) for loss in losses]


def records_that_hold_frames(rng):
    def record():
        frames = b"".join(frame(rng.randbytes(9)) for _ in range(rng.choice([0, 1, 3, 90])))
        return frames + rng.randbytes(rng.choice([0, 0, 5]))

    return [record() for _ in range(rng.randint(1, 40))]


def test_shards_hold_each_record_once_with_its_index(tmp_path):
    for seed in range(60):
        rng = random.Random(seed)
        records = records_that_hold_frames(rng)
        shards = Source(write_records(tmp_path / str(seed), records)).shards(rng.randint(2, 30))
        assert read(shards) == (list(enumerate(records)), []), seed


def test_damage_gives_the_same_records_and_report_however_the_file_is_split(tmp_path):
    for seed in range(100):
        rng = random.Random(seed)
        data = b"".join(frame(rng.randbytes(rng.randrange(30))) for _ in range(40))
        at = rng.randrange(len(data))
        path = tmp_path / str(seed)
        path.write_bytes(flipped(data, at) if seed % 4 else data[:at])
        assert read(Source(path).shards(7)) == read([Shard(str(path))]), seed


def test_a_plain_file_splits_evenly_and_a_compressed_one_stays_whole(tmp_path):
    records = [bytes(84)] * 1000
    plain = write_records(tmp_path / "plain", records)
    packed = write_records(tmp_path / "packed", records, "gzip")
    assert Source(plain).shards(4) == [
        Shard(plain, 0, 25_000, 0),
        Shard(plain, 25_000, 50_000, 250),
        Shard(plain, 50_000, 75_000, 500),
        Shard(plain, 75_000, None, 750),
    ]
    assert Source(packed).shards(4) == [Shard(packed)]
    assert Source([plain] * 4).shards(4) == [Shard(plain)] * 4
