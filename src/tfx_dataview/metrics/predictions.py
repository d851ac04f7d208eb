"""TFMA's predictions through a view, also one where one record gives many rows.

TFXIO repeats such a record on each of its rows, and TFMA then calls the model on every copy and
gets too many predictions. Here the model sees each record once.
"""

from __future__ import annotations

import functools
import uuid
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf
import tensorflow_model_analysis as tfma
from apache_beam.utils.shared import Shared
from tensorflow_model_analysis.metrics import metric_specs

# With TFX 1.21, `tfma` has these classes only once TFX is imported, and a Beam worker may not.
from tensorflow_model_analysis.proto.config_pb2 import EvalConfig
from tensorflow_model_analysis.utils.model_util import get_default_signature_name_from_model

from tfx_dataview.errors import ArgumentError, did_you_mean
from tfx_dataview.metrics.sums import gain_key
from tfx_dataview.signatures.calling import call_signature, view_index_name
from tfx_dataview.signatures.making import RECORD_INDEX

# Where a model has these signatures, TFMA calls them unless the configuration names others.
_DEFAULT_PREPROCESSING = ("transformed_features", "transformed_labels")


def custom_extractors(
    eval_shared_model: Any, eval_config: EvalConfig, tensor_adapter_config: Any
) -> list[tfma.extractors.Extractor]:
    """Return TFMA's extractors, with ours in place of those that call the model."""
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    predict = PredictRows([model.model_path for model in models], eval_config)
    ours = tfma.extractors.Extractor("PredictRows", beam.ParDo(predict))
    features, *others = tfma.default_extractors(
        eval_shared_model, eval_config, custom_predict_extractor=ours
    )
    # Ours also gives the transformed features, so it runs before labels and weights are taken.
    return [features, ours, *(other for other in others if other is not ours)]


class PredictRows(beam.DoFn):
    """Adds predictions and transformed features to a batch of TFMA's extracts."""

    def __init__(self, paths: list[str], config: EvalConfig, index_name: str | None = None) -> None:
        """Without `index_name`, the bound view's record index is found by the models' names."""
        self._paths, self._index_name = paths, index_name
        self._config = config.SerializeToString()
        # A worker has a copy of this DoFn for each thread, and they share the models.
        self._shared = [Shared() for _ in paths]

    def setup(self) -> None:
        config = EvalConfig.FromString(self._config)
        self._specs = config.model_specs
        self._ranking_keys = ranking_keys(config)
        self._models = [
            shared.acquire(functools.partial(tf.saved_model.load, path))
            for shared, path in zip(self._shared, self._paths, strict=True)
        ]
        self._index_names = [self._index_name, *map(view_index_name, self._models)]

    def only_output(self) -> str:
        """Return the name of the output of the first model, which has only one."""
        model = self._models[0]
        outputs = model.signatures[_signature_of(self._specs[0], model)].structured_outputs
        return next(name for name in outputs if name != RECORD_INDEX)

    def process(self, extracts: dict[str, Any]) -> Iterator[dict[str, Any]]:
        rows = extracts[tfma.INPUT_KEY]
        if not len(rows):
            return
        decoded = extracts[tfma.FEATURES_KEY]
        index_name = next((name for name in self._index_names if name in decoded), None)
        index = np.ravel(decoded[index_name]) if index_name else np.arange(len(rows))
        if index_name in self._ranking_keys:
            # The index starts again in each batch, and TFMA would join those records in a query.
            queries = np.char.add(f"{uuid.uuid4()}/".encode(), index.astype(bytes))
            decoded = {**decoded, index_name: queries.astype(object)}
        predictions, features = {}, {}
        for spec, model in zip(self._specs, self._models, strict=True):
            outputs = _outputs_by_row(model, _signature_of(spec, model), rows, index)
            predictions[spec.name] = outputs if len(outputs) > 1 else outputs.popitem()[1]
            defaults = [name for name in _DEFAULT_PREPROCESSING if name in model.signatures]
            features[spec.name] = {
                key: values
                for name in spec.preprocessing_function_names or defaults
                for key, values in _outputs_by_row(model, name, rows, index).items()
            }
        candidate = min(self._specs, key=lambda spec: spec.is_baseline).name
        # TFMA keys these by model name only when there are several models.
        alone = self._specs[0].name if len(self._specs) == 1 else None
        yield {
            **extracts,
            tfma.FEATURES_KEY: _with_keys(decoded, features[candidate], self._ranking_keys),
            tfma.PREDICTIONS_KEY: predictions if alone is None else predictions[alone],
            tfma.constants.TRANSFORMED_FEATURES_KEY: features if alone is None else features[alone],
        }


def _signature_of(spec: Any, model: Any) -> str:
    return spec.signature_name or get_default_signature_name_from_model(model)


def ranking_keys(config: EvalConfig) -> dict[str, str]:
    """Return the features that hold queries and gains, each with the setting that names it."""
    specs = [spec for spec in config.metrics_specs if spec.query_key]
    gains = map(gain_key, metric_specs.to_computations(specs, eval_config=config))
    return {key: "gain_key" for key in gains if key} | {s.query_key: "query_key" for s in specs}


def _with_keys(
    decoded: dict[str, Any], transformed: dict[str, np.ndarray], keys: dict[str, str]
) -> dict[str, Any]:
    """TFMA looks among the raw features alone for queries, and with two models also for gains."""
    known = {**transformed, **decoded}
    for key in keys.keys() - known.keys():
        raise ArgumentError(
            f"The {keys[key]} {key!r} is not an output of the view, nor a dense one of the "
            f"signatures in preprocessing_function_names{did_you_mean(key, known) or '.'}"
        )
    return {**decoded, **{key: known[key] for key in keys}}


def _outputs_by_row(
    model: Any, signature: str, rows: np.ndarray, index: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the model's outputs for each row, given each row's raw record and record index."""
    _, firsts, counts = np.unique(index, return_index=True, return_counts=True)
    outputs, bounds = call_signature(model, signature, rows[firsts].tolist())
    if not np.array_equal(np.diff(bounds), counts):
        raise ArgumentError(
            "The model and the view that is bound to the examples give different rows for a "
            "record. Evaluate on examples bound to a view with the rows that the model has, and "
            "the same name for its record index."
        )
    # The outputs are grouped by record. This undoes that grouping.
    places = np.argsort(np.argsort(index, kind="stable"))
    return {name: values[places] for name, values in outputs.items()}
