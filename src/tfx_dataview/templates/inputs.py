"""Says how ExampleGen, which takes a folder and a pattern for each split, reads a user's data."""

from __future__ import annotations

import collections
import contextlib
import datetime
import glob
import os
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from tfx_dataview.errors import DataViewWarning, FileError
from tfx_dataview.files.filesystem import Entry, is_url, look_up
from tfx_dataview.files.finding import children_of, find_files
from tfx_dataview.files.side_files import is_marker, sort_out
from tfx_dataview.files.splits import folders_by_split

WINDOW = 7

_SPLITS = ("train", "eval")
_WILDCARD = re.compile(r"[*?[]")
_SHARD_SPEC = re.compile(r"([^/]+)@(?:\d+|\*)(\.[^/]*)?$")
_WORDS = r"[A-Za-z_=.-]*"
_BETWEEN = rf"{_WORDS}/?{_WORDS}"
_DAY = re.compile(rf"({_WORDS})((?:19|20)\d\d)({_BETWEEN})(\d\d)({_BETWEEN})(\d\d)({_WORDS})")
_START_OF_DAY = re.compile(rf"{_WORDS}(19|20)\d\d({_BETWEEN}\d\d)?")
# TFX finds a span with a regular expression, in which it leaves these unescaped.
_BREAKS_SPANS = re.compile(r"[*?$^|]|\{[\d,A-Z]+\}")
_MOST_LEVELS = 6


class Inputs(NamedTuple):
    """A folder, a pattern for each split, and the files to plan from.

    With `days`, such as `{YYYY}-{MM}-{DD}`, the patterns are within each day's folder.
    """

    folder: str
    patterns: dict[str, str]
    files: list[str]
    days: str | None = None
    window: tuple[datetime.date, ...] = ()  # The days that `files` are from.


def find_inputs(data: str, window: int = WINDOW) -> Inputs:
    """Describe a file, a pattern, or a folder: of files, of `train` and `eval`, or of days."""
    data = os.path.expanduser(data)
    data = data.rstrip("/") if is_url(data) else os.path.abspath(data)
    entry = look_up(data)
    if entry is None:
        return _of_pattern(data)
    if not entry.is_folder:
        folder, name = os.path.split(data)
        return Inputs(folder, {"all": _plain(glob.escape(name))}, [data])
    return _of_days(data, window) or Inputs(data, *_splits_of(data))


def _splits_of(folder: str) -> tuple[dict[str, str], list[str]]:
    inside = folders_by_split(children_of(folder))
    patterns = {"all": "*"}
    if all(split in inside for split in _SPLITS):
        patterns = {split: f"{inside[split].name}/*" for split in _SPLITS}
    if not children_of(folder):
        raise FileError(f"The folder {folder} is empty.")
    return patterns, [file for each in patterns.values() for file in _files(folder, each)]


def _of_days(data: str, window: int) -> Inputs | None:
    children = children_of(data)
    layouts: dict[str, dict[datetime.date, str]] = collections.defaultdict(dict)
    for layout, day, folder in _dated(children):
        layouts[layout][day] = folder
    if not layouts or any(entry.size for entry in sort_out(children)[0]):
        return None
    if len(layouts) > 1:
        first, second, *_ = (min(folders.values()) for folders in layouts.values())
        raise FileError(
            f"{first} and {second} are dated in different ways. Keep one kind in the folder, or "
            "give a pattern to read them as one data set."
        )
    if odd := _BREAKS_SPANS.search(data):
        raise FileError(f"TFX cannot find days under {data}, because of the {odd[0]}. Rename it.")
    ((layout, folders),) = layouts.items()
    days = [day for day in sorted(folders) if (max(folders) - day).days < window]
    found = [_splits_of(folders[day]) for day in days]
    files = [file for _, of_day in found for file in of_day]
    return Inputs(data, found[-1][0], files, layout, tuple(days))


def _dated(entries: list[Entry], above: str = "") -> Iterator[tuple[str, datetime.date, str]]:
    """Yield the layout, the date and the path of each day's folder that is not empty."""
    for entry in entries:
        name = above + entry.name
        if not entry.is_folder or is_marker(entry):
            continue
        if match := _DAY.fullmatch(name):
            with contextlib.suppress(ValueError):  # Digits that are no date.
                day = datetime.date(*map(int, match.group(2, 4, 6)))
                if children_of(entry.path):
                    yield match.expand(r"\1{YYYY}\3{MM}\5{DD}\7"), day, entry.path
        elif _START_OF_DAY.fullmatch(name):
            yield from _dated(children_of(entry.path), f"{name}/")


def _of_pattern(data: str) -> Inputs:
    """TFX's driver, which notices new files, knows neither `**` nor `name@N`."""
    files = find_files(data)
    folder, pattern = os.path.split(data)
    while _WILDCARD.search(folder) and not look_up(folder):
        folder, step = os.path.split(folder)
        pattern = f"{step}/{pattern}"
    pattern = _plain(_SHARD_SPEC.sub(r"\1-*-of-*\2", pattern))
    for levels in range(_MOST_LEVELS):
        plain = re.sub(r"\*\*(/|$)", "*/" * levels, pattern).rstrip("/") or "*"
        with contextlib.suppress(FileError), warnings.catch_warnings():
            warnings.simplefilter("ignore", DataViewWarning)  # They were given above.
            if _files(folder, plain) == files:
                return Inputs(folder, {"all": plain}, files)
    raise FileError(
        f"No pattern with only *, ? and [] matches the files of {data} and no others, as TFX "
        "needs. Put them in a folder of their own."
    )


def _files(folder: str, pattern: str) -> list[str]:
    """Return what DataViewExampleGen will read."""
    return find_files(os.path.join(glob.escape(folder), pattern))


def _plain(pattern: str) -> str:
    """Keep TFX from taking braces in a name for a span."""
    return pattern.replace("{", "[{]")
