"""Splits that share a folder, and differ in the names of their files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from tfx_dataview.files.filesystem import Entry, explained, open_file

_INFO = "dataset_info.json"
_TFDS_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SHARD = r"[-_.]\d+(?:-of-\d+(?:-[0-9a-f]{8,})?)?"  # Hugging Face may add a hash.
_NAME = re.compile(rf"([^.]+?)(?:{_SHARD})?(?:\..*)?", re.DOTALL)
_TFDS_SHARD = re.compile(r"(.+)\.(?:tfrecord|parquet)-\d+-of-\d+(?:\..*)?", re.DOTALL)
# A file called `train` is no proof on its own: it could lie beside `bus` and `plane`.
_HELD_OUT = re.compile(r"(test|eval|evaluation|val|valid|validation|dev|tune|holdout)(?![a-z])")


def may_have_splits(children: Sequence[Entry]) -> bool:
    """Tell from the names alone whether `splits_of_files` is worth its look at the files."""
    return any(child.name == _INFO or "train" in child.name for child in children)


def splits_of_files(data: Sequence[Entry], children: Sequence[Entry]) -> dict[Entry, str | None]:
    """Return the split of each of a folder's data files, or nothing if it has no splits."""
    for child in children:
        if child.name == _INFO and (found := _as_tfds_says(data, child.path)):
            return found
    stems = {entry: _stem(entry.name) for entry in data}
    # What comes before `train` names the data set, as in cats-train and cats-extra-train.
    trains = [stem for stem in stems.values() if re.fullmatch(r"(.*[-_])?train", stem)]
    is_tfds = all(_TFDS_SHARD.fullmatch(entry.name) for entry in data)
    if trains:
        prefix = min(trains, key=len).removesuffix("train")
    elif is_tfds and any(child.name == _INFO for child in children):
        prefix = "".join(os.path.commonprefix(list(stems.values())).partition("-")[:2])  # noqa: RUF071
    else:
        return {}
    splits = {e: s.removeprefix(prefix) if s.startswith(prefix) else None for e, s in stems.items()}
    return splits if is_tfds or any(_HELD_OUT.match(s or "") for s in splits.values()) else {}


def _stem(name: str) -> str:
    match = _TFDS_SHARD.fullmatch(name) or _NAME.fullmatch(name)
    return match[1] if match else name


def _as_tfds_says(data: Sequence[Entry], path: str) -> dict[Entry, str | None]:
    """Go by the splits' templates. Other tools write a file of this name too."""
    with open_file(path) as file, explained("read", path):
        content = file.read()
    try:
        info = json.loads(content)
        patterns = {split["name"]: _pattern(info["name"], split) for split in info["splits"]}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
    splits = {
        entry: next((name for name, each in patterns.items() if each.fullmatch(entry.name)), None)
        for entry in data
    }
    return splits if any(splits.values()) else {}


def _pattern(dataset: str, split: dict[str, str]) -> re.Pattern[str]:
    known = {"DATASET": re.escape(dataset), "SPLIT": re.escape(split["name"]), "FILEFORMAT": r"\w+"}
    parts = _PLACEHOLDER.split(split.get("filepathTemplate") or _TFDS_TEMPLATE)
    steps = (
        known.get(part, r"\d+(?:-of-\d+)?") if number % 2 else re.escape(part)
        for number, part in enumerate(parts)
    )
    return re.compile("".join(steps) + r"(?:\..*)?")
