"""Makes an Airflow DAG of a pipeline."""

from __future__ import annotations

import functools
import json
from typing import Any

from tfx_dataview.errors import ArgumentError, import_extra


def airflow_dag(pipeline: Any, **dag_arguments: Any) -> Any:
    """Return a TFX pipeline as an Airflow DAG, with a task for each component.

    Unlike with TFX's `AirflowDagRunner`, a task can be retried or cleared, and a DAG can have
    several components of one kind. A module file is packaged when its task starts, and not each
    time the scheduler parses the DAG file. Braces in a path stay as they are, and a component's
    own Beam arguments are used.

    Args:
        pipeline: A `tfx.dsl.Pipeline`. A runtime parameter takes its value from the run's `conf`,
            or else from its default, which may be a template such as "{{ ds }}". In a run that is
            triggered by hand, the template sees the last whole period of the schedule. ExampleGen's
            `range_config` may be given a date, such as "2026-03-09", or a span's number.
        dag_arguments: Passed to `airflow.DAG`, such as `schedule` and `default_args`.

    Raises:
        FileError: TensorFlow cannot open the pipeline's root, its input or its destination.
    """
    airflow = import_extra("airflow", "airflow")
    from tfx.dsl.components.common import importer

    from tfx_dataview.orchestration.airflow_operator import ComponentOperator
    from tfx_dataview.stock.tensorflow_paths import (
        check_pipeline_paths,
        require_tensorflow_opens,
    )

    check_pipeline_paths(pipeline.pipeline_info.pipeline_root, pipeline.components)
    dag = airflow.DAG(pipeline.pipeline_info.pipeline_name, **dag_arguments)
    for node in pipeline.components:
        if isinstance(node, importer.Importer):  # Here, TFX checks that each input exists.
            source = node.exec_properties[importer.SOURCE_URI_KEY]
            require_tensorflow_opens(source, f"the source of {node.id}")
        parameters = _runtime_parameters(node)
        task = ComponentOperator(
            task_id=node.id,
            python_callable=functools.partial(_run, pipeline, node, parameters),
            # Airflow renders these, and nothing else.
            op_kwargs={
                "rendered": {k: p.default for k, p in parameters.items() if _is_template(p)}
            },
            dag=dag,
        )
        task.set_upstream([dag.get_task(upstream.id) for upstream in node.upstream_nodes])
    return dag


def _runtime_parameters(node: Any) -> dict[str, Any]:
    from tfx.orchestration.data_types import RuntimeParameter

    return {k: v for k, v in node.exec_properties.items() if isinstance(v, RuntimeParameter)}


def _is_template(parameter: Any) -> bool:
    default = parameter.default
    return isinstance(default, str) and default.startswith("{{") and default.endswith("}}")


def _run(
    pipeline: Any, node: Any, parameters: dict[str, Any], rendered: dict[str, str], dag_run: Any
) -> None:
    from tfx_dataview.orchestration.airflow_task import run_node
    from tfx_dataview.stock.ranges import with_range

    values = {
        key: _value(parameter, dag_run.conf, rendered.get(key, parameter.default))
        for key, parameter in parameters.items()
    }
    run_node(pipeline, node, dag_run.run_id, with_range(values))


def _value(parameter: Any, conf: dict[str, Any], default: Any) -> Any:
    name, kind = parameter.name, parameter.ptype or str
    value = default if conf.get(name) is None else conf[name]
    if value is None:
        raise ArgumentError(
            f"The runtime parameter {name!r} has no value. Give it a default, or trigger the run "
            "with a value for it in its `conf`."
        )
    # `conf` is JSON, so a list of fields may come as a list, and a number as text.
    text = value if isinstance(value, str) else json.dumps(value)
    try:
        return kind(text)
    except ValueError as error:
        raise ArgumentError(
            f"The runtime parameter {name!r} must be of type {kind.__name__}, but is {value!r}."
        ) from error
