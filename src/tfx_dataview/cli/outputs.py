"""What commands share in writing their results."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from tfx_dataview.errors import ArgumentError, FileError
from tfx_dataview.files.names import identity, plain

if TYPE_CHECKING:
    from rich.console import Console

    from tfx_dataview.readers.inputs import Inputs

_WIDTH_IN_A_PIPE = 120


def check(outputs: Mapping[str, str | None], read: Iterable[str]) -> None:
    """Refuse now what would lose data, or would fail only after all the work."""
    from tfx_dataview.files.filesystem import is_url

    taken = {identity(path): "is read by this command" for path in read}
    for option, path in outputs.items():
        if path is None:
            continue
        if use := taken.get(identity(path)):
            raise ArgumentError(f"{option} would overwrite {path}, which {use}. Name another file.")
        taken[identity(path)] = f"{option} writes"
        if not path or path.endswith("/") or os.path.isdir(plain(path)):
            raise FileError(f"{option} needs the name of a file, and {path or '.'} is a folder.")
        if not is_url(path) and not os.path.exists(plain(path)):
            _check_folder_of(path)


def check_folder(args: argparse.Namespace, targets: Collection[str], read: Iterable[str]) -> None:
    """As `check`, for the files of the folder --out. They must be new, unless --overwrite."""
    from tfx_dataview.files.filesystem import is_url, look_up

    if identity(args.out) in map(identity, args.paths):
        raise ArgumentError(f"{args.out} is read by this command. Give --out another folder.")
    taken = set(map(identity, read))
    for path in targets:
        if identity(path) in taken:
            raise ArgumentError(
                f"--out would overwrite {path}, which is read by this command. Name another folder."
            )
        if (found := look_up(path)) and found.is_folder:
            raise FileError(f"Cannot write {path}: it is a folder. Give --out another folder.")
        if found and not args.overwrite:
            raise FileError(f"{path} exists. Give --out another folder, or pass --overwrite.")
        if not is_url(path):
            _check_folder_of(path)


def files_read(args: argparse.Namespace, inputs: Iterable[Inputs]) -> list[str]:
    """Return the files of a command's data, stored statistics, view and definitions."""
    given = (file for each in inputs for file in (*each.data_files, *each.stored_files))
    return [*filter(None, [args.schema]), *definitions_read(args), *given]


def definitions_read(args: argparse.Namespace) -> list[str]:
    """Return the files that the decoding options name."""
    from tfx_dataview.files.filesystem import list_files

    read = [*filter(None, (args.descriptor_set, args.module_file))]
    return read + [f"{args.view}/{name}" for name in (list_files(args.view) if args.view else ())]


def _check_folder_of(path: str) -> None:
    folder = os.path.dirname(identity(path))
    while not os.path.exists(folder):  # Those that are absent will be made.
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(f"Cannot write {path}: {folder} is not a folder that you can write to.")


def title_of(paths: Sequence[str]) -> str:
    """Only the last step of each path, since a report travels and a home folder is private."""
    names = list(dict.fromkeys(os.path.basename(os.path.abspath(plain(path))) for path in paths))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def console() -> Console:
    from rich.console import Console

    has_width = sys.stdout.isatty() or "COLUMNS" in os.environ
    return Console(width=None if has_width else _WIDTH_IN_A_PIPE, highlight=False)
