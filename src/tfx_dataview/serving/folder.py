"""Reads a serving folder: its versions, which one is served, and those that have left it.

FOLDER/N/                      Version N. TF Serving takes the highest number.
FOLDER/.dataview/N.json        A copy of its manifest, which outlives it.
FOLDER/.dataview/N/            Its files, once it is rolled back.
FOLDER/.dataview/N.unfinished  It is being written or removed, or was when a task was killed.
"""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Literal

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import AnyPath, Entry, list_folder, look_up
from tfx_dataview.serving.manifest import (
    MANIFEST_FILE,
    DamagedManifestError,
    Manifest,
    NewerFormatError,
    read_manifest,
)
from tfx_dataview.serving.model_files import has_graph, is_a_model

HISTORY = ".dataview"

State = Literal["served", "earlier", "unfinished", "rolled back", "removed"]


class ServingFolder:
    """A folder as it was when this was made. It need not exist."""

    def __init__(self, path: AnyPath) -> None:
        self.path = os.fspath(path)
        self.history = os.path.join(self.path, HISTORY)
        entries = _entries(self.path)
        self.present = {entry.name for entry in entries if entry.is_folder}
        self.remembered = {entry.name for entry in _entries(self.history)}
        names = {entry.name for entry in entries} | {n.partition(".")[0] for n in self.remembered}
        numbered = sorted(filter(re.compile("[0-9]+").fullmatch, names), key=lambda n: (int(n), n))
        self.highest = int(numbered[-1]) if numbered else 0
        self._numbered = [Version(self, name) for name in numbered]

    @property
    def versions(self) -> list[Version]:
        """Those that are here and those that were, the lowest first."""
        return [each for each in self._numbered if each.is_present or each.is_recorded]

    @property
    def interrupted(self) -> list[Version]:
        return [each for each in self._numbered if each.is_marked]

    @cached_property
    def served(self) -> Version | None:
        """The highest whole version. A running server keeps it while a higher one fails to load."""
        return next((each for each in reversed(self._numbered) if each.is_whole), None)


class Version:
    """One numbered model. Its files are read only when they are needed."""

    def __init__(self, folder: ServingFolder, name: str) -> None:
        self._folder, self.name, self.number = folder, name, int(name)
        self.path = os.path.join(folder.path, name)
        self.kept = os.path.join(folder.history, name)
        self.record, self.marker = f"{self.kept}.json", f"{self.kept}.unfinished"
        self.is_present = name in folder.present
        self.is_kept = name in folder.remembered
        self.is_recorded = f"{name}.json" in folder.remembered
        self.is_marked = f"{name}.unfinished" in folder.remembered

    @cached_property
    def is_whole(self) -> bool:
        return self.is_present and (has_graph if self.is_marked else is_a_model)(self.path)

    @property
    def state(self) -> State:
        if self.is_whole:
            return "served" if self is self._folder.served else "earlier"
        if self.is_present:
            return "unfinished"
        return "rolled back" if self.is_kept else "removed"

    @cached_property
    def own_manifest(self) -> str | None:
        """The manifest's path within the version, if it has one."""
        path = os.path.join(self.path, MANIFEST_FILE)
        return path if self.is_whole and look_up(path) else None

    @property
    def manifest(self) -> Manifest | None:
        """None if it has none, or if there is a `problem`."""
        return self._read if isinstance(self._read, Manifest) else None

    @property
    def problem(self) -> FileError | None:
        """Why no copy of its manifest can be read."""
        return self._read if isinstance(self._read, FileError) else None

    @cached_property
    def _read(self) -> Manifest | FileError | None:
        damage = None
        for path in filter(None, [self.own_manifest, self.record if self.is_recorded else None]):
            try:
                return read_manifest(path)
            except NewerFormatError as error:
                return error
            except DamagedManifestError as error:
                damage = damage or error
        return damage


def _entries(folder: str) -> list[Entry]:
    found = look_up(folder)
    if found and not found.is_folder:
        raise FileError(f"{folder} is a file. A serving folder holds a folder for each version.")
    return list_folder(folder) if found else []
