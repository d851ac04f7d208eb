import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_dataview.kernel.numbers import Distribution, NumberSummary
from tfx_dataview.kernel.strings import StringSummary

MAX_DEPTH: int
SLICE_FIGURES: int

Leaf = enum.IntEnum(
    "Leaf", "NULLS STRUCTS INT64 UINT64 FLOAT32 FLOAT64 TEXT LARGE_TEXT CODED_TEXT", start=0
)
Extent = enum.IntEnum("Extent", "SOME ALL LAST", start=0)

class Lengths:
    present: int
    total: int
    weighted_present: float
    weighted_total: float
    def add(self, length: int, times: int) -> None: ...
    def merge(self, other: Lengths) -> None: ...
    def result(self) -> Distribution: ...
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def restored(state: dict[str, Any]) -> Lengths: ...

class Counts:
    levels: list[Lengths]
    innermost: Lengths
    numbers: NumberSummary | None
    weighted_numbers: NumberSummary | None
    strings: StringSummary | None
    weighted_strings: StringSummary | None
    by_slice: np.ndarray | None
    salt: int
    leaf: Leaf
    depth: int
    large: int

class Batch:
    waiting: int
    def __init__(
        self,
        num_rows: int,
        empty_is_missing: bool,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        slices: np.ndarray | None = None,
        num_slices: int = 0,
        hashes: np.ndarray | None = None,
    ) -> None: ...
    def add(self, counts: Counts, array: pa.Array, rows: np.ndarray | None) -> None: ...
    def count(self) -> None: ...

def padded(figures: np.ndarray | None, num_slices: int) -> np.ndarray: ...
def flush(features: Sequence[Counts], extent: Extent) -> None: ...
def merge(pairs: Sequence[tuple[Counts, Counts]]) -> None: ...
