"""Decoders for Examples, SequenceExamples and ranking lists."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeVar

import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfx_dataview.decoders.contract import RECORDS_SPEC
from tfx_dataview.decoders.examples import feature_specs, parsing, sample_check
from tfx_dataview.decoders.examples.feature_specs import FeatureSpecs, checked
from tfx_dataview.decoders.examples.parsing import Tensors
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, require_outputs
from tfx_dataview.files.finding import Files
from tfx_dataview.records.columns import EXAMPLES_COLUMN, SEQUENCE_COLUMN
from tfx_dataview.records.examples.feature_decoder import RecordType
from tfx_dataview.records.schemas import SchemaLike

_Self = TypeVar("_Self", bound="_SpecDecoder")


class _SpecDecoder(TFGraphRecordDecoder):
    """A decoder of records that have features of their own, and maybe of steps or items."""

    _record_type: ClassVar[RecordType]

    def __init__(self, specs: FeatureSpecs, *, indexed: bool = False) -> None:
        if not any(specs):
            raise DecoderError(f"{type(self).__name__} needs at least one feature.")
        self._specs = specs
        taken = {*specs.context, *specs.nested}
        self._context_names = {
            name: _unused(f"context.{name}", taken) if name in specs.nested else name
            for name in specs.context
        }
        self._index_name = _unused("record_index", taken) if indexed else None
        try:
            tf.function(self._parse, autograph=False).get_concrete_function(RECORDS_SPEC)
        except (ValueError, TypeError) as error:
            raise DecoderError(f"TensorFlow refuses the feature specs: {error}") from error

    @property
    def record_index_tensor_name(self) -> str | None:
        """The output that says which record each row is from, if rows are not records."""
        return self._index_name

    def decode_record(self, records: tf.Tensor) -> Tensors:
        """Decode a vector of serialized records."""
        context, rest = self._parse(tf.reshape(tf.convert_to_tensor(records, tf.string), [-1]))
        return {self._context_names[name]: tensor for name, tensor in context.items()} | rest

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if a sample is of another type. Warn of names that look mistaken."""
        for doubt in sample_check.compare_with_sample(self._record_type, self._specs, records):
            warnings.warn(doubt, DataViewWarning, stacklevel=2)

    def project(self: _Self, names: Iterable[str]) -> _Self:
        """Return a decoder that parses only these outputs, and the record index if any."""
        wanted = list(names)
        index = [self._index_name] if self._index_name else []
        known = [*self._context_names.values(), *self._specs.nested, *index]
        require_outputs(wanted, known, "The column")
        if not wanted + index:
            raise DecoderError("A decoder needs at least one output.")
        projected = copy.copy(self)
        projected._specs = FeatureSpecs(
            {
                n: spec
                for n, spec in self._specs.context.items()
                if self._context_names[n] in wanted
            },
            {n: spec for n, spec in self._specs.nested.items() if n in wanted},
        )
        return projected

    def __repr__(self) -> str:
        names = [self._context_names[name] for name in self._specs.context]
        return f"<{type(self).__name__} of {', '.join([*names, *self._specs.nested])}>"

    def _parse(self, records: tf.Tensor) -> tuple[Tensors, Tensors]:
        """Return the context by feature name, and the other outputs."""
        raise NotImplementedError

    def _for_each_row(
        self, context: Tensors, nested: Tensors, index: tf.Tensor
    ) -> tuple[Tensors, Tensors]:
        """Repeat the context for each step or item, and add the record index."""
        assert self._index_name
        for name, spec in self._specs.context.items():
            context[name] = tf.gather(context[name], index)
            if isinstance(spec, tf.io.VarLenFeature):
                context[name] = context[name].to_sparse()
        splits = tf.range(tf.size(index, tf.int64) + 1)
        nested[self._index_name] = tf.RaggedTensor.from_row_splits(index, splits, validate=False)
        return context, nested


class ExampleDecoder(_SpecDecoder):
    """Decodes `tf.train.Example` records.

    Args:
        features: Specs by name, as for `tf.io.parse_example`. Row splits are always int64, and a
            FixedLenSequenceFeature is ragged, not padded.

    Raises:
        DecoderError: There is no feature, or a spec has a type or shape that cannot be parsed.
    """

    _record_type = "example"

    def __init__(self, features: Mapping[str, Any]) -> None:
        super().__init__(FeatureSpecs(checked(features, "features"), {}))

    @classmethod
    def from_schema(cls, schema: SchemaLike) -> ExampleDecoder:
        """Decode a schema's features: dense if required and of fixed shape, else ragged.

        `schema` is a Schema proto or the path of one, text or binary.
        """
        return cls(feature_specs.from_schema(schema, None).context)

    @classmethod
    def infer(cls, files: Files) -> ExampleDecoder:
        """Decode all features in `files`: dense if every record has as many values, else ragged."""
        return cls(feature_specs.infer(files, cls._record_type).context)

    def _parse(self, records: tf.Tensor) -> tuple[Tensors, Tensors]:
        with parsing.whole(parsing.not_plainly_whole(records)):
            return parsing.parse_examples(records, self._specs.context), {}


