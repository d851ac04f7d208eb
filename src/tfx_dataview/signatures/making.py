"""How a Trainer makes serving signatures that take raw records."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.coders.tf_graph_record_decoder import LoadedDecoder

from tfx_dataview.errors import ArgumentError, DataViewWarning
from tfx_dataview.readers.trainer import trainers_view
from tfx_dataview.views.manifest import require_view
from tfx_dataview.views.store import local_copy

VIEW_IN_TRANSFORM_GRAPH = "data_view"
RECORD_INDEX = "record_index"
ROW_COUNT = "row_count"

_Outputs = dict[str, tf.Tensor]


def serving_signatures(
    model: Any,
    fn_args: Any,
    *,
    predict: Callable[[dict[str, Any]], Any] | None = None,
    data_view: str | None = None,
    more: Mapping[str, Callable[[dict[str, Any]], Any]] | None = None,
) -> dict[str, Any]:
    """Return signatures that take raw records through the view and the Transform graph.

    Pass them to `tf.saved_model.save(model, fn_args.serving_model_dir, signatures=...)`. Each
    takes a vector of serialized records, named `examples`. `serving_default` gives the model's
    outputs. `transform_features` gives the dense features that the model saw, labels included,
    for Evaluator. Where one record gives many rows, both also give each row's `record_index`.
    `by_record` is for a server that batches requests: it gives each of the model's outputs as
    `[records, rows, ...]`, padded to the most rows in the batch, and each record's `row_count`.

    Args:
        model: A Keras model or `tf.Module`. The view and the Transform graph are attached to it,
            so that they are saved with it.
        fn_args: What Trainer passed to `run_fn`.
        predict: From a dict of features to a dense tensor or a dict of them. The default calls
            the model.
        data_view: A view's folder. It is needed only when Trainer reads the materialised output
            of TFX's own Transform, which does not say what view it used.
        more: Further signatures by name, each from a function like `predict`.
    """
    # Loaded here and not through our cache, because a saved model takes over its resources.
    steps = model.tfx_dataview_steps = tf.Module()
    folder = data_view or _find_view(fn_args)
    require_view(folder)
    steps.view = tf.saved_model.load(local_copy(os.fspath(folder)))
    decoder = LoadedDecoder(steps.view)
    steps.transform = None
    if fn_args.transform_graph_path:
        graph = tft.TFTransformOutput(fn_args.transform_graph_path)
        steps.transform = graph.transform_features_layer()

    def rows(examples: tf.Tensor, finish: Callable[[dict[str, Any]], _Outputs]) -> _Outputs:
        decoded = dict(decoder.decode_record(examples))
        # Called the usual way, the layer would cast float64 to float32, and be traced when saved.
        outputs = finish(decoded if steps.transform is None else steps.transform.call(decoded))
        if decoder.record_index_tensor_name is not None:
            outputs[RECORD_INDEX] = decoded[decoder.record_index_tensor_name].values
        return outputs

    def predicting(call: Callable[[dict[str, Any]], Any]) -> Any:
        return _signature(lambda examples: rows(examples, lambda row: _named_outputs(call(row))))

    default = predicting(predict or (lambda features: model(_inputs_of(model, features))))
    signatures = {
        "serving_default": default,
        "transform_features": _signature(lambda examples: rows(examples, _dense_features)),
    }
    outputs = default.structured_outputs
    if unfit := [name for name in outputs if name == ROW_COUNT or outputs[name].shape.rank == 0]:
        warnings.warn(
            f"The model gets no `by_record` signature, because of its output {unfit[0]!r}. Pass a "
            f"`predict` function whose outputs have an entry for each row, with no {ROW_COUNT!r}.",
            DataViewWarning,
            stacklevel=2,
        )
    else:
        signatures["by_record"] = _signature(lambda examples: _by_record(default, examples))
    return signatures | {name: predicting(call) for name, call in (more or {}).items()}


def _signature(function: Callable[[tf.Tensor], _Outputs]) -> Any:
    records = tf.TensorSpec([None], tf.string, name="examples")
    return tf.function(function, autograph=False).get_concrete_function(records)


def _by_record(serve: Callable[[tf.Tensor], _Outputs], examples: tf.Tensor) -> _Outputs:
    """A batching server cuts each output by the number of records in each request."""
    count = tf.size(examples)
    outputs = dict(serve(examples))
    index = tf.cast(outputs.pop(RECORD_INDEX, tf.range(count)), tf.int32)
    for name, values in outputs.items():
        message = f"The model's output {name!r} must have one entry for each row."
        tf.debugging.assert_equal(tf.shape(values)[0], tf.size(index), message)
    grouped = {
        name: tf.ragged.stack_dynamic_partitions(values, index, count).to_tensor()
        for name, values in outputs.items()
    }
    return grouped | {ROW_COUNT: tf.math.unsorted_segment_sum(tf.ones_like(index), index, count)}


def _find_view(fn_args: Any) -> str:
    if view := trainers_view(fn_args):
        return view
    if fn_args.transform_graph_path:
        kept = os.path.join(fn_args.transform_graph_path, VIEW_IN_TRANSFORM_GRAPH)
        if tf.io.gfile.exists(kept):
            return kept
    raise ArgumentError(
        "Trainer's inputs have no view to decode raw records with. Give Trainer the output of "
        "DataViewBinder or of dv.DataViewTransform, or pass a view's folder as `data_view`."
    )


def _inputs_of(model: Any, features: dict[str, Any]) -> dict[str, Any]:
    """Leave out the features, such as the label, that a functional Keras model does not take."""
    inputs = getattr(model, "input", None)
    return {name: features[name] for name in inputs} if isinstance(inputs, Mapping) else features


def _named_outputs(result: Any) -> dict[str, tf.Tensor]:
    outputs = dict(result) if isinstance(result, Mapping) else {"outputs": result}
    for name, value in outputs.items():
        if name == RECORD_INDEX or not isinstance(value, tf.Tensor):
            raise ArgumentError(
                f"The model's output {name!r} ({type(value).__name__}) cannot be served. Pass a "
                f"`predict` function that gives dense tensors, with none named {RECORD_INDEX!r}."
            )
    return outputs


def _dense_features(features: dict[str, Any]) -> dict[str, tf.Tensor]:
    dense = {name: value for name, value in features.items() if isinstance(value, tf.Tensor)}
    dense.pop(RECORD_INDEX, None)
    return dense
