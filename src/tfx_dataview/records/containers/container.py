"""What every file format of records has to do."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import ClassVar, Protocol

import pyarrow as pa

from tfx_dataview.errors import RecordError
from tfx_dataview.files.filesystem import file_size
from tfx_dataview.records.batches import RawBatch, Shard

Report = Callable[[RecordError], object]
Batches = Generator[RawBatch, None, None]


class Container(Protocol):
    """A file format that holds records. It knows nothing of their meaning, and it must pickle."""

    is_table: ClassVar[bool] = False  # Its records are not bytes, but the rows of a table.
    has_checksums: ClassVar[bool] = False

    def recognises(self, path: str) -> bool:
        """Tell, from little reading, whether the file is of this format."""

    def size(self, path: str) -> int:
        """Return the size of a file in bytes, to share out work and to show progress."""
        return file_size(path)

    def of_columns(
        self, names: Sequence[str] | None, keeps_dictionaries: bool = False
    ) -> Container:
        """Return a container that need give only these columns, if it holds a table."""
        return self

    def on_threads(self, count: int) -> Container:
        """Return a container that reads one shard on up to `count` threads, if it can."""
        return self

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        """Return about `pieces` shards of a file of `size` bytes, or one if it cannot be split."""
        return [Shard(path)]

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        """Yield the records of a shard in order, in batches of about `max_bytes`, none empty.

        Given `report`, damage goes there, and reading carries on at the next record to be found.

        Raises:
            FileError: The file cannot be opened, or is recognisably of another format.
            RecordError: There is damage, and no `report`. The records before it were yielded.
                Its reason is the fault alone, since the cure depends on who is reading.
        """


class TableContainer(Container, Protocol):
    """A container whose records are not bytes, but the rows of a table."""

    is_table: ClassVar[bool] = True

    def schema(self, path: str) -> pa.Schema | None:
        """Return the columns that the file has to give, or None if damage hides them."""


class Loss(RecordError):
    """Damage that was skipped. It may have cost more records than the one at `index`."""

    records = 1  # As many as are known to be lost.
    file_bytes = 0  # About how much of the file is lost, where its records cannot be counted.


def lose(
    report: Report | None,
    path: str,
    index: int,
    fault: str,
    lost: str,
    *,
    records: int = 1,
    file_bytes: int = 0,
) -> None:
    """Report a fault and what is `lost` by it, or raise it if there is no `report`."""
    if report is None:
        raise RecordError(path, index, fault)
    loss = Loss(path, index, f"{fault}. {lost}.")
    loss.records, loss.file_bytes = max(records, 1), max(file_bytes, 0)
    report(loss)
