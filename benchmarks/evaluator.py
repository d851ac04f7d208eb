"""DataViewEvaluator's two routes on the held-out days of `demo --full`: TFMA's, and batches.

Both run in this process, on the demo's examples, model and configuration. The first run writes
the demo's output under data/.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tensorflow_model_analysis as tfma
from ml_metadata import MetadataStore
from tfx.components.evaluator.executor import Executor as ByRow
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.types import artifact_utils, standard_artifacts
from tfx.utils.proto_utils import proto_to_json

from flights_data import DATA
from measure import measure, report
from tfx_dataview.demo.pipeline import BEAM_ARGS, eval_config
from tfx_dataview.executors.evaluator import Executor as ByBatch

DEMO = DATA / "demo"


def demo_inputs() -> dict[str, list[Any]]:
    if not (DEMO / "serving").exists():
        command = [sys.executable, "-m", "tfx_dataview.cli", "demo", "--full", "--out", DEMO]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    store = MetadataStore(sqlite_metadata_connection_config(str(DEMO / "metadata.sqlite")))

    def newest(kind: str) -> list[Any]:
        artifact = max(store.get_artifacts_by_type(kind), key=lambda each: each.id)
        return [artifact_utils.deserialize_artifact(store.get_artifact_type(kind), artifact)]

    return {"examples": newest("Examples"), "model": newest("Model")}


def evaluate(executor: Any, inputs: dict[str, list[Any]]) -> dict[tuple[str, str], float]:
    evaluation, blessing = standard_artifacts.ModelEvaluation(), standard_artifacts.ModelBlessing()
    properties = {
        "eval_config": proto_to_json(eval_config()),
        "module_path": "tfx_dataview.executors.evaluation",
    }
    with tempfile.TemporaryDirectory() as folder:
        evaluation.uri, blessing.uri = (
            str(Path(folder, "evaluation")),
            str(Path(folder, "blessing")),
        )
        outputs = {"evaluation": [evaluation], "blessing": [blessing]}
        executor(executor.Context(list(BEAM_ARGS))).Do(inputs, outputs, properties)
        return {
            (str(sliced.slice_key), metric.key.name): metric.value.double_value.value
            for sliced in tfma.load_metrics(evaluation.uri)
            for metric in sliced.metric_keys_and_values
        }


def main() -> None:
    inputs = demo_inputs()
    # Ours goes first, so it pays for whatever a process does only once.
    ours, theirs = (measure(lambda e=e: evaluate(e, inputs), repeat=1) for e in (ByBatch, ByRow))
    assert ours.result.keys() == theirs.result.keys()
    for key, value in theirs.result.items():
        assert math.isclose(ours.result[key], value, rel_tol=1e-6), (key, ours.result[key], value)
    rows = [
        {"Route": name, "CPU s": run.cpu, "CPU ratio": theirs.cpu / run.cpu}
        for name, run in (("TFMA, row by row", theirs), ("DataViewEvaluator", ours))
    ]
    report("The demo's evaluation, imports left out", rows)


if __name__ == "__main__":
    main()
