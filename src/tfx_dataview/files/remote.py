"""Reads a file in a store by ranges, and fetches little more than is read."""

from __future__ import annotations

import io
import os
import time
from typing import Any

from tfx_dataview.errors import FileError

_LEAST_FETCH = 32 << 10
_MOST_AHEAD = 16 << 20
_PAUSES = (0.2, 1.0, 3.0)  # In seconds, before each new try.


class RemoteFile(io.BufferedIOBase):
    """One version of an object, which has the path `inner` in an fsspec file system.

    The longer a run of reads, the more is fetched ahead. A read gives all that was asked for, up to
    the end of the file, or raises: a short answer would pass for damage, or for the end.
    """

    def __init__(self, filesystem: Any, inner: str, path: str) -> None:
        self._file = filesystem.open(inner, "rb", cache_type="none")
        # gcsfs decodes such an object, so its bytes are not those that its size and ranges count.
        if (encoding := self._file.details.get("contentEncoding")) not in (None, "", "identity"):
            raise FileError(
                f"{path} is stored with Content-Encoding: {encoding}, so it cannot be read by "
                "ranges. Clear that with `gcloud storage objects update URL "
                "--clear-content-encoding`. Its compression is then told from its bytes."
            )
        self._path = path
        self._position = 0
        self._run_start = 0
        self._block = memoryview(b"")
        self._block_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError(f"{self._path} has no position {position}.")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        end = self._file.size
        stop = end if size is None or size < 0 else min(end, self._position + size)
        parts = []
        while self._position < stop:
            if not 0 <= self._position - self._block_start < len(self._block):
                self._load(stop - self._position)
            part = self._block[self._position - self._block_start : stop - self._block_start]
            self._position += len(part)
            parts.append(part)
        return b"".join(parts)

    def _load(self, wanted: int) -> None:
        start = self._position
        if start != self._block_start + len(self._block):
            self._run_start = start
        size = max(wanted, min(start - self._run_start, _MOST_AHEAD), _LEAST_FETCH)
        self._block = memoryview(self._fetch(start, min(size, self._file.size - start)))
        self._block_start = start

    def _fetch(self, start: int, size: int) -> bytes:
        """The clients try again after some failures, but not after a body that breaks off."""
        pauses = iter(_PAUSES)
        while True:
            try:
                data = self._request(start, size)
                if len(data) != size:
                    raise ConnectionError(f"{len(data):,} of {size:,} bytes came")
                return data
            except (MemoryError, PermissionError):
                raise
            except Exception as error:  # The clients' errors share no base class.
                # The second is s3fs's, and s3fs need not be installed.
                if isinstance(error, FileNotFoundError) or type(error).__name__ == "FileExpired":
                    raise FileError(
                        f"{self._path} was replaced or removed while it was read. Read it again."
                    ) from error
                if (pause := next(pauses, None)) is None:
                    raise FileError(
                        f"Cannot read {self._path} at byte {start:,}, in {len(_PAUSES) + 1} tries: "
                        f"{type(error).__name__}: {error}."
                    ) from error
            time.sleep(pause)

    def _request(self, start: int, size: int) -> bytes:
        file = self._file
        # s3fs keeps to the version that it opened. gcsfs has to be told which one that is.
        if generation := file.details.get("generation"):
            return file.fs.cat_file(file.path, start, start + size, generation=generation)
        file.seek(start)
        return file.read(size)
