"""The names of the files that `convert` writes."""

from __future__ import annotations

import collections
import os
import re
from collections.abc import Sequence

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.filesystem import is_url
from tfx_dataview.files.names import identity, plain

_FORMAT = re.compile(r"(?<=.)(\.(tfrecords?|tfr|parquet|(bin)?pb|bin))?(\.(gz|zlib|zstd?|z))?\Z")


def targets_of(
    given: Sequence[str], files: Sequence[str], out: str, suffix: str, *, by_folder: bool
) -> dict[str, list[str]]:
    """Return each file to write under `out`, with the files that go into it.

    The folders below those `given` are kept, since they name the days and the splits.
    """
    # A pattern agrees with its files up to its first wildcard.
    folders = [*map(_steps, given), *(_steps(file)[:-1] for file in files)]
    depth = len(os.path.commonprefix(folders))  # noqa: RUF071 (lists of steps)
    names = {file: "/".join(filter(None, _steps(file)[depth:])) for file in files}
    if by_folder:
        stems = {file: os.path.join(os.path.dirname(name), "part") for file, name in names.items()}
    else:
        stems = {file: _FORMAT.sub("", name, count=1) for file, name in names.items()}
        if len(set(stems.values())) < len(stems):
            stems = names
        if len(set(stems.values())) < len(stems):
            raise ArgumentError("Some files would get the same name. Convert each store's alone.")
    targets = collections.defaultdict(list)
    for file, stem in stems.items():
        targets[os.path.join(out, stem + suffix)].append(file)
    return dict(targets)


def _steps(path: str) -> list[str]:
    if not is_url(path):
        return os.path.abspath(plain(path)).rstrip("/").split("/")
    return [step for step in identity(path).replace(":", "", 1).split("/") if step != ".."]
