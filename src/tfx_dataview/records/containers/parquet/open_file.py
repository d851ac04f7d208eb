"""An open Parquet file: its footer, safe ways to its columns, and what Arrow's errors mean."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import IO, Any

import pyarrow as pa

from tfx_dataview.errors import FileError
from tfx_dataview.files.contents import ENCRYPTED_PARQUET, PARQUET_MAGIC, foreign_format
from tfx_dataview.files.filesystem import explained, open_file
from tfx_dataview.wording import argument

# The file system's own errors are FileErrors by then.
FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)

_BUFFER = 1 << 20  # Without one, a row group's whole column is read at once.
_ARROW = int(pa.__version__.partition(".")[0])
_CHECKS = {"page_checksum_verification": True} if _ARROW >= 13 else {}
# Arrow gives most of these as OSError, as it gives damage.
_LACKING = re.compile(
    r"not (yet )?implemented|not (built|recognized)|unrecognized type|only supports"
    r"|(unknown|unsupported) encoding|must be annotated"
    # Old versions cannot read BYTE_STREAM_SPLIT with nulls, which DuckDB's second format has.
    + "|Data size too small for number of values"
    * (_ARROW < 12),
    re.IGNORECASE,
)
# The last byte of a footer, its length, and the magic that ends one file and starts another.
_SEAM = re.compile(b"\0...\0" + 2 * PARQUET_MAGIC, re.DOTALL)
_MOST_INDEX_BYTES = 16 << 20  # Page indexes and Bloom filters may lie before a footer.
_TOO_LARGE = re.compile(r"chunked array outputs|cannot contain more than|List index overflow")


class OpenFile:
    """Its leaves are Parquet's own columns, by number. A struct, a list or a map has several."""

    def __init__(self, file: _ExplainedFile, path: str) -> None:
        self.path = path
        self._int96_unit = "us"  # Nanoseconds wrap outside the years 1677 to 2262.
        self._file = file
        # Its lock keeps a seek and its read together, whichever thread they are on.
        self._native = pa.PythonFile(file, "r")
        self._readers: dict[tuple[tuple[int, ...], str, bool], Any] = {}
        self.metadata: Any = None
        first = self._reader()
        self.metadata = first.metadata
        self.leaves = list(self.metadata.schema)
        self.leaves_of: dict[str, list[int]] = collections.defaultdict(list)
        for leaf, steps in enumerate(first.column_paths):
            self.leaves_of[steps[0]].append(leaf)
        self.int96_leaves = [
            n for n, leaf in enumerate(self.leaves) if leaf.physical_type == "INT96"
        ]
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        # The index of each row group's first row, and then the number of rows.
        self.first_rows = [0, *itertools.accumulate(max(group.num_rows, 0) for group in groups)]
        self.schema = first.schema_arrow
        # Most versions of Arrow cannot read a null among these, unless they are read as any list.
        self._of_fixed_size = {field.name for field in self.schema if _has_fixed_lists(field.type)}

    def read_int96_as(self, unit: str) -> None:
        self._int96_unit = unit
        self.schema = self._reader().schema_arrow

    def chunks(self, group: int, leaves: Sequence[int]) -> list[Any]:
        """Return what the footer says of these leaves in a row group.

        To ask pyarrow for a damaged or an encrypted one aborts the process. Its reader raises an
        error for the same fault, before it reads any byte, so that is tried first.
        """
        self._file.until_a_read(self._reader().iter_batches(1, [group], leaves, use_threads=False))
        return list(map(self.metadata.row_group(group).column, leaves))

    def is_joined(self) -> bool:
        """Tell whether other Parquet files lie before the one that the footer describes.

        Its offsets then lead into the first. The last column seems to end too early by the size
        of the others, so the distance from there to the footer tells where to find the seam.
        """
        if not self.leaves or not (groups := self.metadata.num_row_groups):
            return False
        try:
            (last,) = self.chunks(groups - 1, [len(self.leaves) - 1])
        except FAULTS:  # It is for the read of that group to report.
            return False
        start = min(filter(None, (last.dictionary_page_offset, last.data_page_offset)), default=0)
        end = max(start + last.total_compressed_size, 0)
        footer = (size := self._native.size()) - self.metadata.serialized_size

        def has_seam(low: int, high: int) -> bool:
            return low < high and bool(_SEAM.search(self._native.read_at(high - low, low)))

        # A value may look like a seam. Values lie before `end`, and the footer repeats a few.
        gap = footer - end
        return has_seam(max(end, gap - _MOST_INDEX_BYTES), gap) and not has_seam(footer, size)

    def batches(
        self,
        group: int,
        names: Sequence[str],
        rows: int,
        coded: Sequence[int] = (),
        pool: Executor | None = None,
        threads: int = 1,
    ) -> Iterator[pa.RecordBatch]:
        """Yield these columns of a row group, `rows` at a time. `coded` leaves are dictionaries.

        The names are in the file's order. With a `pool`, its `threads` share the columns.
        """
        apart = [name for name in names if name in self._of_fixed_size]
        others = [name for name in names if name not in self._of_fixed_size] if apart else names
        # Older versions crash if damage leaves one column of a batch shorter than another.
        count = min(threads if _ARROW >= 18 else len(others), len(others))
        bundles = [(others[first::count], False) for first in range(count)]
        streams = [
            self._reader(tuple(coded), is_bare=is_bare).iter_batches(
                rows, [group], [n for name in bundle for n in self.leaves_of[name]], False
            )
            for bundle, is_bare in (*bundles, *(([name], True) for name in apart))
        ]
        shares = [streams[first::threads] for first in range(min(threads, len(streams)))]
        while True:
            batches = list(itertools.chain(*(pool.map if pool else map)(_next_of_each, shares)))
            if all(batch is None for batch in batches):
                return
            if len({None if batch is None else len(batch) for batch in batches}) > 1:
                raise pa.ArrowInvalid("its columns differ in length")
            yield batches[0] if len(streams) == 1 else _side_by_side(batches, names)

    def leaf_batches(self, leaf: int, int96_unit: str, rows: int) -> Iterator[pa.RecordBatch]:
        """Yield one leaf of all row groups, inside whatever lists and structs hold it."""
        groups = range(len(self.first_rows) - 1)
        return self._reader((), int96_unit).iter_batches(rows, groups, [leaf], False)

    @functools.cached_property
    def _bare_metadata(self) -> Any:
        """The footer without the Arrow schema that its writer stored in it."""
        from pyarrow.parquet import read_metadata

        self.metadata.write_metadata_file(written := io.BytesIO())
        footer = written.getvalue().replace(b"ARROW:schema", b"ARROW:hidden")
        return read_metadata(pa.BufferReader(footer))

    def _reader(
        self, coded: tuple[int, ...] = (), int96_unit: str = "", is_bare: bool = False
    ) -> Any:
        from pyarrow.parquet import ParquetReader

        key = coded, int96_unit or self._int96_unit, is_bare
        if key not in self._readers:
            if len(self._readers) > 8:
                self._readers.clear()
            reader = ParquetReader()
            reader.open(
                self._native,
                metadata=self._bare_metadata if is_bare else self.metadata,
                read_dictionary=coded,
                buffer_size=_BUFFER,
                pre_buffer=False,
                coerce_int96_timestamp_unit=key[1],
                **_CHECKS,
            )
            self._readers[key] = reader
        return self._readers[key]


