"""The one door to file systems, for local paths and URLs. Only a URL imports fsspec."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from tfx_dataview.errors import DataViewError, FileError, missing_extra

AnyPath = str | os.PathLike[str]

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_EXTRAS = {"gs": "gcs", "gcs": "gcs", "s3": "s3", "s3a": "s3"}


class Entry(NamedTuple):
    """A file or a folder."""

    path: str
    is_folder: bool
    size: int

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]


def is_url(path: AnyPath) -> bool:
    """Tell whether `path` starts with a scheme, such as gs://."""
    return _SCHEME.match(os.fspath(path)) is not None


def filesystem_of(path: AnyPath) -> tuple[Any, str]:
    """Return the fsspec file system that holds `path`, and the path within it."""
    import fsspec

    path = os.fspath(path)
    match = _SCHEME.match(path)
    scheme = match[1] if match else "file"
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        if scheme in _EXTRAS:
            raise missing_extra(f"{_EXTRAS[scheme]}fs", _EXTRAS[scheme]) from error
        raise FileError(f"Cannot open {path}: {error}") from error
    except ValueError as error:
        raise FileError(
            f"Cannot open {path}: fsspec has no file system for {scheme}://. "
            "Check the spelling, or install the package that provides it."
        ) from error
    with explained("open", path):
        return fsspec.core.url_to_fs(path)


@contextlib.contextmanager
def explained(verb: str, path: AnyPath) -> Iterator[None]:
    """Turn a file system's failure into a FileError that names the path."""
    # The clients of object stores raise errors of their own, which share no base class.
    expected = Exception if is_url(path) else OSError
    try:
        yield
    except (DataViewError, MemoryError):
        raise
    except expected as error:
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise FileError(f"Cannot {verb} {os.fspath(path)}: {reason}.") from error


def open_file(path: AnyPath, mode: str = "rb") -> IO[Any]:
    """Open a local path or a URL."""
    with explained("open", path):
        if not is_url(path):
            return open(path, mode)
        filesystem, inner = filesystem_of(path)
        return filesystem.open(inner, mode)


def copy_file(source: AnyPath, target: AnyPath) -> None:
    """Copy a file that fits in memory, whole or not at all."""
    with open_file(source) as file, explained("read", source):
        data = file.read()
    write_atomically(target, data)


def write_atomically(path: AnyPath, data: bytes) -> None:
    """Write a file whole or not at all, and make its folder if need be."""
    with explained("write", path):
        if is_url(path):
            filesystem, inner = filesystem_of(path)
            # An object store has no folders, and shows an object once its upload is complete.
            with contextlib.suppress(OSError):
                if not filesystem.exists(filesystem._parent(inner)):
                    filesystem.makedirs(filesystem._parent(inner), exist_ok=True)
            filesystem.pipe_file(inner, data)
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as file:  # A rename would replace /dev/stdout or a pipe.
                file.write(data)
        else:
            _replace(os.path.realpath(path), data)


def _replace(path: str, data: bytes) -> None:
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)


def remove(path: AnyPath) -> None:
    """Remove a file, or a folder with all that it holds. It need not exist."""
    with explained("remove", path), contextlib.suppress(FileNotFoundError):
        if is_url(path):
            filesystem, inner = filesystem_of(path)
            filesystem.rm(inner, recursive=True)
        elif os.path.isdir(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)


def look_up(path: AnyPath) -> Entry | None:
    """Return what is at `path`, or None if nothing is."""
    path = os.fspath(path)
    with explained("open", path):
        try:
            if is_url(path):
                filesystem, inner = filesystem_of(path)
                return _remote_entry(path, filesystem.info(inner))
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
    if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        raise FileError(f"{path} is a pipe or a device. Save its contents to a file first.")
    return Entry(path, stat.S_ISDIR(status.st_mode), status.st_size)


def file_size(path: AnyPath) -> int:
    """Return the size of a file in bytes."""
    entry = look_up(path)
    if entry is None:
        raise FileError(f"{os.fspath(path)} does not exist.")
    if entry.size < 0:
        raise FileError(
            f"The size of {entry.path} is unknown, so a cut could go unnoticed. Copy it first."
        )
    return entry.size


def list_folder(folder: AnyPath) -> list[Entry]:
    """Return what is directly in `folder`, sorted. "" is the current folder."""
    folder = os.fspath(folder)
    with explained("list", folder):
        if not is_url(folder):
            with os.scandir(folder or ".") as found:
                return sorted(_local_entry(folder, item) for item in found)
        filesystem, inner = filesystem_of(folder)
        filesystem.invalidate_cache(inner)  # fsspec keeps listings, which would hide new shards.
        listed = {item["name"].rstrip("/"): item for item in filesystem.ls(inner, detail=True)}
        listed.pop(inner.rstrip("/"), None)  # The marker object that stands for the folder.
        return sorted(
            _remote_entry(os.path.join(folder, name.rpartition("/")[2]), item)
            for name, item in listed.items()
        )


def list_files(folder: AnyPath) -> list[str]:
    """Return the sorted names, relative to `folder`, of all files under it. It need not exist."""
    names = []
    for entry in list_folder(folder) if look_up(folder) else []:
        if entry.is_folder:
            names += [f"{entry.name}/{name}" for name in list_files(entry.path)]
        else:
            names.append(entry.name)
    return sorted(names)


def _local_entry(folder: str, item: os.DirEntry[str]) -> Entry:
    # A broken link gets a size, so that it is not passed over as an empty shard.
    size = item.stat().st_size if item.is_file() else -1
    return Entry(os.path.join(folder, item.name), item.is_dir(), size)


def _remote_entry(path: str, details: dict[str, Any]) -> Entry:
    size = details.get("size")
    return Entry(path, details["type"] == "directory", -1 if size is None else size)
