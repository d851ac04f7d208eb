"""Compiles a pipeline for Kubeflow Pipelines v2."""

from __future__ import annotations

import os
import warnings
from typing import Any

from tfx_dataview.errors import ArgumentError, DataViewWarning, import_extra
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.orchestration.kubeflow_names import valid_names

_COMMAND = ["python", "-m", "tfx_dataview.executors.kubeflow_task"]
_DAY = "day"


def compile_for_kubeflow(
    pipeline: Any, image: str, output: str | os.PathLike[str] = "pipeline.yaml"
) -> None:
    """Write a TFX pipeline as a Kubeflow Pipelines v2 spec, and stage its modules in its root.

    It replaces TFX's `KubeflowV2DagRunner`, whose tasks fail on open-source Kubeflow. Where
    ExampleGen reads a folder for each day and has no `range_config`, a run can be given the
    parameter `day`, such as "2026-03-09". Without it, the run takes the newest.

    Args:
        pipeline: A `tfx.dsl.Pipeline`. Every pod must be able to reach its `pipeline_root`.
        image: The container image of the tasks. It must have this package, with the extra
            `kubeflow`, and needs none of your module files.
        output: The YAML file to write.

    Raises:
        FileError: TensorFlow cannot open the pipeline's root, its input or its destination.
    """
    import_extra("kfp", "kubeflow")
    import yaml
    from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as stock

    from tfx_dataview.stock.tensorflow_paths import check_pipeline_paths

    check_pipeline_paths(pipeline.pipeline_info.pipeline_root, pipeline.components)
    _refuse_history(pipeline)
    config = stock.KubeflowV2DagRunnerConfig(
        default_image=image,
        default_commands=_COMMAND,
        use_pipeline_spec_2_1=True,  # Kubeflow refuses the older one, which is TFX's default.
    )
    with valid_names(pipeline.components):
        spec = stock.KubeflowV2DagRunner(config).run(pipeline, write_out=False)["pipelineSpec"]
        spec["defaultPipelineRoot"] = pipeline.pipeline_info.pipeline_root
        _add_parameter_defaults(spec, pipeline)
        _add_day(spec, pipeline)
        _add_pages(spec, pipeline)
        _keep_from_cache(spec, pipeline)
    executors = spec["deploymentSpec"]["executors"].values()
    if pipeline.enable_cache and any("lifecycle" in e.get("container", {}) for e in executors):
        warnings.warn(
            "Open-source Kubeflow keys its cache on ExampleGen's arguments and not on its files, "
            "so a later run would miss new data. Set enable_cache=False, unless on Vertex AI.",
            DataViewWarning,
            stacklevel=2,
        )
    write_atomically(output, yaml.safe_dump(spec).encode())


def _refuse_history(pipeline: Any) -> None:
    """TFX's own error asks for one of the two resolvers that only Vertex AI runs."""
    from tfx.dsl.components.common.resolver import RESOLVER_STRATEGY_CLASS

    from tfx_dataview.executors.validator import LatestPassedStrategy
    from tfx_dataview.executors.window import PassedSpansStrategy

    for node in pipeline.components:
        if node.exec_properties.get(RESOLVER_STRATEGY_CLASS) is PassedSpansStrategy:
            raise ArgumentError(
                f"{node.id} is a resolver, which Kubeflow does not run. Leave it out, and train on "
                "the examples that DataViewValidator was given."
            )
        if node.exec_properties.get(RESOLVER_STRATEGY_CLASS) is LatestPassedStrategy:
            raise ArgumentError(
                f"{node.id} is a resolver, which Kubeflow does not run. Give DataViewValidator "
                "a folder as history=, or a baseline from tfx.dsl.Importer(uri, ExampleStatistics)."
            )


def _add_parameter_defaults(spec: dict[str, Any], pipeline: Any) -> None:
    """TFX leaves the default of a runtime parameter out of the spec, so a run has to give it."""
    from tfx.orchestration.data_types import RuntimeParameter

    declared = spec["root"].get("inputDefinitions", {}).get("parameters", {})
    for node in pipeline.components:
        for value in node.exec_properties.values():
            if isinstance(value, RuntimeParameter) and value.default is not None:
                declared[value.name].update(defaultValue=value.default, isOptional=True)


def _add_day(spec: dict[str, Any], pipeline: Any) -> None:
    """Let a run name its day. Our command turns that into the RangeConfig that TFX wants."""
    from tfx.components import FileBasedExampleGen

    is_taken = _DAY in spec["root"].get("inputDefinitions", {}).get("parameters", {})
    for node in pipeline.components:
        if not isinstance(node, FileBasedExampleGen):
            continue
        component = spec["components"][node.id]
        container = spec["deploymentSpec"]["executors"][component["executorLabel"]]["container"]
        container["lifecycle"]["preCacheCheck"]["command"] = list(_COMMAND)
        given = node.exec_properties
        if is_taken or given.get("range_config") or "{DD}" not in str(given["input_config"]):
            continue
        text = {"parameterType": "STRING"}
        declared = spec["root"].setdefault("inputDefinitions", {}).setdefault("parameters", {})
        declared[_DAY] = {**text, "defaultValue": "", "isOptional": True}
        component["inputDefinitions"]["parameters"]["range_config"] = text
        task = spec["root"]["dag"]["tasks"][node.id]
        task["inputs"]["parameters"]["range_config"] = {"componentInputParameter": _DAY}


def _keep_from_cache(spec: dict[str, Any], pipeline: Any) -> None:
    """Kubeflow runs no drivers, so its cache cannot see that a serving folder has changed."""
    from tfx_dataview.stock.drivers import KeyedDriver

    for node in pipeline.components:
        if issubclass(node.driver_class, KeyedDriver):
            spec["root"]["dag"]["tasks"][node.id]["cachingOptions"] = {"enableCache": False}


def _add_pages(spec: dict[str, Any], pipeline: Any) -> None:
    """Declare an output for each page that a task writes. Kubeflow's UI shows this type."""
    from tfx_dataview.kubeflow.pages import PAGE_KEYS

    for node in pipeline.components:
        component = spec["components"].get(node.id, {})
        executor = spec["deploymentSpec"]["executors"].get(component.get("executorLabel"), {})
        if executor.get("container", {}).get("command") != _COMMAND:
            continue
        for key, channel in node.outputs.items():
            if key in PAGE_KEYS and channel.type_name == f"Example{key.title()}":
                component["outputDefinitions"]["artifacts"][PAGE_KEYS[key]] = {
                    "artifactType": {"schemaTitle": "system.HTML", "schemaVersion": "0.0.1"}
                }
