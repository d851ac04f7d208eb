"""Opens stored statistics, in each form that we, TFX, TFDV and Facets write."""

from __future__ import annotations

import codecs
import itertools
import os
from collections.abc import Mapping

from google.protobuf import message, text_format
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview import wire
from tfx_dataview.errors import ArgumentTypeError, DataViewError, FileError
from tfx_dataview.files.filesystem import AnyPath, explained, list_folder, look_up, open_file
from tfx_dataview.files.splits import folders_by_split, holds_data
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.source import Source
from tfx_dataview.statistics import custom_stats

# In a split's folder: today's name, and that of early TFX.
_FILE_NAMES = ("FeatureStats.pb", "stats_tfrecord")
_LARGEST_PROTO = 2 << 30
_HEAD = 4096
_NO_EXAMPLES = b"\n\0"  # One empty data set, which is also how an empty Example looks.


def load_statistics(path: AnyPath) -> DatasetFeatureStatisticsList:
    """Read a bare, TFRecord-wrapped or text file, or the folder of an artifact or of one split.

    An artifact gives one data set for each split, under the split's name, with its slices.

    Raises:
        FileError: There is nothing at `path`, or something other than statistics.
    """
    if not isinstance(path, str | os.PathLike):
        if not hasattr(path, "uri"):
            raise ArgumentTypeError(f"Expected a path or an artifact, not {type(path).__name__}.")
        path = path.uri
    path = os.fspath(path)
    entry = look_up(path)
    if entry is None:
        raise FileError(f"{path} does not exist.")
    if not entry.is_folder:
        return _read(path, entry.size)
    if file := _file_in(path):
        return load_statistics(file)
    if splits := _splits_in(path):
        return join_statistics({name: load_statistics(file) for name, file in splits.items()})
    raise FileError(
        f"The folder {path} has no {_FILE_NAMES[0]}, nor a split's folder with one. "
        "Name the output of a statistics component, or a file of statistics."
    )


def is_stored_statistics(path: AnyPath) -> bool:
    """Tell, from little reading, whether `path` is for `load_statistics` and is not data."""
    path = os.fspath(path)
    try:
        entry = look_up(path)
        if entry is None:
            return False
        if entry.is_folder:
            # Statistics that lie beside records may be older than they are.
            folders = [path, *(each.path for each in list_folder(path) if each.is_folder)]
            return bool(_file_in(path) or _splits_in(path)) and not any(map(holds_data, folders))
        return bool(_read(path, entry.size).datasets)
    except DataViewError:
        return False


def stored_files(path: str) -> list[str]:
    """Return the files that `load_statistics` reads."""
    entry = look_up(path)
    if not (entry and entry.is_folder):
        return [path]
    return [file] if (file := _file_in(path)) else list(_splits_in(path).values())


def join_statistics(
    named: Mapping[str, DatasetFeatureStatisticsList],
) -> DatasetFeatureStatisticsList:
    """Return one list of the data sets: each whole as "name", and a slice as "name: slice"."""
    joined = DatasetFeatureStatisticsList()
    for name, statistics in named.items():
        # TFDV writes slices in no order.
        for dataset in sorted(
            statistics.datasets, key=lambda d: d.name != custom_stats.ALL_EXAMPLES
        ):
            copy = joined.datasets.add()
            copy.CopyFrom(dataset)
            if name:
                is_whole = len(statistics.datasets) == 1 or dataset.name in (
                    "",
                    custom_stats.ALL_EXAMPLES,
                )
                copy.name = name if is_whole else f"{name}: {dataset.name}"
    return joined


def _file_in(folder: str) -> str | None:
    paths = {entry.name: entry.path for entry in list_folder(folder) if not entry.is_folder}
    return next((paths[name] for name in _FILE_NAMES if name in paths), None)


def _splits_in(folder: str) -> dict[str, str]:
    splits = folders_by_split(list_folder(folder))
    return {name: file for name, split in splits.items() if (file := _file_in(split.path))}


def _read(path: str, size: int) -> DatasetFeatureStatisticsList:
    statistics = DatasetFeatureStatisticsList()
    refusal = f"{path} does not hold statistics (a DatasetFeatureStatisticsList)"
    try:
        if not size:
            raise FileError(f"{refusal}: it is empty.")
        if TFRecord().recognises(path):
            wrapped = Source([path], cure="compute the statistics again")
            first, *more = itertools.islice(wrapped.raw_batches(max_records=1), 2)
            if more or not wire.is_statistics(record := first.to_list()[0]):
                raise FileError(f"{refusal}, but records. Use dv.read(path).statistics().")
            return DatasetFeatureStatisticsList.FromString(record)
        if size >= _LARGEST_PROTO or not _starts_like_statistics(path):
            raise FileError(f"{refusal}, whether bare, TFRecord-wrapped or as text.")
        with open_file(path) as file, explained("read", path):
            content = file.read()
        if content == _NO_EXAMPLES or wire.is_statistics(content):
            statistics.MergeFromString(content)
        else:
            text_format.Parse(content.decode("utf-8-sig"), statistics)
    except (message.DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise FileError(f"{refusal}, or is damaged: {str(error)[:200]}") from error
    if not statistics.datasets:
        raise FileError(f"{refusal}: it has no data set.")
    return statistics


def _starts_like_statistics(path: str) -> bool:
    """Rule out most other files without reading them whole."""
    with open_file(path) as file, explained("read", path):
        head = file.read(_HEAD)
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    return wire.starts_like_statistics(head) or text.startswith((b"datasets", b"#"))
