"""Stands in for TensorFlow's client for gs://, which cannot be pointed at a test's server.

TFX's part of a task sees the bucket as a local folder. What it writes there then goes to the
bucket as that client would put it: with an empty `dir/` object for each folder. The rest of our
container command sees the real gs:// uris.

    python kubeflow_pod.py FOLDER -m MODULE ARGUMENTS...
"""

import contextlib
import copy
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import fsspec

from buckets import Gcs


@contextlib.contextmanager
def mounted(folder):
    from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor as stock

    execute = stock.main

    def main(parsed):
        flags = copy.copy(parsed[0])
        task = flags.json_serialized_invocation_args.replace(Gcs.url, str(folder))
        flags.json_serialized_invocation_args = task
        outputs = json.loads(task)["outputs"]
        result = Path(outputs["outputFile"])
        execute((flags, parsed[1]))
        result.write_text(result.read_text().replace(f"{folder}/", f"{Gcs.url}/"))
        for listed in outputs["artifacts"].values():
            _upload(Path(listed["artifacts"][0]["uri"]), folder)

    with mock.patch.object(stock, "main", main):
        yield


def _upload(output, folder):
    for path in filter(Path.exists, [output, *output.rglob("*")]):
        url = f"{Gcs.url}/{path.relative_to(folder)}"
        entry = (f"{url}/", b"") if path.is_dir() else (url, path.read_bytes())
        fsspec.filesystem("gs").pipe_file(*entry)


if __name__ == "__main__":
    _, folder, _, *sys.argv = sys.argv
    with mounted(folder):
        runpy.run_module(sys.argv[0], run_name="__main__")
