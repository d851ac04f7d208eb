"""The executor of DataViewEvaluator."""

from __future__ import annotations

import os
from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma
from absl import logging
from tfx.components.evaluator import constants, executor
from tfx.dsl.io import fileio
from tfx.types import Artifact
from tfx.types.standard_component_specs import EvaluatorSpec
from tfx.utils import io_utils, path_utils, proto_utils

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.dates import span_name
from tfx_dataview.files.filesystem import file_size, remove
from tfx_dataview.metrics.compute import ComputeMetrics
from tfx_dataview.metrics.extracts import Extracts
from tfx_dataview.metrics.newest_day import Judged, JudgeDay
from tfx_dataview.metrics.outputs import WriteEvaluation, add_faults
from tfx_dataview.metrics.results import newest_day
from tfx_dataview.metrics.settings import obstacle
from tfx_dataview.readers.artifacts import COMPONENT_CURE, PAYLOAD_FORMAT, bound_view, split_files
from tfx_dataview.records.source import Source
from tfx_dataview.stock.execution import Artifacts, json_argument, single, span_of
from tfx_dataview.stock.shared_views import shared_views
from tfx_dataview.stock.tensorflow_paths import require_tensorflow_opens
from tfx_dataview.views.view_decoder import ViewDecoder

_SHARD_BYTES = 32 << 20
# The component's arguments that we follow, and those that TFX ignores beside an eval_config.
_ACCEPTED = {
    *("eval_config", "example_splits", "module_path"),
    *("feature_slicing_spec", "fairness_indicator_thresholds", "add_split_name"),
}


