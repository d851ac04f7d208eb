"""`Datasets`: Examples parsed by a schema or a feature spec, as tf.data, dicts or DataFrames."""

from __future__ import annotations

import builtins
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from tfx_dataview.compat import schema_specs
from tfx_dataview.errors import ArgumentError, ArgumentTypeError, DataViewError, did_you_mean
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.files.finding import Files
from tfx_dataview.readers.opening import open_source
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.readers.tfdata.pipeline import record_dataset
from tfx_dataview.records.schemas import SchemaLike, load_schema
from tfx_dataview.records.source import OnDamage

FeatureSpec = Mapping[str, Any]

# The options with their defaults, in the order in which they may be passed by position.
_OPTIONS: dict[str, Any] = {
    "compression_type": None,
    "batch_size": 128,
    "shuffle": True,
    "num_epochs": 1,
    "shuffle_buffer_size": 10_000,
    "shuffle_seed": None,
    "prefetch_buffer_size": 1,
    "reader_num_threads": 1,
    "parser_num_threads": 2,
    "sloppy_ordering": False,
    "drop_final_batch": False,
    "on_damage": "fail",
}
_ARRAY_OPTIONS = {"default_value": 0, "batch_size": 128} | _OPTIONS | {"shuffle_seed": 42}


def _dataset(
    file_pattern: Files,
    spec: FeatureSpec,
    compression_type: str | None,
    on_damage: OnDamage,
    **options: Any,
) -> tf.data.Dataset:
    if compression_type not in (None, "", "GZIP", "ZLIB"):
        raise ArgumentError(
            f"compression_type must be 'GZIP', 'ZLIB' or None, not {compression_type!r}. "
            "Leave it out: the compression of each file is recognised."
        )
    checked, spec = DatasetOptions(**options), _checked_spec(spec)
    source = open_source(file_pattern, record_type="example", on_damage=on_damage)
    return record_dataset(source, checked, lambda records: tf.io.parse_example(records, spec))


def _checked_spec(spec: FeatureSpec) -> FeatureSpec:
    try:
        with tf.Graph().as_default():
            tf.io.parse_example(tf.constant([b""]), dict(spec))
    except (ValueError, TypeError) as error:
        raise ArgumentError(
            f"feature_spec must map names to features such as tf.io.FixedLenFeature: {error}"
        ) from error
    return dict(spec)


def _dicts(
    file_pattern: Files, spec: FeatureSpec, default_value: Any, **options: Any
) -> Iterator[dict[str, np.ndarray]]:
    if not tf.executing_eagerly():
        raise DataViewError(
            "Datasets.dict and Datasets.dataframe need eager execution. "
            "In a graph, use the tf.data form: Datasets.examples_via_schema."
        )
    dataset = _dataset(file_pattern, spec, **options)
    fillers = {
        name: _filler(name, output.dtype, default_value)
        for name, output in dataset.element_spec.items()
        if isinstance(output, tf.SparseTensorSpec)
    }
    return (
        {n: _filled(t, fillers[n]) if n in fillers else t.numpy() for n, t in batch.items()}
        for batch in dataset
    )


def _filler(name: str, dtype: tf.DType, default_value: Any) -> np.ndarray:
    """A number fills the features that hold numbers, and text fills those that hold text."""
    value = default_value.get(name, 0) if isinstance(default_value, Mapping) else default_value
    if not isinstance(value, numbers.Real | str | bytes):
        raise ArgumentTypeError(f"default_value must be a number or text, not {value!r}.")
    is_text = isinstance(value, str | bytes)
    if dtype == tf.string:
        return np.array(tf.compat.as_bytes(value) if is_text else b"", object)
    if not is_text and dtype.is_integer and not (-(2**63) <= value < 2**63 and value % 1 == 0):  # type: ignore[operator]
        raise ArgumentError(
            f"{name} holds integers, so default_value cannot be {value!r}. "
            f"Give a value for each feature, as in default_value={{{name!r}: -1}}."
        )
    return np.array(0 if is_text else value, dtype.as_numpy_dtype)


