"""Moves a finished view to its place, whole or not at all."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

import fsspec

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import open_file, write_atomically
from tfx_dataview.views.manifest import (
    GRAPH_FILE,
    Folder,
    Manifest,
    list_files,
    read_manifest,
    view_file,
)


def publish(staged: Path, folder: Folder) -> Manifest:
    """Copy the view in `staged` to `folder`, and return the manifest that is there afterwards."""
    manifest = read_manifest(staged)
    assert manifest is not None
    if present := list_files(folder):
        # A step that is run again finds its own work, which others may be reading by now.
        earlier = read_manifest(folder) if GRAPH_FILE in present else None
        if earlier and earlier.fingerprint == manifest.fingerprint:
            return earlier
        raise FileError(
            f"{folder} is not empty. Save the view to a new folder, or remove this one."
        )
    system, root = fsspec.core.url_to_fs(os.fspath(folder))
    existed = system.exists(root)
    try:
        copy_view(staged, folder)
    except BaseException:
        with contextlib.suppress(OSError):
            for name in {name.partition("/")[0] for name in list_files(staged)}:
                if system.exists(f"{root}/{name}"):
                    system.rm(f"{root}/{name}", recursive=True)
            if not existed:
                system.rmdir(root)
        raise
    return manifest


def copy_view(source: Folder, target: Folder) -> None:
    """Copy a view. The graph goes last, because no loader accepts a folder without it."""
    for name in sorted(list_files(source), key=lambda name: name == GRAPH_FILE):
        with open_file(view_file(source, name)) as file:
            write_atomically(view_file(target, name), file.read())
