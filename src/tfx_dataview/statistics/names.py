"""What features are called."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator

from tfx_dataview.records.columns import FeaturePath, Scattered

_STEP = re.compile(r"[.\[]")
_SECONDS = ".seconds"


def names_of(path: FeaturePath) -> tuple[str, str]:
    """Return what options may call a feature: with and without the likes of ##SEQUENCE##."""
    marked = len(path) > 1 and path[0].startswith("##")
    return ".".join(path), ".".join(path[marked:])


def is_named(path: FeaturePath, names: Container[str], is_timestamp: bool = False) -> bool:
    """Tell whether a feature is among `names`. The seconds of a Timestamp also go by its name."""
    return bool(names) and any(
        name in names or profile_name((name,), is_timestamp) in names for name in names_of(path)
    )


def called(columns: Iterable[Scattered], name: str) -> Iterator[Scattered]:
    """Yield the columns that an option means by `name`."""
    return (each for each in columns if is_named(each.path, [name], each.declared.is_timestamp))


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
