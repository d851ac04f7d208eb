"""Folders that are laid out like an Examples artifact, with a Split-NAME folder for each split."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tfx_dataview.files.filesystem import list_folder, look_up
from tfx_dataview.files.finding import find_files
from tfx_dataview.files.side_files import sort_out

_PREFIX = "Split-"


def splits_in(path: str) -> dict[str, str]:
    """Return each split's folder, with `train` first, or nothing if `path` is something else."""
    entry = look_up(os.path.expanduser(path))
    children = list_folder(entry.path) if entry and entry.is_folder else []
    splits = {
        child.name.removeprefix(_PREFIX): child.path
        for child in children
        if child.is_folder and child.name.startswith(_PREFIX)
    }
    # With data files of its own, the folder is a data set, and its splits are named as skipped.
    if not splits or sort_out(children)[0]:
        return {}
    return dict(sorted(splits.items(), key=lambda split: split[0] != "train"))


def files_of(paths: Sequence[str]) -> list[str]:
    """Return the data files of `paths`, where a folder of splits means all of them."""
    return find_files([each for path in paths for each in splits_in(path).values() or [path]])
