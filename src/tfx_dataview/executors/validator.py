"""The executor of DataViewValidator."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any

from absl import logging
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList
from tfx.dsl.components.base import base_executor
from tfx.types import Artifact, artifact_utils

from tfx_dataview.errors import ArgumentError, DataViewError, ValidationError
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.readers.artifacts import bound_view
from tfx_dataview.readers.opening import examples_source
from tfx_dataview.report.html import render_html
from tfx_dataview.report.json_summary import json_verdict
from tfx_dataview.resolvers.history import PASSED, PERIOD, age_of, has_passed
from tfx_dataview.resolvers.history import LatestPassedStrategy as LatestPassedStrategy
from tfx_dataview.statistics.storage import load_statistics
from tfx_dataview.stock.execution import Artifacts, json_argument, schema_of, single
from tfx_dataview.validation.anomalies import to_anomalies
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.culprits import name_records
from tfx_dataview.validation.verdict import Period, Validation, allowing_another_view, judge


class Executor(base_executor.BaseExecutor):
    """Writes the findings, and then fails if the data does."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        on_failure = check_on_failure(exec_properties["on_failure"])
        config = Config.of(json_argument(exec_properties, "config"))
        statistics = single(input_dict, "statistics")
        data = Period(
            f"span {statistics.span}" if statistics.span else "now", load_statistics(statistics)
        )
        period = _period_of(statistics, data.statistics)
        baseline = _baseline(input_dict.get("baseline") or [], period)
        result = judge(data, baseline, schema_of(input_dict), config)
        examples = input_dict.get("examples") or []
        if not result.passed and examples and bound_view(examples):
            result = allowing_another_view(result)
        if not result.passed and examples:
            result = _with_records(result, examples)

        anomalies = single(output_dict, "anomalies")
        stops = not result.passed and on_failure == "fail"
        # TFX deletes the outputs of a task that fails.
        folder = f"{anomalies.uri.rstrip('/')}-failed" if stops else anomalies.uri
        _write_findings(result, folder)
        message = f"{result}\nThe report is {os.path.join(folder, 'report.html')}"
        if stops:
            raise ValidationError(message)
        logging.log(logging.INFO if result.passed and baseline else logging.WARNING, "%s", message)

        checked = single(output_dict, "checked_statistics")
        _write_statistics(result, checked.uri)
        checked.set_int_custom_property(PASSED, int(result.passed))
        checked.set_string_custom_property(PERIOD, period)
        for artifact in (anomalies, checked):
            artifact.split_names = artifact_utils.encode_split_names(list(result.compared))
            artifact.span = statistics.span
        blessed = {split: int(not _failures(result, split)) for split in result.compared}
        anomalies.set_json_value_custom_property("blessed", blessed)  # As ExampleValidator does.


def check_on_failure(on_failure: Any) -> str:
    if on_failure not in ("fail", "warn"):
        raise ArgumentError(f"on_failure must be 'fail' or 'warn', not {on_failure!r}.")
    return str(on_failure)


def _period_of(artifact: Artifact, statistics: DatasetFeatureStatisticsList) -> str:
    """What two runs on one period share: its span, or without spans the statistics themselves."""
    if artifact.span:
        return f"span {artifact.span}"
    return hashlib.sha256(statistics.SerializeToString(deterministic=True)).hexdigest()


def _baseline(artifacts: list[Artifact], period: str) -> list[Period]:
    """A span that is run again is not its own baseline."""
    past = [
        artifact
        for artifact in sorted(artifacts, key=age_of)
        if has_passed(artifact) and artifact.get_string_custom_property(PERIOD) != period
    ]
    return [
        Period(f"span {each.span}" if each.span else f"period {number}", load_statistics(each))
        for number, each in enumerate(past, 1)
    ]


def _with_records(result: Validation, examples: list[Artifact]) -> Validation:
    try:
        return name_records(result, {s: examples_source(examples, s) for s in result.compared})
    except DataViewError as error:  # The findings matter more than their records.
        logging.warning("The records to blame could not be read: %s", error)
        return result


def _failures(result: Validation, split: str) -> list[Any]:
    return [finding for finding in result.failures if finding.split in ("", split)]


def _write_findings(result: Validation, folder: str) -> None:
    for split in result.compared:
        anomalies = to_anomalies(_failures(result, split), result.schema)
        path = os.path.join(folder, f"Split-{split}", "SchemaDiff.pb")
        write_atomically(path, anomalies.SerializeToString())
    findings = json.dumps(json_verdict(result), indent=1)
    write_atomically(os.path.join(folder, "findings.json"), findings.encode())
    write_atomically(os.path.join(folder, "report.html"), render_html(result).encode())


def _write_statistics(result: Validation, folder: str) -> None:
    for dataset in result.statistics.datasets:
        if dataset.name in result.compared:
            path = os.path.join(folder, f"Split-{dataset.name}", "FeatureStats.pb")
            write_atomically(
                path, DatasetFeatureStatisticsList(datasets=[dataset]).SerializeToString()
            )
