"""Files as they really come, for the tests of every entry point.

    @pytest.mark.parametrize("case", file_cases.READABLE, ids=str)
    def test_reads(case, tmp_path):
        assert sorted(read_ids(case.build(tmp_path))) == case.ids

Every record is an Example with one int feature, `id`. `build` returns what a user would pass.
"""

import dataclasses
import gzip
import struct
import zlib
from collections.abc import Callable

from tfrecords import example, frame, masked_crc, write_records


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    write: Callable
    ids: list  # Of the records that are read; for a damaged file, with on_damage="skip".
    error: tuple = ()  # Words that the error has; with "skip", the report of the loss has them.
    warning: tuple = ()  # Words that the one warning has. Without them there is no warning.

    def build(self, folder):
        return str(self.write(folder) or folder)

    def __str__(self):
        return self.name


READABLE = []  # Read whole.
DAMAGED = []  # A RecordError; with "skip", `ids` and a reported loss.
REFUSED = []  # A FileError, with "skip" too.


def records(ids):
    return [example({"id": number}) for number in ids]


def framed(ids):
    return b"".join(map(frame, records(ids)))


def header(length):
    """A header with a valid checksum, whatever the length."""
    return struct.pack("<Q", length) + masked_crc(struct.pack("<Q", length))


def flipped(data, position):
    data = bytearray(data)
    data[position] ^= 0x55
    return bytes(data)


def _case(cases, ids=(), **expected):
    def register(write):
        cases.append(Case(write.__name__, write, list(ids), **expected))

    return register


def _one_file(cases, name, file_name, data, ids=(), **expected):
    def write(folder):
        (folder / file_name).write_bytes(data)
        return folder / file_name

    cases.append(Case(name, write, list(ids), **expected))


_THOUSAND = framed(range(1000))
for _name, _file_name, _data in [
    ("plain", "data", _THOUSAND),
    ("plain_named_gz", "data.gz", _THOUSAND),
    ("gzip_without_suffix", "data", gzip.compress(_THOUSAND)),
    ("gzip_named_tfrecord", "data.tfrecord", gzip.compress(_THOUSAND)),
    ("zlib_without_suffix", "data", zlib.compress(_THOUSAND)),
    ("zlib_named_gz", "data.gz", zlib.compress(_THOUSAND)),
    ("gzip_members", "data.gz", gzip.compress(_THOUSAND[:999]) + gzip.compress(_THOUSAND[999:])),
]:
    _one_file(READABLE, _name, _file_name, _data, range(1000))


@_case(READABLE, range(3000))
def mixed_compression(folder):
    write_records(folder / "a.gz", records(range(1000)))
    write_records(folder / "b", records(range(1000, 2000)), "gzip")
    write_records(folder / "c.tfrecord", records(range(2000, 3000)), "zlib")


@_case(READABLE, range(6), warning=("_SUCCESS", ".x.crc", "stats.pb", "schema.pbtxt", "part-2"))
def side_files(folder):
    write_records(folder / "part-0", records(range(3)))
    write_records(folder / "part-1", records(range(3, 6)))
    (folder / "part-2").touch()
    (folder / "_SUCCESS").touch()
    (folder / ".x.crc").write_bytes(b"crc\0\0\0\2\0\x12\x34\x56\x78")
    (folder / "schema.pbtxt").write_text('feature {\n  name: "id"\n  type: INT\n}\n')
    # A DatasetFeatureStatisticsList with num_examples 6, wrapped as a TFRecord.
    write_records(folder / "stats.pb", [b"\x0a\x02\x10\x06"])


@_case(READABLE, range(3))
def gzip_shard_without_records(folder):
    write_records(folder / "part-0.gz", [], "gzip")
    write_records(folder / "part-1.gz", records(range(3)), "gzip")


@_case(READABLE, range(3))
def odd_folder_name(folder):
    write_records(folder / "mes données [1]" / "café 0", records(range(3)))
    return folder / "mes données [1]"


@_case(READABLE, range(3))
def pattern_in_odd_folder(folder):
    write_records(folder / "run[1]" / "a.tfrecord", records(range(3)))
    write_records(folder / "run1" / "a.tfrecord", records([99]))
    return folder / "run[1]" / "*.tfrecord"


@_case(READABLE, range(9))
def shard_count(folder):
    for shard in range(3):
        write_records(folder / f"data-0000{shard}-of-00003", records(range(9)[shard::3]))
    write_records(folder / "other-00000-of-00001", records([99]))
    return folder / "data@3"


