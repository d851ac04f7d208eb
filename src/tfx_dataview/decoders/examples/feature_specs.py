"""Feature specs for the Example decoders: checked as given, or made from a schema or files."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_dataview.errors import ArgumentTypeError, DecoderError, RecordError
from tfx_dataview.files.finding import Files, find_files
from tfx_dataview.records.columns import EXAMPLES_COLUMN, ITEMS, FeaturePath, leaves
from tfx_dataview.records.examples.feature_decoder import RecordType, examples_in
from tfx_dataview.records.schemas import SchemaLike, load_schema
from tfx_dataview.records.shapes import ColumnShape
from tfx_dataview.records.source import Source

Specs = dict[str, Any]

_KINDS = (
    tf.io.FixedLenFeature,
    tf.io.FixedLenSequenceFeature,
    tf.io.RaggedFeature,
    tf.io.SparseFeature,
    tf.io.VarLenFeature,
)
_DTYPES = {schema_pb2.INT: tf.int64, schema_pb2.FLOAT: tf.float32, schema_pb2.BYTES: tf.string}
_RETIRED = (schema_pb2.DEPRECATED, schema_pb2.DISABLED)


class FeatureSpecs(NamedTuple):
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


def from_schema(schema: SchemaLike, struct: str | None) -> FeatureSpecs:
    """Return specs for a schema's features, and for those of its struct feature `struct`."""
    specs = FeatureSpecs({}, {})
    for feature in _in_use(load_schema(schema).feature):
        if feature.name == struct:
            children = _in_use(feature.struct_domain.feature)
            specs.nested.update({c.name: tf.io.RaggedFeature(_dtype(c)) for c in children})
        elif feature.HasField("shape") and feature.presence.min_fraction == 1:
            shape = [dimension.size for dimension in feature.shape.dim]
            specs.context[feature.name] = tf.io.FixedLenFeature(shape, _dtype(feature))
        else:
            specs.context[feature.name] = tf.io.RaggedFeature(_dtype(feature))
    return specs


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


def infer(files: Files, record_type: RecordType) -> FeatureSpecs:
    """Read every record, and return specs that fit them all."""
    specs = infer_source(examples_in(find_files(files), record_type))
    if not any(specs):
        raise DecoderError(f"The records of {files} have no features to infer.")
    return specs


def infer_source(source: Source, losses: list[RecordError] | None = None) -> FeatureSpecs:
    """As `infer`, for a source whose decoder is from `examples_in`. It may find nothing."""
    shapes: dict[FeaturePath, ColumnShape] = collections.defaultdict(ColumnShape)
    steps: dict[FeaturePath, int] = collections.defaultdict(int)
    records = 0
    for batch, _ in source.with_decoder(source.decoder.for_tables()).batches(losses=losses):
        records += batch.num_rows
        for path, column in leaves(batch):
            if len(path) == 2:
                column = column.flatten() if pa.types.is_large_list(column.type) else pa.nulls(0)
                steps[path] += len(column)
            if path != ITEMS:
                shapes[path].add(column)
    specs = FeatureSpecs({}, {})
    for path, shape in sorted(shapes.items()):
        if len(path) == 1:
            specs.context[path[0]] = _spec(shape, records, tf.io.FixedLenFeature)
        elif path[0] == EXAMPLES_COLUMN:
            specs.nested[path[1]] = _spec(shape, steps[ITEMS], tf.io.FixedLenFeature)
        else:  # Each feature list has steps of its own.
            specs.nested[path[1]] = _spec(shape, steps[path], tf.io.FixedLenSequenceFeature)
    return specs


def _spec(shape: ColumnShape, slots: int, fixed: type) -> Any:
    """`slots` counts the records, steps or items that could have had the feature."""
    # A feature that never has a kind holds strings, as in TFDV.
    dtype = {pa.int64(): tf.int64, pa.float32(): tf.float32}.get(shape.leaf, tf.string)
    if shape.present < slots or not 0 < shape.shortest == shape.longest:
        return tf.io.RaggedFeature(dtype)
    return fixed([shape.longest] if shape.longest > 1 else [], dtype)
