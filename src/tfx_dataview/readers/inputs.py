"""What `stats` and `validate` are given: records, or what was computed of them, by split."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.splits import files_of, paths_by_split, warn_of_pooled_splits
from tfx_dataview.readers.artifacts import split_names
from tfx_dataview.readers.read import ReadOptions, Records, profile_of, read, source_of
from tfx_dataview.records.containers.in_memory import TABLE_PATH, is_table
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.profile import Profile, side_by_side
from tfx_dataview.statistics.storage import is_stored_statistics, load_profile, stored_files
from tfx_dataview.statistics.workers import Progress

if TYPE_CHECKING:
    from tfx_dataview.readers.opening import SourceLike

# What `read` takes or returns. Or a profile or statistics, also as a path or an artifact.
DataLike: TypeAlias = "SourceLike | Records | Profile | DatasetFeatureStatisticsList"

UNNAMED = "data"


class _Computed(NamedTuple):
    parts: Sequence[Any]  # Profiles, or where they are stored. They are added up.


class _Unread(NamedTuple):
    source: Any  # What `read` takes or returns.
    files: Sequence[str] = ()
    split: str | None = None
    given: Sequence[str] = ()  # The paths in which the files were found.


@dataclasses.dataclass
class Inputs:
    """Data sets by name, found but not yet read. `progress` is told of each batch that is read."""

    named: dict[str, _Computed | _Unread]
    progress: Progress | None = None
    sources: dict[str, Source] = dataclasses.field(default_factory=dict)  # Of those read so far.

    @classmethod
    def of(cls, data: DataLike | Inputs, split: str | None = None) -> Inputs:
        """Find the splits of `data`, or only the one `split`."""
        if isinstance(data, Inputs):
            return data
        if isinstance(data, DatasetFeatureStatisticsList):
            data = Profile(stored=data)
        kind = getattr(data, "type_name", None)
        if isinstance(data, Profile) or kind == "ExampleStatistics":
            return cls({"": _Computed([data])})
        if isinstance(data, Records):
            source = source_of(data)  # Shards share their files, and tables in memory have none.
            files = [] if source.portion else [p for p in source.paths if p != TABLE_PATH]
            return cls({"": _Unread(data, files, given=files)})
        if kind == "Examples" and hasattr(data, "uri") and split is None:
            return cls({name: _Unread(data, (), name) for name in split_names([data])})
        paths: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            return cls({"": _Unread(data, (), split)})
        return cls.of_paths((("", os.fspath(path)) for path in paths), split)

    @classmethod
    def of_paths(cls, named: Iterable[tuple[str, str]], split: str | None = None) -> Inputs:
        """Group paths by their names. One with no name gives its splits, if it has any."""
        groups: dict[str, list[str]] = {}
        for name, path in named:
            splits = {} if name or split else paths_by_split(path)
            if splits and is_stored_statistics(path):
                splits = {}
            for own, paths in splits.items() or [(name, [path])]:
                groups.setdefault(own, []).extend(paths)
        if "" in groups and UNNAMED in groups:
            raise ArgumentError(f"Paths without a name are called {UNNAMED!r}. Give them another.")
        unnamed = UNNAMED if len(groups) > 1 else ""
        return cls({name or unnamed: _found(paths, split) for name, paths in groups.items()})

    @property
    def data_files(self) -> list[str]:
        return [f for each in self.named.values() if isinstance(each, _Unread) for f in each.files]

    @property
    def given_paths(self) -> list[str]:
        """The paths as they were named: of folders, files or patterns."""
        parts = (e.given if isinstance(e, _Unread) else e.parts for e in self.named.values())
        return [path for own in parts for path in own if isinstance(path, str)]

    @property
    def stored_files(self) -> list[str]:
        """The files of profiles and statistics."""
        computed = (each for each in self.named.values() if isinstance(each, _Computed))
        paths = (part for each in computed for part in each.parts if isinstance(part, str))
        return [file for path in paths for file in stored_files(path)]

    def profile(
        self, options: StatisticsOptions, reading: ReadOptions, checked_by: Sequence[str] | None
    ) -> Profile:
        """Load what is stored, and compute the rest. `checked_by` is as for `compute_profile`."""
        profiles = {}
        for name, each in self.named.items():
            if isinstance(each, _Computed):
                loaded = [p if isinstance(p, Profile) else load_profile(p) for p in each.parts]
                profiles[name] = sum(loaded[1:], loaded[0])
                continue
            records = _opened(each, reading)
            self.sources[name] = source_of(records)
            profiles[name] = profile_of(records, options, checked_by, self.progress)
        return profiles[""] if "" in profiles else side_by_side(profiles)


def _found(paths: list[str], split: str | None) -> _Computed | _Unread:
    stored = [path for path in paths if is_stored_statistics(path)]
    if len(stored) == len(paths):
        return _Computed(list(dict.fromkeys(paths)))
    if stored:
        raise ArgumentError(
            f"{stored[0]} holds statistics, which cannot be added to other files. Leave it out, or "
            f"give each a name to compare them: old={stored[0]} new=PATH."
        )
    files = files_of(paths, split)
    if split is None:
        warn_of_pooled_splits(files, paths)
    return _Unread(files, files, given=paths)


def _opened(unread: _Unread, reading: Mapping[str, Any]) -> Records:
    if isinstance(unread.source, Records):
        return unread.source
    if is_table(unread.source):
        return read(unread.source, columns=reading.get("columns"))
    return read(unread.source, **{**reading, "split": unread.split})
