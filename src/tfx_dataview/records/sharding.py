"""Split files into shards that workers can read on their own."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Sequence

from tfx_dataview.records.batches import Shard
from tfx_dataview.records.containers.container import Container

MIN_SHARD_BYTES = 1 << 20


def plan_shards(paths: Sequence[str], parts: int, container: Container) -> list[Shard]:
    """Return shards in file order: at least `parts` of them, where large plain files allow."""
    if parts <= 1:
        return [Shard(path) for path in paths]
    sizes = [container.size(path) for path in paths]
    shards: list[Shard] = []
    total = max(sum(sizes), 1)
    for path, size in zip(paths, sizes, strict=True):
        share = size * parts / total
        # Splitting costs a pass over the file, which a file just above its share is not worth.
        pieces = math.ceil(share) if len(paths) < parts else round(share)
        pieces = min(pieces, size // MIN_SHARD_BYTES)
        shards += container.split(path, size, pieces) if pieces > 1 else [Shard(path)]
    return shards


def even_runs(shards: Sequence[Shard], count: int, container: Container) -> list[list[Shard]]:
    """Cut the shards into at most `count` runs of about the same size, none of them empty."""
    pieces = collections.Counter(shard.path for shard in shards)
    sizes = [(container.size(shard.path) + 1) / pieces[shard.path] for shard in shards]
    runs: dict[int, list[Shard]] = {}
    total = sum(sizes)
    for shard, size, end in zip(shards, sizes, itertools.accumulate(sizes), strict=True):
        runs.setdefault(int((end - size / 2) * count / total), []).append(shard)
    return list(runs.values())
