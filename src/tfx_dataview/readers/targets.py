"""The names of the files that `convert` writes, and where they would make records count twice."""

from __future__ import annotations

import collections
import fnmatch
import functools
import os
import re
from collections.abc import Iterator, Sequence

from tfx_dataview.errors import ArgumentError, FileError
from tfx_dataview.files.filesystem import is_url, look_up
from tfx_dataview.files.finding import children_of
from tfx_dataview.files.names import identity, plain
from tfx_dataview.files.partitions import is_partition_name
from tfx_dataview.files.side_files import is_marker, sort_out
from tfx_dataview.wording import argument

Targets = dict[str, list[str]]  # Each file to write, and the files that go into it.

_FORMAT = re.compile(r"(?<=.)(\.(tfrecords?|tfr|parquet|(bin)?pb|bin))?(\.(gz|zlib|zstd?|z))?\Z")
_OUT = argument("out")


def targets_of(
    given: Sequence[str], files: Sequence[str], out: str, suffix: str, *, by_folder: bool
) -> Targets:
    """Return each file to write under `out`, with the files that go into it.

    The folders below those `given` are kept, since they name the days and the splits. Files that
    differ only in their suffixes go into one, so that no name depends on what else is there.
    """
    # A pattern agrees with its files up to its first wildcard.
    folders = [*map(_steps, given), *(_steps(file)[:-1] for file in files)]
    depth = len(os.path.commonprefix(folders))  # noqa: RUF071 (lists of steps)
    targets = collections.defaultdict(list)
    for file in files:
        *inside, name = filter(None, _steps(file)[depth:])
        stem = "part" if by_folder else _FORMAT.sub("", name, count=1)
        targets[os.path.join(out, *inside, stem + suffix)].append(file)
    return dict(targets)


def refuse_beside_input(given: Sequence[str], targets: Targets) -> None:
    """Refuse to write where the input would then be found together with its copy."""
    files = [file for each in targets.values() for file in each]
    roots = {_root(folder) for folder in {os.path.dirname(file) or "." for file in files}}
    patterns = [_steps(name) for name in given if not look_up(name)]
    depths = {len(_steps(file)) for file in files}
    for target, sources in targets.items():
        # A table beside records is a side file, so a file that is named outright may get one.
        is_aside = target.endswith(".parquet") and all(
            file in given and not file.endswith(".parquet") for file in sources
        )
        steps = _steps(target)
        # A pattern that matches folders means their files.
        is_matched = any(
            _matches(steps, [*pattern, "**"] if len(pattern) < min(depths) else pattern)
            for pattern in patterns
        )
        if is_matched or (not is_aside and _root(os.path.dirname(target)) in roots):
            raise ArgumentError(
                f"{target} would lie among the files that are read by this command, so their "
                "records would then be read twice. Give " + _OUT + " another folder."
            )


def refuse_earlier_copies(out: str, targets: Targets) -> None:
    """Refuse to write a file again under another name, as other paths or options would give it."""
    names_in = functools.cache(lambda folder: {entry.name for entry in children_of(folder)})
    known = {identity(path) for target, files in targets.items() for path in (target, *files)}
    for target, files in targets.items():
        for other in (name for file in files for name in _other_names(out, file, target)):
            folder, name = os.path.split(other)
            if name in names_in(folder) and identity(other) not in known:
                raise FileError(
                    f"{other} looks like an earlier copy of what would now be {target}, and would "
                    "be read beside it. Remove it, or give " + _OUT + " another folder."
                )


def left_over(out: str, targets: Targets) -> list[str]:
    """Return the other data files that could be read with the targets.

    They lie in `out` or its partitions, or as deep as a target, since folders get renamed too.
    """
    known = {identity(path) for target, files in targets.items() for path in (target, *files)}
    depth = max(len(_steps(target)) for target in targets) - len(_steps(out))
    found = _data_in(out, depth)
    suffix = (
        ".parquet" if next(iter(targets)).endswith(".parquet") else (".tfrecord", ".tfrecord.gz")
    )
    return [path for path in found if path.endswith(suffix) and identity(path) not in known]


def _data_in(folder: str, depth: int) -> Iterator[str]:
    try:
        children = children_of(folder)
    except FileError:  # Such as a disk's lost+found.
        return
    yield from (entry.path for entry in sort_out(children)[0])
    for child in children:
        if (
            child.is_folder
            and not is_marker(child)
            and (depth > 1 or is_partition_name(child.name))
        ):
            yield from _data_in(child.path, depth - 1)


def _other_names(out: str, file: str, target: str) -> Iterator[str]:
    """Yield what `file` is called with fewer or more of its folders, or another compression."""
    *folders, name = _steps(file)
    suffixes = [".parquet"] if target.endswith(".parquet") else [".tfrecord", ".tfrecord.gz"]
    # Released versions kept the whole name where two files differed only in their suffixes.
    stems = {name, _FORMAT.sub("", os.path.basename(target), count=1)}
    for depth in range(1, len(folders) + 1):
        yield from (os.path.join(out, *folders[depth:], s + end) for s in stems for end in suffixes)


def _root(folder: str) -> str:
    """Return the folder of the data set that has this one as a partition."""
    folder = identity(folder)
    while is_partition_name(os.path.basename(folder)):
        folder = os.path.dirname(folder)
    return folder


def _matches(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    if not steps or not pattern:
        return not steps and set(pattern) <= {"**"}
    if pattern[0] == "**":
        return _matches(steps, pattern[1:]) or _matches(steps[1:], pattern)
    is_alike = steps[0] == pattern[0] or fnmatch.fnmatchcase(steps[0], pattern[0])
    return is_alike and _matches(steps[1:], pattern[1:])


def _steps(path: str) -> list[str]:
    if not is_url(path):
        return os.path.abspath(plain(path)).rstrip("/").split("/")
    return [step for step in identity(path).replace(":", "", 1).split("/") if step != ".."]
