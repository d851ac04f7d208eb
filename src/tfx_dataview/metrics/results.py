"""Reads what an Evaluator wrote: the new model's figures, and why it was not blessed."""

from __future__ import annotations

import json
import math
import os
from typing import Any

import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.slicer import slicer_lib
from tensorflow_model_analysis.writers.eval_config_writer import load_eval_run

from tfx_dataview.escaping import printable
from tfx_dataview.files.filesystem import list_files, look_up, read_file
from tfx_dataview.words import listed, number

NEWEST_DAY_FILE = "newest_day.json"


def overall_metrics(folder: str) -> dict[str, float | None]:
    """Return each metric that is one number, over all rows. One that is not finite is None."""
    if not _has(folder, "metrics"):
        return {}
    config = load_eval_run(folder)[0] or tfma.EvalConfig()
    baselines = {spec.name for spec in config.model_specs if spec.is_baseline}
    values = {
        _name(each.key): _number(each.value)
        for sliced in tfma.load_metrics(folder)
        if not (sliced.slice_key.single_slice_keys or sliced.HasField("cross_slice_key"))
        for each in sliced.metric_keys_and_values
        if not each.key.is_diff and each.key.model_name not in baselines
    }
    return {
        name: value if math.isfinite(value) else None
        for name, value in sorted(values.items())
        if value is not None
    }


def newest_day(folder: str) -> dict[str, Any] | None:
    """Return DataViewEvaluator's figures of the newest day, if it judged that."""
    path = os.path.join(folder, NEWEST_DAY_FILE)
    return json.loads(read_file(path)) if look_up(path) else None


def faults(folder: str) -> str:
    """Return what kept the model from being blessed, as the end of a sentence, or ""."""
    if not _has(folder, "validations"):
        return ""
    result = tfma.load_validation_result(folder)
    found = [
        _fault(failure) + _where(sliced.slice_key)
        for sliced in result.metric_validations_per_slice
        for failure in sliced.failures
    ]
    if result.missing_thresholds:
        found.append("Evaluator has no threshold to bless it by")
    if result.missing_slices or result.missing_cross_slices:
        found.append("a slice that has a threshold has no held-out records")
    return printable(listed(found, ", and "))


def _has(folder: str, kind: str) -> bool:
    return any(name.startswith(kind) for name in list_files(folder))


def _name(key: Any) -> str:
    detail = "".join(f"[{field.name}={value.value}]" for field, value in key.sub_key.ListFields())
    return "/".join(filter(None, [key.output_name, key.name])) + detail


def _number(value: Any) -> float | None:
    if value.HasField("bounded_value"):
        return value.bounded_value.value.value
    return value.double_value.value if value.HasField("double_value") else None


def _fault(failure: Any) -> str:
    if not failure.HasField("metric_threshold"):
        return failure.message  # Ours, of the newest day.
    name, value = _name(failure.metric_key), _number(failure.metric_value)
    if value is None:
        return f"its {name} has a threshold, but was not computed"
    if failure.metric_key.is_diff:
        return f"its {name} differs from the baseline's by {value:+.3g}, and misses its threshold"
    bounds = failure.metric_threshold.value_threshold
    is_low = bounds.HasField("lower_bound") and not value >= bounds.lower_bound.value
    side, bound = ("least", bounds.lower_bound) if is_low else ("most", bounds.upper_bound)
    return f"its {name} is {number(value, 3)}, but must be at {side} {number(bound.value, 3)}"


def _where(key: Any) -> str:
    parts = slicer_lib.deserialize_slice_key(key)
    return f" in the slice {slicer_lib.stringify_slice_key(parts)}" if parts else ""
