"""Which file a name means, however it is spelled."""

from __future__ import annotations

import os
import re

AnyPath = str | os.PathLike[str]

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_LOCAL = re.compile(r"\A(file|local)://(localhost(?=/))?")
_SAME_STORE = {"gcs": "gs", "s3a": "s3"}


def plain(path: AnyPath) -> str:
    """Return a local name without `file://` and `~`, and any other URL as it is."""
    return os.path.expanduser(_LOCAL.sub("", os.fspath(path)))


def scheme_of(path: AnyPath) -> str | None:
    """Return the scheme of a URL, such as "gs", or None for a name on the local disk."""
    match = _SCHEME.match(plain(path))
    return match and match[1]


def identity(path: AnyPath) -> str:
    """Return the one name of a file or folder, which need not exist. It works from any folder."""
    scheme = scheme_of(path)
    if scheme is None:
        return os.path.realpath(plain(path))
    return f"{_SAME_STORE.get(scheme, scheme)}://{os.fspath(path).partition('://')[2].rstrip('/')}"
