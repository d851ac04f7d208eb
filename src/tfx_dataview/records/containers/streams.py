"""The bytes of a file after decompression, and a window that moves over them."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np
from isal import isal_zlib

from tfx_dataview.files.contents import GZIP_MAGIC, WINDOW_BITS, Compression
from tfx_dataview.files.filesystem import explained

_INPUT_BLOCK = 32 << 10
_OUTPUT_BLOCK = 256 << 10  # Stays in the processor's cache, and bounds what a bomb can claim.
_GREATEST_DEFLATE_RATIO = 1032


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


class InflatedStream:
    """The bytes in a file of gzip or zlib members. Each must end with its trailer."""

    def __init__(self, file: IO[bytes], size: int, compression: Compression) -> None:
        self._file = file
        self._size = size
        self._compression = compression
        self._member = 0  # Where the current member starts in the file.
        self._blocks = self._inflate()
        self._pending = memoryview(b"")
        self.most_left = size * _GREATEST_DEFLATE_RATIO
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
        """Tell whether zeros alone follow the last member. gzip itself allows a block of them."""
        if not self._member or self._size - self._member > 512:
            return False
        self._file.seek(self._member)
        return not any(self._file.read())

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

    def __init__(self, path: str, stream: PlainStream | InflatedStream) -> None:
        self._path = path
        self.stream = stream
        self.data = np.empty(0, np.uint8)
        self.position = 0  # Of `data`, in the stream.
        self.ended = False  # Nothing follows `data`, or a fault does.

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

    def resume(self) -> bool:
        """Drop what is left before a fault, and tell whether the stream goes on after it."""
        self.advance(len(self.data))
        with explained("read", self._path):
            self.ended = not self.stream.resume()
        return not self.ended
