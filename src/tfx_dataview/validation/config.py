"""What a user has decided: features to ignore, thresholds, and changes that are accepted."""

from __future__ import annotations

import dataclasses
import datetime
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tfx_dataview.errors import ArgumentError, ArgumentTypeError, FileError, did_you_mean
from tfx_dataview.escaping import printable
from tfx_dataview.files.filesystem import open_file
from tfx_dataview.statistics.figures import Path
from tfx_dataview.statistics.names import names_of
from tfx_dataview.validation.findings import KINDS, Finding
from tfx_dataview.validation.periods import as_date

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ConfigSource = Mapping[str, Any] | str | os.PathLike[str] | None

_OF_PRESENCE = ("more-missing", "empty-lists", "non-finite", "zeros", "stuck")
_WITH_THRESHOLD = (*_OF_PRESENCE, "out-of-range", "new-values", "shifted")
_NEVER_FAIL = ("damaged", "fuller", "missing", "constant", "id-like", "config")
_OF_DATA_SETS = ("volume", "empty", "stale", "incomplete", "duplicates", "schema")


@dataclasses.dataclass(frozen=True)
class _Section:
    thresholds: dict[str, float]
    accept: list[str]
    since: datetime.date | None


class Config:
    """Checked settings. In a feature's name, `*` stands for any text."""

    def __init__(self, settings: Mapping[str, Any] | None = None, file: str | None = None) -> None:
        self.file, origin = file, file or "config"
        keys = ("ignore", "accept", "since", "thresholds", "label", "slices", "features")
        top = _table(origin, dict(settings or {}), keys)
        self.slices = _texts(f"{origin}: slices", top.get("slices", []))
        self._label = top.get("label")
        if not isinstance(self._label, str | None):
            raise ArgumentError(f"{origin}: label must be a feature's name, not {self._label!r}.")
        self._ignored = _texts(f"{origin}: ignore", top.get("ignore", []))
        self._whole = _section(origin, top, ("volume", *_WITH_THRESHOLD), _OF_DATA_SETS)
        kinds = [kind for kind in KINDS if kind not in (*_NEVER_FAIL, *_OF_DATA_SETS[:-1])]
        self._features = {}
        for name, section in _table(f"{origin}: features", top.get("features", {})).items():
            where = f"{origin}: features.{name}"
            hint = ' A name with dots needs quotes, as in [features."a.b"].'
            if isinstance(section, Mapping) and {"ignore", "label", "slices"} & section.keys():
                hint += " The settings of the whole file go above its first [table]."
            table = _table(where, section, ("accept", "since", "thresholds"), hint)
            self._features[name] = _section(where, table, _WITH_THRESHOLD, kinds)
        # As JSON holds them, in which a date is its text.
        self.settings = json.loads(json.dumps(top, default=_as_json))

    @classmethod
    def of(cls, source: ConfigSource) -> Config:
        """Return the settings of a TOML file, or of a dict of the same shape."""
        if source is None or isinstance(source, Mapping):
            return cls(source)
        if not isinstance(source, str | os.PathLike):
            raise ArgumentTypeError(
                f"config must be the path of a TOML file, or a dict, not a {type(source).__name__}."
            )
        with open_file(source) as file:
            content = file.read()
        try:
            settings = tomllib.loads(content.decode("utf-8-sig"))
        except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
            raise FileError(f"{source} is not TOML in UTF-8: {error}.") from error
        return cls(settings, os.fspath(source))

    def ignores(self, path: Path) -> bool:
        return bool(path) and any(_matches(pattern, path) for pattern in self._ignored)

    def thresholds(self, path: Path) -> dict[str, float]:
        """Return the limits by kind. Of two sections that match, the later one counts."""
        matching = (s for name, s in self._features.items() if path and _matches(name, path))
        return {k: v for section in (self._whole, *matching) for k, v in section.thresholds.items()}

    def is_label(self, path: Path) -> bool:
        return self._label in names_of(path)

    def accepts(self, path: Path, kind: str) -> bool:
        """Tell whether a line accepts this kind, whatever its `since`."""
        return any(kind in section.accept for section in self._sections(path))

    def since(self, path: Path) -> datetime.date | None:
        """Return when the last accepted change began: of a feature, or of the data set."""
        return max((s.since for s in self._sections(path) if s.since), default=None)

    def unused(self, paths: Iterable[Path], found: list[Finding]) -> Iterator[Finding]:
        """Yield a note for each misspelt name, and each acceptance that could hide a new fault."""
        paths = list(paths)
        for name in dict.fromkeys([*self._ignored, *self._features, *self.slices, self._label]):
            if name is not None and not any(_matches(name, path) for path in paths):
                hint = did_you_mean(name, (".".join(path) for path in paths))
                yield _note(f"The config names {name}, and no feature matches{hint or '.'}")
        for name, section in [("", self._whole), *self._features.items()]:
            own = {f.kind for f in found if (_matches(name, f.path) if f.path else not name)}
            for kind in section.accept if section.since is None else ():
                if kind not in own:
                    yield _note(
                        f"The config accepts {kind}{name and ' for '}{name}, which is not found. "
                        "Remove that or add `since`, or it will hide the next such change."
                    )

    def _sections(self, path: Path) -> list[_Section]:
        if not path:
            return [self._whole]
        return [section for name, section in self._features.items() if _matches(name, path)]


def _as_json(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else as_date(value).isoformat()


def _note(text: str) -> Finding:
    return Finding("config", (), 0, printable(text))


def _matches(pattern: str, path: Path) -> bool:
    """Not fnmatch, to which the brackets of `features[ctr]` would be a set of letters."""
    expression = ".*".join(map(re.escape, pattern.split("*"))) + r"([.\[].*)?"
    expression = expression.replace(r"\..*", r"[.\[].*")  # `features.*` holds a map's keys too.
    return any(re.fullmatch(expression, name, re.DOTALL) for name in names_of(path))


def _section(
    where: str, table: Mapping[str, Any], limited: Iterable[str], kinds: Iterable[str]
) -> _Section:
    thresholds = _table(f"{where}: thresholds", table.get("thresholds", {}), limited)
    for kind, limit in thresholds.items():
        if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 <= limit <= 1:
            raise ArgumentError(
                f"{where}: the threshold of {kind} must be a number from 0 to 1, not {limit!r}."
            )
    accept = _texts(f"{where}: accept", table.get("accept", []))
    _table(f"{where}: accept", dict.fromkeys(accept), kinds)
    since = as_date(table["since"], f"{where}: since") if "since" in table else None
    if since and not accept:
        raise ArgumentError(f"{where} has `since`, which belongs beside an `accept`.")
    return _Section(dict(thresholds), accept, since)


def _table(
    where: str, value: Any, keys: Iterable[str] | None = None, hint: str = ""
) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise ArgumentError(f"{where} must be a table of names, not {value!r}.")
    known = list(value if keys is None else keys)
    for key in value:
        if key not in known:
            raise ArgumentError(
                f"{where} has {key!r}, which is not one of {', '.join(known)}"
                f"{did_you_mean(key, known) or '.' + hint}"
            )
    return value


def _texts(where: str, value: Any) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ArgumentError(f'{where} must be a list of names, as in ["a", "b"], not {value!r}.')
    return list(value)
