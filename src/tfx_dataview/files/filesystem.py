"""The one door to file systems, for local paths and URLs. Only a URL imports fsspec."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, cast

from tfx_dataview.errors import DataViewError, FileError, missing_extra
from tfx_dataview.files.names import AnyPath as AnyPath
from tfx_dataview.files.names import identity, plain, scheme_of
from tfx_dataview.files.remote import RemoteFile

# The schemes of object stores, and the extra that brings each one's client.
_STORES = {"gs": "gcs", "gcs": "gcs", "s3": "s3", "s3a": "s3"}
_PIECE_BYTES = 8 << 20


class Entry(NamedTuple):
    """A file or a folder."""

    path: str
    is_folder: bool
    size: int

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]


def is_url(path: AnyPath) -> bool:
    """Tell whether `path` is on another file system than the local disk, such as gs://."""
    return scheme_of(path) is not None


def is_remote(path: AnyPath) -> bool:
    """Tell whether the bytes of `path` come over a network."""
    return scheme_of(path) not in (None, "memory")


def _filesystem_of(path: AnyPath) -> tuple[Any, str]:
    """Return the fsspec file system that holds `path`, and the path within it."""
    import fsspec

    path = os.fspath(path)
    scheme = scheme_of(path)
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        if scheme in _STORES:
            raise missing_extra(f"{_STORES[scheme]}fs", _STORES[scheme]) from error
        raise FileError(f"Cannot open {path}: {error}") from error
    except ValueError as error:
        raise FileError(
            f"Cannot open {path}: fsspec has no file system for {scheme}://. "
            "Check the spelling, or install the package that provides it."
        ) from error
    # fsspec answers from the listings that it keeps, which would hide new and rewritten files.
    options = {"use_listings_cache": False} if scheme in _STORES else {}
    with explained("open", path):
        filesystem, inner = fsspec.core.url_to_fs(path, **options)
    filesystem.invalidate_cache(inner)
    return filesystem, inner


@contextlib.contextmanager
def explained(verb: str, path: AnyPath) -> Iterator[None]:
    """Turn a file system's failure into a FileError that names the path."""
    try:
        yield
    except (DataViewError, MemoryError):
        raise
    except Exception as error:
        # The clients of object stores raise errors of their own, which share no base class.
        if not (isinstance(error, OSError) or is_url(path)):
            raise
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise FileError(f"Cannot {verb} {os.fspath(path)}: {reason}.") from error


def open_file(path: AnyPath) -> IO[bytes]:
    """Open a local path or a URL for reading."""
    with explained("open", path):
        if not is_url(path):
            return open(plain(path), "rb")
        filesystem, inner = _filesystem_of(path)
        if scheme_of(path) not in _STORES:
            return filesystem.open(inner, "rb")
        return cast(IO[bytes], RemoteFile(filesystem, inner, os.fspath(path)))


def read_file(path: AnyPath) -> bytes:
    """Return the contents of a file that fits in memory."""
    return b"".join(read_in_pieces(path))


def read_in_pieces(path: AnyPath) -> Iterator[bytes]:
    """Yield the contents of a file of any size."""
    with open_file(path) as file, explained("read", path):
        yield from iter(lambda: file.read(_PIECE_BYTES), b"")


def copy_file(source: AnyPath, target: AnyPath) -> None:
    """Copy a file whole or not at all. Only a large one may need a temporary file."""
    pieces = read_in_pieces(source)
    first, second = next(pieces, b""), next(pieces, b"")
    if not second:
        write_atomically(target, first)
        return
    with writing_atomically(target) as file:
        file.writelines(itertools.chain([first, second], pieces))


def rename(source: AnyPath, target: AnyPath) -> None:
    """Give a local file or folder another name on the same disk, in one step."""
    with explained("move", source):
        os.rename(plain(source), plain(target))


def write_atomically(path: AnyPath, data: bytes) -> None:
    """Write a file whole or not at all, and make its folder if need be."""
    if is_url(path):
        with explained("write", path):
            _upload(path, lambda filesystem, inner: filesystem.pipe_file(inner, data))
    else:
        with writing_atomically(path) as file:
            file.write(data)


