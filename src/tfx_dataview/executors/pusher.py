"""The executor of DataViewPusher."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from typing import Any

from absl import logging
from tfx.components.pusher import executor
from tfx.components.util import model_utils
from tfx.proto.pusher_pb2 import PushDestination
from tfx.types import Artifact
from tfx.utils import proto_utils

from tfx_dataview.errors import ArgumentError, DataViewError, FileError
from tfx_dataview.files.filesystem import look_up, read_file
from tfx_dataview.metrics import results
from tfx_dataview.readers import artifacts
from tfx_dataview.records.containers.parquet import ParquetRows
from tfx_dataview.records.source import Source
from tfx_dataview.serving.changes import push, tidy
from tfx_dataview.serving.folder import ServingFolder, Version
from tfx_dataview.serving.manifest import Day, Manifest
from tfx_dataview.serving.model_files import copy_model, fingerprint_of, is_a_model
from tfx_dataview.serving.rules import objection
from tfx_dataview.signatures.sameness import computation_of
from tfx_dataview.stock.execution import Artifacts, single, span_of
from tfx_dataview.views.manifest import view_fingerprint

# The custom property of `pushed_model` that says in one sentence what happened.
OUTCOME = "dataview_outcome"


class Executor(executor.Executor):
    """Pushes a blessed model with its manifest, unless the folder's history speaks against it."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        folder = _destination(exec_properties["push_destination"])
        output = single(output_dict, "pushed_model")
        result = self._push(input_dict, folder)
        output.set_int_custom_property("pushed", int(isinstance(result, Version)))
        if isinstance(result, Version):
            copy_model(result.path, output.uri)  # TFX's Pusher keeps such a copy too.
            output.set_string_custom_property("pushed_destination", result.path)
            output.set_string_custom_property("pushed_version", result.name)
            level, outcome = (
                logging.INFO,
                f"The model was pushed to {result.path}{_caveat(input_dict)}.",
            )
        else:
            level, outcome = logging.WARNING, f"The model was not pushed: {result}."
        output.set_string_custom_property(OUTCOME, outcome)
        logging.log(level, "%s", outcome)

    def _push(self, inputs: Artifacts, folder: str) -> Version | str:
        is_blessed = self.CheckBlessing(inputs)
        if not is_blessed:
            tidy(folder)
            if not inputs.get("model"):  # InfraValidator passes on no model that it refuses.
                return _why_unblessed(inputs)
        model = self.GetModelPath(inputs)
        if not (look_up(model) and is_a_model(model)):
            raise FileError(f"{model} has no whole model. Save it to fn_args.serving_model_dir.")
        examples = sorted(inputs.get("examples") or [], key=span_of)
        days = [_day(each, {}) for each in examples]
        manifest = Manifest(fingerprint_of(model), days, computation_of(model))
        if not is_blessed:  # That it is a backfill says more than how it scored.
            return objection(ServingFolder(folder), model, manifest) or _why_unblessed(inputs)
        view = artifacts.bound_view(examples)
        evaluation = [each.uri for each in inputs.get("evaluation") or []]
        manifest = dataclasses.replace(
            manifest,
            days=[_day(each, _record_counts(each)) for each in examples],
            view={"fingerprint": view_fingerprint(view), "uri": view} if view else None,
            metrics=results.overall_metrics(evaluation[0]) if evaluation else {},
            newest_day=results.newest_day(evaluation[0]) if evaluation else None,
            notes=[note for each in inputs.get("anomalies") or [] for note in _notes(each)],
        )
        return push(folder, model, manifest)


def _destination(given: str) -> str:
    folder = proto_utils.json_to_proto(given, PushDestination()).filesystem.base_directory
    if not folder:
        raise ArgumentError("push_destination must name a folder, in `filesystem.base_directory`.")
    return folder


def _caveat(inputs: Artifacts) -> str:
    days = (results.newest_day(each.uri) or {} for each in inputs.get("evaluation") or [])
    is_alone = any("not_compared" in day for day in days)
    return ", although it could not be compared with the served one" if is_alone else ""


def _why_unblessed(inputs: Artifacts) -> str:
    blessings = inputs.get("model_blessing") or []
    if all(map(model_utils.is_model_blessed, blessings)):
        return "InfraValidator did not bless it"
    faults = "".join(results.faults(each.uri) for each in inputs.get("evaluation") or [])
    return faults or "Evaluator did not bless it"


def _day(examples: Artifact, records: dict[str, int]) -> Day:
    source = examples.get_string_custom_property("input_fingerprint") or examples.uri.rstrip("/")
    return Day(span_of(examples), records, hashlib.sha256(os.fsencode(source)).hexdigest())


def _record_counts(examples: Artifact) -> dict[str, int]:
    """Count in the files, since statistics count a view's rows, and only of the newest span."""
    try:
        return {split: _count([examples], split) for split in artifacts.split_names([examples])}
    except DataViewError as error:  # A Trainer may read what we cannot.
        logging.warning("The manifest has no record counts for %s: %s", examples.uri, error)
        return {}


def _count(examples: list[Artifact], split: str) -> int:
    tables = artifacts.table_files(examples, split)
    files = Source(tables, container=ParquetRows()) if tables else None
    return sum(map(len, (files or artifacts.split_source(examples, split)).raw_batches()))


def _notes(anomalies: Artifact) -> list[dict[str, Any]]:
    path = os.path.join(anomalies.uri, "findings.json")
    findings = json.loads(read_file(path))["findings"] if look_up(path) else []
    keys = ("kind", "feature", "split", "text")
    return [{key: each.get(key) for key in keys} for each in findings if not each["fails"]]
