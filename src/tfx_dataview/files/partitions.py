"""Folders named `key=value`, as Hive and Spark partition a data set."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from tfx_dataview.files.filesystem import Entry, list_folder
from tfx_dataview.files.side_files import is_marker, sort_out

_PARTITION = re.compile(r"([^=.][^=]*)=(.*)", re.DOTALL)
_NULL = "__HIVE_DEFAULT_PARTITION__"


def through_partitions(entries: Sequence[Entry]) -> list[Entry]:
    """Put what the partitions hold in their place, unless there is data beside them.

    A job's markers are left out, since each partition has them.
    """
    if not any(map(_is_partition, entries)) or any(e.size for e in sort_out(entries)[0]):
        return list(entries)
    found: list[Entry] = []
    for entry in entries:
        found += through_partitions(list_folder(entry.path)) if _is_partition(entry) else [entry]
    return [entry for entry in found if not is_marker(entry)]


def contents_of(folder: Entry) -> list[Entry]:
    """Return what a folder holds, itself or in its partitions."""
    return through_partitions([folder] if _is_partition(folder) else list_folder(folder.path))


def partition_of(path: str) -> dict[str, str | None]:
    """Return the key and the value of each such folder in the path of a file."""
    matches = filter(None, map(_PARTITION.fullmatch, path.split("/")[:-1]))
    return {unquote(m[1]): None if m[2] == _NULL else unquote(m[2]) for m in matches}


def partition_keys(paths: Iterable[str]) -> list[str]:
    """Return the keys in the paths of some files, in the order in which they first appear."""
    folders = dict.fromkeys(path[: path.rfind("/") + 1] for path in paths)
    return list(dict.fromkeys(key for folder in folders for key in partition_of(folder)))


def is_partition_name(name: str) -> bool:
    """Tell whether a folder of this name is a partition. As in Spark, a key may start with `_`."""
    return bool(_PARTITION.fullmatch(name))


def _is_partition(entry: Entry) -> bool:
    return entry.is_folder and is_partition_name(entry.name) and not is_marker(entry)
