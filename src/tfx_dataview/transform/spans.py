"""One split of one span: the files that a pattern of TFX's names."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection

from tfx_dataview.errors import FileError, MissingExtraError
from tfx_dataview.files.filesystem import file_size
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.batches import Shard
from tfx_dataview.transform.analyzer import LeftToTFT
from tfx_dataview.transform.cluster import Cluster


class Span:
    """It looks for its files only when asked: one that is in the cache may have none left."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._tasks: list[list[Shard]] = []

    @functools.cached_property
    def files(self) -> list[str]:
        """Where we find none, TFT may: in its own cache, or by a file system of Beam's."""
        try:
            return find_files(self.pattern)
        except (FileError, MissingExtraError) as error:
            raise LeftToTFT(f"files that cannot be listed ({str(error).rstrip('.')})") from error

    def names(self) -> list[str]:
        return [os.path.relpath(file, os.path.dirname(self.pattern)) for file in self.files]

    def size(self) -> int:
        return sum(map(file_size, self.files))

    def has_no_file_but(self, names: Collection[str]) -> bool:
        try:
            return set(self.names()).issubset(names)
        except LeftToTFT:
            return True

    def tasks(self, cluster: Cluster) -> list[list[Shard]]:
        self._tasks = self._tasks or cluster.tasks(self.files)
        return self._tasks
