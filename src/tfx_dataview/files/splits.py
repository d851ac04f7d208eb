"""Folders that are laid out like an Examples artifact, with a Split-NAME folder for each split."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tfx_dataview.files.filesystem import Entry
from tfx_dataview.files.finding import children_of, find_files
from tfx_dataview.files.side_files import sort_out

_PREFIX = "Split-"


def folders_by_split(children: Sequence[Entry]) -> dict[str, Entry]:
    """Return the folders among `children` by their name without "Split-".

    `train` comes first, since reports compare the other data sets with the first.
    """
    named = {child.name.removeprefix(_PREFIX): child for child in children if child.is_folder}
    return dict(sorted(named.items(), key=lambda split: split[0] != "train"))


def splits_in(path: str) -> dict[str, str]:
    """Return each split's folder, or nothing if `path` is something else."""
    children = children_of(os.path.expanduser(path))
    splits = folders_by_split([child for child in children if child.name.startswith(_PREFIX)])
    # With data files of its own, the folder is a data set, and its splits are named as skipped.
    if not splits or sort_out(children)[0]:
        return {}
    return {name: folder.path for name, folder in splits.items()}


def files_of(paths: Sequence[str]) -> list[str]:
    """Return the data files of `paths`, where a folder of splits means all of them."""
    return find_files([each for path in paths for each in splits_in(path).values() or [path]])
