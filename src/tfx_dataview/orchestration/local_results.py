"""Runs a pipeline in this process, and words what its steps found."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_metadata import MetadataStore
from ml_metadata.proto import Event
from tfx import components
from tfx.orchestration.local.local_dag_runner import LocalDagRunner

from tfx_dataview.components.serving import ServedModel
from tfx_dataview.components.validator import DataViewValidator
from tfx_dataview.escaping import printable
from tfx_dataview.executors.pusher import OUTCOME
from tfx_dataview.files.dates import span_name
from tfx_dataview.files.filesystem import read_file
from tfx_dataview.metrics import results
from tfx_dataview.protos.definition import definition_in
from tfx_dataview.resolvers.window import LEFT_OUT
from tfx_dataview.words import counted, number

_MOST_NOTES = 10


class LocalRun:
    """One run of a pipeline, whose metadata store no other run is writing to."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        gates = self._arguments(DataViewValidator, "history")
        database = pipeline.metadata_connection_config.sqlite.filename_uri
        self.stores = [pipeline.pipeline_info.pipeline_root, database, *gates]
        self.serving = self._arguments(ServedModel, "folder")
        for destination in self._arguments(components.Pusher, "push_destination"):
            with contextlib.suppress(KeyError):
                self.serving.append(json.loads(destination)["filesystem"]["base_directory"])
        # Now, since a run replaces them with their staged copies.
        self.sources = [
            Path(os.path.abspath(path))
            for key in ("module_file", "descriptor_set")
            for path in self._arguments(object, key)
        ]

    def run(self, bad_spans: Container[int] = ()) -> None:
        """Run it, with a window that leaves out `bad_spans`, though they once passed."""
        token = LEFT_OUT.set(bad_spans)
        try:
            LocalDagRunner().run(self._pipeline)
        finally:
            LEFT_OUT.reset(token)

    def has_unknown_fields(self) -> bool:
        """Tell whether the records that were taken in have fields that their definition lacks."""
        spans = self._artifacts(components.FileBasedExampleGen, "examples")
        return any((found := definition_in(each.uri)) and found.survey.unknown for each in spans)

    def has_findings(self) -> bool:
        """Tell whether the check found something that let the run go on."""
        return any(map(_findings, self._artifacts(DataViewValidator, "anomalies")))

    def notes(self) -> Iterator[str]:
        """Yield a line for what was not taken in, and each finding that let the run go on."""
        for examples in self._artifacts(components.FileBasedExampleGen, "examples"):
            kept, rest = (examples.custom_properties[key].int_value for key in ("kept", "left_out"))
            if rest:
                yield f"  keep_fn kept {kept:,} of {kept + rest:,} records."
        for anomalies in self._artifacts(DataViewValidator, "anomalies"):
            findings = _findings(anomalies)
            for each in findings[:_MOST_NOTES]:
                subject = " in ".join(filter(None, [each["feature"], each["split"]]))
                text = ": ".join(filter(None, [printable(subject), each["text"]]))
                yield f"  {'FAIL' if each['fails'] else 'look'} [{each['kind']}] {text}"
            if rest := findings[_MOST_NOTES:]:
                yield f"  and {len(rest):,} more"
            if findings:
                yield f"  The report is {os.path.join(anomalies.uri, 'report.html')}"

    def scores(self, titles: Mapping[str, str]) -> Iterator[str]:
        """Yield the days that were trained on, and Evaluator's figures."""
        examples = self._artifacts(components.Trainer, "examples", Event.INPUT)
        if spans := sorted({each.properties["span"].int_value for each in examples} - {0}):
            yield f"Trained on {counted(len(spans), 'day')}: {', '.join(map(span_name, spans))}"
        for evaluation in self._artifacts(components.Evaluator, "evaluation"):
            metrics = results.overall_metrics(evaluation.uri)
            yield "On held-out records:"
            for name in dict.fromkeys([*titles, *metrics]):
                if name in metrics and not name.endswith("example_count"):
                    yield f"  {printable(titles.get(name, name)):<23} {number(metrics[name])}"
            day = results.newest_day(evaluation.uri) or {}
            if "served_loss" in day:
                yield (
                    f"On those of {day['date'] or 'this run'}, its loss is {number(day['loss'])}, "
                    f"and the served model's is {number(day['served_loss'])}."
                )

    def outcome(self, titles: Mapping[str, str]) -> str:
        """Return what happened to the model, in a sentence or two."""
        text = " ".join(self._outcomes()) or "The run has ended."
        for name, title in titles.items():
            text = text.replace(f"its {name} ", f"its {title} ")
        return text

    def _outcomes(self) -> Iterator[str]:
        pushed = self._artifacts(components.Pusher, "pushed_model")
        for each in (model.custom_properties for model in pushed):
            stock = "The model was pushed." if each["pushed"].int_value else "It was not pushed."
            yield each[OUTCOME].string_value or stock
        for model in [] if pushed else self._artifacts(components.Trainer, "model"):
            yield f"No push was asked for. The model is in {model.uri}."
            for evaluation in self._artifacts(components.Evaluator, "evaluation"):
                faults = results.faults(evaluation.uri)
                yield f"Evaluator refused it: {faults}." if faults else "Evaluator blessed it."

    def _arguments(self, kind: Any, key: str) -> list[str]:
        nodes = (node for node in self._pipeline.components if isinstance(node, kind))
        values = (node.exec_properties.get(key) for node in nodes)
        return [value for value in values if value and isinstance(value, str)]

    def _artifacts(self, kind: Any, key: str, direction: int = Event.OUTPUT) -> list[Any]:
        """Return what the last execution of each node of this kind gave, or was given."""
        store = MetadataStore(self._pipeline.metadata_connection_config)
        ids = []
        for node in (node for node in self._pipeline.components if isinstance(node, kind)):
            name = f"{self._pipeline.pipeline_info.pipeline_name}.{node.id}"
            context = store.get_context_by_type_and_name("node", name)
            executions = store.get_executions_by_context(context.id) if context else []
            events = store.get_events_by_execution_ids(sorted(e.id for e in executions)[-1:])
            ids += [
                event.artifact_id
                for event in events
                if event.type == direction and any(step.key == key for step in event.path.steps)
            ]
        return store.get_artifacts_by_id(ids)


def _findings(anomalies: Any) -> list[dict[str, Any]]:
    return json.loads(read_file(os.path.join(anomalies.uri, "findings.json")))["findings"]
