"""Turn what a user names into a list of data files."""

from __future__ import annotations

import collections
import fnmatch
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence

from tfx_dataview.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataViewWarning,
    FileError,
    did_you_mean,
)
from tfx_dataview.files.contents import inspect_file
from tfx_dataview.files.filesystem import (
    AnyPath,
    Entry,
    is_url,
    list_folder,
    look_up,
)
from tfx_dataview.files.names import identity, plain
from tfx_dataview.files.partitions import contents_of, through_partitions
from tfx_dataview.files.side_files import is_marker, sort_out
from tfx_dataview.files.table_logs import logged_table, table_of

Files = AnyPath | Iterable[AnyPath]  # A file, folder, pattern, `name@N`, or a list of them.

_WILDCARD = re.compile(r"[*?[]")
_SHARD_SPEC = re.compile(r"(.+)@(\d+|\*)(\.[^/]*)?")
_SHARD_NAME = re.compile(r"(.*)-(\d+)-of-(\d+)(\D.*)?")


def find_files(source: Files) -> list[str]:
    """Return the sorted data files of a file, folder, pattern, `name@N`, or a list of them.

    Side files in a folder or a pattern are skipped, with one warning. A file that is named
    outright never is.

    Raises:
        FileError: There is no data, or a folder or pattern leads into a table that keeps a log.
    """
    paths: list[str] = []
    skipped: list[Entry] = []
    names = names_in(source)
    for name in names:
        data, rest = _expand(name)
        paths += [entry.path for entry in data]
        skipped += rest
    _check_for_logs(paths, set(names))
    unique: dict[str, str] = {}
    for path in paths:  # A file's own name wins over a link's, as it may hold the partition.
        if (real := identity(path)) not in unique or real == os.path.abspath(plain(path)):
            unique[real] = path
    if len(unique) < len(paths):
        _warn(f"{len(paths) - len(unique)} files were named more than once; each is read once.")
    kept = set(paths)
    if skipped := [entry for entry in dict.fromkeys(skipped) if entry.path not in kept]:
        _warn(f"Skipped what is not data: {_listing(skipped)}. To read one, name it outright.")
    return sorted(unique.values())


def matches_of(pattern: str) -> list[Entry]:
    """Return what a pattern matches, as a shell would."""
    return sorted(set(_glob(pattern.rstrip("/"))))


def names_in(source: Files) -> list[str]:
    """Return the one name, or the list of them."""
    is_many = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    names = []
    for item in source if is_many else [source]:  # type: ignore[union-attr]
        if not isinstance(item, str | os.PathLike):
            raise ArgumentTypeError(
                f"Expected a file, folder, pattern or a list of them, not {type(item).__name__}."
            )
        name = os.fsdecode(item)
        if not name or "\0" in name:
            raise ArgumentError(f"{name!r} is not a path.")
        names.append(os.path.expanduser(name))
    if not names:
        raise ArgumentError("The list of files is empty.")
    return names


def _check_for_logs(paths: Sequence[str], named: set[str]) -> None:
    """Whoever names each file may have taken the names from the log, or from a shell's pattern."""
    if table := table_of(path for path in paths if path not in named):
        raise FileError(table.problem)
    if table := table_of(path for path in paths if path in named):
        _warn(f"The files are read whole, with any rows that were deleted. {table.problem}")


def _expand(name: str) -> tuple[list[Entry], list[Entry]]:
    # What exists under the very name wins, so `run[1]` and `me@2` need no escaping.
    entry = look_up(name)
    if entry and not entry.is_folder:
        return [entry], []
    if entry:
        entries = list_folder(name)
        if not entries:
            raise FileError(f"The folder {name} is empty.")
        warn_of_absent_shards(name, entries)
    elif spec := _SHARD_SPEC.fullmatch(os.path.basename(name)):
        return _shards(name, *spec.groups()), []
    else:
        entries = _matches(name)
    data, rest = sort_out(through_partitions(entries) or entries)
    if not data:
        table = logged_table(os.path.dirname(each.path) for each in entries)
        raise FileError(table.problem if table else _explain_no_data(name, rest))
    return data, rest


def _matches(pattern: str) -> list[Entry]:
    if not _WILDCARD.search(pattern):
        folder = os.path.dirname(pattern.rstrip("/"))
        nearby = [] if is_url(pattern) else [entry.path for entry in children_of(folder)]
        raise FileError(f"{pattern} does not exist{did_you_mean(pattern, nearby[:1000]) or '.'}")
    entries = matches_of(pattern)
    if not entries:
        raise FileError(f"The pattern {pattern} matches no files.")
    if "**" in pattern.split("/"):
        return [entry for entry in entries if not entry.is_folder] or entries
    unmarked = [entry for entry in entries if not is_marker(entry)]
    if unmarked and all(entry.is_folder for entry in unmarked):
        entries = unmarked
    if all(entry.is_folder for entry in entries):
        return [child for entry in entries for child in contents_of(entry)] or entries
    return entries


