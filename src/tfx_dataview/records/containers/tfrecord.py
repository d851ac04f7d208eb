"""Read a TFRecord file as batches of bytes, with every checksum checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import IO

import numpy as np

from tfx_dataview.errors import FileError, RecordError
from tfx_dataview.files.contents import Compression, inspect, inspect_file
from tfx_dataview.kernel import framing
from tfx_dataview.kernel.framing import HEADER, OVERHEAD
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.containers.container import Batches, Container, Report, lose
from tfx_dataview.records.containers.cuts import split_frames
from tfx_dataview.records.containers.recovery import has_a_header, skip_to_next_record
from tfx_dataview.records.containers.streams import FIRST_BATCH_BYTES, Window, open_window
from tfx_dataview.records.limits import UnskippableError, past_limit, too_large

_BAD_HEADER = "the header fails its checksum: the file is damaged, or not a TFRecord file"
_NO_RECORD = (
    "has not one record that can be read, so it is of another format or beyond repair. Name its "
    "container, or leave it out with a narrower pattern."
)


@dataclasses.dataclass(frozen=True)
class TFRecord(Container):
    """The Container of TFRecord files, plain or compressed."""

    has_checksums = True

    def recognises(self, path: str) -> bool:
        return inspect_file(path).has_records

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        return split_frames(path, size, pieces, _is_plain, delimited=False)

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        with open_window(shard, _compression) as window:
            yield from _Reader(shard, window, report).batches(max_bytes)


def _is_plain(file: IO[bytes]) -> bool:
    contents = inspect(file)
    return contents.compression == "none" and contents.has_records


def _compression(file: IO[bytes], path: str) -> Compression:
    contents = inspect(file)
    contents.require_records(path)
    return contents.compression


class _Reader:
    def __init__(self, shard: Shard, window: Window, report: Report | None) -> None:
        self._path = shard.path
        self._index = shard.first_index
        self._window = window
        self._report = report
        self._largest: int | None = None

    def batches(self, max_bytes: int) -> Iterator[RawBatch]:
        window = self._window
        size = min(max_bytes, FIRST_BATCH_BYTES)
        # Without a sound first header, only a later record shows that this is a TFRecord file.
        is_doubtful = not self._index and self._fault(self._length_at(0)) == _BAD_HEADER
        if is_doubtful and self._report is None and not has_a_header(window):
            raise UnskippableError(self._path, 0, f"{_BAD_HEADER}. It {_NO_RECORD}")
        while True:
            length = self._length_at(0)
            fault = self._fault(length)
            if length is not None and not fault:
                wanted = max(size, length + OVERHEAD)
                # After damage much of the window is left, and topping it up would copy it all.
                if len(window.data) < max(wanted // 2, length + OVERHEAD):
                    window.fill(wanted)
                if batch := self._take(window.data[:wanted]):
                    yield batch
                    size, is_doubtful = max_bytes, False
                    continue
                fault = self._fault(length) or "the record fails its checksum"
            if not fault or not self._recover(length, fault):
                break
        if is_doubtful:
            raise FileError(f"{self._path} {_NO_RECORD}")

    def _length_at(self, position: int) -> int | None:
        self._window.fill(position + HEADER)
        return framing.checked_length(self._window.data[position : position + HEADER].tobytes())

    def _take(self, data: np.ndarray) -> RawBatch | None:
        offsets, used = framing.unframe(data)
        if not used:
            return None
        batch = self._window.take(offsets, used, self._index)
        self._index += len(batch)
        if self._report:
            self._largest = max(self._largest or 0, int(np.diff(offsets).max()))
        return batch

    def _fault(self, length: int | None) -> str | None:
        """Say what is wrong at the start of the window, as far as the header shows."""
        window = self._window
        left = len(window.data)
        if not left:
            return window.stream.fault
        if left < HEADER:
            return window.stream.fault or "the file is cut short, inside the record's header"
        if length is None:
            return _BAD_HEADER
        if length > framing.MAX_RECORD_BYTES:
            return past_limit(length)
        if window.ended and length + OVERHEAD > left:
            return window.stream.fault or (
                f"the file is cut short: {left:,} of the record's {length + OVERHEAD:,} bytes "
                "are there"
            )
        return None

    def _recover(self, length: int | None, fault: str) -> bool:
        """Report a fault and move past it. Tell whether there may be more to read."""
        window = self._window
        start, left = window.position, window.file_bytes_left()
        # A length is proved false only if the file does not hold so many bytes.
        size = length + OVERHEAD if length and length > framing.MAX_RECORD_BYTES else 0
        if size and (self._report is None or window.holds(size)):
            raise too_large(self._path, self._index, fault)
        if self._report is None:
            raise RecordError(self._path, self._index, fault)
        loss = self._skip(length)
        is_one_record, goes_on = loss is not None, True
        window.fill(1)
        if not len(window.data):
            is_one_record &= not window.stream.fault
            goes_on = bool(window.stream.fault) and window.resume()
            if goes_on:
                loss = "Everything up to the next gzip member is lost"
            elif window.stream.fault or not loss:
                loss = "Anything from here on is lost"
        loss = loss or f"{window.position - start:,} bytes are lost, up to the next whole record"
        stretch = 0 if is_one_record else left - (window.file_bytes_left() if goes_on else 0)
        lose(self._report, self._path, self._index, fault, loss, file_bytes=stretch)
        self._index += 1
        return goes_on

    def _skip(self, length: int | None) -> str | None:
        """Move past the damaged frame. Describe the loss if it is just that one record."""
        window = self._window
        if length is None or length > framing.MAX_RECORD_BYTES:
            trusted = False
        else:
            end = length + OVERHEAD
            # Where a cut file was appended to, the length points into some later record.
            trusted = self._length_at(end) is not None or len(window.data) < end + HEADER
        if length is None or not trusted:
            skip_to_next_record(window, self._largest)
            return None
        is_whole = length + OVERHEAD <= len(window.data) or not window.ended
        window.advance(length + OVERHEAD)
        return "This record is lost" if is_whole else None
