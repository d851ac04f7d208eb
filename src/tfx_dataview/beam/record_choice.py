"""Asks a user's `keep_fn` and `split_fn` about each batch, and checks their answers."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers
from tfx_dataview.beam.user_module import UserModule
from tfx_dataview.errors import ArgumentError, did_you_mean
from tfx_dataview.protos.table import SoundRecordError
from tfx_dataview.readers.opening import column_names
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import assemble, leaves, spellings
from tfx_dataview.records.source import Source
from tfx_dataview.records.uniform import UniformSchema
from tfx_dataview.words import counted

_FUNCTIONS = ("keep_fn", "split_fn")
_SAMPLE_RECORDS = 4096


def columns_of(module: UserModule) -> list[str] | None:
    """Return the module's `COLUMNS`, or None for all."""
    return column_names(getattr(module.loaded, "COLUMNS", None), f"COLUMNS of {module.name}")


class RecordChoice:
    """A module's functions, over the columns that `decoder` gives. With None, they get no column.

    A fault of a function is an ArgumentError, so that it is never taken for a damaged record.
    """

    def __init__(self, module: UserModule, files: Source, decoder: ArrowDecoder | None) -> None:
        self._module = module
        self._functions = [name for name in _FUNCTIONS if hasattr(module.loaded, name)]
        if not self._functions:
            raise ArgumentError(f"{module.name} has neither keep_fn(batch) nor split_fn(batch).")
        self._decoder = decoder and decoder.for_tables()
        self._schema = None
        if self._decoder and self._decoder.schema is None:
            self._schema = _first_schema(files.with_decoder(self._decoder), columns_of(module))

    @property
    def splits(self) -> bool:
        """Whether the module names the splits."""
        return "split_fn" in self._functions

    def decode(self, raw: RawBatch) -> pa.RecordBatch:
        """Return what the functions are given. It raises as any decoder does."""
        try:
            columns = self._decoder(raw) if self._decoder else assemble(len(raw), {}, "", {})
        except SoundRecordError as error:
            raise ArgumentError(
                f"{self._module.name} cannot be given a field. Leave it out of COLUMNS. {error}"
            ) from error
        if self._schema is None:
            return columns
        schema = copy.deepcopy(self._schema)  # So that no batch depends on the worker's last one.
        schema.observe(columns)
        return schema.conform(columns)

    def kept(self, columns: pa.RecordBatch, raw: RawBatch) -> tuple[pa.RecordBatch, RawBatch]:
        """Return the records to keep, and their columns if `split_fn` needs them."""
        if "keep_fn" not in self._functions:
            return columns, raw
        answer = self._ask("keep_fn", columns, raw)
        if not pa.types.is_boolean(answer.type):
            raise self._fault("keep_fn", f"must return a bool for each record, not {answer.type}.")
        if (mask := buffers.to_numpy(answer)).all():
            return columns, raw
        raw = raw.filter(mask)
        if self.splits and columns.num_columns:
            return pc.filter(columns, answer), raw
        return assemble(len(raw), {}, "", {}), raw

    def split_numbers(
        self, columns: pa.RecordBatch, raw: RawBatch, names: Sequence[str]
    ) -> np.ndarray:
        """Return the place in `names` of each record's split."""
        answer = self._ask("split_fn", columns, raw)
        if answer.type not in (pa.string(), pa.large_string()):
            raise self._fault("split_fn", f"must return a name for each record, not {answer.type}.")
        numbers = pc.index_in(answer, value_set=pa.array(names, answer.type))
        if numbers.null_count:
            at = int(buffers.validity_of(numbers).argmin())
            name = answer[at].as_py()
            hint = did_you_mean(name, names) or ". To have others, name them in output_config."
            fault = f"returned {name!r} for {_record(raw, at)}. The splits are {list(names)}{hint}"
            raise self._fault("split_fn", fault)
        return buffers.to_numpy(numbers)

    def _ask(self, name: str, columns: pa.RecordBatch, raw: RawBatch) -> pa.Array:
        """Return a function's answer, which has a value for each record."""
        function = getattr(self._module.loaded, name)
        action = f"{name} of {self._module.name}, on the batch that starts at {_record(raw, 0)},"
        with self._module.running(action):
            given = function(columns)
        try:
            answer = _as_array(given)
        except (TypeError, ValueError, pa.ArrowException) as error:
            fault = f"must return an array or a list of one type, not this {type(given).__name__}."
            raise self._fault(name, fault) from error
        if len(answer) != len(raw):
            fault = f"returned {counted(len(answer), 'value')} for {counted(len(raw), 'record')}."
            raise self._fault(name, fault)
        if answer.null_count:
            raise self._fault(
                name,
                f"returned null for {_record(raw, int(buffers.validity_of(answer).argmin()))}. "
                "Say what a missing value means, with pyarrow.compute.fill_null.",
            )
        return answer

    def _fault(self, name: str, fault: str) -> ArgumentError:
        return ArgumentError(f"{name} of {self._module.name} {fault}")


def _record(raw: RawBatch, position: int) -> str:
    return f"record {raw.indices[position]} of {raw.path}"


def _as_array(given: object) -> pa.Array:
    if isinstance(given, str | bytes):  # Arrow would take its characters.
        raise TypeError
    if isinstance(given, pa.ChunkedArray):
        given = given.combine_chunks()
    array = given if isinstance(given, pa.Array) else pa.array(given)
    if isinstance(array, pa.ChunkedArray):  # As Arrow makes of a long NumPy array of text.
        return _as_array(array)
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _first_schema(source: Source, names: Sequence[str] | None) -> UniformSchema:
    """Examples declare no types. Read until each name is seen, so that every batch can have it."""
    source = dataclasses.replace(source, on_damage="skip")  # The pass that follows reports damage.
    schema, unseen = source.decoder.fitting(names, ()), set(names or ())
    for batch, _ in source.batches(losses=[], max_records=_SAMPLE_RECORDS):
        schema.observe(batch)
        unseen -= {name for path, _ in leaves(batch) for name in (path[0], *spellings(path))}
        if not unseen:
            break
    source.decoder.require(sorted(unseen), source)
    return schema
