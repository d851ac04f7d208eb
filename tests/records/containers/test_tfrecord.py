import gzip
import os
import random
import tracemalloc
import zlib

import pytest

from file_cases import flipped, header
from tfrecords import frame, write_records
from tfx_dataview.errors import ArgumentError, FileError, RecordError
from tfx_dataview.records.source import Source

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 360)) // 4


def read(path, on_damage=None, **limits):
    batches = Source(path, on_damage="skip" if on_damage else "fail").raw_batches(
        None, on_damage, **limits
    )
    return [record for batch in batches for record in batch.to_list()]


def skipping(path, data, **limits):
    path.unlink(missing_ok=True)  # Writing over a file waits for the disk.
    path.write_bytes(data)
    losses = []
    try:
        return read(path, losses.append, **limits), losses
    except FileError as error:
        assert "has not one record" in str(error) and losses
        return [], losses


def random_records(rng):
    sizes = rng.choices([0, 1, 7, 8, 9, 100, 3000], k=rng.randint(1, 30))
    return [rng.randbytes(size) for size in sizes]


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(record in rest for record in part)


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_any_limits_give_every_record_once(compression, tmp_path):
    for seed in range(ROUNDS // 5):
        rng = random.Random(seed)
        records = random_records(rng)
        path = write_records(tmp_path / "data", records, compression)
        most, size = rng.randint(1, 9), rng.choice([1, 20, 500, 10_000])
        batches = list(Source(path).raw_batches(max_records=most, max_bytes=size))
        assert [record for batch in batches for record in batch.to_list()] == records
        assert [index for batch in batches for index in batch.indices] == list(range(len(records)))
        assert all(0 < len(batch) <= most for batch in batches)
        assert all(len(b) == 1 or sum(map(len, b.to_list())) <= size for b in batches)
        assert sum(batch.file_bytes for batch in batches) == os.path.getsize(path)


def test_one_changed_byte_loses_one_record_and_says_which(tmp_path):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        records = random_records(rng)
        frames, hit = [frame(record) for record in records], rng.randrange(len(records))
        frames[hit] = flipped(frames[hit], rng.choice([rng.randrange(12), rng.randrange(-4, 0)]))
        found, losses = skipping(tmp_path / "f", b"".join(frames), max_bytes=rng.choice([50, 9999]))
        assert found == records[:hit] + records[hit + 1 :], seed
        assert [loss.index for loss in losses] == [hit], seed
        with pytest.raises(RecordError, match=f"record {hit}: "):
            read(tmp_path / "f")


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zlib.compress])
def test_any_damage_is_reported_and_no_record_is_invented(compress, tmp_path):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        records = [rng.randbytes(rng.randrange(4, 200)) for _ in range(rng.randint(2, 40))]
        data = bytearray(compress(b"".join(map(frame, records))))
        for _ in range(rng.randint(1, 3)):
            # Less than a frame goes: nothing in a plain file shows that a whole one is gone.
            at, size = rng.randrange(len(data)), rng.randrange(1, 7)
            data[at : at + size] = rng.choice([b"", bytes(size), rng.randbytes(rng.randrange(99))])
        found, losses = skipping(tmp_path / "data", data)
        assert is_subsequence(found, records), seed
        assert losses or found == records, seed
        if losses:
            with pytest.raises(RecordError):
                read(tmp_path / "data")


def test_reading_goes_on_after_a_hole_and_the_loss_is_measured(tmp_path):
    records = [b"%084d" % number for number in range(3000)]
    data = bytearray(b"".join(map(frame, records)))
    data[10_000:110_000] = bytes(100_000)
    found, (loss,) = skipping(tmp_path / "data", data)
    assert found == records[:100] + records[1100:]
    assert loss.index == 100
    assert "100,000 bytes are lost" in loss.reason


def test_a_cut_file_that_was_appended_to_keeps_the_later_records(tmp_path):
    later = [b"later %d" % number for number in range(50)]
    data = frame(b"first") + frame(b"x" * 200)[:60] + b"".join(map(frame, later))
    found, losses = skipping(tmp_path / "data", data)
    assert (found, len(losses)) == ([b"first", *later], 1)


@pytest.mark.parametrize("position", [0, 9, 13, 40], ids=["length", "checksum", "inner", "payload"])
@pytest.mark.parametrize("hit", [0, 2, 4])
def test_frames_inside_a_damaged_record_are_not_taken_for_records(hit, position, tmp_path):
    records = [frame(b"inner %d" % number) * 5 for number in range(5)]
    frames = [frame(record) for record in records]
    frames[hit] = flipped(frames[hit], position)
    found, losses = skipping(tmp_path / "data", b"".join(frames))
    assert (found, len(losses)) == (records[:hit] + records[hit + 1 :], 1)


def test_frames_in_a_record_whose_start_was_wiped_are_not_taken_for_records(tmp_path):
    records = [b"small", b"small", *[frame(b"inner") * 9 + b"tail" * 9] * 3]
    data = bytearray(b"".join(map(frame, records)))
    data[42:62] = bytes(20)
    found, losses = skipping(tmp_path / "data", data)
    assert (found, len(losses)) == (records[:2] + records[3:], 1)


def test_reading_goes_on_at_the_next_gzip_member(tmp_path):
    rng = random.Random(0)
    parts = [[b"%d" % rng.getrandbits(99) for _ in range(200)] for _ in range(3)]
    members = [gzip.compress(b"".join(map(frame, part))) for part in parts]
    found, losses = skipping(tmp_path / "f", members[0] + members[1][:2000] + members[2])
    assert losses
    assert (found[:200], found[-200:]) == (parts[0], parts[2])
    assert is_subsequence(found[200:-200], parts[1])


def test_zeros_may_pad_a_gzip_file_but_other_bytes_are_damage(tmp_path):
    data = gzip.compress(frame(b"a"))
    assert skipping(tmp_path / "data", data + bytes(100)) == ([b"a"], [])
    found, losses = skipping(tmp_path / "data", data + b"trailing")
    assert (found, len(losses)) == ([b"a"], 1)


def test_a_file_that_shrinks_while_it_is_read_is_an_error(tmp_path):
    path = write_records(tmp_path / "data", [bytes(9984)] * 100)
    batches = Source(path).raw_batches(max_bytes=10_000)
    next(batches)
    os.truncate(path, 500_000)
    with pytest.raises(RecordError, match=r"record 50: .* shorter than when reading began"):
        list(batches)


@pytest.mark.parametrize("start", [header(5 << 40), header(2**64 - 1), header(2**29 + 1), b""])
def test_a_bomb_is_refused_before_it_is_inflated(start, tmp_path):
    (tmp_path / "bomb").write_bytes(
        gzip.compress(frame(b"a") + start + bytes(1 << 20)) + gzip.compress(bytes(1 << 20)) * 4000
    )
    tracemalloc.start()
    try:
        with pytest.raises(RecordError, match=r"record 1: .*(limit is 512 MiB|header fails)"):
            read(tmp_path / "bomb")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08", b"\x78\x9c", b"{\n"])
def test_a_first_length_that_spells_a_magic_number(start, tmp_path):
    record = bytes(int.from_bytes(start, "little"))
    assert read(write_records(tmp_path / "data", [record])) == [record]


def test_limits_must_be_positive(tmp_path):
    with pytest.raises(ArgumentError, match="positive"):
        read(write_records(tmp_path / "data", [b""]), max_records=0)
