"""Runs an Evaluator's executor, and reads back what it wrote.

As a script, in a new network namespace: `beam|dask FOLDER` runs ours on two worker processes,
with the inputs and the configuration that are in FOLDER/job.json.
"""

import json
import math
import os
import sys
from pathlib import Path

import tensorflow_model_analysis as tfma
from google.protobuf import json_format, text_format
from tfx.types import standard_artifacts as types
from tfx.utils import json_utils

from clusters import runner_arguments, start_loopback
from tfx_dataview.executors.evaluator import Executor

OUR_MODULE = "tfx_dataview.executors.evaluation"


def artifact(kind, folder, number=0):
    folder.mkdir(parents=True, exist_ok=True)
    made = kind()
    made.uri, made.id = str(folder), number
    return made


def evaluate(executor, folder, inputs, config, runner=("--runner=FnApiRunner",), module=OUR_MODULE):
    """Return all that an executor writes, flattened to its leaves."""
    outputs = {
        "evaluation": [artifact(types.ModelEvaluation, folder / "evaluation")],
        "blessing": [artifact(types.ModelBlessing, folder / "blessing")],
    }
    properties = {
        "eval_config": json_format.MessageToJson(text_format.Parse(config, tfma.EvalConfig())),
        "module_path": module,
        "current_component_id": "Evaluator",
    }
    context = executor.Context(beam_pipeline_args=[*runner, "--sdk_container_image=unused"])
    executor(context).Do(inputs, outputs, properties)
    path, (blessing,) = str(folder / "evaluation"), outputs["blessing"]
    found = {
        "files": sorted(os.listdir(path)) + os.listdir(blessing.uri),
        "config": json.loads((folder / "evaluation/eval_config.json").read_text()),
        "blessing": json_format.MessageToDict(blessing.mlmd_artifact).get("customProperties"),
    }
    found["attributions"] = sorted(str(each) for each in tfma.load_attributions(path))
    for sliced in [*tfma.load_metrics(path), *tfma.load_plots(path)]:
        for each in getattr(sliced, "metric_keys_and_values", None) or sliced.plot_keys_and_values:
            found[f"{sliced.slice_key} {each.key}"] = json_format.MessageToDict(each.value)
    result = tfma.load_validation_result(path)
    found["failures"] = sorted(
        f"{sliced.slice_key} {failure.metric_key}"
        for sliced in result.metric_validations_per_slice
        for failure in sliced.failures
    )
    found["checked"] = sorted(map(str, result.validation_details.slicing_details))
    result.ClearField("metric_validations_per_slice")
    result.ClearField("validation_details")
    return dict(leaves({**found, "verdict": str(result)}))


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, f"{path}/{key}")
    else:
        yield path, math.nan if value == "NaN" else value


if __name__ == "__main__":
    start_loopback()
    out = Path(sys.argv[2])
    job = json_utils.loads((out / "job.json").read_text())
    with runner_arguments(sys.argv[1], out) as arguments:
        found = evaluate(Executor, out, *job, [*arguments, "--dask_partition_size=1"])
    (out / "found.json").write_text(json.dumps(found))
