import enum
from collections.abc import Sequence

import numpy as np

class Domain(enum.IntEnum):
    SIGNED = 0
    UNSIGNED = 1
    REAL = 2

class LeastHashes:
    def __init__(
        self,
        kept: int,
        hashes: np.ndarray | Sequence[int] = (),
        counts: np.ndarray | Sequence[float] = (),
    ) -> None: ...
    def add(self, hashes: np.ndarray) -> None: ...
    def merge(self, other: LeastHashes) -> None: ...
    def arrays(self) -> tuple[np.ndarray, np.ndarray]: ...
    def estimate(self) -> int: ...
