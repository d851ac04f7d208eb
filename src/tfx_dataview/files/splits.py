"""Folders of splits: an Examples artifact's Split-NAME folders, or files named for their splits."""

from __future__ import annotations

import os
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
from tfx_dataview.files.split_names import may_have_splits, split_words, splits_of_files
from tfx_dataview.files.table_logs import logged_table
from tfx_dataview.wording import argument

_PREFIX = "Split-"
_SPLIT = argument("split")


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


def paths_by_split(path: str, least: int = 2) -> dict[str, list[str]]:
    """Return each split's folder, or else its files if their names give `least` splits or more."""
    if splits := splits_in(path):
        return {name: [folder] for name, folder in splits.items()}
    children = children_of(path)
    named = splits_of_files(sort_out(children)[0], children) if may_have_splits(children) else {}
    files: dict[str, list[str]] = {}
    for entry, split in named.items():
        files.setdefault(split or "", []).append(entry.path)
    strays = files.pop("", [])
    if len(files) < least or logged_table([path]):
        return {}
    if strays:
        message = f"{path} has the splits {list(files)}, but {strays[0]} is in none of them, so "
        warnings.warn(f"{message}the folder is read as one. Move that out.", DataViewWarning, 2)
        return {}
    warn_of_absent_shards(path, children)
    return dict(sorted(files.items(), key=lambda split: split[0] != "train"))


def files_of(source: Files, split: str | None = None, *, warns: bool = False) -> list[str]:
    """As `find_files`, where a folder of splits means the one `split`, or else all of them."""
    paths: list[str] = []
    for name in names_in(source):
        splits = paths_by_split(name, least=2 if split is None else 1)
        if split is not None and split not in splits:
            has = f"the splits {list(splits)}" if splits else "no splits. Leave out " + _SPLIT
            raise ArgumentError(f"There is no split {split!r}: {name} has " + has + ".")
        if warns and split is None and len(splits) > 1:
            message = f"Reading the splits {list(splits)} of {name} as one. Pick one with "
            warnings.warn(message + argument("split", text="split=") + ".", DataViewWarning, 2)
        chosen = (path for each in splits if split in (None, each) for path in splits[each])
        paths += chosen if splits else [name]
    files = find_files(paths)
    if warns:
        warn_of_pooled_splits(files, paths)
    return files


def warn_of_pooled_splits(files: Sequence[str], given: Sequence[str]) -> None:
    """Say so if a folder or a pattern gave files, or their folders, named for different splits."""
    found = set(files).difference(given)
    folders = set(map(os.path.dirname, found)).difference(path.rstrip("/") for path in given)
    words = max((split_words(map(os.path.basename, each)) for each in (found, folders)), key=len)
    if len(words) > 1:
        warnings.warn(
            f"Files that are named for the splits {words} are read as one data set, such as "
            f"{min(found)}. To keep them apart, give a pattern for each.",
            DataViewWarning,
            stacklevel=2,
        )


def holds_data(folder: str) -> bool:
    """Tell whether a folder has files that may be records, itself or in its partitions."""
    data = sort_out(through_partitions(children_of(folder)))[0]
    return any(entry.size and inspect_file(entry.path).foreign in (None, PARQUET) for entry in data)
