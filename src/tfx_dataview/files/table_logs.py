"""Tables that keep a log. Their folders also hold files whose rows were deleted or replaced."""

from __future__ import annotations

import contextlib
import fnmatch
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import is_url, list_folder, look_up
from tfx_dataview.files.names import plain
from tfx_dataview.files.partitions import is_partition_name

_DELTA_PREFIX = 2  # With column mapping, Delta puts files in folders with random names this long.


class _Format(NamedTuple):
    name: str
    log: str  # The folder that holds it, in the table's root.
    entry: str  # What a file of the log is called, if the folder's name alone proves nothing.
    way_out: str


_DELTA = _Format("a Delta", "_delta_log", "", "deltalake.DeltaTable(path).to_pyarrow_table()")
_ICEBERG = _Format("an Iceberg", "metadata", "*.metadata.json*", "PyIceberg's scan().to_arrow()")
_HUDI = _Format("a Hudi", ".hoodie", "", 'spark.read.format("hudi").load(path).toPandas()')
_PAIMON = _Format(
    "a Paimon", "snapshot", "snapshot-[0-9]*", 'spark.read.format("paimon").load(path).toPandas()'
)


class LoggedTable(NamedTuple):
    folder: str
    format: _Format

    @property
    def problem(self) -> str:
        return (
            f"{self.folder} is {self.format.name} table, and only its log says which rows of its "
            "files still count. Export it as plain Parquet files, or give dv.read the result of "
            f"{self.format.way_out}."
        )


def logged_table(folders: Iterable[str], only: _Format | None = None) -> LoggedTable | None:
    """Return a table that one of these folders is, or holds files of."""
    whole = (each if is_url(each) else os.path.abspath(plain(each)) for each in folders)
    candidates = dict.fromkeys(
        table for each in dict.fromkeys(whole) for table in _candidates(each)
    )
    return next((t for t in candidates if only in (None, t.format) and _has_its_log(t)), None)


def table_of(files: Iterable[str]) -> LoggedTable | None:
    """Return a table that one of these files is in. Trino gives those of Delta no suffix."""
    parts = list(map(os.path.split, files))
    of_parquet = (folder for folder, name in parts if name.endswith(".parquet"))
    of_bare = (folder for folder, name in parts if "." not in name)
    return logged_table(of_parquet) or logged_table(of_bare, only=_DELTA)


def _candidates(folder: str) -> Iterator[LoggedTable]:
    """Yield each folder that could be the root, with the format that it would have."""
    folder, is_near, below = folder.rstrip("/"), True, ""
    is_bucket = os.path.basename(folder).startswith("bucket-")
    while (name := os.path.basename(folder)) and not name.endswith(":"):
        if not below or not is_partition_name(name):
            could_be = {
                _DELTA: is_near,
                _ICEBERG: below in ("", "data"),
                _HUDI: True,
                _PAIMON: is_bucket or not below,
            }
            yield from (LoggedTable(folder, kind) for kind, could in could_be.items() if could)
        is_near &= is_partition_name(name) or (not below and len(name) == _DELTA_PREFIX)
        folder, below = os.path.dirname(folder), name


def _has_its_log(table: LoggedTable) -> bool:
    log, pattern = f"{table.folder}/{table.format.log}", table.format.entry
    if not _exists(log):
        return False
    return not pattern or any(fnmatch.fnmatchcase(e.name, pattern) for e in list_folder(log))


def _exists(folder: str) -> bool:
    with contextlib.suppress(FileError):  # One may be allowed to read only the data's own folder.
        return bool((entry := look_up(folder)) and entry.is_folder)
    return False
