"""What DataViewValidator has checked, from the metadata store, and which check is this run's."""

from __future__ import annotations

import contextvars
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from ml_metadata.proto import Artifact as StoredArtifact
from ml_metadata.proto import Event
from tfx.types import Artifact, artifact_utils

from tfx_dataview.errors import ArgumentError

# On Airflow a Resolver's channels hold the artifacts of all runs, and TFX tells a strategy nothing.
AIRFLOW_RUN: contextvars.ContextVar[str | None] = contextvars.ContextVar("run", default=None)


class Check(NamedTuple):
    """One execution of the validator that ended with a verdict."""

    execution: int
    examples: Artifact
    verdict: Artifact  # Its `checked_statistics`.


def checks_behind(store: Any, verdicts: Sequence[Artifact]) -> list[Check]:
    """Return the checks that gave these verdicts, the oldest first.

    A cache hit gives an old verdict again, so one verdict can have several. The examples come from
    the lineage, which outlasts a clearing of the task that made them.
    """
    by_id = {verdict.id: verdict for verdict in verdicts}
    given = {event.execution_id: by_id[event.artifact_id] for event in _made(store, list(by_id))}
    inputs = [
        event
        for event in store.get_events_by_execution_ids(list(given))
        if event.type == Event.INPUT and any(step.key == "examples" for step in event.path.steps)
    ]
    stored = store.get_artifacts_by_id(list({event.artifact_id for event in inputs}))
    kinds = {k.id: k for k in store.get_artifact_types_by_id(list({a.type_id for a in stored}))}
    examples = {
        each.id: artifact_utils.deserialize_artifact(kinds[each.type_id], each)
        for each in stored
        if each.state == StoredArtifact.LIVE
    }
    return [
        Check(event.execution_id, examples[event.artifact_id], given[event.execution_id])
        for event in sorted(inputs, key=lambda event: (event.execution_id, event.artifact_id))
        if event.artifact_id in examples
    ]


def of_this_run(store: Any, checks: list[Check]) -> Check:
    """Return the last of the checks that is not known to be another run's."""
    # Airflow sets the variable for each task, also for those of TFX's own AirflowDagRunner.
    if run := AIRFLOW_RUN.get() or os.environ.get("AIRFLOW_CTX_DAG_RUN_ID"):
        others = {
            execution.id
            for execution in store.get_executions_by_id([check.execution for check in checks])
            if "run_id" in execution.properties
            and execution.properties["run_id"].string_value != run
        }
        checks = [check for check in checks if check.execution not in others]
    if not checks:
        raise ArgumentError(
            "DataViewValidator has not checked this run's examples, so the window has no day to "
            "end with. Run that task first."
        )
    return checks[-1]


def taken_in(store: Any, examples: Artifact) -> int:
    """Return the last execution that took these files in. Binding them again does not count."""
    source = min(each.id for each in store.get_artifacts_by_uri(examples.uri))
    makers = store.get_executions_by_id([event.execution_id for event in _made(store, [source])])
    first = min(makers, key=lambda execution: execution.id)
    return max(execution.id for execution in makers if execution.type_id == first.type_id)


def _made(store: Any, artifacts: list[int]) -> list[Event]:
    return [
        event for event in store.get_events_by_artifact_ids(artifacts) if event.type == Event.OUTPUT
    ]
