"""DataViewExampleGen against stock ImportExampleGen, on the flights.

Each runs in a local pipeline, in a process of its own, which times the run apart from its imports.
Then ours runs with a module and without. `example_gen.py modules` runs only that.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tfx_dataview as dv
from flights_data import folder
from measure import measure, report
from tfx_dataview.files.splits import splits_in
from tfx_dataview.module_files import flights_pb2
from tfx_dataview.records.source import Source

COMPONENTS = ("ImportExampleGen", "DataViewExampleGen")
DATA = {"days": "253,923 protos", "examples-gzip": "336,776 gzip Examples"}
# A module that keeps all records saves none of the later work.
MODULES = {
    "No module": None,
    "keep_fn, which keeps all": """
import pyarrow.compute as pc
COLUMNS = ["month"]
def keep_fn(batch): return pc.greater(batch["month"], 0)
""",
    "keep_fn, which drops a day a month, and split_fn": """
import pyarrow.compute as pc
COLUMNS = ["month", "day"]
def keep_fn(batch): return pc.not_equal(batch["day"], 13)
def split_fn(batch): return pc.if_else(pc.less(batch["month"], 9), "train", "eval")
""",
    "keep_fn, which keeps all, with no COLUMNS": """
import pyarrow.compute as pc
def keep_fn(batch): return pc.greater(batch["month"], 0)
""",
}


def run_pipeline(name: str, data: str, scratch: Path, module: str | None = None) -> float:
    from tfx import v1 as tfx

    component, arguments = getattr(tfx.components if name == COMPONENTS[0] else dv, name), {}
    if data == "days":
        arguments["payload_format"] = tfx.proto.PayloadFormat.FORMAT_PROTO
    if data == "days" and name == COMPONENTS[1]:  # Only ours checks that each record decodes.
        arguments["descriptor_set"] = Path(flights_pb2.__file__).with_name("flights.proto")
        arguments["message_type"] = "flights.AircraftDay"
    if module:
        arguments["module_file"] = scratch / "choose.py"
        arguments["module_file"].write_text(module)
    metadata = str(scratch / "metadata.db")
    pipeline = tfx.dsl.Pipeline(
        pipeline_name="benchmark",
        pipeline_root=str(scratch),
        components=[component(str(folder(data)), **arguments)],
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(
            metadata
        ),
        beam_pipeline_args=["--runner=FnApiRunner", "--sdk_container_image=unused"],
    )
    return measure(lambda: tfx.orchestration.LocalDagRunner().run(pipeline), 1).cpu


def in_new_process(name: str, data: str, scratch: Path) -> float:
    command = [sys.executable, __file__, name, data, scratch]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def files_by_split(scratch: Path) -> dict[str, list[Path]]:
    (output,) = scratch.glob("*/examples/*")
    return {name: sorted(Path(each).iterdir()) for name, each in splits_in(str(output)).items()}


def records_in(files: list[Path]) -> list[bytes]:
    return [record for batch in Source(files).raw_batches() for record in batch.to_list()]


def order_kept(given: list[bytes], split: list[bytes]) -> float:
    """Return the correlation between a record's place in the input and in a split."""
    places = {record: place for place, record in enumerate(given)}
    return float(np.corrcoef([places[record] for record in split], range(len(split)))[0, 1])


def compare(data: str, scratch: Path) -> list[dict]:
    given = records_in(list(folder(data).iterdir()))
    stock, ours = (measure(lambda n=n: in_new_process(n, data, scratch / n), 1) for n in COMPONENTS)
    outputs = [files_by_split(scratch / name) for name in COMPONENTS]
    expected, found = ({name: records_in(files) for name, files in o.items()} for o in outputs)
    assert sorted(itertools.chain(*found.values())) == sorted(given)
    assert sum(map(len, expected.values())) == len(given)
    is_copied = data == "days"  # TFX serializes each Example anew, and hashes that.
    assert not is_copied or sorted(found["train"]) == sorted(expected["train"])
    return [
        {
            "Data": DATA[data],
            "Component": name,
            "Run, CPU s": run.result,
            "Ratio": stock.result / run.result,
            "With imports, CPU s": run.cpu,
            "Ratio with imports": stock.cpu / run.cpu,
            "Output, MB": sum(f.stat().st_size for files in output.values() for f in files) / 1e6,
            "Order kept": order_kept(given, splits["train"]) if is_copied else "",
        }
        for name, run, output, splits in zip(
            COMPONENTS, (stock, ours), outputs, (expected, found), strict=True
        )
    ]


def compare_modules(data: str, scratch: Path) -> list[dict]:
    seconds: dict[str, list[float]] = {name: [] for name in MODULES}
    for name in [*MODULES] * 5:  # In turns, so that a busy moment does not fall on one alone.
        root = Path(tempfile.mkdtemp(dir=scratch))
        seconds[name].append(run_pipeline(COMPONENTS[1], data, root, MODULES[name]))
    plain = min(seconds["No module"])
    return [
        {"Data": DATA[data], "Module": name, "CPU s": min(each), "Cost": min(each) / plain}
        for name, each in seconds.items()
    ]


if __name__ == "__main__":
    if sys.argv[2:]:
        print(json.dumps(run_pipeline(sys.argv[1], sys.argv[2], Path(sys.argv[3]))))
        sys.exit()
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:] != ["modules"]:
            rows = [row for data in DATA for row in compare(data, Path(temporary, data))]
            report("ExampleGen in a local pipeline", rows)
        rows = [row for data in DATA for row in compare_modules(data, Path(temporary))]
        report("ExampleGen with a module", rows)
