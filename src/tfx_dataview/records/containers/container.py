"""What every file format of records has to do."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Protocol

from tfx_dataview.errors import RecordError
from tfx_dataview.records.batches import RawBatch, Shard

Report = Callable[[RecordError], object]
Batches = Generator[RawBatch, None, None]


class Container(Protocol):
    """A file format that holds records. It knows nothing of their meaning, and it must pickle."""

    def recognises(self, path: str) -> bool:
        """Tell, from little reading, whether the file is of this format."""

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        """Return about `pieces` shards of a file of `size` bytes, or one if it cannot be split."""

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        """Yield the records of a shard in order, in batches of about `max_bytes`, none empty.

        Given `report`, damage goes there, and reading carries on at the next record to be found.

        Raises:
            FileError: The file cannot be opened, or is recognisably of another format.
            RecordError: There is damage, and no `report`. The records before it were yielded.
        """
