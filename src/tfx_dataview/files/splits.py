"""Folders of splits: an Examples artifact's Split-NAME folders, or the shards of TFDS."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence

from tfx_dataview.errors import ArgumentError, DataViewWarning
from tfx_dataview.files.contents import PARQUET, inspect_file
from tfx_dataview.files.filesystem import Entry
from tfx_dataview.files.finding import (
    Files,
    children_of,
    find_files,
    names_in,
    warn_of_absent_shards,
)
from tfx_dataview.files.partitions import through_partitions
from tfx_dataview.files.side_files import sort_out

_PREFIX = "Split-"
_TFDS_SHARD = re.compile(r".+-(\w+)\.(?:tfrecord|parquet)-\d+-of-\d+")


def folders_by_split(children: Sequence[Entry]) -> dict[str, Entry]:
    """Return the folders among `children` by their name without "Split-".

    `train` comes first, since reports compare the other data sets with the first.
    """
    named = {child.name.removeprefix(_PREFIX): child for child in children if child.is_folder}
    return dict(sorted(named.items(), key=lambda split: split[0] != "train"))


def splits_in(path: str) -> dict[str, str]:
    """Return each split's folder, or nothing if `path` is something else."""
    children = children_of(path)
    splits = folders_by_split([child for child in children if child.name.startswith(_PREFIX)])
    # With data files of its own, the folder is a data set, and its splits are named as skipped.
    if not splits or sort_out(children)[0]:
        return {}
    return {name: folder.path for name, folder in splits.items()}


def paths_by_split(path: str) -> dict[str, list[str]]:
    """Return each split's folder, or its shards where they are named as TFDS names them."""
    if splits := splits_in(path):
        return {name: [folder] for name, folder in splits.items()}
    children = children_of(path)
    names = [child.name for child in children]
    found = {match[1] for match in map(_TFDS_SHARD.fullmatch, names) if match}
    if len(found) < 2 or not ("train" in found or "dataset_info.json" in names):
        return {}
    shards: dict[str, list[str]] = {}
    for entry in sort_out(children)[0]:
        if not (match := _TFDS_SHARD.fullmatch(entry.name)):
            return {}
        shards.setdefault(match[1], []).append(entry.path)
    warn_of_absent_shards(path, children)
    return dict(sorted(shards.items(), key=lambda split: split[0] != "train"))


def files_of(source: Files, split: str | None = None, *, warns: bool = False) -> list[str]:
    """As `find_files`, where a folder of splits means the one `split`, or else all of them."""
    paths: list[str] = []
    for name in names_in(source):
        splits = paths_by_split(name)
        if split is not None and split not in splits:
            has = f"the splits {list(splits)}" if splits else "no splits. Leave out split"
            raise ArgumentError(f"There is no split {split!r}: {name} has {has}.")
        if warns and split is None and len(splits) > 1:
            message = f"Reading the splits {list(splits)} of {name} as one. Pick one with split=."
            warnings.warn(message, DataViewWarning, stacklevel=2)
        chosen = (path for each in splits if split in (None, each) for path in splits[each])
        paths += chosen if splits else [name]
    return find_files(paths)


def holds_data(folder: str) -> bool:
    """Tell whether a folder has files that may be records, itself or in its partitions."""
    data = sort_out(through_partitions(children_of(folder)))[0]
    return any(entry.size and inspect_file(entry.path).foreign in (None, PARQUET) for entry in data)
