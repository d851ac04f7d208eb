"""The container command of every Kubeflow task: TFX's own, adapted to Kubeflow's launcher.

TFX's command was written for Vertex AI. Each step here bridges one thing that open-source Kubeflow
Pipelines does differently, and none depends on which of the two is running it.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from typing import Any

from tfx_dataview.errors import import_extra
from tfx_dataview.files.filesystem import remove, remove_markers, write_atomically
from tfx_dataview.kubeflow.absent import ABSENT
from tfx_dataview.kubeflow.pages import PAGE_KEYS, page_of
from tfx_dataview.stock.ranges import with_range

import_extra("kfp.pipeline_spec", "kubeflow")  # Before TFX imports it, and names no extra.

from absl import app  # noqa: E402
from tfx.dsl.io import fileio  # noqa: E402
from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor  # noqa: E402
from tfx.orchestration.kubeflow.v2.file_based_example_gen import driver  # noqa: E402

# Where an artifact's files are, when they are another artifact's.
_FILES_URI = "tfx_dataview_files_uri"

_Json = dict[str, Any]


def _run(parsed: tuple[argparse.Namespace, list[str]]) -> None:
    flags, _ = parsed
    task = _task_of(flags)
    _prepare_inputs(task["inputs"], json.loads(flags.json_serialized_inputs_spec_args))
    # The launcher adds this output for itself, with a type that TFX cannot import.
    outputs = task["outputs"].get("artifacts", {})
    outputs.pop("executor-logs", None)
    uris = {key: artifact["uri"] for key, artifact in _artifacts(task["outputs"])}
    pages = [key for key, page in PAGE_KEYS.items() if outputs.pop(page, None)]
    for uri in uris.values():
        remove(uri)  # A retry gets the folders of the try before it.
    flags.json_serialized_invocation_args = json.dumps(task)
    if {"input_base", "input_config"} <= task["inputs"]["parameterValues"].keys():
        _run_example_gen_driver(task["outputs"], flags)
        flags.json_serialized_invocation_args = json.dumps(task)
    kubeflow_v2_run_executor.main(parsed)
    _keep_own_uris(task["outputs"])
    for uri in uris.values():
        # The next task's launcher would save a marker as a file, and fail on what is under it.
        remove_markers(uri)
    for key in pages:
        write_atomically(uris[PAGE_KEYS[key]], page_of(key, uris[key]))


def _run_hook(flags: argparse.Namespace) -> None:
    """On Vertex AI, this picks ExampleGen's span before the task starts."""
    flags.json_serialized_invocation_args = json.dumps(_task_of(flags))
    driver.main(flags)


def _task_of(flags: argparse.Namespace) -> _Json:
    task = json.loads(flags.json_serialized_invocation_args)
    inputs = task.setdefault("inputs", {})
    inputs["parameterValues"] = with_range(inputs.get("parameterValues", {}))
    return task


def _prepare_inputs(inputs: _Json, declared: _Json) -> None:
    for key, artifact in list(_artifacts(inputs)):
        if ABSENT in artifact.get("metadata", {}):
            del inputs["artifacts"][key]
        # The launcher's inputs have an empty type, from which TFX cannot tell their class.
        if not any(artifact.get("type", {}).values()):
            artifact["type"] = declared["artifacts"][key]["artifactType"]
        if files := artifact.get("metadata", {}).pop(_FILES_URI, None):
            artifact["uri"] = files


def _run_example_gen_driver(outputs: _Json, flags: argparse.Namespace) -> None:
    """Pick the span and version. TFX leaves that to a hook, which only Vertex AI calls."""
    if fileio.exists(outputs["outputFile"]):
        return
    driver.main(flags)
    found = dict(_artifacts(_read(outputs["outputFile"])))
    for key, artifact in _artifacts(outputs):
        artifact.setdefault("metadata", {}).update(found[key].get("metadata", {}))


def _keep_own_uris(outputs: _Json) -> None:
    """Report a uri that the executor changed, as the binder does, as a property instead.

    The launcher refuses a uri outside the current run's folder, such as that of imported or cached
    Examples. For one inside, it uploads its local copy of the input over the source files.
    """
    own = {key: artifact["uri"] for key, artifact in _artifacts(outputs)}
    result = _read(outputs["outputFile"])
    for key, artifact in _artifacts(result):
        if artifact["uri"] != own[key]:
            artifact.setdefault("metadata", {})[_FILES_URI] = artifact["uri"]
            artifact["uri"] = own[key]
    with fileio.open(outputs["outputFile"], "w") as file:
        file.write(json.dumps(result))


def _artifacts(holder: _Json) -> Iterator[tuple[str, _Json]]:
    for key, listed in holder.get("artifacts", {}).items():
        for artifact in listed.get("artifacts", []):
            yield key, artifact


def _read(path: str) -> _Json:
    with fileio.open(path, "rb") as file:
        return json.loads(file.read())


def main() -> None:
    """Run the task, or the hook, that the command line describes."""
    if any(flag.startswith("--executor_class_path") for flag in sys.argv):
        app.run(_run, flags_parser=kubeflow_v2_run_executor._parse_flags)
    else:
        app.run(_run_hook, flags_parser=driver._parse_flags)
