import numpy as np

def hashes(data: np.ndarray, offsets: np.ndarray, most: int) -> np.ndarray:
    """Return those of the strings' 64-bit hashes that are at most `most`. Offsets are int64."""
