"""Says how TFX's ImportExampleGen, which takes a folder and plain patterns, reads a user's data."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from typing import NamedTuple

from tfx_dataview.errors import FileError
from tfx_dataview.files.contents import detect_compression
from tfx_dataview.files.filesystem import file_size, is_url, list_folder, look_up
from tfx_dataview.files.finding import children_of, find_files
from tfx_dataview.files.splits import folders_by_split

_SPLITS = ("train", "eval")
# ImportExampleGen reads with Beam, which tells compression by the suffix.
_SUFFIXES = {"gzip": ".gz", "zlib": ".deflate", "zstd": ".zst"}
_SPAN_SPEC = re.compile(r"\{(SPAN|VERSION|YYYY|MM|DD)\b")
_CHECKED_FILES = 100


class SplitPatterns(NamedTuple):
    """A folder, a pattern within it for each split, and the files that those match."""

    folder: str
    patterns: dict[str, str]
    files: list[str]


def find_patterns(data: str) -> SplitPatterns:
    """Describe a file, a folder, a pattern, or a folder with `train` and `eval` inside."""
    data = os.path.expanduser(data)
    data = data.rstrip("/") if is_url(data) else os.path.abspath(data)
    folders = folders_by_split(children_of(data))
    if all(split in folders for split in _SPLITS):
        splits = {split: _one_split(folders[split].path) for split in _SPLITS}
        patterns = {
            split: f"{folders[split].name}/{found.patterns['all']}"
            for split, found in splits.items()
        }
        return SplitPatterns(
            data, patterns, [file for found in splits.values() for file in found.files]
        )
    return _one_split(data)


def _is_folder(path: str) -> bool:
    entry = look_up(path)
    return bool(entry and entry.is_folder)


def _one_split(data: str) -> SplitPatterns:
    files = find_files(data)
    for file in files[:_CHECKED_FILES]:
        _check_suffix(file)
    # With the pattern among them, so that a folder it matches later is read too.
    folder = _shared_start([*files, f"{data}/"]).rpartition("/")[0]
    names = [file.removeprefix(f"{folder}/") for file in files]
    wanted = sorted(name for name, file in zip(names, files, strict=True) if file_size(file))
    for pattern in _patterns(data, folder, names):
        if _matches(folder, pattern) == wanted and not _SPAN_SPEC.search(pattern):
            return SplitPatterns(folder, {"all": pattern}, files)
    raise FileError(
        f"No plain pattern matches the data files of {data} and nothing else, as TFX's "
        "ImportExampleGen needs. Put them in a folder of their own."
    )


def _patterns(data: str, folder: str, names: list[str]) -> list[str]:
    """Return patterns that may fit, first those that best fit files which arrive later."""
    if look_up(data) and not _is_folder(data):
        return [glob.escape(names[0]).replace("{", "[{]")]
    bases = [os.path.basename(name) for name in names]
    start = re.split(r"\d", _shared_start(bases))[0]
    end = re.split(r"\d", _shared_start([base[::-1] for base in bases]))[0][::-1]
    start, end = glob.escape(start), glob.escape(end)
    # A job's _SUCCESS and .crc files may come later too.
    endings = ["[!._]*", f"{start}*", f"*{end}", f"{start}*{end}"]
    if _is_folder(data):
        return endings
    given = "/".join(data.split("/")[folder.count("/") + 1 :])
    return [given, *(f"{given}/{ending}" for ending in endings), *endings[1:]]


def _shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  (By character: these may be URLs.)


def _matches(folder: str, pattern: str) -> list[str]:
    step, _, rest = pattern.partition("/")
    entries = [entry for entry in list_folder(folder) if fnmatch.fnmatchcase(entry.name, step)]
    if not rest:
        # An empty file that is not data does no harm.
        return sorted(entry.name for entry in entries if entry.size or entry.is_folder)
    folders = [entry for entry in entries if entry.is_folder]
    return sorted(f"{each.name}/{name}" for each in folders for name in _matches(each.path, rest))


def _check_suffix(file: str) -> None:
    compression = detect_compression(file)
    suffix = _SUFFIXES.get(compression)
    if suffix and not file.endswith(suffix):
        cure = f"is compressed with {compression}. Add {suffix} to its name"
    elif not suffix and file.endswith(tuple(_SUFFIXES.values())):
        cure = "is not compressed. Take the suffix off its name"
    else:
        return
    raise FileError(f"{file} {cure}: TFX's ImportExampleGen tells compression by the suffix.")
