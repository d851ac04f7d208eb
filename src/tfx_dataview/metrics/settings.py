"""The settings of an EvalConfig that we compute a batch at a time. Any other goes to TFMA."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow_model_analysis as tfma

from tfx_dataview.metrics.compute import computations_of
from tfx_dataview.metrics.sums import formula_for

# The fields of each message. One of another type, such as a threshold, is left to TFMA's code.
_ACCEPTED = {
    "EvalConfig": {"model_specs", "slicing_specs", "metrics_specs", "options"},
    "Options": {"include_default_metrics"},
    "SlicingSpec": {"feature_keys", "feature_values"},
    "ModelSpec": {
        *("name", "model_type", "is_baseline", "signature_name", "preprocessing_function_names"),
        *("label_key", "label_keys", "example_weight_key", "example_weight_keys", "prediction_key"),
        *("prediction_keys", "padding_options", "inference_batch_size"),  # Of no effect here.
    },
    "MetricsSpec": {
        *("metrics", "model_names", "output_names", "output_weights", "example_weights"),
        *("thresholds", "per_slice_thresholds", "query_key", "binarize"),
    },
    "BinarizationOptions": {"top_k_list"},
    "MetricConfig": {"class_name", "module", "config", "threshold", "per_slice_thresholds"},
    "ExampleWeightOptions": {"weighted", "unweighted"},
}
_IN_WORDS = {
    "cross_slicing_specs": "slices across slices",
    "slicing_specs.slice_keys_sql": "slices in SQL",
}


def obstacle(config: tfma.EvalConfig, record_index: str | None = None) -> str | None:
    """Return what in a configuration needs TFMA's own evaluator, if anything does.

    `record_index` is the name of the view's. The rows of any other query may be in many batches.
    """
    for path in _unaccepted(config):
        return _IN_WORDS.get(path, f"the setting {path}")
    if not config.metrics_specs:
        return "a configuration with no metric"
    if any(spec.HasField("binarize") and not spec.query_key for spec in config.metrics_specs):
        return "the setting metrics_specs.binarize"
    for spec in (spec for spec in config.metrics_specs if spec.query_key):
        if spec.query_key != record_index:
            return "a query key that is not the view's record index"
        for name in sorted({metric.class_name for metric in spec.metrics} - {"NDCG"}):
            return f"the metric {name} with a query key"
    for computation in computations_of(config).non_derived_computations:
        if formula_for(computation) is None:
            return "the metric " + ", ".join(key.name for key in computation.keys)
    return None


def _unaccepted(message: Any, prefix: str = "") -> Iterator[str]:
    for field, value in message.ListFields():
        if field.name not in _ACCEPTED[message.DESCRIPTOR.name]:
            yield prefix + field.name
        elif field.message_type and field.message_type.name in _ACCEPTED:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _unaccepted(inner, f"{prefix}{field.name}.")
