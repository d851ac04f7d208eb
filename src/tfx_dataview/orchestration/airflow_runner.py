"""Makes an Airflow DAG of a pipeline."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tfx_dataview.errors import import_extra


def airflow_dag(pipeline: Any, **dag_arguments: Any) -> Any:
    """Return a TFX pipeline as an Airflow DAG, with a task for each component.

    It differs from TFX's `AirflowDagRunner` in three ways. A module file is packaged when its task
    starts, and not each time the scheduler parses the DAG file. Only runtime parameters are
    rendered as templates, so braces in a path stay as they are. And a component's own Beam
    arguments are used.

    Args:
        pipeline: A `tfx.dsl.Pipeline`.
        dag_arguments: Passed to `airflow.DAG`, such as `schedule` and `start_date`.
    """
    import_extra("airflow", "airflow")
    from tfx.orchestration.airflow import airflow_dag_runner as stock
    from tfx.orchestration.data_types import RuntimeParameter

    templated = {
        node.id: [k for k, v in node.exec_properties.items() if isinstance(v, RuntimeParameter)]
        for node in pipeline.components
    }
    for node in pipeline.components:
        node._resolve_pip_dependencies = lambda root: None  # The runner's call that packages.
    try:
        dag = stock.AirflowDagRunner(stock.AirflowPipelineConfig(dag_arguments)).run(pipeline)
    finally:
        for node in pipeline.components:
            del node._resolve_pip_dependencies

    root = pipeline.pipeline_info.pipeline_root
    for node in pipeline.components:
        task = dag.get_task(node.id)
        task.op_kwargs = {"rendered": {k: node.exec_properties[k] for k in templated[node.id]}}
        task.python_callable = functools.partial(_run, node, root, task.python_callable)
    return dag


def _run(node: Any, root: str, launch: Callable[..., None], rendered: Any, ti: Any) -> None:
    node.exec_properties.update(rendered)
    if package := getattr(node, "_resolve_pip_dependencies", None):  # Resolvers have none.
        package(root)
    beam_arguments = getattr(node.executor_spec, "beam_pipeline_args", [])  # The pipeline's too.
    launch(exec_properties={}, beam_pipeline_args=beam_arguments, ti=ti)