class Executor(executor.Executor):
    """Computes common metrics a batch at a time, and leaves any other work to TFX's Evaluator."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        judged = Judged(exec_properties.get("judge_prediction"), exec_properties.get("judge_loss"))
        if not any(judged):
            self._measure(input_dict, output_dict, exec_properties)
            return
        folder = single(output_dict, "evaluation").uri
        day = self._judge(input_dict, exec_properties, judged, folder)
        if why := day.get("not_compared"):
            # Or no model could ever replace it.
            logging.warning("The new model is judged without the baseline model. %s", why)
            input_dict = {key: each for key, each in input_dict.items() if key != "baseline_model"}
        self._measure(input_dict, output_dict, exec_properties)
        when = f"on {span_name(day['span'])}" if day["span"] else "on held-out records"
        add_faults(folder, [f"{when} {fault}" for fault in day["faults"]])
        _bless(folder, single(output_dict, "blessing"), input_dict, exec_properties)

    def _judge(
        self, inputs: Artifacts, properties: dict[str, Any], judged: Judged, folder: str
    ) -> dict[str, Any]:
        """Return the figures and the faults of the newest span."""
        config = _config(inputs, properties)
        if reason := _unfit(inputs, config):
            raise ArgumentError(f"The newest day cannot be judged, because of {reason}.")
        span = max(map(span_of, inputs["examples"]))
        source = _source(inputs["examples"], properties, span)
        models = {spec.name: _model_path(inputs, spec) for spec in config.model_specs}
        with self._make_beam_pipeline() as pipeline:
            pipeline | _shards(source) | JudgeDay(source, span, models, config, judged, folder)
        day = newest_day(folder)
        assert day is not None
        return day

    def _measure(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        config = _config(input_dict, exec_properties)
        if reason := _unaccepted(exec_properties) or _obstacle(input_dict, config):
            if type(self._make_beam_pipeline().runner).__name__ == "DaskRunner":
                raise ArgumentError(
                    f"This evaluation needs TFMA, because of {reason}, and Beam's Dask runner "
                    "would drop most of TFMA's files. Give this component another runner, with "
                    "`with_beam_pipeline_args`."
                )
            logging.info("TFMA evaluates row by row, because of %s.", reason)
            with shared_views():
                super().Do(input_dict, output_dict, exec_properties)
            return

        folder = single(output_dict, "evaluation").uri
        source = _source(input_dict["examples"], exec_properties)
        models = {spec.name: _model_path(input_dict, spec) for spec in config.model_specs}
        with self._make_beam_pipeline() as pipeline:
            (
                pipeline
                | _shards(source)
                | ComputeMetrics(Extracts(source, list(models.values()), config), config)
                | WriteEvaluation(folder, config, models)
            )
        if tfma.metrics.metric_thresholds_from_metrics_specs(config.metrics_specs, config):
            _bless(folder, single(output_dict, "blessing"), input_dict, exec_properties)


def _config(inputs: Artifacts, properties: dict[str, Any]) -> tfma.EvalConfig:
    config = proto_utils.json_to_proto(properties.get("eval_config") or "{}", tfma.EvalConfig())
    # As in TFX: without a baseline, thresholds on the change are dropped.
    config = tfma.utils.update_eval_config_with_defaults(
        config, has_baseline=bool(inputs.get("baseline_model")), rubber_stamp=True
    )
    tfma.utils.verify_eval_config(config)
    return config


def _unaccepted(properties: dict[str, Any]) -> str | None:
    given = (name for name in EvaluatorSpec.PARAMETERS if properties.get(name))
    return next((f"the argument {name}" for name in given if name not in _ACCEPTED), None)


def _unfit(inputs: Artifacts, config: tfma.EvalConfig) -> str | None:
    """Return why we cannot call the models on batches of the examples, if we cannot."""
    formats = {each.get_string_custom_property(PAYLOAD_FORMAT) for each in inputs["examples"]}
    if formats != {"FORMAT_PROTO"} or not bound_view(inputs["examples"]):
        return "examples that have no view"
    if not inputs.get("model") or len(config.model_specs) != 1 + bool(inputs.get("baseline_model")):
        return "the number of models"
    if {spec.model_type for spec in config.model_specs} - {"", tfma.TF_GENERIC, tfma.TF_KERAS}:
        return "the type of model"
    return None


def _obstacle(inputs: Artifacts, config: tfma.EvalConfig) -> str | None:
    if reason := _unfit(inputs, config):
        return reason
    wanted = config.options.include_default_metrics
    if (wanted.value or not config.options.HasField("include_default_metrics")) and any(
        _is_keras(inputs, spec) for spec in config.model_specs
    ):
        return "a Keras model's own metrics, which the option include_default_metrics turns off"
    view = bound_view(inputs["examples"])
    assert view is not None
    return obstacle(config, ViewDecoder(view).record_index_column)


def _is_keras(inputs: Artifacts, spec: tfma.ModelSpec) -> bool:
    """TFMA finds this out by loading the model, which can take longer than evaluating it."""
    if spec.model_type:
        return spec.model_type == tfma.TF_KERAS
    return fileio.exists(os.path.join(_model_path(inputs, spec), "keras_metadata.pb"))


def _model_path(inputs: Artifacts, spec: tfma.ModelSpec) -> str:
    model = single(inputs, "baseline_model" if spec.is_baseline else "model")
    require_tensorflow_opens(model.uri, "the model")
    return path_utils.serving_model_path(model.uri, path_utils.is_old_model_artifact(model))


def _source(
    examples: list[Artifact], properties: dict[str, Any], span: int | None = None
) -> Source:
    """Return the held-out records of all spans or of one, through the view that Trainer had."""
    view = bound_view(examples)
    assert view is not None
    chosen = [each for each in examples if span in (None, span_of(each))]
    splits = json_argument(properties, "example_splits") or ["eval"]
    files = [file for split in splits for file in split_files(chosen, split)]
    return Source(files, ViewDecoder(view), cure=COMPONENT_CURE)


def _shards(source: Source) -> beam.PTransform:
    return beam.Create(source.shards(sum(map(file_size, source.paths)) // _SHARD_BYTES))


def _bless(folder: str, blessing: Artifact, inputs: Artifacts, properties: dict[str, Any]) -> None:
    """Record the verdict as TFX's Evaluator does."""
    is_blessed = tfma.load_validation_result(folder).validation_ok
    for key, name in (("model", "current_model"), ("baseline_model", "baseline_model")):
        for model in inputs.get(key) or []:
            blessing.set_string_custom_property(name, model.uri)
            blessing.set_int_custom_property(f"{name}_id", model.id)
    if "current_component_id" in properties:
        blessing.set_string_custom_property("component_id", properties["current_component_id"])
    markers = [constants.NOT_BLESSED_FILE_NAME, constants.BLESSED_FILE_NAME]
    remove(os.path.join(blessing.uri, markers[not is_blessed]))  # From before the newest day's say.
    io_utils.write_string_file(os.path.join(blessing.uri, markers[is_blessed]), "")
    blessing.set_int_custom_property(constants.ARTIFACT_PROPERTY_BLESSED_KEY, int(is_blessed))
