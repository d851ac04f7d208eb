"""The bytes of a file after decompression, and a window that moves over them."""

from __future__ import annotations

import contextlib
import os
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
from isal import isal_zlib

from tfx_dataview.buffers import binary_array
from tfx_dataview.errors import DataViewWarning, FileError
from tfx_dataview.files import zstd
from tfx_dataview.files.contents import GZIP_MAGIC, WINDOW_BITS, Compression
from tfx_dataview.files.filesystem import explained, file_size, open_file
from tfx_dataview.records.batches import RawBatch, Shard

FIRST_BATCH_BYTES = 1 << 20  # A look at the first records should not cost a whole batch.

_INPUT_BLOCK = 32 << 10
_OUTPUT_BLOCK = 256 << 10  # Stays in the processor's cache, and bounds what a bomb can claim.
_GREATEST_DEFLATE_RATIO = 1032
_TAPE_BLOCK = 10_240  # What tar pads its output to.
_SUFFIXES = {".gz": "gzip", ".zst": "Zstandard"}


class PlainStream:
    """The bytes of a file from `start` to `stop`."""

    def __init__(self, file: IO[bytes], start: int, stop: int) -> None:
        file.seek(start)
        self._file = file
        self.most_left = stop - start
        self.fault: str | None = None

    def readinto(self, target: memoryview) -> int:
        """Read some bytes. 0 means the end, or a `fault`."""
        target = target[: self.most_left]
        count = self._file.readinto(target)  # type: ignore[attr-defined]
        if len(target) and not count:
            self.fault = f"the file is {self.most_left:,} bytes shorter than when reading began"
        self.most_left -= count
        return count

    def resume(self) -> bool:
        """Move past a fault, and tell whether anything follows it."""
        return False


class _Decompressed:
    """The bytes that a decompressor yields in blocks."""

    def __init__(self, blocks: Iterator[bytes], most_left: int) -> None:
        self._blocks = blocks
        self._pending = memoryview(b"")
        self.most_left = most_left
        self.fault: str | None = None

    def readinto(self, target: memoryview) -> int:
        """Read some bytes. 0 means the end, or a `fault`."""
        if not self._pending:
            self._pending = memoryview(next(filter(None, self._blocks), b""))
        count = min(len(target), len(self._pending))
        target[:count] = self._pending[:count]
        self._pending = self._pending[count:]
        return count

    def resume(self) -> bool:
        """Move past a fault, and tell whether anything follows it."""
        return False


class ZstdStream(_Decompressed):
    """The bytes in a file of Zstandard frames. Each must be whole."""

    def __init__(self, file: IO[bytes], path: str, size: int) -> None:
        super().__init__(self._decompress(file, path), size * zstd.GREATEST_RATIO)

    def _decompress(self, file: IO[bytes], path: str) -> Iterator[bytes]:
        file.seek(0)
        try:
            yield from zstd.zstd_blocks(file)
        except zstd.ZstdFault as fault:
            self.fault = str(fault)
        except zstd.ZstdRefusal as refusal:
            raise FileError(f"{path} {refusal}. Compress it again without that.") from refusal


class InflatedStream(_Decompressed):
    """The bytes in a file of gzip or zlib members. Each must end with its trailer."""

    def __init__(self, file: IO[bytes], path: str, size: int, compression: Compression) -> None:
        self._file = file
        self._path = path
        self._size = size
        self._compression = compression
        self._member = 0  # Where the current member starts in the file.
        super().__init__(self._inflate(), size * _GREATEST_DEFLATE_RATIO)

    def resume(self) -> bool:
        """Move past a fault, and tell whether anything follows it."""
        member = self._next_member() if self._compression == "gzip" else None
        if member is None:
            return False
        self._member, self.fault = member, None
        self._blocks = self._inflate()
        return True

    def _inflate(self) -> Iterator[bytes]:
        while self._member < self._size:
            self._file.seek(self._member)
            inflater = isal_zlib.decompressobj(WINDOW_BITS[self._compression])
            produced = fed = 0
            while not inflater.eof:
                fresh = b"" if inflater.unconsumed_tail else self._file.read(_INPUT_BLOCK)
                fed += len(fresh)
                try:
                    block = inflater.decompress(inflater.unconsumed_tail or fresh, _OUTPUT_BLOCK)
                except isal_zlib.error:  # type: ignore[misc]
                    yield from self._salvage(produced)
                    if not self._only_padding_is_left():
                        self.fault = f"the {self._compression} stream is damaged"
                    return
                if not (block or fresh or inflater.unconsumed_tail or inflater.eof):
                    if not self._only_padding_is_left():
                        self.fault = (
                            f"the file is cut short: its {self._compression} stream has no end"
                        )
                    return
                produced += len(block)
                yield block
            self._member += fed - len(inflater.unused_data)

    def _salvage(self, delivered: int) -> Iterator[bytes]:
        """Yield what the failed call inflated before it met the damage, and then threw away."""
        self._file.seek(self._member)
        inflater = zlib.decompressobj(WINDOW_BITS[self._compression])
        step = 4096
        while step and not inflater.eof and (chunk := self._file.read(step)):
            before = inflater.copy()
            try:
                block = inflater.decompress(chunk)
            except zlib.error:
                self._file.seek(-len(chunk), os.SEEK_CUR)
                inflater, step = before, step // 2
                continue
            yield block[delivered:]
            delivered = max(0, delivered - len(block))

    def _only_padding_is_left(self) -> bool:
        """Tell whether zeros alone follow the last member. gzip itself allows any number."""
        self._file.seek(self._member)
        blocks = iter(lambda: self._file.read(_INPUT_BLOCK), b"")
        if not self._member or any(block.strip(b"\0") for block in blocks):
            return False
        if (zeros := self._size - self._member) > _TAPE_BLOCK:
            warnings.warn(
                f"{self._path} ends with {zeros:,} zero bytes, which are taken for padding. If a "
                "writer crashed and left them, records may be missing.",
                DataViewWarning,
                stacklevel=2,
            )
        return True

    def _next_member(self) -> int | None:
        position = self._member + 1
        while position < self._size:
            self._file.seek(position)
            found = self._file.read(_OUTPUT_BLOCK + len(GZIP_MAGIC) - 1).find(GZIP_MAGIC)
            if found < 0:
                position += _OUTPUT_BLOCK
                continue
            position += found
            self._file.seek(position)
            try:
                if zlib.decompressobj(31).decompress(self._file.read(_INPUT_BLOCK), 4096):
                    return position
            except zlib.error:
                pass  # Three bytes that only look like the start of a member.
            position += 1
        return None


