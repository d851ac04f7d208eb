"""Splits that share a folder, and differ in the names of their files."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence

from tfx_dataview.files.filesystem import Entry, explained, open_file

_INFO = "dataset_info.json"
_TFDS_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SHARD = r"[-_.]\d+(?:-of-\d+(?:-[0-9a-f]{8,})?)?"  # Hugging Face may add a hash.
_NAME = re.compile(rf"([^.]+?)(?:{_SHARD})?(?:\..*)?", re.DOTALL)
_TFDS_SHARD = re.compile(r"(.+)\.(?:tfrecord|parquet)-\d+-of-\d+(?:\..*)?", re.DOTALL)
# A file called `train` is no proof on its own: it could lie beside `bus` and `plane`.
_HELD_OUT = "test|testing|eval|evaluation|val|valid|validation|dev|tune|holdout"
_SPLIT_WORD = re.compile(rf"(?<![a-z])(train|training|{_HELD_OUT})(?![a-z])")


def split_words(names: Iterable[str]) -> list[str]:
    """Return the words for splits, such as `train`, that some names have and others lack."""
    found = [set(_SPLIT_WORD.findall(name.lower())) for name in names]
    return sorted(set.union(*found) - set.intersection(*found)) if found else []


def may_have_splits(children: Sequence[Entry]) -> bool:
    """Tell from the names alone whether `splits_of_files` is worth its look at the files."""
    return any(child.name == _INFO or _SPLIT_WORD.search(child.name.lower()) for child in children)


def splits_of_files(data: Sequence[Entry], children: Sequence[Entry]) -> dict[Entry, str | None]:
    """Return the split of each of a folder's data files, or nothing if it has no splits."""
    for child in children:
        if child.name == _INFO and (found := _as_tfds_says(data, child.path)):
            return found
    stems = {entry: _stem(entry.name) for entry in data}
    names = list(dict.fromkeys(stems.values()))
    # What comes before `train` names the data set, as in cats-train and cats-extra-train.
    trains = [stem for stem in names if re.fullmatch(r"(.*[-_])?train", stem)]
    is_tfds = all(_TFDS_SHARD.fullmatch(entry.name) for entry in data)
    if trains:
        prefix = min(trains, key=len).removesuffix("train")
    elif is_tfds and any(child.name == _INFO for child in children):
        prefix = "".join(os.path.commonprefix(names).partition("-")[:2])  # noqa: RUF071
    else:  # Such as train_sft and test_sft. A digit may be part of a shard's number, or of a date.
        are_named = all(_SPLIT_WORD.match(s.lower()) and not re.search(r"\d", s) for s in names)
        return dict(stems) if are_named and len(split_words(names)) > 1 else {}
    splits = {e: s.removeprefix(prefix) if s.startswith(prefix) else None for e, s in stems.items()}
    is_held_out = re.compile(rf"({_HELD_OUT})(?![a-z])").match
    return splits if is_tfds or any(is_held_out(s or "") for s in splits.values()) else {}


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
