"""Moves a finished view to its place, whole or not at all."""

from __future__ import annotations

import contextlib
from pathlib import Path

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import copy_file, list_files, list_folder, look_up, remove
from tfx_dataview.views.manifest import GRAPH_FILE, Folder, Manifest, read_manifest, view_file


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
    existed = look_up(folder)
    try:
        copy_view(staged, folder)
    except BaseException:
        with contextlib.suppress(FileError):
            for entry in list_folder(staged):
                remove(view_file(folder, entry.name))
            if not existed:
                remove(folder)
        raise
    return manifest


def copy_view(source: Folder, target: Folder) -> None:
    """Copy a view. The graph goes last, because no loader accepts a folder without it."""
    for name in sorted(list_files(source), key=lambda name: name == GRAPH_FILE):
        copy_file(view_file(source, name), view_file(target, name))
