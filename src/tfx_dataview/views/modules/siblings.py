"""Imports a module file and its siblings afresh, without leaving them in the process."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from tfx_dataview.views.modules.blame import is_library_file, library_folders

_PACKAGE = __name__.partition(".")[0]
_one_at_a_time = threading.RLock()


class _FromSource(SourceFileLoader):
    """Ignores .pyc files, which miss an edit that keeps the size and falls in the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class Siblings:
    """The modules loaded from one folder. They are importable only within `visible()`."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._outer_path: list[str] = []
        self._names: set[str] = set()
        self.modules: dict[str, ModuleType] = {}

    @contextlib.contextmanager
    def visible(self) -> Iterator[None]:
        with _one_at_a_time:
            if self in sys.meta_path:
                yield
                return
            self._outer_path = list(sys.path)
            hidden = {name: sys.modules.pop(name) for name in self._shadowed()}
            sys.modules.update(self.modules)
            sys.path.insert(0, self._folder)
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            importlib.invalidate_caches()
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                sys.path[:] = self._outer_path
                self.modules = {n: sys.modules.pop(n) for n in self._names if n in sys.modules}
                sys.modules.update(hidden)

    def run(self, file: Path) -> ModuleType:
        """Execute `file` as a module, under its own name unless a library has that."""
        name = file.stem
        if name in sys.modules or not name.isidentifier():
            name = "tfx_dataview_user_module"
        spec = importlib.util.spec_from_file_location(
            name, file, loader=_FromSource(name, str(file))
        )
        assert spec is not None and spec.loader is not None
        self._names.add(name)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Claim, for the import system, a module in the folder or in one that the user adds."""
        top = name.partition(".")[0]
        if top == _PACKAGE or (top != name and top not in self._names):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or (top == name and not self._is_in_user_folder(spec)):
            return None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FromSource(name, spec.loader.path)
        elif spec.origin is not None:
            return None  # An extension module cannot be loaded twice.
        self._names.add(name)
        return spec

    def _is_in_user_folder(self, spec: ModuleSpec) -> bool:
        added = {self._folder, *(set(sys.path) - set(self._outer_path))}
        folders = {Path(folder).resolve() for folder in added}
        # Libraries extend sys.path too, with folders of their own.
        folders = {f for f in folders if f == Path(self._folder) or not is_library_file(str(f))}
        places = spec.submodule_search_locations or [spec.origin or ""]
        parents = {Path(place).parent.resolve() for place in places}
        return bool(parents & folders - set(library_folders()))

    def _shadowed(self) -> list[str]:
        """Return the user's modules, imported earlier, that the folder has files for."""
        tops = set(self.modules)
        for entry in os.listdir(self._folder):
            name = entry.removesuffix(".py")
            module = sys.modules.get(name)
            if module is None or name in ("__main__", _PACKAGE):
                continue
            path = Path(self._folder, entry)
            file = getattr(module, "__file__", None)
            if file is None:
                if str(path) in getattr(module, "__path__", ()):
                    tops.add(name)
            elif (name != entry or (path / "__init__.py").exists()) and not is_library_file(file):
                tops.add(name)
        return [name for name in list(sys.modules) if name.partition(".")[0] in tops]
