"""`auto` proves a container from the bytes, or names the choice. Limits are not damage."""

import bz2
import gzip
import io
import pickle
import random
import struct

import pyarrow as pa
import pytest
import zstandard

import tfx_dataview as dv
from containers import COMPRESS, Format, delimited
from events import events, types
from file_cases import framed, header
from tfrecords import example, field
from tfx_dataview.errors import FileError
from tfx_dataview.kernel import framing
from tfx_dataview.records.containers.choosing import choose_container
from tfx_dataview.records.containers.unchecked import Delimited

pytestmark = pytest.mark.filterwarnings("error::tfx_dataview.DataViewWarning")

SMALL = [example({"id": n}) for n in range(100)]
FRAMINGS = {
    "4-byte big-endian": ">I",
    "gRPC": ">xI",
    "8-byte big-endian": ">Q",
    "4-byte little-endian": "<I",
    "8-byte little-endian": "<Q",
    "2-byte big-endian": ">H",
    "2-byte little-endian": "<H",
}


@pytest.fixture
def part(tmp_path):
    return tmp_path / "part"


def ids(source, **options):
    return dv.read(source, **options).to_numpy()["id"].tolist()


def refusal(source, *decoder, **options):
    """Return the message, which is the same under "skip" and never advises that."""
    for on_damage in ("skip", "fail"):
        with pytest.raises(FileError) as raised:
            dv.read(source, *decoder, on_damage=on_damage, **options).to_arrow()
        assert "on_damage" not in raised.value.arguments
    return str(raised.value)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("name", FRAMINGS)
def test_lengths_of_a_fixed_size_are_never_taken_for_varints(name, compression, part):
    for records in (SMALL, [example({"id": "x" * 300})] * 9, [b"", *SMALL]):
        data = b"".join(struct.pack(FRAMINGS[name], len(record)) + record for record in records)
        part.write_bytes(COMPRESS[compression](data))
        for options in ({}, {"record_type": "example"}, {"container": "delimited"}):
            assert name in refusal(part, **options)


def test_a_cut_file_still_shows_its_framing(part):
    part.write_bytes(b"".join(struct.pack(">I", len(r)) + r for r in SMALL[:9])[:-3])
    assert "4-byte big-endian" in refusal(part, record_type="example")


def test_mostly_empty_records_are_read_only_on_request(part):
    part.write_bytes(b"".join(bytes(6) + delimited([record]) for record in SMALL))
    assert "most would be empty" in refusal(part, record_type="example")
    assert len(ids(part, container="delimited")) == 700


def test_too_few_short_lengths_to_prove_their_framing_are_not_taken_for_varints(part):
    part.write_bytes(b"".join(struct.pack(">H", len(record)) + record for record in SMALL[:3]))
    assert "every other one" in refusal(part, record_type="example")
    assert len(ids(part, container="delimited")) == 6


def test_auto_takes_delimited_files_of_any_sizes(part):
    rng = random.Random(0)
    for _ in range(150):
        sizes = rng.choices([0, 1, 6, 8, 124, 125, 252, 253, 16_379], k=rng.choice([1, 2, 3, 40]))
        records = [field(1, rng.randbytes(size)) for size in sizes]
        records.insert(rng.randrange(len(records) + 1), b"")
        part.write_bytes(delimited(records))
        assert choose_container([str(part)], has_type=True) == Delimited(), sizes


@pytest.mark.parametrize("before", [[], [b""]])
def test_a_first_record_of_20_mb(before, part):
    part.write_bytes(delimited([*before, example({"id": 7, "b": bytes(20 << 20)}), *SMALL[:2]]))
    assert ids(part, record_type="example", columns=["id"])[-3:] == [7, 0, 1]


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_file_of_one_message_names_its_container(compression, part):
    for message in events(20):
        part.write_bytes(COMPRESS[compression](message.SerializeToString()))
        assert "set container to 'message'" in refusal(part, types().Event)
    assert "descriptor_set" in refusal(part)
    assert dv.read(part, types().Event, container="message").to_arrow().num_rows == 1


def test_an_empty_file_is_a_message_of_defaults(tmp_path):
    for name, data in {"a": b"", "b": SMALL[5], "c": b"", "_SUCCESS": b""}.items():
        (tmp_path / name).write_bytes(data)
    with pytest.warns(dv.DataViewWarning, match=r"not data: \S*_SUCCESS \(empty\)\. "):
        assert ids(tmp_path, container="message") == [None, 5, None]
    assert dv.read(tmp_path / "a", types().Event, container="message").to_arrow().num_rows == 1


def _arrow_stream():
    with pa.ipc.new_stream(sink := io.BytesIO(), pa.schema({"a": pa.int8()})):
        return sink


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (_arrow_stream().getvalue(), "an Arrow stream"),
        (bz2.compress(framed([1]), 1), "bzip2"),
        (pickle.dumps(SMALL, 4), "a pickle"),
        (random.Random(0).randbytes(5000), "of another format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_we_lack(data, words, part):
    part.write_bytes(data)
    with pytest.raises(FileError, match=words):
        ids(part, on_damage="skip")
    with pytest.raises(FileError, match=words) as raised:
        ids(part)
    assert "on_damage" not in raised.value.arguments


def zstd_with_window(data, bits):
    packer = zstandard.ZstdCompressor(write_content_size=False).compressobj()
    packed = packer.compress(data) + packer.flush()
    return packed[:5] + bytes([bits - 10 << 3]) + packed[6:]


def test_zstandard_with_a_long_window_or_a_dictionary(part):
    part.write_bytes(zstd_with_window(framed(range(3)), 28))
    assert ids(part) == [0, 1, 2]
    part.write_bytes(zstd_with_window(framed(range(3)), 32))
    assert "over 2 GiB, which is the limit" in refusal(part)
    trained = zstandard.train_dictionary(500, [framed([n]) for n in range(500)])
    part.write_bytes(zstandard.ZstdCompressor(dict_data=trained).compress(framed(range(3))))
    assert "a Zstandard dictionary" in refusal(part)


def test_zeros_after_gzip_are_padding(part):
    packed = gzip.compress(framed(range(3)))
    part.write_bytes(packed + bytes(10_240))
    assert ids(part) == [0, 1, 2]
    part.write_bytes(packed + bytes(100_000))
    with pytest.warns(dv.DataViewWarning, match="ends with 100,000 zero bytes"):
        assert ids(part) == [0, 1, 2]
    part.write_bytes(packed + bytes(100_000) + b"more")
    with pytest.raises(dv.RecordError, match="damaged"):
        ids(part)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("container", ["tfrecord", "delimited", "message"])
def test_a_sound_record_past_the_limit_is_no_damage(container, compression, tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 1000)
    Format(container, compression).write(
        tmp_path, [SMALL[0], example({"b": bytes(1000)}), SMALL[1]]
    )
    assert "Write smaller records" in refusal(tmp_path, container=container)


def test_a_length_that_the_file_cannot_hold_is_damage(part):
    part.write_bytes(framed([0]) + header(5 << 40) + framed([1]))
    with pytest.warns(dv.DataViewWarning, match="limit"):
        assert ids(part, on_damage="skip") == [0, 1]
