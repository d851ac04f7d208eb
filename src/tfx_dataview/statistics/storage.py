"""Opens stored profiles, and statistics in each form that we, TFX, TFDV and Facets write."""

from __future__ import annotations

import codecs
import itertools
import os
from collections.abc import Sequence

from google.protobuf import message, text_format
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview import wire
from tfx_dataview.errors import ArgumentTypeError, DataViewError, FileError
from tfx_dataview.files.filesystem import (
    AnyPath,
    explained,
    file_size,
    list_folder,
    look_up,
    open_file,
    write_atomically,
)
from tfx_dataview.files.finding import matches_of
from tfx_dataview.files.side_files import is_marker
from tfx_dataview.files.splits import folders_by_split, holds_data
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.profile import Profile, join_statistics, read_profile, side_by_side
from tfx_dataview.statistics.profile_states import FORMAT
from tfx_dataview.statistics.state_file import MAGIC

# The files in a split's folder. Early TFX wrote statistics under the last name.
PROFILE_FILE, STATISTICS_FILE = "profile.arrow", "FeatureStats.pb"
_FOR_STATISTICS = (STATISTICS_FILE, "stats_tfrecord", PROFILE_FILE)
_FOR_PROFILES = (PROFILE_FILE, STATISTICS_FILE, "stats_tfrecord")
_LARGEST_PROTO = 2 << 30
_HEAD = 4096
_NO_EXAMPLES = b"\n\0"  # One empty data set, which is also how an empty Example looks.


def load_statistics(path: AnyPath) -> DatasetFeatureStatisticsList:
    """Read a profile, a bare, TFRecord-wrapped or text proto, an artifact, or one split's folder.

    An artifact gives one data set for each split, under the split's name, with its slices.

    Raises:
        FileError: There is nothing at `path`, or something other than statistics.
    """
    files = _files(path, _FOR_STATISTICS)
    found = {name: _load(file).statistics() for name, file in files.items()}
    return found[""] if "" in found else join_statistics(found)


def load_profile(path: AnyPath) -> Profile:
    """Read what `Profile.save` wrote, or the output of DataViewStatisticsGen.

    It also takes all that `load_statistics` does. Statistics that were stored with no profile give
    a coarser one: its counts, bounds and means are exact, and the rest is estimated.

    Raises:
        FileError: There is no profile at `path`, or it is damaged, or a later release wrote it.
    """
    found = {name: _load(file) for name, file in _files(path, _FOR_PROFILES).items()}
    return found[""] if "" in found else side_by_side(found)


def save_in_folder(folder: str, profile: Profile) -> None:
    """Write one split of an artifact: its profile, and beside it TFDV's statistics."""
    profile.save(os.path.join(folder, PROFILE_FILE))
    write_atomically(
        os.path.join(folder, STATISTICS_FILE), profile.statistics().SerializeToString()
    )


def is_stored_statistics(path: AnyPath) -> bool:
    """Tell, from little reading, whether `path` is for `load_profile` and is not data."""
    path = os.fspath(path)
    try:
        entry = look_up(path)
        if entry is None:
            return False
        if entry.is_folder:
            # Statistics that lie beside records may be older than they are.
            folders = [path, *(each.path for each in list_folder(path) if each.is_folder)]
            return bool(_files(path, _FOR_PROFILES)) and not any(map(holds_data, folders))
        return _is_profile(path) or bool(_read(path, entry.size).datasets)
    except DataViewError:
        return False


def stored_matches(pattern: str) -> list[str]:
    """Return what a pattern matches if all of that is for `load_profile`, and else nothing."""
    if look_up(pattern):
        return []
    paths = [entry.path for entry in matches_of(pattern) if not is_marker(entry)]
    return paths if all(map(is_stored_statistics, paths)) else []


def stored_files(path: str) -> list[str]:
    """Return the files that `load_profile` and `load_statistics` read."""
    return [
        file for names in (_FOR_PROFILES, _FOR_STATISTICS) for file in _files(path, names).values()
    ]


def _files(path: AnyPath, names: Sequence[str]) -> dict[str, str]:
    """Return the file of each split, or one with no name. Of `names`, the first found counts."""
    if not isinstance(path, str | os.PathLike):
        if not hasattr(path, "uri"):
            raise ArgumentTypeError(f"Expected a path or an artifact, not {type(path).__name__}.")
        path = path.uri
    path = os.fspath(path)
    entry = look_up(path)
    if entry is None:
        raise FileError(f"{path} does not exist.")
    if file := _file_in(path, names) if entry.is_folder else path:
        return {"": file}
    splits = folders_by_split(list_folder(path))
    if files := {n: file for n, split in splits.items() if (file := _file_in(split.path, names))}:
        return files
    raise FileError(
        f"The folder {path} has no {STATISTICS_FILE}, nor a split's folder with one. "
        "Name the output of a statistics component, or a file of statistics."
    )


def _file_in(folder: str, names: Sequence[str]) -> str | None:
    paths = {entry.name: entry.path for entry in list_folder(folder) if not entry.is_folder}
    return next((paths[name] for name in names if name in paths), None)


def _is_profile(path: str) -> bool:
    """The name alone proves nothing, since pprof's messages are called so too."""
    if path.endswith((".profile", PROFILE_FILE)):
        with open_file(path) as file, explained("read", path):
            return MAGIC.startswith(file.read(len(MAGIC)))
    return FORMAT.recognises(path)


def _load(path: str) -> Profile:
    if _is_profile(path) or path.endswith(PROFILE_FILE):
        return read_profile(path)
    return Profile(stored=_read(path, file_size(path)), origin=path)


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
            raise FileError(
                f"{refusal}, whether bare, TFRecord-wrapped or as text. If it is a profile, its "
                "start is damaged."
            )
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
