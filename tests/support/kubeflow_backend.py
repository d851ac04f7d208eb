"""Runs a compiled spec as open-source Kubeflow Pipelines does, with subprocesses for pods.

It follows the driver and the launcher of Kubeflow Pipelines 2.17 (backend/src/v2), on a bucket
of `buckets.serving("gs")`. Like them, it calls no lifecycle hook and creates no output folder. The
spec is compiled with a local root, which `kubeflow_pod` then shows to TFX in the bucket's place.
"""

import contextlib
import copy
import graphlib
import itertools
import json
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import yaml

import forked
import kubeflow_pod
from shop import run_python

_ids = itertools.count(1)


def in_process(flag, module, *arguments, cwd):
    """Run a task's command without the 15 seconds that a new process spends on imports."""
    with mock.patch.object(sys, "argv", [module, *arguments]), contextlib.suppress(SystemExit):
        runpy.run_module(module, run_name="__main__")


class Run:
    """One run. `outputs[task][key]` is the artifact as a later task receives it."""

    def __init__(self, spec_file, store, name, parameters=None):
        self.spec = yaml.safe_load(Path(spec_file).read_text())
        assert self.spec["schemaVersion"] == "2.1.0"
        self.store = store
        self.mount = self.spec["defaultPipelineRoot"]
        self.root = f"{store.url}/{self.spec['pipelineInfo']['name']}/{name}"
        self.tasks = self.spec["root"]["dag"]["tasks"]
        declared = self.spec["root"].get("inputDefinitions", {}).get("parameters", {})
        self.parameters = {k: v["defaultValue"] for k, v in declared.items()} | (parameters or {})
        self.outputs = {}
        self.from_scratch = set()  # The tasks whose process imports TFX itself, as in a pod.

    def run_all(self, launch=None):
        needs = {name: task.get("dependentTasks", []) for name, task in self.tasks.items()}
        for name in graphlib.TopologicalSorter(needs).static_order():
            self.run_task(name, launch)

    def run_task(self, name, launch=None, **artifacts):
        """Run a task. `artifacts` are lists that replace the inputs from upstream tasks."""
        component = self.spec["components"][self.tasks[name]["componentRef"]["name"]]
        executor = self.spec["deploymentSpec"]["executors"][component["executorLabel"]]
        if importer := executor.get("importer"):
            return self._import(name, component, importer)
        container = executor["container"]
        outputs = self._provision_outputs(name, component)
        with tempfile.TemporaryDirectory() as pod:
            inputs = self._resolve_inputs(name, artifacts)
            for listed in inputs["artifacts"].values():
                for artifact in listed["artifacts"]:
                    self._download(artifact["uri"], pod)
            output_file = Path(pod, "task", "output_metadata.json")
            executor_input = {
                "inputs": inputs,
                "outputs": {
                    "artifacts": {key: {"artifacts": [each]} for key, each in outputs.items()},
                    "outputFile": str(output_file),
                },
            }
            args = [arg.replace("{{$}}", json.dumps(executor_input)) for arg in container["args"]]
            program, *command = container["command"]
            assert program == "python"
            if launch:
                with kubeflow_pod.mounted(self.mount):
                    launch(*command, *args, cwd=pod)
            else:
                start = run_python if name in self.from_scratch else forked.run
                start(kubeflow_pod.__file__, self.mount, *command, *args, cwd=pod)
            reported = json.loads(output_file.read_text())["artifacts"]
            del outputs["executor-logs"]
            self.outputs[name] = {
                key: self._publish(key, own, reported.get(key, {}).get("artifacts", [{}])[0])
                for key, own in outputs.items()
            }
            for artifact in self.outputs[name].values():
                self._upload(artifact["uri"], pod)
        return self.outputs[name]

    def _import(self, name, component, importer):
        """As the importer's launcher, which records a uri and runs no container of ours."""
        (key,) = component["outputDefinitions"]["artifacts"]
        artifact = {
            "name": str(next(_ids)),
            "type": {"instanceSchema": ""},
            "uri": importer["artifactUri"]["constant"],
            "metadata": importer.get("metadata", {}),
        }
        self.outputs[name] = {key: artifact}
        return self.outputs[name]

    def objects(self, uri):
        """The objects at or under a uri, by key, in the order of a listing."""
        top = uri.removeprefix(f"{self.store.url}/").rstrip("/")
        names = [key for key in self.store.names() if key == top or key.startswith(f"{top}/")]
        return {key: self.store.objects[key] for key in names}

    def _download(self, uri, pod):
        """As `DownloadBlob`, which saves every object as a file, a folder's marker too."""
        for key, data in self.objects(uri).items():
            file = Path(pod, "gcs", key)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

    def _upload(self, uri, pod):
        """As `UploadBlob`: what the pod has at the uri's local path, if anything."""
        local = Path(pod, "gcs", uri.removeprefix(f"{self.store.url}/"))
        for file in filter(Path.is_file, [local, *local.rglob("*")]):
            self.store.put(str(file.relative_to(Path(pod, "gcs"))), file.read_bytes())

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
        # The driver runs once, so every try of a task has the same folder.
        folder = f"{self.root}/{name}/salt"
        return {k: {"name": k, "type": t, "uri": f"{folder}/{k}"} for k, t in types.items()}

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