@_case(DAMAGED, [0, 1, 2, 3, 4, 6, 7, 8], error=("part-1", "record 2", "cut short"))
def last_five_bytes_cut(folder):
    for shard in range(3):
        data = framed(range(3 * shard, 3 * shard + 3))
        (folder / f"part-{shard}").write_bytes(data[:-5] if shard == 1 else data)


@_case(DAMAGED, [0, 1, 2, 4, 5], error=("part-1", "record 0"))
def first_header_damaged(folder):
    (folder / "part-0").write_bytes(framed(range(3)))
    (folder / "part-1").write_bytes(flipped(framed(range(3, 6)), 0))


_FIVE, _SIZE = framed(range(5)), len(framed([0]))
_TWO, _REST = framed(range(2)), framed(range(2, 5))
_deflater = zlib.compressobj(wbits=31)
_FLUSHED = _deflater.compress(_TWO) + _deflater.flush(zlib.Z_FULL_FLUSH)
for _name, _data, _ids, _words in [
    ("cut_in_header", _FIVE[: 2 * _SIZE + 7], [0, 1], ("record 2", "cut short")),
    ("payload_damaged", flipped(_FIVE, _SIZE + 14), [0, 2, 3, 4], ("record 1", "checksum")),
    ("length_damaged", flipped(_FIVE, _SIZE), [0, 2, 3, 4], ("record 1", "checksum")),
    ("claims_terabytes", _TWO + header(5 << 40) + _REST, range(5), ("record 2", "limit")),
    ("past_size_limit", _TWO + header((512 << 20) + 1), [0, 1], ("record 2", "limit")),
    ("gzip_claims_terabytes", gzip.compress(_TWO + header(5 << 40)), [0, 1], ("record 2", "limit")),
    ("gzip_cut_at_flush_point", _FLUSHED, [0, 1], ("record 2", "cut short")),
    ("gzip_cut_in_trailer", gzip.compress(_FIVE)[:-3], range(5), ("record 5", "cut short")),
    ("gzip_trailer_damaged", flipped(gzip.compress(_FIVE), -6), range(5), ("record 5", "gzip")),
    ("zlib_cut_in_trailer", zlib.compress(_FIVE)[:-1], range(5), ("record 5", "cut short")),
    (
        "record_does_not_decode",
        _TWO + frame(b"\x0a\x7f") + _REST,
        range(5),
        ("record 2", "does not decode"),
    ),
]:
    _one_file(DAMAGED, _name, "broken", _data, _ids, error=("broken", *_words))


@_case(DAMAGED, range(3), error=("part-1", "record 0", "cut short"))
def gzip_cut_in_first_bytes(folder):
    write_records(folder / "part-0.gz", records(range(3)), "gzip")
    (folder / "part-1.gz").write_bytes(gzip.compress(_FIVE)[:12])


_CSV = b"id,name\n1,a\n2,b\n"
for _name, _data, _word in [
    ("csv", _CSV, "CSV"),
    ("csv_in_gzip", gzip.compress(_CSV), "CSV"),
    ("json", b'{"id": 1}\n{"id": 2}\n', "JSON"),
    ("parquet", b"PAR1\x15\x04\x15\x10" + bytes(40) + b"PAR1", "Parquet"),
    ("compressed_twice", gzip.compress(gzip.compress(_FIVE)), "compressed twice"),
]:
    _one_file(REFUSED, _name, "table", _data, error=("table", _word))


@_case(REFUSED, error=("table.csv", "CSV"))
def folder_of_csv(folder):
    (folder / "table.csv").write_bytes(_CSV)


@_case(REFUSED, error=("*.nothing", "matches no files"))
def pattern_matches_nothing(folder):
    return folder / "*.nothing"


@_case(REFUSED, error=("absent", "does not exist"))
def absent_file(folder):
    return folder / "absent"


@_case(REFUSED, error=("data@3", "shard 1"))
def absent_shard(folder):
    for shard in (0, 2):
        write_records(folder / f"data-0000{shard}-of-00003", records([shard]))
    return folder / "data@3"


def cuts(compression):
    """Yield a small file cut at each byte where that is damage. None may be read in silence."""
    data = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress}[compression](_FIVE)
    for size in range(1, len(data)):
        if compression or size % _SIZE:
            yield data[:size]