def _glob(pattern: str) -> Iterator[Entry]:
    """Match one step of the path at a time. Unlike `glob`, prefer a name that exists as written."""
    if entry := look_up(pattern):
        yield entry
        return
    if not _WILDCARD.search(pattern):
        return
    parent, step = os.path.split(pattern)
    if not step or parent.endswith(":"):
        return  # Buckets are not searched.
    for folder in [entry.path for entry in _glob(parent) if entry.is_folder] if parent else [""]:
        if step == "**":
            yield Entry(folder, True, 0)
            yield from _descendants(folder)
        else:
            children = list_folder(folder)
            exact = [child for child in children if child.name == step]
            yield from exact or (c for c in children if fnmatch.fnmatchcase(c.name, step))


def _descendants(folder: str) -> Iterator[Entry]:
    for child in list_folder(folder):
        # Hidden folders hold unfinished copies, such as Hadoop's _temporary, and links can loop.
        if not child.is_folder:
            yield child
        elif not is_marker(child) and not os.path.islink(plain(child.path)):
            yield child
            yield from _descendants(child.path)


def children_of(folder: str) -> list[Entry]:
    """Return what is in a folder, or nothing if there is no such folder."""
    entry = look_up(folder or ".")
    return list_folder(folder) if entry and entry.is_folder else []


def _shard_sets(entries: Sequence[Entry]) -> dict[tuple[str, int, str], dict[int, Entry]]:
    """Group files named like data-00001-of-00003.gz by stem, count and suffix."""
    sets: dict[tuple[str, int, str], dict[int, Entry]] = collections.defaultdict(dict)
    for entry in entries:
        if match := _SHARD_NAME.fullmatch(entry.name):
            sets[match[1], int(match[3]), match[4] or ""][int(match[2])] = entry
    return sets


def _shards(spec: str, stem: str, count: str, suffix: str | None) -> list[Entry]:
    children = children_of(os.path.dirname(spec))
    if suffix is None:
        named = [child for child in children if child.name.startswith(f"{stem}-")]
        children = [*sort_out(named)[0], *(child for child in named if not child.size)]
    sets = {
        key: shards
        for key, shards in _shard_sets(children).items()
        if key[0] == stem and (count == "*" or key[1] == int(count)) and suffix in (None, key[2])
    }
    if not sets:
        first = f"{stem}-00000-of-{count if count == '*' else count.zfill(5)}{suffix or ''}"
        raise FileError(f"{spec} matches no files: there is none named like {first}.")
    if len(sets) > 1:
        choices = ", ".join(f"{stem}@{total}{ending}" for _, total, ending in sets)
        exact = [key for key in sets if not key[2]]
        if count == "*" or not exact:
            raise FileError(f"{spec} matches several sets of shards. Name one of {choices}.")
        sets = {exact[0]: sets[exact[0]]}
    (((_, total, _), shards),) = sets.items()
    if len(shards) < total:
        raise FileError(f"{spec} is incomplete: {_absence(shards, total)}.")
    return list(shards.values())


def warn_of_absent_shards(folder: str, entries: Sequence[Entry]) -> None:
    # Shards of one set may differ in suffix, where only some are compressed.
    merged: dict[tuple[str, int], dict[int, Entry]] = collections.defaultdict(dict)
    for (stem, total, _), shards in _shard_sets(entries).items():
        merged[stem, total].update(shards)
    first_totals: dict[str, int] = {}
    for (stem, total), shards in merged.items():
        if stem.startswith((".", "_")):
            continue
        name = os.path.join(folder, stem)
        if len(shards) < total:
            _warn(f"{name} is incomplete: {_absence(shards, total)}.")
        if (other := first_totals.setdefault(stem, total)) != total:
            _warn(
                f"{name}@{other} and {name}@{total} are both read. If a job wrote the same "
                "records twice, remove one of these sets of shards."
            )


def _absence(shards: dict[int, Entry], total: int) -> str:
    first = next(number for number in range(total) if number not in shards)
    return f"{len(shards)} of {total} shards are there, and shard {first} is not"


def _explain_no_data(name: str, rest: Sequence[Entry]) -> str:
    message = f"{name} holds no data files, only {_listing(rest)}."
    if folders := [entry for entry in rest if entry.is_folder]:
        every = os.path.join(os.path.dirname(folders[0].path), "*")
        return f"{message} Name a folder, such as {folders[0].path}, or a pattern: {every!r}."
    largest = max(rest, key=lambda entry: entry.size)
    foreign = inspect_file(largest.path).foreign
    return f"{message} {largest.name} is {foreign}." if foreign else message


def _listing(entries: Sequence[Entry], most: int = 8) -> str:
    # Folders and large files come first: they are the likeliest to be missed.
    ranked = sorted(entries, key=lambda entry: (not entry.is_folder, -entry.size))
    names = [
        entry.path + ("/" if entry.is_folder else "" if entry.size else " (empty)")
        for entry in ranked[:most]
    ]
    more = f" and {len(entries) - most} more" if len(entries) > most else ""
    return ", ".join(names) + more


def _warn(message: str) -> None:
    warnings.warn(message, DataViewWarning, stacklevel=3)
