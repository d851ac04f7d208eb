"""The file beside an artifact's splits that says how many records were kept, or matched."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from tfx_dataview.files.filesystem import read_file, write_atomically

_COUNTS_FILE = "counts.json"
_FORMAT_VERSION = 1


def write_counts(folder: str, counts: Mapping[str, int]) -> None:
    stored = {"format_version": _FORMAT_VERSION, "counts": dict(counts)}
    write_atomically(os.path.join(folder, _COUNTS_FILE), json.dumps(stored, indent=1).encode())


def read_counts(folder: str) -> dict[str, int]:
    return json.loads(read_file(os.path.join(folder, _COUNTS_FILE)))["counts"]
