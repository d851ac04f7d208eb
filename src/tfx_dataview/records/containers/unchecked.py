"""Files of bare protobuf messages: each after its length as a varint, or one in each file.

Neither has a checksum or a magic number. They show a cut, and a length that is too large. A
changed byte shows only if the record no longer decodes, or if the compression has a checksum.
"""

from __future__ import annotations

import dataclasses
import warnings
from typing import IO, Literal

import numpy as np

from tfx_dataview import wire
from tfx_dataview.errors import DataViewWarning, FileError
from tfx_dataview.files.contents import Compression, foreign_format, marked_compression
from tfx_dataview.kernel import framing
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.containers import layouts
from tfx_dataview.records.containers.container import Batches, Container, Report, lose
from tfx_dataview.records.containers.cuts import split_frames
from tfx_dataview.records.containers.recovery import find_headers
from tfx_dataview.records.containers.streams import FIRST_BATCH_BYTES, Window, open_window
from tfx_dataview.records.limits import past_limit, too_large

Layout = Literal["delimited", "sparse", "message"]

_MOST_BYTES = 4 << 20  # A record may take one byte in the file, and takes sixteen in a batch.
_MANY_EMPTY = 64
_LONGEST_VARINT = 5
_TFRECORD = "a TFRecord file"


@dataclasses.dataclass(frozen=True)
class Delimited(Container):
    """The Container of files that `writeDelimitedTo` makes, plain or compressed."""

    def recognises(self, path: str) -> bool:
        with open_window(Shard(path), _compression) as window:
            return not _has_tfrecord_header(window) and layouts.starts_delimited(window)

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        return split_frames(
            path, size, pieces, lambda file: _compression(file, path) == "none", delimited=True
        )

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        with open_window(shard, _compression) as window:
            other = None if shard.start else _other_format(window)
            if other and not layouts.starts_delimited(window):
                raise _refusal(shard.path, other, "a varint-delimited file")
            if not shard.start:
                layouts.refuse_fixed_lengths(window, shard.path, least=2)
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
                # A length is proved damaged only if the file does not hold so many bytes.
                if (size := _size_past_limit(window)) and (not report or window.holds(size)):
                    raise too_large(shard.path, index, first)
                lose(report, shard.path, index, first, lost, file_bytes=left)


@dataclasses.dataclass(frozen=True)
class OneMessage(Container):
    """The Container of files that each hold one message, plain or compressed."""

    def recognises(self, path: str) -> bool:
        return False  # Too many files of other kinds parse as some message.

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        with open_window(shard, _compression) as window:
            other = _other_format(window)
            is_whole = _fill_whole(window)
            fault = window.stream.fault
            if window.data[:1].tobytes() == b"\n" and other != _TFRECORD:
                other = None  # The tag of field 1. A cut message of strings would pass for text.
            if other and (fault or not is_whole or not wire.is_message(window.data.tobytes())):
                raise _refusal(shard.path, other, "one message")
            if not is_whole:
                limit = framing.MAX_RECORD_BYTES >> 20
                raise too_large(shard.path, 0, f"the record is past the limit of {limit} MiB")
            if fault:
                lose(report, shard.path, 0, fault, "This record is lost")
            else:
                yield window.take(np.array([0, len(window.data)]), len(window.data), 0)


def bare_layout(path: str) -> Layout | None:
    """Return how a file holds bare messages, if it does. "sparse" is delimited, but mostly empty.

    Raises:
        FileError: It has a framing that no container reads.
    """
    with open_window(Shard(path), _compression) as window:
        if _has_tfrecord_header(window):
            return None
        if len(window.data) < framing.HEADER and window.data[4:8].tobytes() == bytes(4):
            return None  # What is left of one.
        layouts.refuse_fixed_lengths(window, path)
        if not layouts.starts_delimited(window):
            return "message" if layouts.is_one_message(window) else None
        if layouts.is_mostly_empty(window):
            return "sparse"
        is_sure = layouts.is_surely_delimited(window)
        return "delimited" if is_sure or not layouts.is_one_message(window) else "message"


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


def _size_past_limit(window: Window) -> int:
    """Return the size of the next frame if its record is too large, or else 0."""
    try:
        length, start = wire.read_varint(window.data[:_LONGEST_VARINT].tobytes())
    except wire.WireError:
        return 0
    return start + length if length > framing.MAX_RECORD_BYTES else 0


def _fill_whole(window: Window) -> bool:
    """Read to the end of the stream, and tell whether that is within the limit."""
    limit = framing.MAX_RECORD_BYTES
    if window.is_plain and len(window.data) + window.stream.most_left > limit:
        return False
    while not window.ended and len(window.data) <= limit:
        window.fill(min(8 * len(window.data), limit) + 1)
    return len(window.data) <= limit


def _has_tfrecord_header(window: Window) -> bool:
    """One anywhere at the start shows a TFRecord file, however damaged its first is."""
    window.fill(layouts.LOOK)
    return bool(len(find_headers(window.data[: layouts.LOOK])[0]))


def _other_format(window: Window) -> str | None:
    window.fill(4096)
    head = window.data[:4096].tobytes()
    return _TFRECORD if framing.checked_length(head) is not None else foreign_format(head)


def _refusal(path: str, found: str, wanted: str) -> FileError:
    return FileError(
        f"{path} is {found}, not {wanted}. Name another container, or leave the file out with "
        "a narrower pattern."
    )
