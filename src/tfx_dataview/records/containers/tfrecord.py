"""Read a TFRecord file as batches of bytes, with every checksum checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import IO

import numpy as np

from tfx_dataview.buffers import (
    binary_array,
)
from tfx_dataview.errors import RecordError
from tfx_dataview.files.contents import inspect, inspect_file
from tfx_dataview.files.filesystem import explained, file_size, is_remote, open_file
from tfx_dataview.kernel import framing
from tfx_dataview.kernel.framing import HEADER, OVERHEAD
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.containers.container import Batches, Report
from tfx_dataview.records.containers.recovery import skip_to_next_record
from tfx_dataview.records.containers.streams import InflatedStream, PlainStream, Window

_FIRST_BATCH_BYTES = 1 << 20  # A look at the first records should not cost a whole batch.
_BLOCK = 256 << 10


@dataclasses.dataclass(frozen=True)
class TFRecord:
    """The Container of TFRecord files, plain or compressed."""

    def recognises(self, path: str) -> bool:
        return inspect_file(path).has_records

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        if is_remote(path):  # Finding the cuts would fetch most of the file a second time.
            return [Shard(path)]
        with open_file(path) as file, explained("read", path):
            contents = inspect(file)
            if contents.compression != "none" or not contents.has_records:
                return [Shard(path)]
            return Shard.between(path, list(_boundaries(file, size, pieces)))

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        path = shard.path
        size = file_size(path)
        with open_file(path) as file:
            with explained("read", path):
                contents = None if shard.start else inspect(file)
                if contents:
                    contents.require_records(path)
                stream: PlainStream | InflatedStream
                if contents and contents.compression != "none":
                    stream = InflatedStream(file, size, contents.compression)
                else:
                    stream = PlainStream(
                        file, shard.start, size if shard.stop is None else shard.stop
                    )
            if not size and path.endswith(".gz"):
                stream.fault = "the file is cut short: it is empty, and a gzip file never is"
            counted = shard.start
            for batch in _Reader(shard, Window(path, stream), report).batches(max_bytes):
                batch = dataclasses.replace(batch, file_bytes=max(0, file.tell() - counted))
                counted += batch.file_bytes
                yield batch


def _boundaries(file: IO[bytes], size: int, pieces: int) -> Iterator[tuple[int, int]]:
    """Yield the position and index of the record at which each later piece starts.

    Only the chain of headers from the start of the file tells a record from a frame inside one.
    Damage ends the chain, and leaves the rest of the file to the last shard.
    """
    block = np.empty(_BLOCK, np.uint8)
    position = index = 0
    wanted = _BLOCK
    for piece in range(1, pieces):
        goal = size * piece // pieces
        if position >= goal:
            continue
        while position < goal:
            file.seek(position)
            filled = file.readinto(block.data[:wanted])  # type: ignore[attr-defined]
            step, count = framing.walk(block[:filled], goal - position)
            if not count:
                return
            position += step
            index += count
            wanted = framing.HEADER if step > count * (_BLOCK // 8) else _BLOCK
        file.seek(position)
        # A shard must start at a sound header, or skipping damage would depend on the split.
        if framing.checked_length(file.read(framing.HEADER)) is None:
            return
        yield position, index


class _Reader:
    def __init__(self, shard: Shard, window: Window, report: Report | None) -> None:
        self._path = shard.path
        self._index = shard.first_index
        self._window = window
        self._report = report
        self._largest: int | None = None

    def batches(self, max_bytes: int) -> Iterator[RawBatch]:
        window = self._window
        size = min(max_bytes, _FIRST_BATCH_BYTES)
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
                    size = max_bytes
                    continue
                fault = self._fault(length) or "the record fails its checksum"
            if not fault or not self._recover(length, fault):
                return

    def _length_at(self, position: int) -> int | None:
        self._window.fill(position + HEADER)
        return framing.checked_length(self._window.data[position : position + HEADER].tobytes())

    def _take(self, data: np.ndarray) -> RawBatch | None:
        offsets = framing.unframe(data)
        count, packed = len(offsets) - 1, int(offsets[-1])
        if not count:
            return None
        records = binary_array(offsets, data[:packed])
        self._window.advance(packed + count * OVERHEAD)
        self._index += count
        if self._report:
            self._largest = max(self._largest or 0, int(np.diff(offsets).max()))
        return RawBatch(records, self._path, np.arange(self._index - count, self._index))

    def _fault(self, length: int | None) -> str | None:
        """Say what is wrong at the start of the window, as far as the header shows."""
        window = self._window
        left = len(window.data)
        if not left:
            return window.stream.fault
        if left < HEADER:
            return window.stream.fault or "the file is cut short, inside the record's header"
        if length is None:
            return "the header fails its checksum: the file is damaged, or not a TFRecord file"
        if length > framing.MAX_RECORD_BYTES:
            return (
                f"the record claims {length:,} bytes, "
                f"and the limit is {framing.MAX_RECORD_BYTES >> 20} MiB"
            )
        if window.ended and length + OVERHEAD > left:
            return window.stream.fault or (
                f"the file is cut short: {left:,} of the record's {length + OVERHEAD:,} bytes "
                "are there"
            )
        return None

    def _recover(self, length: int | None, fault: str) -> bool:
        """Report a fault and move past it. Tell whether there may be more to read."""
        if self._report is None:
            raise RecordError(
                self._path, self._index, f"{fault}. Restore the file, or set on_damage to 'skip'."
            )
        window = self._window
        start = window.position
        loss = self._skip(length)
        goes_on = True
        window.fill(1)
        if not len(window.data):
            goes_on = bool(window.stream.fault) and window.resume()
            if goes_on:
                loss = "Everything up to the next gzip member is lost"
            elif window.stream.fault or not loss:
                loss = "Anything from here on is lost"
        loss = loss or f"{window.position - start:,} bytes are lost, up to the next whole record"
        self._report(RecordError(self._path, self._index, f"{fault}. {loss}."))
        self._index += 1
        return goes_on

    def _skip(self, length: int | None) -> str | None:
        """Move past the damaged frame. Describe the loss if it is just that one record."""
        window = self._window
        if length is None:
            trusted = False
        elif length > framing.MAX_RECORD_BYTES:
            trusted = length <= len(window.data) + window.stream.most_left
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
