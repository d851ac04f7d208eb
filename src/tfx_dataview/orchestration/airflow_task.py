"""Runs one try of an Airflow task, as an execution of its own.

TFX's launcher keeps one execution for a component in a run. So a second try would write into the
first one's folder, and hand the outputs of both to the tasks downstream.
"""

from __future__ import annotations

import contextvars
from typing import Any
from unittest import mock

from ml_metadata.proto import Execution
from tfx.orchestration import data_types, metadata
from tfx.orchestration.config import config_utils, pipeline_config
from tfx.utils import telemetry_utils

from tfx_dataview.resolvers.checks import AIRFLOW_RUN
from tfx_dataview.stock.execution import Artifacts


def run_node(pipeline: Any, node: Any, run_id: str, parameters: dict[str, Any]) -> None:
    """Run a component, an Importer or a Resolver. `parameters` replace execution properties."""
    context = contextvars.copy_context()
    context.run(AIRFLOW_RUN.set, run_id)
    context.run(_launch, pipeline, node, run_id, parameters)


def _launch(pipeline: Any, node: Any, run_id: str, parameters: dict[str, Any]) -> None:
    info = pipeline.pipeline_info
    info = data_types.PipelineInfo(info.pipeline_name, info.pipeline_root, run_id)
    node.exec_properties.update(parameters)
    if package := getattr(node, "_resolve_pip_dependencies", None):  # Only components have it.
        package(info.pipeline_root)

    connection = _Metadata(pipeline.metadata_connection_config)
    with connection:
        connection.set_aside_earlier_try(data_types.ComponentInfo(node.type, node.id, info))
    launcher, config = config_utils.find_component_launch_info(
        pipeline_config.PipelineConfig(), node
    )
    with (
        telemetry_utils.scoped_labels({telemetry_utils.LABEL_TFX_RUNNER: "airflow"}),
        # ExampleGen's driver writes its span into these, and `dags test` retries in this process.
        mock.patch.dict(node.exec_properties),
    ):
        launcher.create(
            component=node,
            pipeline_info=info,
            driver_args=data_types.DriverArgs(enable_cache=pipeline.enable_cache),
            metadata_connection=connection,
            # The pipeline has added its own to them.
            beam_pipeline_args=getattr(node.executor_spec, "beam_pipeline_args", []),
            additional_pipeline_args=pipeline.additional_pipeline_args,
            component_config=config,
        ).launch()


class _Metadata(metadata.Metadata):
    def set_aside_earlier_try(self, component: data_types.ComponentInfo) -> None:
        """Rename an earlier try, so that neither the launcher nor a later task finds it.

        Its artifacts and lineage stay, because other tasks may have used them.
        """
        context = self.get_component_run_context(component)
        if context is None:
            return
        (execution,) = self.store.get_executions_by_context(context.id)
        suffix = f" (replaced try {execution.id})"
        execution.properties["component_id"].string_value = component.component_id + suffix
        if execution.last_known_state == Execution.RUNNING:
            execution.last_known_state = Execution.FAILED
        context.name += suffix
        self.store.put_execution(execution, [], [context])

    def update_execution(
        self,
        execution: Execution,
        component_info: data_types.ComponentInfo,
        *arguments: Any,
        **options: Any,
    ) -> None:
        # Names must be unique within a type, and TFX's hold only the output's key and the run.
        outputs: Artifacts = options.get("output_artifacts") or {}
        for key, artifacts in outputs.items():
            for index, artifact in enumerate(artifacts):
                if artifact.mlmd_artifact.name and not artifact.id:
                    artifact.name = f"{component_info.component_id}:{execution.id}:{key}:{index}"
        super().update_execution(execution, component_info, *arguments, **options)
