"""Files of bare protobuf messages: each after its length as a varint, or one in each file.

Neither has a checksum or a magic number. They show a cut, and a length that is too large. A
changed byte shows only if the record no longer decodes, or if the compression has a checksum.
"""

from __future__ import annotations

import collections
import dataclasses
import warnings
from typing import IO

import numpy as np

from tfx_dataview import wire
from tfx_dataview.errors import DataViewWarning, FileError
from tfx_dataview.files.contents import Compression, foreign_format, marked_compression
from tfx_dataview.kernel import framing
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.containers.container import Batches, Container, Report, lose, past_limit
from tfx_dataview.records.containers.cuts import split_frames
from tfx_dataview.records.containers.recovery import find_headers
from tfx_dataview.records.containers.streams import FIRST_BATCH_BYTES, Window, open_window

_LOOK = 64 << 10
_LONGEST_LOOK = 16 << 20
_MOST_BYTES = 4 << 20  # A record may take one byte in the file, and takes sixteen in a batch.
_RECORDS_TRIED = 32
_MANY_EMPTY = 64
_LONGEST_VARINT = 5
_TFRECORD = "a TFRecord file"


@dataclasses.dataclass(frozen=True)
class Delimited(Container):
    """The Container of files that `writeDelimitedTo` makes, plain or compressed."""

    def recognises(self, path: str) -> bool:
        with open_window(Shard(path), _compression) as window:
            # A header anywhere at the start shows a TFRecord file, however damaged its first is.
            return _starts_delimited(window) and not len(find_headers(window.data)[0])

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        return split_frames(
            path, size, pieces, lambda file: _compression(file, path) == "none", delimited=True
        )

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        with open_window(shard, _compression) as window:
            other = None if shard.start else _other_format(window)
            if other and not _starts_delimited(window):
                raise _refusal(shard.path, other, "a varint-delimited file")
            index, size = shard.first_index, min(max_bytes, FIRST_BATCH_BYTES)
            while isinstance(first := _fill_first_frame(window, size), int):
                offsets, used = framing.unframe(window.data[: max(size, first)], delimited=True)
                _warn_of_zeros(shard.path, offsets)
                batch = window.take(offsets, used, index)
                index, size = index + len(batch), min(max_bytes, _MOST_BYTES)
                yield batch
            if first:
                # No mark shows where a later record starts.
                lost, left = "Anything from here on is lost", window.file_bytes_left()
                lose(report, shard.path, index, first, lost, file_bytes=left)


@dataclasses.dataclass(frozen=True)
class OneMessage(Container):
    """The Container of files that each hold one message, plain or compressed."""

    def recognises(self, path: str) -> bool:
        return False  # Too many files of other kinds parse as some message.

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        with open_window(shard, _compression) as window:
            other = _other_format(window)
            fault = _fill_whole(window)
            if window.data[:1].tobytes() == b"\n" and other != _TFRECORD:
                other = None  # The tag of field 1. A cut message of strings would pass for text.
            if other and (fault or not _is_message(window.data.tobytes())):
                raise _refusal(shard.path, other, "one message")
            if fault:
                lose(report, shard.path, 0, fault, "This record is lost")
            else:
                yield window.take(np.array([0, len(window.data)]), len(window.data), 0)


def _warn_of_zeros(path: str, offsets: np.ndarray) -> None:
    """A zero byte is a legal record, with no field set."""
    if (offsets[_MANY_EMPTY:] == offsets[:-_MANY_EMPTY]).any():
        warnings.warn(
            f"{path} has {_MANY_EMPTY} or more zero bytes in a row, and each reads as an empty "
            "record. If a writer crashed and left them, cut them off or restore the file.",
            DataViewWarning,
            stacklevel=2,
        )


def _compression(file: IO[bytes], path: str) -> Compression:
    return marked_compression(file.read(8)) or "none"


def _fill_first_frame(window: Window, least: int) -> int | str | None:
    """Return the size of the next frame, now in the window; or a fault; or None at the end."""
    window.fill(max(least, _LONGEST_VARINT))
    head = window.data[:_LONGEST_VARINT].tobytes()
    if not head:
        return window.stream.fault
    try:
        length, start = wire.read_varint(head)
    except wire.WireError:
        if len(head) < _LONGEST_VARINT:
            return window.stream.fault or "the file is cut short, inside the record's length"
        return "the record's length is over five bytes: the file is damaged, or not delimited"
    if length > framing.MAX_RECORD_BYTES:
        return past_limit(length)
    end, left = start + length, len(window.data) + window.stream.most_left
    if end <= left:
        window.fill(end)
        left = len(window.data)
    if end > left:
        return window.stream.fault or (
            f"the file is cut short, or a length is damaged: the record's {end:,} bytes are "
            "not all there"
        )
    return end


def _fill_whole(window: Window) -> str | None:
    """Read to the end of the stream, and return any fault."""
    limit = framing.MAX_RECORD_BYTES
    if window.is_plain and (size := len(window.data) + window.stream.most_left) > limit:
        return past_limit(size)
    while not window.ended and len(window.data) <= limit:
        window.fill(min(8 * len(window.data), limit) + 1)
    if len(window.data) > limit:
        return f"the record is past the limit of {limit >> 20} MiB"
    return window.stream.fault


def _starts_delimited(window: Window) -> bool:
    """Tell whether the first record parses, and most of those after it. Empty ones show nothing."""
    window.fill(_LOOK)
    first, _ = framing.walk(window.data, 1, delimited=True)
    window.fill(min(first, _LONGEST_LOOK))
    data = window.data[: max(first, _LOOK)].copy()
    offsets, _ = framing.unframe(data, delimited=True)
    filled = np.flatnonzero(np.diff(offsets))[:_RECORDS_TRIED]
    parse = [_is_message(data[offsets[at] : offsets[at + 1]].tobytes()) for at in filled]
    return bool(parse) and parse[0] and 2 * sum(parse) > len(parse)


def _is_message(record: bytes) -> bool:
    try:
        collections.deque(wire.fields(record), maxlen=0)
    except wire.WireError:
        return False
    return True


def _other_format(window: Window) -> str | None:
    window.fill(4096)
    head = window.data[:4096].tobytes()
    return _TFRECORD if framing.checked_length(head) is not None else foreign_format(head)


def _refusal(path: str, found: str, wanted: str) -> FileError:
    return FileError(
        f"{path} is {found}, not {wanted}. Name another container, or leave the file out with "
        "a narrower pattern."
    )
