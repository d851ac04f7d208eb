"""A user's module for Beam's workers. Its source travels with the job, so they need no file."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.filesystem import look_up, read_file, write_atomically
from tfx_dataview.views.modules.blame import describe
from tfx_dataview.views.modules.siblings import Siblings


@dataclasses.dataclass
class UserModule:
    """The file `name`, and the `sources` of it and of the files beside it that it imports.

    Other files of its folder are left out, so that an edit of the model does not import a day anew.
    """

    name: str
    sources: dict[str, bytes]

    @classmethod
    def read(cls, path: str) -> UserModule:
        folder, name = os.path.split(path)
        if not name.endswith(".py") or not look_up(path):
            raise ArgumentError(f"The module file {path} is not a .py file that exists.")
        sources: dict[str, bytes] = {}
        waiting = [name]
        for file in waiting:  # It grows.
            if file not in sources and look_up(os.path.join(folder, file)):
                sources[file] = read_file(os.path.join(folder, file))
                waiting += (f"{module}.py" for module in _imports(sources[file]))
        return cls(name, sources)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return UserModule, (self.name, self.sources)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.name, sorted(self.sources.items()))).encode()).hexdigest()

    def stage(self, pipeline_root: str) -> str:
        """Copy the files to a folder that is named for their content, and return the module's."""
        folder = os.path.join(pipeline_root, "_modules", self.digest)
        for file, source in self.sources.items():
            if not look_up(os.path.join(folder, file)):
                write_atomically(os.path.join(folder, file), source)
        return os.path.join(folder, self.name)

    @functools.cached_property
    def loaded(self) -> ModuleType:
        folder, siblings = self._unpacked
        with self.running(f"Importing {self.name}"):
            return siblings.run(folder / self.name)

    @contextlib.contextmanager
    def running(self, action: str) -> Iterator[None]:
        """Let its code import its siblings, and turn whatever it raises into an ArgumentError."""
        folder, siblings = self._unpacked
        try:
            with siblings.visible():
                yield
        except (Exception, SystemExit) as error:
            cause = describe(error).replace(f"{folder}{os.sep}", "")
            raise ArgumentError(f"{action} failed. {cause}") from error

    @functools.cached_property
    def _unpacked(self) -> tuple[Path, Siblings]:
        folder = Path(tempfile.mkdtemp()).resolve()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        for file, source in self.sources.items():
            (folder / file).write_bytes(source)
        return folder, Siblings(folder)


def _imports(source: bytes) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # Importing it says where.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module
