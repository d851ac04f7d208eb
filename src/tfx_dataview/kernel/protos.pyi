import enum
from collections.abc import Collection, Container, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

MAX_DEPTH: int

Kind = enum.IntEnum(
    "Kind", "VARINT32 VARINT64 ZIGZAG32 ZIGZAG64 BOOL FIXED32 FIXED64 BYTES TEXT MESSAGE GROUP"
)
Fault = enum.IntEnum(
    "Fault", "MALFORMED NOT_UTF8 TOO_DEEP TOO_LARGE OTHER_TYPE OTHER_KEY_TYPE OTHER_CONTENTS"
)

# A field's number (0 for a oneof's choice), its kind, whether it is repeated, whether its presence
# is kept, how many children it has, the row of its oneof or 0, the numbers of its closed enum, the
# kind of a map's keys, and the one key that it stands for.
Row: TypeAlias = tuple[int, Kind, bool, bool, int, int, Collection[int], Kind | None, bytes | None]
# How many values there are; a byte of presence for each, or the int32 offsets of their lists; the
# numbers, or the int32 offsets of strings; and the strings' bytes.
Column: TypeAlias = tuple[int, pa.Buffer | None, pa.Buffer | None, pa.Buffer | None]

class Refusal(Exception):
    """`args` has the Fault, the record's position, the row to blame, and its wire type there."""

class Table:
    """The fields to decode, level by level from the record's own message. Threads can share it.

    Siblings come by rising number. Those of one map come by the size and then the bytes of their
    keys, and then the whole map. A key that is a number has eight bytes.

    A field that is written with another wire type is refused, unless its row is `lenient`.
    """

    def __init__(self, rows: Sequence[Row], lenient: Container[int] = ()) -> None: ...
    def decode(self, data: np.ndarray, offsets: np.ndarray, budget: int) -> dict[int, Column]:
        """Return the columns that some record has, by row, in at most `budget` bytes."""

    def survey(
        self, data: np.ndarray, offsets: np.ndarray, budget: int
    ) -> tuple[dict[int, Column], pa.Buffer]:
        """As `decode`. Also return two uint64 for each unknown field, perhaps several times.

        The first has the row of its message in the high half, and its number in the low one. The
        number 0 stands for a value that a closed enum lacks. The second is the record's position.
        """
