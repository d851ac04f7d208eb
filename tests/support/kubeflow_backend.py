"""Runs a compiled spec as open-source Kubeflow Pipelines does, with subprocesses for pods.

It follows the driver and the launcher of Kubeflow Pipelines 2.17 (backend/src/v2), with a local
folder for the bucket. Like them, it calls no lifecycle hook and creates no output folder.
"""

import copy
import graphlib
import itertools
import json
import tempfile
from pathlib import Path

import yaml

from shop import run_python

_ids = itertools.count(1)


class Run:
    """One run. `outputs[task][key]` is the artifact as a later task receives it."""

    def __init__(self, spec_file, name, parameters=None):
        self.spec = yaml.safe_load(Path(spec_file).read_text())
        assert self.spec["schemaVersion"] == "2.1.0"
        self.root = Path(self.spec["defaultPipelineRoot"], self.spec["pipelineInfo"]["name"], name)
        self.tasks = self.spec["root"]["dag"]["tasks"]
        declared = self.spec["root"].get("inputDefinitions", {}).get("parameters", {})
        self.parameters = {k: v["defaultValue"] for k, v in declared.items()} | (parameters or {})
        self.outputs = {}

    def run_all(self):
        needs = {name: task.get("dependentTasks", []) for name, task in self.tasks.items()}
        for name in graphlib.TopologicalSorter(needs).static_order():
            self.run_task(name)

    def run_task(self, name, launch=None, **artifacts):
        """Run a task. `artifacts` are lists that replace the inputs from upstream tasks."""
        component = self.spec["components"][self.tasks[name]["componentRef"]["name"]]
        container = self.spec["deploymentSpec"]["executors"][component["executorLabel"]][
            "container"
        ]
        outputs = self._provision_outputs(name, component)
        with tempfile.TemporaryDirectory() as pod:
            output_file = Path(pod, "task", "output_metadata.json")
            executor_input = {
                "inputs": self._resolve_inputs(name, artifacts),
                "outputs": {
                    "artifacts": {key: {"artifacts": [each]} for key, each in outputs.items()},
                    "outputFile": str(output_file),
                },
            }
            args = [arg.replace("{{$}}", json.dumps(executor_input)) for arg in container["args"]]
            program, *command = container["command"]
            assert program == "python"
            (launch or run_python)(*command, *args, cwd=pod)
            reported = json.loads(output_file.read_text())["artifacts"]
        del outputs["executor-logs"]
        self.outputs[name] = {
            key: self._publish(key, own, reported[key]["artifacts"][0])
            for key, own in outputs.items()
        }
        return self.outputs[name]

    def _resolve_inputs(self, name, replaced):
        inputs = self.tasks[name].get("inputs", {})
        parameters = {
            key: self.parameters[source["componentInputParameter"]]
            if "componentInputParameter" in source
            else source["runtimeValue"]["constant"]
            for key, source in inputs.get("parameters", {}).items()
        }
        artifacts = {}
        for key, source in inputs.get("artifacts", {}).items():
            upstream = source["taskOutputArtifact"]
            artifacts[key] = {
                "artifacts": replaced.get(key)
                or [self.outputs[upstream["producerTask"]][upstream["outputArtifactKey"]]]
            }
        return {"parameterValues": parameters, "artifacts": artifacts}

    def _provision_outputs(self, name, component):
        types = {
            k: v["artifactType"] for k, v in component["outputDefinitions"]["artifacts"].items()
        }
        types["executor-logs"] = {"schemaTitle": "system.Artifact"}
        folder = self.root / name / str(next(_ids))
        return {k: {"name": k, "type": t, "uri": str(folder / k)} for k, t in types.items()}

    def _publish(self, key, own, reported):
        """Merge as `mergeRuntimeArtifacts` does, and read back as `ToRuntimeArtifact` does."""
        uri = reported.get("uri") or own["uri"]
        assert uri.startswith(f"{self.root}/"), f"{uri} does not have expected bucket prefix"
        metadata = copy.deepcopy(reported.get("metadata", {}))
        assert None not in metadata.values(), "the launcher cannot store a null"
        metadata.setdefault("display_name", key)
        metadata.setdefault("store_session_info", "null")
        return {
            "name": str(next(_ids)),
            "type": {"instanceSchema": ""},
            "uri": uri,
            "metadata": metadata,
        }
