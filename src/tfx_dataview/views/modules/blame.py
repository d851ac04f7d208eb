"""Turns an exception from a user's code into a message that points to the user's line."""

from __future__ import annotations

import functools
import site
import sysconfig
import traceback
from pathlib import Path


@functools.cache
def library_folders() -> tuple[Path, ...]:
    """Return the folders of the standard library and of installed packages."""
    paths = sysconfig.get_paths()
    folders = [paths[key] for key in ("stdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return tuple(Path(folder).resolve() for folder in folders)


def is_library_file(file: str) -> bool:
    """Tell whether `file` belongs to Python, an installed package or this package."""
    path = Path(file).resolve()
    ours = Path(__file__).resolve().parents[2]
    return any(path.is_relative_to(folder) for folder in (*library_folders(), ours))


def describe(error: BaseException) -> str:
    """Return the type and text of `error`, and the innermost line of user code behind it."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename:
        return _at(f"SyntaxError: {error.msg}", error.filename, error.lineno, error.text)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        generated = frame.filename.startswith("<") or "__autograph_generated" in frame.filename
        compiled = frame.filename.endswith((".pyx", ".pxi", ".pxd"))  # Its path is relative.
        if not (generated or compiled or is_library_file(frame.filename)):
            return _at(text, frame.filename, frame.lineno, frame.line)
    return text


def _at(text: str, file: str, number: int | None, line: str | None) -> str:
    return f'{text}\n  File "{file}", line {number}\n    {(line or "").strip()}'.rstrip()
