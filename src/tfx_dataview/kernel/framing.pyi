import numpy as np
import pyarrow as pa

HEADER: int
FOOTER: int
OVERHEAD: int
CRC_MASK: int
MAX_RECORD_BYTES: int

def crc32c(
    data: bytes | bytearray | memoryview | np.ndarray, crc: int = 0, *, portable: bool = False
) -> int:
    """Continue `crc` over `data`. If `portable`, as a processor without the instruction does."""

def mask(crc: int) -> int:
    """Return a CRC-32C in the form in which it is stored."""

def checked_length(header: bytes) -> int | None:
    """Return the length that a header states, or None if it is short or fails its checksum."""

def unframe(data: np.ndarray, delimited: bool = False) -> tuple[np.ndarray, int]:
    """Check the frames at the start of `data`, and pack their records there, end to end.

    Stops before the first frame that is incomplete or damaged, and leaves the bytes from there
    on as they were. Returns the offsets of the records, one more than there are records, and
    how many bytes their frames took.
    """

def walk(data: np.ndarray, goal: int, delimited: bool = False) -> tuple[int, int]:
    """Follow headers from the start of `data` until at or past `goal`, or at a bad header.

    Returns the position reached, which may lie beyond `data`, and the records passed.
    """

def frame(data: np.ndarray, offsets: np.ndarray) -> pa.Buffer:
    """Return the bytes of a TFRecord file of these records."""
