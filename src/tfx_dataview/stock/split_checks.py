"""Checks that stock Transform and Trainer, which open a split's files themselves, can do so.

They take every entry of the folder for data, choose compression by suffix, and use the folder's
path as a glob pattern. When that goes wrong they fail late, and name no file.
"""

from __future__ import annotations

import warnings
from concurrent.futures import ThreadPoolExecutor

from tfx_dataview.errors import DataViewWarning, FileError
from tfx_dataview.files.contents import inspect_file
from tfx_dataview.files.filesystem import Entry, list_folder, look_up
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.containers.unchecked import Delimited
from tfx_dataview.stock.tensorflow_paths import require_tensorflow_opens

# Beam decompresses these by suffix, and tf.data does not.
_BEAM_SUFFIXES = (".bz2", ".deflate", ".zst", ".zstd", ".xz", ".lzma")
_SHOWN = 5


def check_stock_can_read(folder: str) -> None:
    """Raise a FileError that lists what is in their way. Reads only the start of each file."""
    require_tensorflow_opens(folder, "the examples")
    entry = look_up(folder)
    if not (entry and entry.is_folder):
        find_files(folder)  # A split given as a pattern must match something.
        return
    problems = _problems(folder)
    if problems:
        more = [f"and {len(problems) - _SHOWN} more"] if len(problems) > _SHOWN else []
        lines = "".join(f"\n  {line}" for line in problems[:_SHOWN] + more)
        raise FileError(f"TFX's Transform and Trainer will not be able to read {folder}:{lines}")


def _problems(folder: str) -> list[str]:
    if any(character in folder for character in "[*?"):
        return ["they take the [, * or ? in its path for a pattern. Rename the folder."]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataViewWarning)  # Side files are reported below.
        data = {path.rpartition("/")[2] for path in find_files(folder)}
    gzipped = {name for name in data if name.endswith(".gz")}

    def problem(entry: Entry) -> str | None:
        name, empty = entry.name, not entry.size
        if entry.is_folder:
            return f"{name} is a folder. Move it out."
        if name not in data:
            harmless = empty and not gzipped
            return None if harmless else f"{name} is not a data file. Move it out."
        if empty:
            return None
        contents = inspect_file(entry.path)
        if not contents.has_records and Delimited().recognises(entry.path):
            return f"{name} is varint-delimited. Import it with dv.DataViewExampleGen."
        contents.require_records(entry.path)
        return _compression_problem(name, contents.compression)

    with ThreadPoolExecutor(16) as pool:  # In an object store, each file is a round trip.
        problems = list(filter(None, pool.map(problem, list_folder(folder))))
    if not problems and gzipped and gzipped != data:
        return [f"{min(gzipped)} is gzip and {min(data - gzipped)} is not. Compress all or none."]
    return problems


def _compression_problem(name: str, compression: str) -> str | None:
    if compression in ("zlib", "zstd"):
        return f"{name} is compressed with {compression}. Import it with dv.DataViewExampleGen."
    if compression == "gzip" and not name.endswith(".gz"):
        return f"{name} is gzip. Add .gz to its name."
    if compression == "none" and name.endswith((".gz", *_BEAM_SUFFIXES)):
        return f"{name} is not compressed. Take the suffix off its name."
    return None
