"""Delimited files, and how `auto` tells them from damaged TFRecord files."""

import gzip
import random
import tracemalloc

import pytest
from google.protobuf.internal.encoder import _VarintBytes

import tfx_dataview as dv
from containers import COMPRESS, delimited, parquet
from events import events, types
from file_cases import flipped
from tfrecords import example, frame, varint
from tfx_dataview.errors import FileError
from tfx_dataview.records.containers.choosing import choose_container
from tfx_dataview.records.containers.parquet import ParquetRecords
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.containers.unchecked import Delimited
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.storage import is_stored_statistics


@pytest.fixture
def part(tmp_path):
    return tmp_path / "part"


def read(path, container):
    losses = []
    batches = Source([path], on_damage="skip", container=container).raw_batches(losses=losses)
    return [record for batch in batches for record in batch.to_list()], losses


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
def test_auto_takes_it_given_a_type(compression, part):
    messages = events(50)
    written = b"".join(_VarintBytes(m.ByteSize()) + m.SerializeToString() for m in messages)
    part.write_bytes(COMPRESS[compression](written))
    table = dv.read(part, types().Event, columns=["clicked"]).to_arrow()
    assert table["clicked"].to_pylist() == [message.clicked for message in messages]
    with pytest.raises(FileError, match=r"looks like varint-delimited .* set container"):
        dv.read(part)


def test_auto_takes_records_that_could_pass_for_text(part):
    part.write_bytes(delimited([b"\n" + b" " + b"x" * 32] * 3))
    assert choose_container([str(part)], has_type=True) == Delimited()


def test_a_large_file_is_not_read_whole_to_see_whether_it_is_statistics(part):
    part.write_bytes(delimited([b"\x08\x01" * 5]) * (2 << 20))
    tracemalloc.start()
    try:
        assert not is_stored_statistics(part)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_the_readers_that_know_their_type_take_it(part):
    part.write_bytes(delimited([example({"id": n}) for n in range(5)]))
    facets = dv.proto_from_tfrecord_files([{"name": "a", "path": str(part)}])
    assert facets.datasets[0].num_examples == 5
    assert dv.read(part, record_type="example").to_numpy()["id"].tolist() == list(range(5))


def test_auto_never_takes_a_damaged_tfrecord_file_for_one(part):
    rng, records = random.Random(0), [event.SerializeToString() for event in events(60)]
    for _ in range(300):
        data = b"".join(map(frame, rng.sample(records, rng.choice([1, 2, 30]))))
        data = rng.choice(
            [
                flipped(data, rng.randrange(12)),
                rng.randbytes(12) + data[12:],
                bytes(rng.randrange(1, 40)) + data[12:],
                data[rng.randrange(1, 13) :],
                data[: rng.randrange(1, 12)],
                delimited(records[:3]) + data,
            ]
        )
        part.write_bytes(COMPRESS[rng.choice([None, "gzip"])](data))
        assert choose_container([str(part)], has_type=True) == TFRecord(), data[:40]


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
@pytest.mark.parametrize(
    ("length", "words"),
    [(2**62, "over five bytes"), (2**33, "limit is 512 MiB"), (500 << 20, "cut short")],
)
def test_a_huge_length_is_refused_without_allocating(length, words, compression, part):
    noise = random.Random(0).randbytes(1 << 20)
    part.write_bytes(COMPRESS[compression](delimited([b"\x08\x01"]) + varint(length) + noise))
    tracemalloc.start()
    try:
        records, (loss,) = read(part, Delimited())
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()
    assert records == [b"\x08\x01"] and loss.index == 1 and words in loss.reason


def test_mutated_files_give_what_a_plain_parser_gives(part):
    def parse(data):
        records = []
        while data:
            size = next((n + 1 for n, byte in enumerate(data[:5]) if byte < 128), None)
            length = sum((byte & 127) << 7 * n for n, byte in enumerate(data[:size]))
            if size is None or len(data) < size + length:
                return records, True
            records.append(data[size : size + length])
            data = data[size + length :]
        return records, False

    rng = random.Random(0)
    for _ in range(400):
        data = delimited(rng.randbytes(rng.choice([0, 1, 5, 130])) for _ in range(9))
        at = rng.randrange(len(data))
        data = b"\1\0" + data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(3) :]
        part.write_bytes(rng.choice([bytes, gzip.compress])(data))
        records, losses = read(part, Delimited())
        assert (records, bool(losses)) == parse(data)


def test_zstandard_frames_may_follow_each_other_and_be_skippable(part):
    data = delimited([b"abc", b"defg"])
    skippable = b"\x50\x2a\x4d\x18\x02\0\0\0hi"
    part.write_bytes(skippable + COMPRESS["zstd"](data[:6]) + COMPRESS["zstd"](data[6:]))
    assert read(part, Delimited()) == ([b"abc", b"defg"], [])


def test_a_null_in_a_column_of_records_is_damage(part):
    part.write_bytes(parquet({"payload": [b"a", None, b"b"], "n": [1, 2, 3]}))
    records, (loss,) = read(part, ParquetRecords("payload"))
    assert records == [b"a", b"b"] and loss.index == 1
    with pytest.raises(FileError, match=r"no column 'n' of bytes.*\['payload'\]"):
        read(part, ParquetRecords("n"))


def test_the_zeros_that_a_crash_leaves_get_a_warning(part):
    records = [event.SerializeToString() for event in events(50)]
    part.write_bytes(delimited(records) + bytes(4096))
    with pytest.warns(dv.DataViewWarning, match="zero bytes in a row"):
        dv.read(part, types().Event, columns=["clicked"]).to_arrow()
