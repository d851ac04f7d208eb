"""What features are called."""

from __future__ import annotations

import re
from collections.abc import Container

from tfx_dataview.records.columns import FeaturePath

_STEP = re.compile(r"[.\[]")
_SECONDS = ".seconds"


def names_of(path: FeaturePath) -> tuple[str, str]:
    """Return what options may call a feature: with and without the likes of ##SEQUENCE##."""
    marked = len(path) > 1 and path[0].startswith("##")
    return ".".join(path), ".".join(path[marked:])


def is_named(path: FeaturePath, names: Container[str]) -> bool:
    return bool(names) and any(name in names for name in names_of(path))


def holders_of(path: FeaturePath) -> set[str]:
    """Return the messages and maps that a flat name lies in: `a` and `a.m` for `a.m[key]`."""
    return {path[0][: step.start()] for step in _STEP.finditer(path[0])}


def profile_name(path: FeaturePath, is_timestamp: bool) -> str:
    """Return a feature's one name, whether it came by a message type, a view or a table."""
    name = ".".join(path)
    return name.removesuffix(_SECONDS) if is_timestamp else name


def nanos_of(path: FeaturePath) -> FeaturePath:
    """Return the path of the nanoseconds that go with the seconds of a Timestamp."""
    return (*path[:-1], path[-1].removesuffix(_SECONDS) + ".nanos")
