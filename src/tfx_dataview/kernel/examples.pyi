from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa

BYTES: int
FLOATS: int
INTS: int

# Slots, nulls, validity and offsets. There are no offsets where each slot has a list of one.
Lists: TypeAlias = tuple[int, int, pa.Buffer | None, pa.Buffer | None]
# Name, whether it is nested, whether it is wanted, its kinds as bits, its slots, the steps of a
# feature list, and for a wanted feature of one kind its lists and its values' count and buffers.
Feature: TypeAlias = tuple[
    bytes, bool, bool, int, int, Lists | None, Lists | None, tuple[int, list[pa.Buffer]] | None
]

class UnusualEncoding(Exception):
    """The record at `args[0]` is damaged, or is not written as protobuf would write it."""

class TooManyGaps(Exception):
    """The wanted features are absent from more than `max_gaps` slots in all."""

def decode(
    data: np.ndarray,
    offsets: np.ndarray,
    is_ranking: bool,
    wanted: Iterable[tuple[bytes, bool]],
    wants_others: tuple[bool, bool],
    max_gaps: int,
) -> tuple[list[Feature], Lists | None]:
    """Return the features that the records have, and the items of each ranking list.

    `wanted` has names, each with whether it is nested. `wants_others` says whether to keep the
    other features too: those of the context, and the nested ones.
    """