def _filled(sparse: tf.SparseTensor, filler: np.ndarray) -> np.ndarray:
    """Make a batch dense. With at most one value in each row, it is a vector."""
    shape, indices = sparse.dense_shape.numpy(), sparse.indices.numpy()
    if len(shape) == 2 and shape[1] <= 1:
        shape, indices = shape[:1], indices[:, :1]
    dense = np.full(shape, filler)
    dense[tuple(indices.T)] = sparse.values.numpy()
    return dense


def _frames(file_pattern: Files, spec: FeatureSpec, **options: Any) -> Iterator[pd.DataFrame]:
    batches = _dicts(file_pattern, spec, **options)
    return (pd.DataFrame({n: _column(values) for n, values in b.items()}) for b in batches)


def _column(values: np.ndarray) -> np.ndarray:
    if values.shape[1:] in ((), (1,)):
        return values.reshape(-1)
    return np.fromiter(values.tolist(), object, len(values))


def _reader(
    via: str, to_spec: Callable[[Any], FeatureSpec], read: Callable[..., Any], defaults: Any
) -> Any:
    """Return one of the six functions, which differ only in their spec, result and defaults."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(name, kind) for name in ("file_pattern", via)]
        + [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
    )

    def examples(*args: Any, **kwargs: Any) -> Any:
        """Read Examples in batches from a file, folder, pattern or a list of them."""
        try:
            given = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError as error:
            unknown = [name for name in kwargs if name not in signature.parameters]
            hint = did_you_mean(unknown[0], signature.parameters) if unknown else ""
            raise ArgumentTypeError(f"{examples.__name__}: {error}{hint}") from None
        file_pattern, spec = given.pop("file_pattern"), to_spec(given.pop(via))
        return read(file_pattern, spec, **(defaults | given))

    examples.__name__ = examples.__qualname__ = f"examples_via_{via.removesuffix('_path')}"
    examples.__signature__ = signature  # type: ignore[attr-defined]
    return examples


class _Endpoint:
    """Both ways to name the features, for one kind of result."""

    def __init__(self, read: Callable[..., Any], defaults: Mapping[str, Any]) -> None:
        def parsed(schema_path: SchemaLike) -> FeatureSpec:
            return schema_specs.feature_spec_of(load_schema(schema_path))

        self.examples_via_schema = _reader("schema_path", parsed, read, defaults)
        self.examples_via_feature_spec = _reader("feature_spec", lambda spec: spec, read, defaults)


_TENSORS = _Endpoint(_dataset, _OPTIONS)


class Datasets:
    """Batches of parsed Examples.

    `examples_via_schema` and `examples_via_feature_spec` return a tf.data.Dataset. The same two
    under `Datasets.dict` yield dicts of NumPy arrays, and under `Datasets.dataframe` DataFrames.
    """

    examples_via_schema = staticmethod(_TENSORS.examples_via_schema)
    examples_via_feature_spec = staticmethod(_TENSORS.examples_via_feature_spec)
    dict = _Endpoint(_dicts, _ARRAY_OPTIONS)
    dataframe = _Endpoint(_frames, _ARRAY_OPTIONS)

    @staticmethod
    def parse_schema(schema_path: SchemaLike) -> tuple[builtins.dict[str, Any], Schema]:
        """Return the feature spec and the Schema in a text or binary file."""
        schema = load_schema(schema_path)
        return schema_specs.feature_spec_of(schema), schema

    @staticmethod
    def parse_schema_from_stats(stats_path: AnyPath) -> tuple[builtins.dict[str, Any], Schema]:
        """Return the feature spec and the Schema that are inferred from stored statistics."""
        schema = schema_specs.infer_schema(stats_path)
        return schema_specs.feature_spec_of(schema), schema
