"""The `analyzer_cache`: what the first phase's analyzers learnt from each span.

Each span has a folder `batches-v1/DIGEST`, with its states in `part-N.npz` and, written last,
`span.json`. TFT passes over that folder, and we pass over TFT's.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import look_up, open_file, remove, write_atomically

_FOLDER = "batches-v1"
_SPAN_FILE = "span.json"
_TFT_FILE = "analyzers-of-tft.json"


@dataclasses.dataclass(frozen=True)
class Entry:
    """The names of a span's data files, and the paths of its states."""

    files: list[str]
    parts: list[str]


@dataclasses.dataclass(frozen=True)
class Cache:
    """The folders of the input and of the output. A span goes by the pattern of its files."""

    old: str | None = None
    new: str | None = None

    def find(self, span: str, digests: Sequence[str]) -> Entry | None:
        """Return the span's entry, if it has the state of each of these analyzers."""
        listed = _read(_folder(self.old, span), _SPAN_FILE) if self.old else None
        if not (self.old and listed and set(listed["analyzers"]).issuperset(digests)):
            return None
        parts = [_part(self.old, span, number) for number in range(listed["parts"])]
        return Entry(listed["files"], parts) if all(map(look_up, parts)) else None

    def part(self, span: str, number: int) -> str:
        """Return where a part of the span's new states goes."""
        assert self.new
        return _part(self.new, span, number)

    def seal(self, span: str, digests: Sequence[str], files: Sequence[str], parts: int) -> None:
        """Make an entry of the parts that were written."""
        assert self.new
        listed = {"span": span, "files": files, "analyzers": sorted(set(digests)), "parts": parts}
        _write(_folder(self.new, span), _SPAN_FILE, listed)

    def clear(self) -> None:
        """Remove our part of the output."""
        if self.new:
            remove(os.path.join(self.new, _FOLDER))

    def for_tft(self, digests: Mapping[str, str]) -> Cache:
        """Withhold the input from TFT if the analyzer of some name is not the one it cached."""
        earlier = (self.old and _read(os.path.join(self.old, _FOLDER), _TFT_FILE)) or {}
        is_stale = any(earlier.get(name, digest) != digest for name, digest in digests.items())
        if self.new:
            # TFT copies its old entries, even those that it no longer needs.
            held = {**({} if is_stale else earlier), **digests}
            _write(os.path.join(self.new, _FOLDER), _TFT_FILE, held)
        return dataclasses.replace(self, old=None) if is_stale else self


def _folder(cache: str, span: str) -> str:
    return os.path.join(cache, _FOLDER, hashlib.sha256(os.fsencode(span)).hexdigest()[:32])


def _part(cache: str, span: str, number: int) -> str:
    return os.path.join(_folder(cache, span), f"part-{number}.npz")


def _read(folder: str, name: str) -> Any:
    if not look_up(path := os.path.join(folder, name)):
        return None
    with open_file(path) as file:
        text = file.read()
    try:
        return json.loads(text)
    except ValueError as error:
        raise FileError(
            f"{path} is damaged ({error}). Run Transform once without its analyzer_cache."
        ) from error


def _write(folder: str, name: str, content: Any) -> None:
    write_atomically(os.path.join(folder, name), json.dumps(content, indent=2).encode() + b"\n")