@contextlib.contextmanager
def opened(path: str) -> Iterator[OpenFile | None]:
    """Yield the file, or None if it has lost its end."""
    with open_file(path) as source:
        file = _ExplainedFile(source, path)
        if not PARQUET_MAGIC.startswith(head := file.read(len(PARQUET_MAGIC))):
            if foreign_format(head) == ENCRYPTED_PARQUET:
                raise _encrypted(path)
            raise FileError(
                f"{path} is not a Parquet file. Name another container, or leave the file out "
                "with a narrower pattern."
            )
        file.seek(max(file.seek(0, os.SEEK_END) - len(PARQUET_MAGIC), 1))
        if file.read() != PARQUET_MAGIC:
            yield None
            return
        try:
            found = OpenFile(file, path)
        except FAULTS as error:
            raise FileError(
                f"{path} is a Parquet file whose footer cannot be read ({damage_in(error, path)}). "
                "Restore it, or leave it out with a narrower pattern."
            ) from error
        yield found


def damage_in(error: Exception, path: str, writer: str = "") -> str:
    """Return what Arrow says of damage. If the error is not about damage, raise ours for it."""
    reason = " ".join(str(error).split()).rstrip(".")[:200]
    if isinstance(error, MemoryError) or re.search("Out of memory|bad_alloc", reason):
        raise MemoryError(f"Memory ran out while {path} was read ({reason}).") from error
    if "decrypt" in reason.lower():
        raise _encrypted(path) from error
    if _TOO_LARGE.search(reason):
        raise FileError(
            f"{path} has over 2 GiB of one column in a few rows, which is Arrow's limit. Write it "
            "with smaller row groups, or leave the column out of " + argument("columns") + "."
        ) from error
    if writer.startswith("DuckDB") and "Length spanned by list offsets" in reason:
        raise FileError(
            f"pyarrow cannot read {path} ({reason}). That is so where DuckDB wrote a NULL array "
            "of a fixed size. Write that column as a list, such as FLOAT[], or leave it out of "
            + argument("columns")
            + "."
        ) from error
    if isinstance(error, NotImplementedError) or _LACKING.search(reason):
        raise FileError(
            f"{path} uses a part of Parquet that pyarrow {pa.__version__} lacks ({reason}). "
            "Upgrade pyarrow, as a newer TFX or the light install does, or write the file again "
            "with an older version of the format."
        ) from error
    return reason


def _encrypted(path: str) -> FileError:
    return FileError(f"{path} is {ENCRYPTED_PARQUET}. Write a copy that is not encrypted.")


def _has_fixed_lists(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return bool(kind.num_fields) and "fixed_size_list" in str(kind)


def _side_by_side(batches: list[pa.RecordBatch], names: Sequence[str]) -> pa.RecordBatch:
    found = {n: c for b in batches for n, c in zip(b.schema.names, b.columns, strict=True)}
    return pa.RecordBatch.from_arrays([found[name] for name in names], names)


def _next_of_each(streams: list[Iterator[pa.RecordBatch]]) -> list[Any]:
    return [next(stream, None) for stream in streams]


class _BarredError(Exception):
    pass


class _ExplainedFile(io.RawIOBase):
    """Arrow raises OSError for a damaged page, so a failure of the store must be something else."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        self._file = file
        self._path = path
        self._is_barred = False

    def until_a_read(self, batches: Iterator[pa.RecordBatch]) -> None:
        """Start on the first batch, and stop where that would read the file."""
        self._is_barred = True
        try:
            next(batches, None)
        except _BarredError:  # From Python 3.12, contextlib would keep the callers' batches alive.
            pass
        finally:
            self._is_barred = False

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if self._is_barred:
            raise _BarredError
        with explained("read", self._path):
            return self._file.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()
