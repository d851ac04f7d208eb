from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa

BYTES: int
FLOATS: int
INTS: int

# Slots, nulls, validity and offsets. There are no offsets where each slot has a list of one.
Lists: TypeAlias = tuple[int, int, pa.Buffer | None, pa.Buffer | None]
Values: TypeAlias = tuple[int, list[pa.Buffer]]  # Their count, and their buffers.
# Name, whether it is nested, whether it is wanted, its skips, its kinds as bits, its slots, the
# steps of a feature list, and for a wanted feature of one kind its lists and its values.
Feature: TypeAlias = tuple[
    bytes, bool, bool, pa.Buffer | None, int, int, Lists | None, Lists | None, Values | None
]

class UnusualEncoding(Exception):
    """The record at `args[0]` is damaged, or is not written as protobuf would write it."""

class TooManyGaps(Exception):
    """The wanted features are absent from more than `max_gaps` slots in all."""

class TooManyFeatures(Exception):
    """Over `max_features` others are wanted. Unwanted ones past so many are only checked."""

def decode(
    data: np.ndarray,
    offsets: np.ndarray,
    is_ranking: bool,
    wanted: Iterable[tuple[bytes, bool]],
    wants_others: tuple[bool, bool],
    max_gaps: int,
    scatters: bool = False,
    max_features: int = ...,
) -> tuple[list[Feature], Lists | None]:
    """Return the features that the records have, and the items of each ranking list.

    `wanted` has names, each with whether it is nested. `wants_others` says whether to keep the
    other features too: those of the context, and the nested ones.

    With `scatters`, a feature has slots only for the records or items that have it. Its skips, if
    any, are a uint32 for each slot: how many records or items before that one lack it.
    """
