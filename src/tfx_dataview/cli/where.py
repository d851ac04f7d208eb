"""Finds the records that `head --where` asks for, by decoding only the fields that it names."""

from __future__ import annotations

import argparse
import contextlib
import datetime
import decimal
import itertools
import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, to_numpy
from tfx_dataview.cli import decoding
from tfx_dataview.errors import ArgumentError, did_you_mean
from tfx_dataview.protos.paths import resolve
from tfx_dataview.readers.predictions.prediction_decoder import are_predictions
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.columns import Scattered, leaves, spellings
from tfx_dataview.records.nesting import rows_of, unnested
from tfx_dataview.records.source import Source
from tfx_dataview.words import listed


class Where:
    """The records in which each path has its value. Of a list, any element may have it."""

    def __init__(self, args: argparse.Namespace, files: Source) -> None:
        self._conditions: Sequence[tuple[str, str]] = args.where
        paths = list(dict.fromkeys(path for path, _ in args.where))
        narrowed = argparse.Namespace(**vars(args) | {"field": paths, "rows": None})
        self._source = decoding.typed_table(narrowed, files, [])
        if (
            args.descriptor_set
            and not are_predictions(files.sample())
            and (types := self._source.decoder.types)
        ):
            for path, value in args.where:
                if enum := resolve(types, path)[-1].enum:
                    _require_value(path, value, enum.names)

    def batches(self, shown: Source, size: int) -> Iterator[RawBatch]:
        """Yield those records of `shown`, which may read other columns of the same files."""
        found = (each for each in self._source.map(self._indices) if len(each[0]))
        for path, of_file in itertools.groupby(found, lambda each: each[1].path):
            with contextlib.closing(shown.raw_batches(Shard(path), [])) as batches:
                raw = next(batches)
                for indices, _ in of_file:
                    while len(indices):
                        part = raw.filter(np.isin(raw.indices, indices))
                        yield from (part.slice(at, at + size) for at in range(0, len(part), size))
                        if len(indices := indices[indices > raw.indices[-1]]):
                            raw = next(batches)

    def _indices(self, raw: RawBatch) -> np.ndarray:
        columns, index = self._source.decoder(raw), self._source.decoder.record_index_column
        owners = np.arange(len(raw))
        if index:
            owners = to_numpy(unnested(Scattered((index,), columns[index])).array)
        indices = raw.indices
        for path, value in self._conditions:
            rows = _rows_with(columns, path, value)
            indices = np.intersect1d(indices, raw.indices[owners[rows]])
        return indices


def _require_value(path: str, value: str, names: dict[int, str]) -> None:
    """An enum goes by name, as `head` prints it. Only a value that has none goes by its number."""
    is_unnamed = value.removeprefix("-").isdecimal() and int(value) not in names
    if value not in names.values() and not is_unnamed:
        hint = did_you_mean(value, names.values()) or f". It has {listed(list(names.values()))}."
        raise ArgumentError(f"The enum {path} has no value named {value!r}{hint}")


def _rows_with(columns: pa.RecordBatch, path: str, text: str) -> np.ndarray:
    named = [columns[path]] if path in columns.schema.names else []
    for array in named or (array for steps, array in leaves(columns) if path in spellings(steps)):
        column = unnested(Scattered((path,), array))
        if pa.types.is_null((values := column.array).type):
            continue
        if pa.types.is_dictionary(values.type):
            values = pc.take(values.dictionary, values.indices)
        if values.type.num_fields:
            raise ArgumentError(
                f"--where needs values to compare, and {path} has fields. Name one."
            )
        try:
            is_equal = pc.equal(values, _as_scalar(text, values.type))
        except (ValueError, TypeError, ArithmeticError, pa.ArrowException) as error:
            raise ArgumentError(f"{path} is of type {values.type}, and {text!r} is not.") from error
        return rows_of(column)[to_numpy(is_equal)]
    return np.empty(0, np.int64)


def _as_scalar(text: str, kind: pa.DataType) -> pa.Scalar:
    if pa.types.is_date(kind):
        return pa.scalar(datetime.date.fromisoformat(text), kind)
    if pa.types.is_time(kind):
        return pa.scalar(datetime.time.fromisoformat(text), kind)
    if pa.types.is_decimal(kind):
        return pa.scalar(decimal.Decimal(text), kind)
    value = from_bytes([os.fsencode(text)])
    if kind not in (pa.binary(), pa.large_binary()):
        value = pc.cast(value, pa.large_string())
    return pc.cast(value, kind)[0]
