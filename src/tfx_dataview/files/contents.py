"""Tell what a file is from its first bytes, never from its name."""

from __future__ import annotations

import codecs
import re
import zlib
from typing import IO, Literal, NamedTuple

from tfx_dataview import wire
from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import AnyPath, explained, open_file
from tfx_dataview.files.zstd import ZSTD_MAGIC, ZstdFault, ZstdRefusal, zstd_blocks
from tfx_dataview.kernel.framing import checked_length

Compression = Literal["none", "gzip", "zlib", "zstd"]

GZIP_MAGIC = b"\x1f\x8b\x08"
PARQUET_MAGIC, PARQUET = b"PAR1", "a Parquet file"
ENCRYPTED_PARQUET = "an encrypted Parquet file"
WINDOW_BITS = {"gzip": 31, "zlib": 15}

_HEAD = 4096
_STATISTICS_READ = 16 << 20
_MAGIC = {
    PARQUET_MAGIC: PARQUET,
    b"PARE": ENCRYPTED_PARQUET,
    b"ARROW1": "an Arrow file",
    b"FEA1": "a Feather file",
    # The signature of Riegeli, on which ArrayRecord is built.
    b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": "an ArrayRecord or Riegeli file",
    b"SEQ\x06": "a Hadoop SequenceFile",
    b"\x89MCAP": "an MCAP file",
    b"\x0a\x23\xd7\xce": "an MXNet RecordIO file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"Obj\x01": "an Avro file",
    b"ORC\n": "an ORC file",
    b"\x93NUMPY": "a NumPy file",
    b"\x89HDF": "an HDF5 file",
    b"\x89PNG": "a PNG image",
    b"SQLite format": "an SQLite database",
    b"PK\x03\x04": "a zip archive",
    b"\xfd7zXZ": "compressed with xz",
    **{b"BZh%d1AY" % level: "compressed with bzip2" for level in range(1, 10)},
    b"\x04\x22\x4d\x18": "compressed with LZ4",
    b"\xff\x06\x00\x00sNaPpY": "compressed with Snappy",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Contents(NamedTuple):
    """What a file holds. With neither `has_records` nor `foreign`, it is empty or damaged."""

    compression: Compression
    has_records: bool
    foreign: str | None  # Completes "The file is ...".

    def require_records(self, path: AnyPath) -> None:
        """Refuse a file that is recognisably of another format."""
        if self.foreign:
            raise FileError(
                f"{path} is {self.foreign}. It cannot be read as a TFRecord file. "
                "Convert it, or leave it out with a narrower pattern."
            )


def detect_compression(path: AnyPath) -> Compression:
    """Return the compression of a TFRecord file. A file of another format is a FileError."""
    contents = inspect_file(path)
    contents.require_records(path)
    return contents.compression


def inspect_file(path: AnyPath) -> Contents:
    """Look at the start of the file at `path`."""
    with open_file(path) as file, explained("read", path):
        return inspect(file)


def inspect(file: IO[bytes]) -> Contents:
    """Look at the start of a file that was just opened."""
    head = file.read(_HEAD)
    # First, because the length of a plain file's first record can spell any magic number.
    if checked_length(head) is not None:
        return Contents("none", True, None)
    if foreign := foreign_format(head):
        return Contents("none", False, foreign)
    if _is_hadoop_snappy(head):
        return Contents("none", False, "compressed with Hadoop's Snappy codec")
    if wire.starts_like_statistics(head) and wire.is_statistics(head + file.read(_STATISTICS_READ)):
        return Contents("none", False, "a file of statistics, which dv.load_statistics opens")
    compression = marked_compression(head) or "zlib"
    inner, failed = (
        _zstd_start(file) if compression == "zstd" else _inflate_start(head, compression)
    )
    if compression == "zlib" and not inner and (failed or len(head) < 2):
        return Contents("none", False, None)
    if checked_length(inner) is not None:
        return Contents(compression, True, None)
    if marked_compression(inner):
        return Contents(compression, False, "compressed twice")
    # A damaged stream inflates to noise, which must not pass for text.
    foreign = None if failed else foreign_format(inner)
    return Contents(compression, False, foreign and f"{foreign}, inside {compression}")


def marked_compression(head: bytes) -> Compression | None:
    """Return the compression that has this magic number. That of zlib is too short to go by."""
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    return "zstd" if ZSTD_MAGIC.match(head) else None


def _is_hadoop_snappy(head: bytes) -> bool:
    """It has no magic number, but three sizes: of a block, and its first chunk stored and plain."""
    block, stored = (int.from_bytes(head[at : at + 4], "big") for at in (0, 4))
    try:
        chunk, _ = wire.read_varint(head[8:13])
    except wire.WireError:
        return False
    return min(block, 32768) <= chunk <= block < 1 << 28 and 0 < stored <= 32 + chunk * 7 // 6


def _zstd_start(file: IO[bytes]) -> tuple[bytes, bool]:
    file.seek(0)
    inner = b""
    try:
        for block in zstd_blocks(file):
            if len(inner := inner + block[:_HEAD]) >= _HEAD:
                break
    except (ZstdFault, ZstdRefusal):  # For the pass that reads the file to report.
        return inner, True
    return inner, False


def _inflate_start(head: bytes, compression: Compression) -> tuple[bytes, bool]:
    """Return what `head` inflates to, up to a few kilobytes, and whether damage ended that."""
    inflater = zlib.decompressobj(WINDOW_BITS[compression])
    inner = b""
    for start in range(0, len(head), 32):
        try:
            inner += inflater.decompress(head[start : start + 32])
        except zlib.error:
            return inner, True
        if len(inner) >= _HEAD or inflater.eof:
            break
    return inner, False


def foreign_format(head: bytes) -> str | None:
    """Return what completes "The file is ...", if it starts like another format or like text."""
    for magic, name in _MAGIC.items():
        if head.startswith(magic):
            return name
    if head[:4] == b"\xff" * 4 and head[8:12] == b"\x10\0\0\0":
        return "an Arrow stream"
    if head[257:262] == b"ustar":
        return "a tar archive"
    # Any five bytes that start a TFRecord file hold a zero, so a cut one is never text.
    if (len(head) < 5 and head.strip() not in (b"{}", b"[]")) or _CONTROL.search(head):
        return None
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if text.startswith((b"{", b"[")):
        return "a JSON file"
    if text.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer (`git lfs pull` fetches the data)"
    if text.startswith(b"<"):
        return "an HTML or XML file"
    if re.match(rb"[^\n]*[,;\t]", text):
        return "a CSV file"
    if len(head) < 64 and not head.isascii():
        return None  # So few compressed bytes can be free of control characters by chance.
    return "a text file"
