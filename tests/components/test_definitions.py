"""A proto that changes from day to day, in real pipelines on the three orchestrators."""

import datetime
import os
from types import SimpleNamespace

import pytest
from tfx import v1 as tfx

import buckets
import tfx_dataview as dv
from kubeflow_backend import Run, in_process
from pipelines import BEAM_ARGS
from tfrecords import example, write_records
from tfx_dataview.errors import DecoderError
from tfx_dataview.executors.example_gen import Driver
from tfx_dataview.protos.definition import definition_in
from tfx_dataview.readers.artifacts import compare_spans
from versions import versions

FIRST = "message Item { float price = 1; } repeated Item items = 1; int32 count = 2;"
BODIES = FIRST, FIRST.replace("float", "double"), FIRST.replace("int32", "sint32")
ZIGZAG = r"In span 1: count \(field 2\) is int32 in the span and sint32 in the view"


@pytest.fixture(scope="module")
def v():
    first, double, zigzag, wider = versions(*BODIES, FIRST + "int32 boost = 8;")
    return SimpleNamespace(first=first, double=double, zigzag=zigzag, wider=wider)


def write(folder, day, version, **fields):
    records = [version.record(items=[{"price": n}], count=n, **fields) for n in range(1, 31)]
    write_records(folder / f"logs/day-{day}/part", records)


def nodes(folder, day, version, **options):
    """Replace the one descriptor file, and return ExampleGen, a provider and a binder."""
    typed = version.arguments(folder / "records.desc")
    records = dv.DataViewExampleGen(
        folder / "logs",
        tfx.proto.Input(splits=[{"name": "all", "pattern": "day-{SPAN}/*"}]),
        range_config=tfx.proto.RangeConfig(
            static_range={"start_span_number": day, "end_span_number": day}
        ),
        **typed,
        **options,
    )
    view = dv.DataViewProvider(**typed)
    return records, view, dv.DataViewBinder(records.outputs["examples"], view.outputs["data_view"])


@pytest.mark.slow
def test_a_field_is_added_and_an_old_day_is_run_again(v, workspace, tmp_path):
    def run(day, version):
        workspace.run(*nodes(tmp_path, day, version), cache=True)
        return workspace.output("DataViewBinder", "output_examples")

    write(tmp_path, 1, v.first)
    write(tmp_path, 2, v.wider, boost=5)
    old = run(1, v.first)
    with pytest.warns(dv.DataViewWarning, match="field 8 is in all records, and not in your defin"):
        stale = run(2, v.first)
    assert dv.read(old.uri, v.first.cls, split="eval").to_arrow()  # The file is no data.

    new = run(2, v.wider)
    assert [each.agrees for each in compare_spans([old, stale, new])] == [False, False, True]
    with (
        pytest.warns(dv.DataViewWarning, match="which the span keeps"),
        pytest.raises(DecoderError, match=r"In span 1: boost \(field 8\) is new"),
    ):
        run(1, v.wider)


@pytest.mark.slow
def test_a_day_of_doubles_stops_at_any_record_until_the_file_is_replaced(v, workspace, tmp_path):
    def run(version):
        workspace.run(nodes(tmp_path, 1, version)[0])

    words = r"items\.price \(field 1\) is declared as float but holds an 8-byte number \(double"
    write(tmp_path, 1, v.double)
    with pytest.raises(DecoderError, match=words):
        run(v.first)
    write_records(tmp_path / "logs/day-1/a", [v.first.record(count=n) for n in range(200)])
    with pytest.raises(Exception, match=f"part, record 0: .*{words}"):
        run(v.first)
    run(v.double)
    assert (
        definition_in(workspace.output("DataViewExampleGen", "examples").uri).survey.records == 230
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
def test_on_airflow_an_old_day_keeps_its_definition_until_it_is_trusted(
    v, workspace, tmp_path, airflow_here
):
    def run(name, version, tasks=3, **options):
        steps = nodes(tmp_path, 1, version, **options)
        pipeline = workspace.pipeline(steps, cache=True)
        dag = dv.airflow_dag(pipeline, schedule=None, start_date=datetime.datetime(2024, 1, 1))
        for task in (dag.get_task(step.id) for step in steps[:tasks]):
            task.python_callable(**task.op_kwargs, dag_run=SimpleNamespace(run_id=name, conf={}))

    write(tmp_path, 1, v.first)
    run("first", v.first, tasks=1)
    with pytest.raises(DecoderError, match=ZIGZAG):
        run("again", v.zigzag)
    run("trusted", v.zigzag, tasks=1, trust_definition=True)
    run("later", v.zigzag)  # The cache does not bring back the span of the second run.


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
def test_on_kubeflow_the_definition_is_kept_and_reaches_a_reader_of_the_binder(v, tmp_path):
    def run(store, name, version):
        steps = nodes(tmp_path, 1, version)
        statistics = dv.DataViewStatisticsGen(steps[-1].outputs["output_examples"])
        pipeline = tfx.dsl.Pipeline(
            "days",
            str(tmp_path / "root"),
            components=[*steps, statistics],
            beam_pipeline_args=list(BEAM_ARGS),
        )
        dv.compile_for_kubeflow(pipeline, "image", tmp_path / "spec.yaml")
        started = Run(tmp_path / "spec.yaml", store, name)
        for step in steps:
            started.run_task(step.id, in_process)
        return started

    write(tmp_path, 1, v.first)
    with buckets.serving("gs") as store:
        first = run(store, "first", v.first)
        with pytest.raises(DecoderError, match=ZIGZAG):
            run(store, "again", v.zigzag)
        (later_view,) = tmp_path.glob("root/days/again/DataViewProvider/*/data_view")
        bound = first.outputs["DataViewBinder"]["output_examples"]["metadata"]
        (key,) = (key for key in bound if key.endswith("data_view_uri"))
        bound[key] = str(later_view)
        with pytest.raises(DecoderError, match=ZIGZAG):
            first.run_task("DataViewStatisticsGen", in_process)


@pytest.mark.parametrize("day", ["", "day-{SPAN}/"])
@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("**/*.tfrecord", ["a/b.tfrecord", "a/b/c/d.tfrecord", "e.tfrecord"]),
        ("data@1", ["data-00000-of-00001"]),
        ("data@*.gz", ["data-00000-of-00001.gz"]),
        ("*", ["hour=1/a", "hour=2/a"]),
    ],
)
def test_the_cache_key_changes_with_every_file_that_is_read(day, pattern, files, tmp_path):
    def resolved():
        config = tfx.proto.Input(splits=[{"name": "all", "pattern": day + pattern}])
        properties = dv.DataViewExampleGen(tmp_path, config).exec_properties
        return Driver(None).resolve_exec_properties(properties, None, None)

    folder, keys = tmp_path / day.format(SPAN=2), []
    if day:
        write_records(tmp_path / "day-1" / files[0], [example({"x": 1})])
    for name in files[::-1]:
        for count in (1, 2):
            os.utime(write_records(folder / name, [example({"x": 1})] * count), (1, 1))
            keys.append((found := resolved())["input_fingerprint"])
            assert found["span"] == (2 if day else 0)
            assert f'"{day.format(SPAN=2)}{pattern}"' in found["input_config"]
    assert len(set(keys)) == len(keys) and resolved()["input_fingerprint"] == keys[-1]