@contextlib.contextmanager
def writing_atomically(path: AnyPath) -> Iterator[IO[bytes]]:
    """As `write_atomically`, piece by piece. What is meant for a URL waits in a temporary file."""
    if is_url(path):
        with tempfile.NamedTemporaryFile() as file:
            with explained("write", file.name):
                yield file.file
                file.flush()
            with explained("write", path):
                _upload(path, lambda filesystem, inner: filesystem.put_file(file.name, inner))
        return
    # A rename would replace /dev/stdout or a pipe.
    is_special = os.path.exists(local := plain(path)) and not os.path.isfile(local)
    with (
        explained("write", path),
        open(local, "wb") if is_special else _replacing(identity(path)) as opened,
    ):
        yield opened


def _upload(url: AnyPath, send: Callable[[Any, str], object]) -> None:
    """An object store has no folders, and shows an object once its upload is complete."""
    filesystem, inner = _filesystem_of(url)
    try:
        send(filesystem, inner)
    except FileNotFoundError as error:
        # `makedirs` would create a bucket whose name is mistyped.
        top = inner[: inner.find("/", 1)]
        if scheme_of(url) in _STORES or not filesystem.exists(top):
            raise FileError(
                f"Cannot write {os.fspath(url)}: the bucket or top folder {top} does not exist. "
                "Check its name, or create it."
            ) from error
        filesystem.makedirs(inner.rpartition("/")[0], exist_ok=True)
        send(filesystem, inner)


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)


def remove(path: AnyPath) -> None:
    """Remove a file, or a folder with all that it holds. It need not exist."""
    with explained("remove", path), contextlib.suppress(FileNotFoundError):
        if scheme_of(path) in _STORES:
            # One by one, since `rm` takes a name with brackets for a pattern.
            filesystem, inner = _filesystem_of(path)
            entry = look_up(path)
            if entry and not entry.is_folder:
                filesystem.rm_file(inner)
            elif entry:
                for child in list_folder(path):
                    remove(child.path)
                _remove_marker(path)
        elif is_url(path):
            filesystem, inner = _filesystem_of(path)
            filesystem.rm(inner, recursive=True)
        elif os.path.isdir(plain(path)):
            shutil.rmtree(plain(path))
        else:
            os.unlink(plain(path))


def remove_markers(folder: AnyPath) -> None:
    """Remove the empty `name/` objects that stand for a store's folder and for those under it."""
    entry = look_up(folder) if scheme_of(folder) in _STORES else None
    if entry and entry.is_folder:
        for child in list_folder(folder):
            if child.is_folder:
                remove_markers(child.path)
        _remove_marker(folder)


def _remove_marker(folder: AnyPath) -> None:
    filesystem, inner = _filesystem_of(folder)
    with explained("remove", folder), contextlib.suppress(FileNotFoundError):
        filesystem.rm_file(f"{inner.rstrip('/')}/")


def look_up(path: AnyPath) -> Entry | None:
    """Return what is at `path`, or None if nothing is."""
    path = os.fspath(path)
    with explained("open", path):
        try:
            if is_url(path):
                filesystem, inner = _filesystem_of(path)
                return _remote_entry(path, filesystem.info(inner))
            status = os.stat(plain(path))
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
            with os.scandir(plain(folder) or ".") as found:
                return sorted(_local_entry(folder, item) for item in found)
        filesystem, inner = _filesystem_of(folder)
        listed = {item["name"].rstrip("/"): item for item in filesystem.ls(inner, detail=True)}
        listed.pop(inner.rstrip("/"), None)  # The marker object that stands for the folder.
        return sorted(
            _remote_entry(os.path.join(folder, name.rpartition("/")[2]), item)
            for name, item in listed.items()
        )


def list_files(folder: AnyPath) -> list[str]:
    """Return the sorted names, relative to `folder`, of all files under it. It need not exist."""
    names = []
    found = look_up(folder)
    if found and not found.is_folder:
        raise FileError(f"{found.path} is a file, not a folder.")
    for entry in list_folder(folder) if found else []:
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
