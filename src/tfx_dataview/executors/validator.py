"""The executor of DataViewValidator."""

from __future__ import annotations

import copy
import hashlib
import json
import os
from typing import Any

from absl import logging
from tfx.dsl.components.base import base_executor
from tfx.types import Artifact, artifact_utils

from tfx_dataview.errors import ArgumentError, DataViewError, ValidationError
from tfx_dataview.files.dates import date_of_span
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.readers.artifacts import VIEW_URI, bound_view, unbound_types
from tfx_dataview.readers.inputs import UNNAMED
from tfx_dataview.readers.opening import examples_source
from tfx_dataview.records.source import Source
from tfx_dataview.report.html import render_html
from tfx_dataview.report.json_summary import json_verdict
from tfx_dataview.resolvers.history import PASSED, PERIOD, age_of, has_passed
from tfx_dataview.resolvers.history import LatestPassedStrategy as LatestPassedStrategy
from tfx_dataview.statistics.engine import compute_profile
from tfx_dataview.statistics.profile import Profile, each_split, side_by_side, splits_of
from tfx_dataview.statistics.storage import load_profile, save_in_folder
from tfx_dataview.stock.execution import Artifacts, json_argument, schema_of, single
from tfx_dataview.validation.anomalies import to_anomalies
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.culprits import name_records
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.gate import Given, check
from tfx_dataview.validation.periods import as_date
from tfx_dataview.validation.renaming import identities_in
from tfx_dataview.validation.verdict import Validation
from tfx_dataview.views.manifest import read_manifest, read_plan


class Executor(base_executor.BaseExecutor):
    """Writes the findings, and then fails if the data does."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        on_failure = check_on_failure(exec_properties["on_failure"])
        config = Config.of(json_argument(exec_properties, "config"))
        config.file = exec_properties.get("config_name")
        statistics = single(input_dict, "statistics")
        stored, given = load_profile(statistics), exec_properties.get("period")
        period = _period_of(statistics, stored)
        views, examples = input_dict.get("data_view") or [], input_dict.get("examples") or []
        examples = list(map(_unbound, examples)) if views else examples
        types = unbound_types(examples) if examples else None
        result = check(
            lambda: _sliced(stored, examples, config),
            as_date(given) if given else date_of_span(statistics.span),
            _baseline(input_dict.get("baseline") or [], statistics, period),
            exec_properties.get("history"),
            schema_of(input_dict),
            config,
            used=[name for view in views for name in _outputs(view.uri)],
            is_of_a_view=bool(examples and bound_view(examples)),
            identities=identities_in(stored, types) if types else {},
        )
        if not result.passed and examples:
            result = _with_records(result, examples)

        anomalies = single(output_dict, "anomalies")
        stops = not result.passed and on_failure == "fail"
        # TFX deletes the outputs of a task that fails.
        folder = f"{anomalies.uri.rstrip('/')}-failed" if stops else anomalies.uri
        splits = {name or UNNAMED: own for name, own in each_split(stored).items()}
        _write_findings(result, list(splits), folder)
        message = f"{result}\nThe report is {os.path.join(folder, 'report.html')}"
        if stops:
            raise ValidationError(message)
        is_quiet = result.baseline and not result.findings
        logging.log(logging.INFO if is_quiet else logging.WARNING, "%s", message)

        checked = single(output_dict, "checked_statistics")
        for name, own in splits.items():
            save_in_folder(os.path.join(checked.uri, f"Split-{name}"), own)
        checked.set_int_custom_property(PASSED, int(result.passed))
        checked.set_string_custom_property(PERIOD, period)
        for artifact in (anomalies, checked):
            artifact.split_names = artifact_utils.encode_split_names(list(splits))
            artifact.span = statistics.span
        blessed = {split: int(not _failures(result, split)) for split in splits}
        anomalies.set_json_value_custom_property("blessed", blessed)  # As ExampleValidator does.


def check_on_failure(on_failure: Any) -> str:
    if on_failure not in ("fail", "warn"):
        raise ArgumentError(f"on_failure must be 'fail' or 'warn', not {on_failure!r}.")
    return str(on_failure)


def _period_of(artifact: Artifact, profile: Profile) -> str:
    """What two runs on one period share: its span, or without spans the statistics themselves."""
    if artifact.span:
        return f"span {artifact.span}"
    return hashlib.sha256(profile.statistics().SerializeToString(deterministic=True)).hexdigest()


def _baseline(artifacts: list[Artifact], now: Artifact, period: str) -> list[Given]:
    """A span that is run again is not its own baseline, and nor is a later one."""
    past = [
        each
        for each in sorted(artifacts, key=age_of)
        if has_passed(each)
        and not (each.has_custom_property(PASSED) and each.span > now.span > 0)
        and each.get_string_custom_property(PERIOD) != period
    ]
    return [
        Given(
            f"span {each.span}" if each.span else f"period {number}",
            date_of_span(each.span),
            load_profile(each),
        )
        for number, each in enumerate(past, 1)
    ]


def _outputs(view: str) -> list[str]:
    """Return the fields that a view decodes, or else its outputs, which may be named after them."""
    if plan := read_plan(view):
        paths = {each.name: ".".join(step.name for step in each.steps) for each in plan.outputs}
        # A name with a key in brackets says more than the path to the map's values.
        return [name if "[" in name else path for name, path in paths.items()]
    manifest = read_manifest(view)
    return list(manifest.outputs.keys() - {manifest.record_index_tensor_name}) if manifest else []


def _unbound(examples: Artifact) -> Artifact:
    unbound = copy.deepcopy(examples)
    unbound.set_string_custom_property(VIEW_URI, "")
    return unbound


def _sources(profile: Profile, examples: list[Artifact]) -> dict[str, Source]:
    return {split: examples_source(examples, split) for split in splits_of(profile)}


def _sliced(profile: Profile, examples: list[Artifact], config: Config) -> Profile:
    """StatisticsGen does not know the config, whose slices may need a pass of their own."""
    splits = splits_of(profile)
    sliced = {by for split in splits.values() if split.slicing for by, _ in split.slicing.places}
    if not examples or sliced >= set(config.slices):
        return profile
    return side_by_side(
        {
            name: compute_profile(source, splits[name].options, checked_by=config.slices)
            for name, source in _sources(profile, examples).items()
        }
    )


def _with_records(result: Validation, examples: list[Artifact]) -> Validation:
    try:
        return name_records(result, _sources(result.profile, examples))
    except DataViewError as error:  # The findings matter more than their records.
        logging.warning("The records to blame could not be read: %s", error)
        return result


def _failures(result: Validation, split: str) -> list[Finding]:
    return [finding for finding in result.failures if finding.split in ("", split)]


def _write_findings(result: Validation, splits: list[str], folder: str) -> None:
    for split in splits:
        anomalies = to_anomalies(_failures(result, split), result.schema)
        path = os.path.join(folder, f"Split-{split}", "SchemaDiff.pb")
        write_atomically(path, anomalies.SerializeToString())
    findings = json.dumps(json_verdict(result), indent=1)
    write_atomically(os.path.join(folder, "findings.json"), findings.encode())
    write_atomically(os.path.join(folder, "report.html"), render_html(result).encode())
