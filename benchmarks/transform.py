"""DataViewTransform beside TFX's Transform, and how ours grows with records and vocabularies.

Each run is one executor in a process of its own, forked after the imports. `transform.py ours`
leaves out TFX's, which takes most of the time. The outputs of the two are compared.
"""

import functools
import hashlib
import math
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_transform as tft
from tfx.components.transform.executor import Executor as Theirs
from tfx.types import standard_artifacts
from tfx.types.standard_component_specs import TransformSpec

import transform_data
from measure import measure, report
from tfx_dataview.executors.transform import Executor as Ours

BEAM_ARGS = ["--runner=FnApiRunner", "--sdk_container_image=unused"]
LONG, SHORT = 456_000, 20_000
_STATISTICS = (
    *("pre_transform_stats", "pre_transform_schema"),
    *("post_transform_stats", "post_transform_schema", "post_transform_anomalies"),
)


class Case(NamedTuple):
    """With `everything`, the component's defaults: Examples, statistics and a cache are written."""

    records: int
    vocabularies: int
    everything: bool = False

    def row(self) -> dict[str, Any]:
        return {
            "Records": f"{self.records:,}",
            "Vocabularies": self.vocabularies,
            "Writes": "everything" if self.everything else "the graph",
        }


def prepared(route: str, case: Case, output: Path) -> Any:
    """Return a function that runs the executor."""
    data = transform_data.folder(case.records, case.vocabularies)
    examples, schema = standard_artifacts.Examples(), standard_artifacts.Schema()
    examples.uri, schema.uri = str(data / "examples"), str(data / "schema")
    examples.split_names = '["train", "eval"]'
    extra = ("transformed_examples", "updated_analyzer_cache", *_STATISTICS)
    outputs = {}
    for name in ("transform_graph", *(extra if case.everything else ())):
        outputs[name] = [TransformSpec.OUTPUTS[name].type()]
        outputs[name][0].uri = str(output / name)
    properties = {
        "preprocessing_fn": "transform_data.preprocessing_fn",
        "disable_statistics": int(not case.everything),
    }
    kind = Ours if route == "ours" else Theirs
    inputs = {"examples": [examples], "schema": [schema]}
    return lambda: kind(kind.Context(list(BEAM_ARGS))).Do(inputs, outputs, properties)


def run_here(route: str, case: Case) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        execute = prepared(route, case, Path(folder))
        cpu = measure(execute, repeat=1).cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return {"cpu": cpu, "memory": peak, **_answers(Path(folder, "transform_graph"))}


def _answers(graph: Path) -> dict[str, Any]:
    files = [*graph.glob("transform_fn/assets/*"), *graph.glob("*metadata/*")]
    digests = {str(f.relative_to(graph)): hashlib.sha256(f.read_bytes()).hexdigest() for f in files}
    probe = {f"number{n}": tf.constant([[30]], "int64" if n > 3 else "float32") for n in range(6)}
    numbers = tft.TFTransformOutput(str(graph)).transform_raw_features(probe)
    return {"files": digests, "numbers": {n: float(v[0, 0]) for n, v in numbers.items()}}


def forked(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


@functools.cache
def run(route: str, case: Case) -> dict[str, Any]:
    forked(transform_data.folder, case.records, case.vocabularies)
    return forked(run_here, route, case)


def beside_tfx(case: Case) -> dict[str, Any]:
    ours, theirs = run("ours", case), run("tfx", case)
    assert ours["files"] == theirs["files"]
    for name, value in theirs["numbers"].items():
        assert math.isclose(ours["numbers"][name], value, rel_tol=1e-4), name
    return case.row() | {
        "Ours, CPU s": ours["cpu"],
        "TFX's, CPU s": theirs["cpu"],
        "Ratio": theirs["cpu"] / ours["cpu"],
        "Ours, peak MB": ours["memory"],
        "TFX's, peak MB": theirs["memory"],
    }


def alone(case: Case) -> dict[str, Any]:
    ours = run("ours", case)
    return case.row() | {"CPU s": ours["cpu"], "Peak MB": ours["memory"]}


def main(*arguments: str) -> None:
    sizes = ((LONG, 9), (10 * LONG, 9), (SHORT, 10), (SHORT, 100))
    report("Growth", [alone(Case(*size)) for size in sizes])
    if arguments != ("ours",):
        cases = Case(LONG, 9), Case(SHORT, 30), Case(LONG // 10, 9, everything=True)
        report("Beside TFX's Transform", [beside_tfx(case) for case in cases])


if __name__ == "__main__":
    main(*sys.argv[1:])