class Window:
    """The next bytes of a stream, in an array that the reader may write to and keep."""

    def __init__(
        self, shard: Shard, file: IO[bytes], stop: int, stream: PlainStream | _Decompressed
    ) -> None:
        self._path = shard.path
        self._file = file
        self._start, self._stop = shard.start, stop
        self._uncounted = stop - shard.start
        self.stream = stream
        self.is_plain = isinstance(stream, PlainStream)
        self.data = np.empty(0, np.uint8)
        self.position = 0  # Of `data`, in the stream.
        self.ended = False  # Nothing follows `data`, or a fault does.

    def file_bytes_left(self) -> int:
        """Return about how much of the file on disk lies between `data` and the shard's end."""
        read, given = self._file.tell() - self._start, self.position + len(self.data)
        return self._stop - self._start - read * self.position // max(given, 1)

    def take(self, offsets: np.ndarray, used: int, first_index: int) -> RawBatch:
        """Return the records that lie end to end at the start of `data`, and drop `used` bytes."""
        records = binary_array(offsets, self.data[: offsets[-1]])
        self.advance(used)
        file_bytes = max(0, self._uncounted - self.file_bytes_left())
        self._uncounted -= file_bytes
        indices = np.arange(first_index, first_index + len(records))
        return RawBatch(records, self._path, indices, file_bytes)

    def fill(self, size: int) -> None:
        """Make `data` at least `size` bytes long, unless the stream ends first."""
        filled = len(self.data)
        if filled >= size or self.ended:
            return
        # One byte more than there can be, so that the end is noticed.
        grown = np.empty(min(size, filled + self.stream.most_left + 1), np.uint8)
        grown[:filled] = self.data
        with explained("read", self._path):
            while filled < len(grown) and not self.ended:
                count = self.stream.readinto(grown.data[filled:])
                filled += count
                self.ended = not count
        self.data = grown[:filled]

    def advance(self, count: int) -> None:
        """Drop the next `count` bytes, or all that are left."""
        while True:
            step = min(count, len(self.data))
            self.data = self.data[step:]
            self.position += step
            count -= step
            if not count or self.ended:
                return
            self.fill(min(count, 16 * _OUTPUT_BLOCK))

    def holds(self, count: int) -> bool:
        """Tell whether so many bytes follow. Finding out may drop them."""
        end = self.position + count
        if self.is_plain or count > len(self.data) + self.stream.most_left:
            return count <= len(self.data) + self.stream.most_left
        self.advance(count)
        return self.position == end

    def resume(self) -> bool:
        """Drop what is left before a fault, and tell whether the stream goes on after it."""
        self.advance(len(self.data))
        with explained("read", self._path):
            self.ended = not self.stream.resume()
        return not self.ended


@contextlib.contextmanager
def open_window(
    shard: Shard, compression_of: Callable[[IO[bytes], str], Compression]
) -> Iterator[Window]:
    """Open the bytes of a shard. `compression_of` is given the file just opened, and its path."""
    path = shard.path
    size = file_size(path)
    stop = size if shard.stop is None else shard.stop
    with open_file(path) as file:
        with explained("read", path):
            compression = "none" if shard.start else compression_of(file, path)
            stream: PlainStream | _Decompressed
            if compression == "none":
                stream = PlainStream(file, shard.start, stop)
            elif compression == "zstd":
                stream = ZstdStream(file, path, size)
            else:
                stream = InflatedStream(file, path, size, compression)
        if not size and (name := _SUFFIXES.get(os.path.splitext(path)[1])):
            stream.fault = f"the file is cut short: it is empty, and a {name} file never is"
        yield Window(shard, file, stop, stream)
