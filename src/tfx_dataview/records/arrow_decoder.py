"""What every decoder from bytes to Arrow has to do, and what it answers for itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import Scattered, scatter
from tfx_dataview.records.uniform import FixedSchema, UniformSchema

if TYPE_CHECKING:
    from tfx_dataview.protos.message_types import MessageTypes
    from tfx_dataview.records.containers.container import Container
    from tfx_dataview.records.source import Source


class ArrowDecoder:
    """Turns bytes into Arrow. It must pickle. A subclass needs `__call__` and `project`."""

    # The schema of every batch, or None if each has the columns that its records have.
    schema: Any = None
    # Where one record gives many rows: the column of its position in the RawBatch.
    record_index_column: Any = None
    # Whether an empty list stands for a missing value, as it does in tensors.
    empty_is_missing: Any = False
    # Whether its batches are already as users should see them, with no pass to find a schema.
    is_fixed: Any = False
    # Whether its columns say which file a record is from, so that a batch must be of one file.
    names_files = False
    # Whether a record is a ranking list, whose nested features are those of its items.
    is_ranking: Any = False
    # Why its records give no tensors, if they do not.
    no_tensors = ""

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        """Decode a batch.

        Raises:
            RecordError, UndecodableError: Some record of the batch does not decode. Any other
                exception is a fault of the decoder, and is never skipped.
        """
        raise NotImplementedError

    def project(self, names: Sequence[str]) -> ArrowDecoder:
        """Return a decoder of only these columns. It may refuse a name that its `schema` lacks."""
        raise NotImplementedError

    def check(self, batch: RawBatch) -> None:
        """Raise DecoderError if a sample seems to be of another type, which could decode too."""

    def require(self, names: Sequence[str], source: Source) -> None:
        """Refuse a name that no record of `source` has, where only the records can tell."""

    def owns(self, name: str) -> bool:
        """Tell whether it adds this column to the records' own, whichever of those are chosen."""
        return False

    def tuned(self, container: Container) -> Container:
        """Return `container`, set to read no more than this decoder needs."""
        return container

    @property
    def types(self) -> MessageTypes | None:
        """The message type that it reads, if it says."""
        return None

    def for_tables(self) -> ArrowDecoder:
        """Return the decoder whose batches `fitting` takes."""
        return self

    def fitting(
        self, order: Sequence[str] | None, bytes_features: Sequence[str], last: Sequence[str] = ()
    ) -> UniformSchema:
        """Return what gives its batches one schema. `last` names columns that are added to them."""
        return (
            FixedSchema(self.schema)
            if self.is_fixed
            else UniformSchema(self, order, bytes_features)
        )

    def described(self) -> ArrowDecoder:
        """Return a decoder of the columns that statistics describe."""
        return self.for_tables()

    def extended(self, names: Sequence[str]) -> ArrowDecoder:
        """Return a decoder that also has these columns, if they exist only when asked for."""
        return self

    def scattered(self, batch: RawBatch) -> tuple[list[Scattered], int]:
        """Decode for statistics: return the columns, and how many rows there are."""
        decoded = self(batch)
        return scatter(decoded), decoded.num_rows

    def as_view(self) -> Any:
        """Return what a ViewDecoder of its tensors is made from. None is to infer from the data."""
        return None

    def guard(self) -> ArrowDecoder | None:
        """Return a decoder that refuses the records which a graph would take in error."""
        return None


class Undecoded(ArrowDecoder):
    """For records whose type does not matter: one column of their bytes."""

    schema = pa.schema([("record", pa.large_binary())])

    def project(self, names: Sequence[str]) -> Undecoded:
        return self

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        if pa.types.is_struct(batch.records.type):
            return batch.rows()  # A table has no bytes to give.
        return pa.RecordBatch.from_arrays([batch.records], schema=self.schema)
