"""Split files into shards that workers can read on their own."""

from __future__ import annotations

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