class SequenceExampleDecoder(_SpecDecoder):
    """Decodes `tf.train.SequenceExample` records.

    Args:
        context_features: Specs by name, as for ExampleDecoder. The output of one that shares its
            name with a feature list is named `context.NAME`.
        sequence_features: Specs of feature lists. A RaggedFeature or VarLenFeature gives a ragged
            [record, step, value], and a FixedLenSequenceFeature a ragged [record, step, *shape].
            A record without the list has no steps.
        rows: With "sequences" a row is a record. With "steps" a row is a step, the context is
            repeated for it, and the output `record_index` says which record it is from. A record's
            feature lists must then have equally many steps, but a ragged one may be absent.
    """

    _record_type = "sequence"

    def __init__(
        self,
        context_features: Mapping[str, Any] | None = None,
        sequence_features: Mapping[str, Any] | None = None,
        *,
        rows: Literal["sequences", "steps"] = "sequences",
    ) -> None:
        if rows not in ("sequences", "steps"):
            raise ArgumentError(f"rows must be 'sequences' or 'steps', not {rows!r}.")
        context = checked(context_features, "context_features", tf.io.SparseFeature)
        refused = tf.io.FixedLenFeature, tf.io.SparseFeature
        # Kept whole in a projection, since the rows must not depend on which outputs are asked for.
        self._lists = checked(sequence_features, "sequence_features", *refused)
        if rows == "steps" and not self._lists:
            raise DecoderError("rows='steps' needs at least one of sequence_features.")
        super().__init__(FeatureSpecs(context, self._lists), indexed=rows == "steps")

    @classmethod
    def from_schema(
        cls, schema: SchemaLike, *, rows: Literal["sequences", "steps"] = "sequences"
    ) -> SequenceExampleDecoder:
        """As ExampleDecoder's. The feature lists are the children of `##SEQUENCE##`."""
        return cls(*feature_specs.from_schema(schema, SEQUENCE_COLUMN), rows=rows)

    @classmethod
    def infer(
        cls, files: Files, *, rows: Literal["sequences", "steps"] = "sequences"
    ) -> SequenceExampleDecoder:
        """As ExampleDecoder's. A feature list whose steps all have as many values has a shape."""
        return cls(*feature_specs.infer(files, cls._record_type), rows=rows)

    def _parse(self, records: tf.Tensor) -> tuple[Tensors, Tensors]:
        with parsing.whole(records):
            if self._index_name is None:
                return parsing.parse_sequences(records, *self._specs)
            context, lists = parsing.parse_sequences(
                records, self._specs.context, self._lists, sparse=False
            )
        index, steps = parsing.as_steps(lists, self._lists)
        return self._for_each_row(
            context, {name: steps[name] for name in self._specs.nested}, index
        )


class ExampleListDecoder(_SpecDecoder):
    """Decodes ranking lists: `ExampleListWithContext` records.

    Args:
        context_features: Specs by name, as for ExampleDecoder. The output of one that shares its
            name with a feature of the items is named `context.NAME`.
        example_features: The specs of one item.
        rows: With "lists" a row is a record, and the items' features have a ragged dimension for
            the item. With "items" a row is an item, the context is repeated for it, and the
            output `record_index` says which record it is from.
    """

    _record_type = "example-list"

    def __init__(
        self,
        context_features: Mapping[str, Any] | None = None,
        example_features: Mapping[str, Any] | None = None,
        *,
        rows: Literal["lists", "items"] = "lists",
    ) -> None:
        if rows not in ("lists", "items"):
            raise ArgumentError(f"rows must be 'lists' or 'items', not {rows!r}.")
        context = checked(context_features, "context_features", tf.io.SparseFeature)
        items = checked(example_features, "example_features", tf.io.SparseFeature)
        super().__init__(FeatureSpecs(context, items), indexed=rows == "items")

    @classmethod
    def from_schema(
        cls, schema: SchemaLike, *, rows: Literal["lists", "items"] = "lists"
    ) -> ExampleListDecoder:
        """As ExampleDecoder's. The items' features are the children of `##EXAMPLES##`."""
        return cls(*feature_specs.from_schema(schema, EXAMPLES_COLUMN), rows=rows)

    @classmethod
    def infer(
        cls, files: Files, *, rows: Literal["lists", "items"] = "lists"
    ) -> ExampleListDecoder:
        """As ExampleDecoder's, for the contexts and for the items."""
        return cls(*feature_specs.infer(files, cls._record_type), rows=rows)

    def _parse(self, records: tf.Tensor) -> tuple[Tensors, Tensors]:
        contexts, items = parsing.split_lists(records)
        by_item = self._index_name is not None
        context = parsing.parse_examples(contexts, self._specs.context, sparse=not by_item)
        nested = parsing.parse_examples(items.values, self._specs.nested, sparse=by_item)
        if self._index_name is None:
            return context, {name: items.with_values(tensor) for name, tensor in nested.items()}
        return self._for_each_row(context, nested, items.value_rowids())


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name
