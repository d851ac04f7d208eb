"""Feature specs for the Example decoders: checked as given, or made from a schema or files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_dataview import wire
from tfx_dataview.errors import ArgumentTypeError, DecoderError, RecordError
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.columns import EXAMPLES_COLUMN, leaves
from tfx_dataview.records.examples.decoder import FeatureDecoder, example_decoder
from tfx_dataview.records.schemas import load_schema
from tfx_dataview.records.source import Source

Specs = dict[str, Any]
Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_KINDS = (
    tf.io.FixedLenFeature,
    tf.io.FixedLenSequenceFeature,
    tf.io.RaggedFeature,
    tf.io.SparseFeature,
    tf.io.VarLenFeature,
)
_DTYPES = {schema_pb2.INT: tf.int64, schema_pb2.FLOAT: tf.float32, schema_pb2.BYTES: tf.string}
_RETIRED = (schema_pb2.DEPRECATED, schema_pb2.DISABLED)


class Levels(NamedTuple):
    """The specs of a record's own features, and those of its steps or items."""

    context: Specs
    nested: Specs


def checked(features: Mapping[str, Any] | None, argument: str, *refused: type) -> Specs:
    """Return a copy of the specs that were given as `argument`. None is no features."""
    if not isinstance(features, Mapping | None):
        raise ArgumentTypeError(
            f"{argument} must map names to specs, as in "
            f"{{'price': tf.io.RaggedFeature(tf.float32)}}, not be a {type(features).__name__}."
        )
    allowed = tuple(kind for kind in _KINDS if kind not in refused)
    for name, spec in (features or {}).items():
        if not isinstance(name, str) or not name:
            raise ArgumentTypeError(f"{argument} names a feature {name!r}. Name it with a string.")
        if not isinstance(spec, allowed):
            raise ArgumentTypeError(
                f"{argument}[{name!r}] is a {type(spec).__name__}. "
                f"Use one of tf.io's {', '.join(kind.__name__ for kind in allowed)}."
            )
        if spec.dtype not in _DTYPES.values():
            raise DecoderError(
                f"{argument}[{name!r}] has the type {spec.dtype!r}, but a tf.train.Feature holds "
                "only tf.int64, tf.float32 or tf.string."
            )
        if not _is_fixed(getattr(spec, "shape", [])):
            raise DecoderError(
                f"{argument}[{name!r}] has the shape {spec.shape}. Fix every size above 0, "
                "or use a tf.io.RaggedFeature."
            )
    return dict(features or {})


def _is_fixed(shape: Any) -> bool:
    try:
        return bool(tf.TensorShape(shape).num_elements())
    except (TypeError, ValueError):
        return False


def from_schema(schema: Any, struct: str | None) -> Levels:
    """Return specs for a schema's features, and for those of its struct feature `struct`."""
    levels = Levels({}, {})
    for feature in _in_use(load_schema(schema).feature):
        if feature.name == struct:
            children = _in_use(feature.struct_domain.feature)
            levels.nested.update({c.name: tf.io.RaggedFeature(_dtype(c)) for c in children})
        elif feature.HasField("shape") and feature.presence.min_fraction == 1:
            shape = [dimension.size for dimension in feature.shape.dim]
            levels.context[feature.name] = tf.io.FixedLenFeature(shape, _dtype(feature))
        else:
            levels.context[feature.name] = tf.io.RaggedFeature(_dtype(feature))
    return levels


def _in_use(features: Iterable[Any]) -> list[Any]:
    return [f for f in features if not f.deprecated and f.lifecycle_stage not in _RETIRED]


def _dtype(feature: Any) -> tf.DType:
    if feature.type not in _DTYPES:
        raise DecoderError(
            f"The schema's feature {feature.name!r} has the type "
            f"{schema_pb2.FeatureType.Name(feature.type)}, not INT, FLOAT or BYTES. A struct "
            "##SEQUENCE## is for dv.SequenceExampleDecoder, ##EXAMPLES## for dv.ExampleListDecoder."
        )
    return _DTYPES[feature.type]


def infer(files: Files, record_type: str) -> Levels:
    """Read every record, and return specs that fit them all."""
    paths = find_files(files)
    levels = infer_source(Source(paths, example_decoder(paths, record_type)))
    if not any(levels):
        raise DecoderError(f"The records of {files} have no features to infer.")
    return levels


def infer_source(source: Source, losses: list[RecordError] | None = None) -> Levels:
    """As `infer`, for a source whose decoder is from `example_decoder`. It may find nothing."""
    is_ranking = isinstance(source.decoder, FeatureDecoder) and source.decoder.is_ranking
    seen: dict[tuple[str, ...], _Seen] = {}
    records = items = 0
    for batch, raw in source.batches(losses=losses):
        records += batch.num_rows
        items_here = 0
        if is_ranking and EXAMPLES_COLUMN not in batch.schema.names:
            # Items without any feature leave no trace in the columns.
            items_here = sum(field[0] == 1 for field in wire.fields(b"".join(raw.to_list())))
        for path, column in leaves(batch):
            if len(path) == 2:
                column = column.flatten() if _is_list(column) else pa.nulls(0)
                items_here = len(column)
            seen.setdefault(path, _Seen()).add(column)
        items += items_here
    levels = Levels({}, {})
    for path, feature in sorted(seen.items()):
        if len(path) == 1:
            levels.context[path[0]] = feature.spec(records, tf.io.FixedLenFeature)
        elif not is_ranking:  # Each feature list has steps of its own.
            levels.nested[path[1]] = feature.spec(feature.slots, tf.io.FixedLenSequenceFeature)
        else:
            levels.nested[path[1]] = feature.spec(items, tf.io.FixedLenFeature)
    return levels


class _Seen:
    """One feature so far. A slot is a record, step or item that could have had it."""

    def __init__(self) -> None:
        self.slots = 0
        self._present = 0
        self._lengths: set[int] = set()
        self._dtype = tf.string  # As TFDV types a feature that never has a kind.

    def add(self, column: pa.Array) -> None:
        self.slots += len(column)
        if not _is_list(column) or column.null_count == len(column):
            return
        lengths = np.asarray(column.value_lengths().drop_null())
        self._present += len(lengths)
        self._lengths |= {int(lengths.min()), int(lengths.max())}
        if pa.types.is_integer(column.type.value_type):
            self._dtype = tf.int64
        elif pa.types.is_floating(column.type.value_type):
            self._dtype = tf.float32

    def spec(self, slots: int, fixed: type) -> Any:
        if self._present < slots or len(self._lengths) != 1 or 0 in self._lengths:
            return tf.io.RaggedFeature(self._dtype)
        return fixed([length for length in self._lengths if length > 1], self._dtype)


def _is_list(column: pa.Array) -> bool:
    return pa.types.is_large_list(column.type) or pa.types.is_list(column.type)
