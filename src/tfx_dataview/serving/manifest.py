"""What a pushed model says about itself, in `assets.extra/dataview.json`."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from tfx_dataview.errors import FileError
from tfx_dataview.files.dates import date_of, span_name
from tfx_dataview.files.filesystem import read_file

FORMAT_VERSION = 1
MANIFEST_FILE = "assets.extra/dataview.json"


class DamagedManifestError(FileError):
    """The file could be read, but is no manifest."""


class NewerFormatError(FileError):
    """A later release wrote the manifest."""


@dataclasses.dataclass(frozen=True)
class Day:
    """One span of the training data. Data with no spans has the span 0."""

    span: int
    records: dict[str, int]  # Of each split.
    source: str  # A digest that tells one delivery of files from another.


@dataclasses.dataclass(frozen=True)
class Manifest:
    """Only the fingerprint is always known."""

    fingerprint: str  # Of the model's files.
    days: list[Day] = dataclasses.field(default_factory=list)
    computation: str | None = None  # Of its graph and weights, however TensorFlow names them.
    view: dict[str, str] | None = None
    metrics: dict[str, float | None] = dataclasses.field(default_factory=dict)
    newest_day: dict[str, Any] | None = None
    notes: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    @property
    def span(self) -> int:
        """The newest span, by which one model's data is older than another's."""
        return max((day.span for day in self.days), default=0)

    @property
    def data_name(self) -> str:
        """The newest data, for a sentence."""
        return span_name(self.span) if self.span else "no known day"

    def is_of_the_same_model(self, other: Manifest) -> bool:
        is_alike = self.computation is not None and self.computation == other.computation
        return is_alike or self.fingerprint == other.fingerprint

    def to_json(self) -> bytes:
        fields = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        fields["days"] = [{"date": date_of(day["span"]), **day} for day in fields["days"]]
        return f"{json.dumps(fields, indent=2, allow_nan=False)}\n".encode()


def read_manifest(path: str) -> Manifest:
    """Read a manifest, or raise one of the two errors above. Unknown keys are passed over."""
    text = read_file(path)
    try:
        fields = json.loads(text)
        version = _of(int, fields["format_version"])
        if version <= FORMAT_VERSION:
            return _parsed(fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedManifestError(
            f"{path} is damaged ({type(error).__name__}: {error}). Restore it, or delete it to "
            "have the version's days count as unknown."
        ) from error
    raise NewerFormatError(
        f"{path} has format version {version}, and this release reads up to version "
        f"{FORMAT_VERSION}. Upgrade tfx-dataview."
    )


def _parsed(fields: dict[str, Any]) -> Manifest:
    return Manifest(
        _of(str, fields["fingerprint"]),
        [
            Day(_of(int, day["span"]), _each(int, day["records"]), _of(str, day["source"]))
            for day in _of(list, fields["days"])
        ],
        _of(str | None, fields["computation"]),
        _of(dict | None, fields["view"]),
        _each(float | int | None, fields["metrics"]),
        _of(dict | None, fields["newest_day"]),
        _of(list, fields["notes"]),
    )


def _of(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} has the wrong type")
    return value


def _each(kind: Any, values: Any) -> dict[str, Any]:
    return {name: _of(kind, value) for name, value in values.items()}
