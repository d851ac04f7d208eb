"""DataViewStatisticsGen against stock StatisticsGen, on ten copies of the flights.

Each runs in a local pipeline, in a process of its own. The stock one takes about four minutes.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import tfx_dataview as dv
from measure import cpu_seconds, measure, report
from statistics_agreement import check_agreement
from statistics_data import copies

COMPONENTS = ("StatisticsGen", "DataViewStatisticsGen")


def run_pipeline(name: str, scratch: Path) -> None:
    from tfx import v1 as tfx

    examples = tfx.dsl.Importer(
        source_uri=str(scratch / "examples"),
        artifact_type=tfx.types.standard_artifacts.Examples,
        properties={"split_names": '["train"]'},
    ).with_id("examples")
    component = getattr(tfx.components if name == "StatisticsGen" else dv, name)
    metadata = str(scratch / name / "metadata.db")
    pipeline = tfx.dsl.Pipeline(
        pipeline_name="benchmark",
        pipeline_root=str(scratch / name),
        components=[examples, component(examples=examples.outputs["result"])],
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(
            metadata
        ),
        beam_pipeline_args=["--runner=FnApiRunner", "--sdk_container_image=unused"],
    )
    start = cpu_seconds()
    tfx.orchestration.LocalDagRunner().run(pipeline)
    print(cpu_seconds() - start)


def in_new_process(name: str, scratch: Path):
    done = subprocess.run([sys.executable, __file__, name, scratch], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    (output,) = (scratch / name / name / "statistics").iterdir()
    return dv.load_statistics(output), float(done.stdout.split()[-1])


def main(scratch: Path) -> None:
    copies("examples-gzip", 10, scratch / "examples" / "Split-train")
    stock, ours = (measure(lambda n=n: in_new_process(n, scratch), repeat=1) for n in COMPONENTS)
    check_agreement(ours.result[0], stock.result[0])
    rows = [
        {
            "Component": name,
            "CPU s": run.cpu,
            "CPU ratio": stock.cpu / run.cpu,
            "CPU s after imports": run.result[1],
            "Its ratio": stock.result[1] / run.result[1],
        }
        for name, run in zip(COMPONENTS, (stock, ours), strict=True)
    ]
    report("The component on 3,367,760 gzip Examples, start to end", rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_pipeline(sys.argv[1], Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
