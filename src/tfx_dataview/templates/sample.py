"""A sample of a user's records, and the form that its fields take whatever the kind of record."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import offsets_of, values_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.contents import PARQUET, inspect_file
from tfx_dataview.files.filesystem import open_file
from tfx_dataview.records.containers.choosing import ContainerName, choose_container
from tfx_dataview.records.containers.unchecked import Delimited
from tfx_dataview.records.source import Source

MIN_RECORDS = 10

_RECORDS = 5000
_BYTES = 32 << 20
_FILES = 20

ValueKind = Literal["number", "bool", "text", "enum", "bytes", "timestamp"]


@dataclasses.dataclass(frozen=True)
class SampledField:
    """The values that are set in one output of the view, and the row of each."""

    name: str
    kind: ValueKind
    values: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, name: str, kind: ValueKind, lists: pa.Array) -> SampledField:
        """Flatten lists of any depth. A NaN or an infinity counts as absent, as in the model."""
        rows = np.arange(len(lists))
        while pa.types.is_large_list(lists.type):
            rows, lists = np.repeat(rows, np.diff(offsets_of(lists))), values_of(lists)
        if pa.types.is_null(lists.type):  # A feature that never has a kind.
            return cls(name, kind, np.empty(0), rows[:0])
        values = lists.to_numpy(zero_copy_only=False)
        known = np.isfinite(values) if values.dtype.kind == "f" else slice(None)
        return cls(name, kind, values[known], rows[known])

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object


class FeaturePlace(NamedTuple):
    """Where an output is in an Example, a SequenceExample or a ranking list."""

    name: str
    dtype: str
    is_nested: bool  # Of the steps or the items.


@dataclasses.dataclass(frozen=True)
class SampledRows:
    """The sample, with a row for each label. `rows` is the decoder's argument of that name."""

    record_type: str  # "example", "sequence", "example-list" or "proto".
    described: str  # As in "a project for ...".
    rows: str | None
    records: np.ndarray  # The record of each row.
    label: SampledField
    columns: list[SampledField]
    left_out: dict[str, str]  # With the reason for each.
    features: dict[str, FeaturePlace] = dataclasses.field(default_factory=dict)  # Not for protos.


class Sample(NamedTuple):
    """Serialized records, and the arguments with which DataViewExampleGen reads their files."""

    records: list[bytes]
    reading: dict[str, str]
    whole: Source | None = None  # The files, if they are so small that these are all their records.


def take_sample(
    files: Sequence[str], container: ContainerName = "auto", record_column: str | None = None
) -> Sample:
    """Return records from the start of files that are spread over the list."""
    may_be_parquet = record_column is None and container in ("auto", "parquet")
    if may_be_parquet and inspect_file(files[0]).foreign == PARQUET:
        record_column = _only_binary_column(files[0])
    # Delimited records are taken on trust here: decoding them confirms it.
    chosen = choose_container(files, container, record_column, has_type=True)
    shares = min(len(files), _RECORDS if container == "message" else _FILES)
    source = Source(files, container=chosen, cure="leave it out of --data")
    batches = source.sample(shares, _RECORDS // shares, _BYTES // shares, strict=True)
    records = [record for batch in batches for record in batch.to_list()]
    if len(records) < MIN_RECORDS:
        raise ArgumentError(
            f"There are {len(records)} records in the data. A first model needs {MIN_RECORDS} "
            "or more."
        )
    is_all = len(records) < _RECORDS // shares and sum(map(len, records)) < _BYTES // shares
    whole = source if is_all and shares == len(files) else None
    if record_column is not None:
        return Sample(records, {"record_column": record_column}, whole)
    name = "delimited" if chosen == Delimited() else container
    return Sample(records, {} if name == "auto" else {"container": name}, whole)


def _only_binary_column(path: str) -> str:
    import pyarrow.parquet as pq

    with open_file(path) as file:
        schema = pq.read_schema(file)
    names = [field.name for field in schema if field.type in (pa.binary(), pa.large_binary())]
    if not names:
        raise ArgumentError(
            f"{path} is a Parquet table, with no column of serialized records. A project reads "
            "records, so give it the logs that the table was made from."
        )
    if len(names) != 1:
        raise ArgumentError(
            f"{path} is a Parquet file with {len(names)} columns of bytes. A project reads "
            "serialized records, and not a table: name their column with --record-column."
        )
    return names[0]
