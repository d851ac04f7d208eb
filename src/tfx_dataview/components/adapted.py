"""TFX's Transform, Evaluator and BulkInferrer, with executors that know about views."""

from __future__ import annotations

from typing import Any

from tfx import components
from tfx.components.util import udf_utils
from tfx.dsl.components.base import executor_spec
from tfx.dsl.io import fileio

from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors import bulk_inferrer, evaluator, transform
from tfx_dataview.stock import wheels

_EVALUATION_MODULE = "tfx_dataview.executors.evaluation"


class DataViewTransform(components.Transform):
    """TFX's Transform, with the same arguments and outputs, which analyzes a batch at a time.

    It leaves uncommon analyzers to TFT, and logs why. It never reuses analyzer results from
    another view of the same files. It also keeps the view in its `transform_graph`, for
    `serving_signatures` in a Trainer that reads materialised output.
    """

    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(transform.Executor)
    CACHES_BY_VIEW = True

    def _resolve_pip_dependencies(self, pipeline_root: str) -> None:
        """Package the module, and leave to TFX only those that it skips or refuses."""
        file = self.exec_properties.get("module_file")
        is_fixed = all(path and isinstance(path, str) for path in (file, pipeline_root))
        can_package = is_fixed and wheels.is_module_file(file) and fileio.exists(file)
        if can_package and udf_utils.should_package_user_modules():
            key = wheels.package(self.id, file, pipeline_root)
            self.spec.exec_properties.update(module_file=None, module_path=key)
        super()._resolve_pip_dependencies(pipeline_root)


class DataViewEvaluator(components.Evaluator):
    """TFX's Evaluator, for models from `serving_signatures`, with many rows to a record or one.

    It computes the common metrics a batch at a time, and writes what TFMA would write. With
    either argument below, it also judges the model on the held-out records of the newest span, and
    refuses it only for a fault that is large and beyond chance.

    Args:
        judge_prediction: The output that predicts the label, as a probability or a number. It must
            be calibrated, and no worse than the baseline model's.
        judge_loss: An output with each row's loss, by which to compare with the baseline model.
    """

    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(evaluator.Executor)

    def __init__(
        self,
        *args: Any,
        judge_prediction: str | None = None,
        judge_loss: str | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("module_file") or kwargs.get("module_path"):
            raise ArgumentError(
                "DataViewEvaluator brings its own module. To use yours, pass it to TFX's "
                f"Evaluator, and import `custom_extractors` into it from {_EVALUATION_MODULE}."
            )
        super().__init__(*args, **{**kwargs, "module_path": _EVALUATION_MODULE})
        for name, output in [("judge_prediction", judge_prediction), ("judge_loss", judge_loss)]:
            if output is None:
                continue  # TFX's spec has no such property, and the cache's keys stay as they are.
            if not (output and isinstance(output, str) and self.exec_properties.get("eval_config")):
                raise ArgumentError(
                    f"{name} must be the name of a model's output, and needs an eval_config that "
                    "names the label."
                )
            self.spec.exec_properties[name] = output


class DataViewBulkInferrer(components.BulkInferrer):
    """TFX's BulkInferrer, for a model that takes raw records of any kind.

    The output `inference_result` has a PredictionLog for each record, with all of its rows.
    """

    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(bulk_inferrer.Executor)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.outputs.get("output_examples") is not None:
            raise ArgumentError(
                "`output_example_spec` adds predictions to tf.Examples, and these records need "
                "not be Examples. Leave it out, and read the output `inference_result`."
            )
