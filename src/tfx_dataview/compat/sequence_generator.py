"""`SequenceExampleGenerator`: SequenceExample files as a tf.data.Dataset, from names and types."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfx_dataview.arguments import whole_number
from tfx_dataview.decoders.examples.parsing import parse_sequences
from tfx_dataview.errors import ArgumentError, ArgumentTypeError, did_you_mean
from tfx_dataview.files.finding import Files
from tfx_dataview.readers.opening import open_source
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.readers.tfdata.pipeline import record_dataset
from tfx_dataview.records.source import OnDamage

_TYPES = {"byte": tf.string, "float": tf.float32, "int": tf.int64}


@dataclasses.dataclass(eq=False)
class SequenceExampleGenerator:
    """Call it with files or a folder to get a dataset of batches.

    A batch is a dict of the feature lists, [batch, step, value], and the context features,
    [batch, value]. With `labels` it is that dict without the label, and the label. A context
    feature that has the name of a feature list is given as context.NAME.

    Attributes:
        feature_names: The feature lists to read.
        feature_types: For each of them "byte", "float" or "int".
        context_names: The context features to read.
        context_types: Their types.
        label_major: The label is the first of `feature_names`, not the last.
        dense: Give tensors padded with zeros or empty strings, not sparse ones.
        labels: Split off the label.
        batch_size: Records in a batch.
        shuffle: Shuffle the records, anew in each epoch.
        buffer_size: Records in the shuffle buffer; -1 is all of them.
        seed: Seed of the shuffle.
        cache: Keep the records in memory after the first epoch.
        one_hot: Give the label a last dimension of `nbr_of_classes`.
        nbr_of_classes: Labels run from 0 to one less than this.
        lengths: Add NAME_length, [batch], with the number of steps or context values, and for a
            feature list NAME_widths, [batch, step], with the number of values in each step.
        on_damage: "fail" or "skip".
    """

    feature_names: Sequence[str]
    feature_types: Sequence[str]
    context_names: Sequence[str] = dataclasses.field(default_factory=list)
    context_types: Sequence[str] = dataclasses.field(default_factory=list)
    label_major: bool = False
    dense: bool = False
    _: dataclasses.KW_ONLY
    labels: bool = False
    batch_size: int = 1
    shuffle: bool = False
    buffer_size: int = -1
    seed: int | None = 42
    cache: bool = False
    one_hot: bool = False
    nbr_of_classes: int = 0
    lengths: bool = False
    on_damage: OnDamage = "fail"

    def __post_init__(self) -> None:
        _check_features("feature", self.feature_names, self.feature_types)
        _check_features("context", self.context_names, self.context_types)
        names = [*self.feature_names, *self._context_keys()]
        if not names:
            raise ArgumentError("Name at least one feature in feature_names or context_names.")
        outputs = names + list(self._length_names())
        for name in outputs:
            if outputs.count(name) > 1:
                raise ArgumentError(f"Two outputs would be named {name}; leave one of them out.")
        if self.labels and (not self.feature_names or len(names) < 2):
            raise ArgumentError("labels=True needs the label in feature_names, and one more name.")
        if self.one_hot:
            whole_number("With one_hot=True, nbr_of_classes", self.nbr_of_classes)
            if self.labels and self.feature_types[0 if self.label_major else -1] != "int":
                raise ArgumentError(f"one_hot=True needs the label {self.label_key} to be an int.")

    def __setattr__(self, name: str, value: Any) -> None:
        # Users of this interface change these between calls, and expect to be told at once.
        unset = {"buffer_size": -1, "nbr_of_classes": 0}
        if name == "batch_size" or (name in unset and value != unset[name]):
            whole_number(name, value)
        super().__setattr__(name, value)

    @property
    def label_key(self) -> str:
        """The name of the label, or "" without `labels`."""
        return self.feature_names[0 if self.label_major else -1] if self.labels else ""

    def call(self, data_path: Files) -> tf.data.Dataset:
        """Return the dataset for `data_path`: a folder, file, glob or list of them."""
        self.__post_init__()
        source = open_source(data_path, record_type="sequence", on_damage=self.on_damage)
        options = DatasetOptions(
            batch_size=self.batch_size,
            label_key=self.label_key or None,
            shuffle=self.shuffle,
            shuffle_buffer_size=None if self.buffer_size == -1 else self.buffer_size,
            shuffle_seed=self.seed,
            cache=self.cache,
        )
        # A copy, so that later changes to this object leave the dataset as it is.
        return record_dataset(source, options, self.from_config(self.get_config())._parse)

    __call__ = call

    def get_config(self) -> dict[str, Any]:
        """Return every option, in a form that JSON and `from_config` take."""
        config = dataclasses.asdict(self)
        return {k: list(v) if isinstance(v, tuple) else v for k, v in config.items()}

    @classmethod
    def from_config(cls, data_path: Any = None, config: Any = None) -> Any:
        """`from_config(config)` gives a generator; `from_config(data_path, config)` its dataset.

        The class count may be spelled `nbr_of_classes` or `number_of_classes`.
        """
        if config is None and not isinstance(data_path, str | os.PathLike):
            data_path, config = None, data_path
        if not isinstance(config, Mapping):
            raise ArgumentTypeError(f"config must be a dict as from get_config(), not {config!r}.")
        options = dict(config)
        if "number_of_classes" in options:
            count = options.pop("number_of_classes")
            if options.setdefault("nbr_of_classes", count) != count:
                raise ArgumentError("nbr_of_classes and number_of_classes differ; keep one.")
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - set(known):
            raise ArgumentError(f"{name} is not an option{did_you_mean(str(name), known)}")
        for name in {"feature_names", "feature_types"} - options.keys():
            raise ArgumentError(f"The config lacks {name}.")
        generator = cls(**options)
        return generator if data_path is None else generator(data_path)

    def compute_output_shape(self, input_shape: Any = None) -> tuple[Any, ...]:
        """Return the shapes of a full batch, as (features,) or (features, label).

        `input_shape` is the [step, value] shape of one record's feature lists, if known.
        """
        batch = tf.TensorShape([self.batch_size])
        full = batch.concatenate([None, None] if input_shape is None else input_shape)
        shapes = dict.fromkeys(self.feature_names, full)
        shapes |= dict.fromkeys(self._context_keys(), batch.concatenate([None]))
        shapes |= {name: full[:rank] for name, rank in self._length_names().items()}
        if not self.labels:
            return (shapes,)
        label = shapes.pop(self.label_key)
        return shapes, label.concatenate([self.nbr_of_classes]) if self.one_hot else label

    def _context_keys(self) -> list[str]:
        return [f"context.{n}" if n in self.feature_names else n for n in self.context_names]

    def _length_names(self) -> dict[str, int]:
        """The outputs that `lengths` adds, with their ranks."""
        if not self.lengths:
            return {}
        steps = {f"{name}_length": 1 for name in [*self.feature_names, *self._context_keys()]}
        return steps | {f"{name}_widths": 2 for name in self.feature_names}

    def _parse(self, records: tf.Tensor) -> dict[str, Any]:
        context_spec = _spec(self.context_names, self.context_types)
        list_spec = _spec(self.feature_names, self.feature_types)
        context, lists = parse_sequences(records, context_spec, list_spec)
        # Ragged, because a sparse tensor does not show the empty steps that end a sequence.
        ragged = lists | dict(
            zip(self._context_keys(), (context[name] for name in context_spec), strict=True)
        )
        tensors = {}
        for name, tensor in ragged.items():
            if name == self.label_key and self.one_hot:
                one_hot = self._one_hot(tensor.to_sparse())
                tensors[name] = tf.sparse.to_dense(one_hot) if self.dense else one_hot
            else:
                tensors[name] = tensor.to_tensor() if self.dense else tensor.to_sparse()
        if self.lengths:
            tensors |= {f"{name}_length": tensor.row_lengths() for name, tensor in ragged.items()}
            for name, tensor in lists.items():
                tensors[f"{name}_widths"] = tensor.row_lengths(axis=2).to_tensor()
        return tensors

    def _one_hot(self, label: tf.SparseTensor) -> tf.SparseTensor:
        classes = self.nbr_of_classes
        bad = tf.boolean_mask(label.values, (label.values < 0) | (label.values >= classes))
        message = f"With nbr_of_classes={classes}, {self.label_key} must be 0 to {classes - 1}, not"
        with tf.control_dependencies([tf.Assert(tf.size(bad) == 0, [message, bad[:1]])]):
            return tf.SparseTensor(
                tf.concat([label.indices, label.values[:, None]], axis=1),
                tf.ones_like(label.values),
                tf.concat([label.dense_shape, [classes]], axis=0),
            )


def _check_features(kind: str, names: Sequence[str], types: Sequence[str]) -> None:
    if not isinstance(names, list | tuple) or not isinstance(types, list | tuple):
        raise ArgumentTypeError(f"{kind}_names and {kind}_types must be lists.")
    if len(names) != len(types):
        raise ArgumentError(f"There are {len(names)} {kind}_names but {len(types)} {kind}_types.")
    for name, given in zip(names, types, strict=True):
        if not isinstance(name, str) or not name:
            raise ArgumentTypeError(f"{kind}_names must hold names, not {name!r}.")
        if given not in list(_TYPES):
            raise ArgumentError(f"The type of {name} is {given!r}; use 'byte', 'float' or 'int'.")


def _spec(names: Sequence[str], types: Sequence[str]) -> dict[str, tf.io.RaggedFeature]:
    return {
        name: tf.io.RaggedFeature(_TYPES[given]) for name, given in zip(names, types, strict=True)
    }
