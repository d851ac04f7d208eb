"""DataViewTransform beside TFX's Transform, and how ours grows with records and vocabularies.

Each run is one executor in a new process, timed after its imports. `transform.py ours` leaves out
TFX's, which takes most of the time. The outputs of the two are compared.
"""

import json
import math
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from measure import measure, report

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
    view: bool = False

    def row(self) -> dict[str, Any]:
        return {
            "Records": f"{self.records:,}",
            "Vocabularies": self.vocabularies,
            "Writes": "everything" if self.everything else "the graph",
            "View": "yes" if self.view else "no",
        }


def prepared(route: str, case: Case, output: Path) -> Any:
    """Return a function that runs the executor."""
    from tfx.components.transform.executor import Executor as Theirs
    from tfx.types import standard_artifacts
    from tfx.types.standard_component_specs import TransformSpec

    import transform_data
    from tfx_dataview.executors.transform import Executor as Ours

    data = transform_data.folder(case.records, case.vocabularies)
    examples, schema = standard_artifacts.Examples(), standard_artifacts.Schema()
    examples.uri, schema.uri = str(data / "examples"), str(data / "schema")
    examples.split_names = '["train", "eval"]'
    if case.view:
        examples.set_string_custom_property("payload_format", "FORMAT_PROTO")
        examples.set_string_custom_property("data_view_uri", str(data / "view"))
        examples.set_string_custom_property("data_view_create_time_since_epoch", "1")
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
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        cpu = measure(execute, repeat=1).cpu
        added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        return {"cpu": cpu, "memory": added / 1024, **_answers(Path(folder, "transform_graph"))}


def _answers(graph: Path) -> dict[str, Any]:
    import hashlib

    import tensorflow as tf
    import tensorflow_transform as tft

    files = [*graph.glob("transform_fn/assets/*"), *graph.glob("*metadata/*")]
    digests = {str(f.relative_to(graph)): hashlib.sha256(f.read_bytes()).hexdigest() for f in files}
    probe = {f"number{n}": tf.constant([[30]], "int64" if n > 3 else "float32") for n in range(6)}
    numbers = tft.TFTransformOutput(str(graph)).transform_raw_features(probe)
    return {"files": digests, "numbers": {n: float(v[0, 0]) for n, v in numbers.items()}}


def run(route: str, case: Case) -> dict[str, Any]:
    def child(*arguments: str) -> str:
        command = [sys.executable, __file__, *arguments, json.dumps(case)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    from flights_data import DATA

    if not (DATA / f"transform-{case.records}-{case.vocabularies}").exists():
        child("--write")
    return json.loads(child("--run", route).splitlines()[-1])


def beside_tfx(case: Case) -> dict[str, Any]:
    ours, theirs = run("ours", case), run("tfx", case)
    assert ours["files"] == theirs["files"]
    for name, value in theirs["numbers"].items():
        assert math.isclose(ours["numbers"][name], value, rel_tol=1e-4), name
    return case.row() | {
        "Ours, CPU s": ours["cpu"],
        "TFX's, CPU s": theirs["cpu"],
        "Ratio": theirs["cpu"] / ours["cpu"],
        "Ours, MB added": ours["memory"],
        "TFX's, MB added": theirs["memory"],
    }


def alone(case: Case) -> dict[str, Any]:
    ours = run("ours", case)
    return case.row() | {"CPU s": ours["cpu"], "MB added": ours["memory"]}


def main(*arguments: str) -> None:
    if arguments[:1] == ("--write",):
        import transform_data

        transform_data.folder(*json.loads(arguments[1])[:2])
    elif arguments[:1] == ("--run",):
        print(json.dumps(run_here(arguments[1], Case(*json.loads(arguments[2])))))
    else:
        both = (False, True)
        if arguments != ("ours",):
            cases = [Case(*size, all_) for size in ((LONG, 9), (SHORT, 30)) for all_ in both]
            cases.append(Case(LONG, 9, view=True))
            report("Beside TFX's Transform", [beside_tfx(case) for case in cases])
        sizes = ((LONG, 9), (10 * LONG, 9), (SHORT, 10), (SHORT, 100))
        report("Growth", [alone(Case(*size, all_)) for all_ in both for size in sizes])


if __name__ == "__main__":
    main(*sys.argv[1:])
