"""What every decoder from bytes to Arrow has to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import pyarrow as pa

from tfx_dataview.records.batches import RawBatch


class ArrowDecoder(Protocol):
    """Turns bytes into Arrow. It must pickle."""

    @property
    def schema(self) -> pa.Schema | None:
        """The schema of every batch, or None if each has the columns that its records have."""

    @property
    def record_index_column(self) -> str | None:
        """Where one record gives many rows: the column of its position in the RawBatch."""

    @property
    def empty_is_missing(self) -> bool:
        """Whether an empty list stands for a missing value, as it does in tensors."""

    def project(self, names: Sequence[str]) -> ArrowDecoder:
        """Return a decoder of only these columns. It may refuse a name that its `schema` lacks."""

    def check(self, batch: RawBatch) -> None:
        """Raise DecoderError if a sample seems to be of another type, which could decode too."""

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        """Decode a batch.

        Raises:
            RecordError, UndecodableError: Some record of the batch does not decode. Any other
                exception is a fault of the decoder, and is never skipped.
        """


class Undecoded:
    """The ArrowDecoder of records whose type does not matter: one column of their bytes."""

    schema = pa.schema([("record", pa.large_binary())])
    record_index_column = None
    empty_is_missing = False

    def project(self, names: Sequence[str]) -> Undecoded:
        return self

    def check(self, batch: RawBatch) -> None:
        """Records of any type pass."""

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays([batch.records], schema=self.schema)
