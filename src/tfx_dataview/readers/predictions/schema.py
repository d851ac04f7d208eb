"""One schema for all batches of predictions."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.uniform import UniformSchema


class PredictionSchema(UniformSchema):
    """The outputs; the fields, as `record` has them with no logs around; and then `last`."""

    def __init__(
        self,
        bare: ArrowDecoder,
        prefix: str,
        record: UniformSchema | None,
        index: str | None,
        last: Sequence[str],
    ) -> None:
        """`bare` decodes the logs alone. `index` is the record's own, which is left out."""
        self._prefix, self._last, self._index = prefix, last, index
        self._parts = UniformSchema(bare), record or UniformSchema(bare), UniformSchema(bare, last)

    def observe(self, batch: pa.RecordBatch) -> None:
        for part, columns in zip(self._parts, self._split(batch), strict=True):
            part.observe(columns)

    def warn_of_unknown_names(self) -> None:
        self._parts[1].warn_of_unknown_names()

    @property
    def schema(self) -> pa.Schema:
        outputs, record, last = (part.schema for part in self._parts)
        return pa.schema([*outputs, *(f for f in record if f.name != self._index), *last])

    def conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        found: dict[str, pa.Array] = {}
        for part, columns in zip(self._parts, self._split(batch), strict=True):
            conformed = part.conform(columns)
            found |= zip(conformed.schema.names, conformed.columns, strict=True)
        schema = self.schema
        return pa.RecordBatch.from_arrays([found[name] for name in schema.names], schema=schema)

    def _split(self, batch: pa.RecordBatch) -> list[pa.RecordBatch]:
        parts: list[list[str]] = [[], [], []]
        for name in batch.schema.names:
            parts[0 if name.startswith(self._prefix) else 2 if name in self._last else 1] += [name]
        # By way of a struct, so that a part with no columns keeps its number of rows.
        structs = (
            pa.Array.from_buffers(
                pa.struct([batch.schema.field(name) for name in names]),
                len(batch),
                [None],
                children=[batch[name] for name in names],
            )
            for names in parts
        )
        return list(map(pa.RecordBatch.from_struct_array, structs))
