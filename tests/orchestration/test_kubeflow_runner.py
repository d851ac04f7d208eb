import json
import re
import runpy
import shutil
import sys
import warnings
from pathlib import Path

import pytest
import yaml

import buckets
import shop
import tfx_dataview as dv
from containers import Format
from kubeflow_backend import Run, in_process
from tfrecords import example, write_records
from tfx_dataview.cli import main
from tfx_dataview.demo import made_up
from tfx_dataview.module_files import flights_pb2
from tfx_dataview.module_files.flights_pb2 import AircraftDay

BEAM_ARGS = ["--runner=FnApiRunner", "--sdk_container_image=unused"]


@pytest.fixture
def store():
    with buckets.serving("gs") as store:
        yield store


@pytest.fixture
def spans(tmp_path, request):
    """A compiled pipeline whose view has the fields that a runtime parameter names."""
    from tfx import v1 as tfx

    descriptors = tmp_path / "shop.desc"
    descriptors.write_bytes(shop.descriptors().SerializeToString())
    is_ours = getattr(request, "param", None) == "ours"
    kind = dv.DataViewExampleGen if is_ours else tfx.components.ImportExampleGen
    typed = {"descriptor_set": descriptors, "message_type": "Order"}
    records = kind(
        input_base=str(tmp_path / "data"),
        input_config=tfx.proto.Input(splits=[{"name": "all", "pattern": "day-{SPAN}/*"}]),
        payload_format=tfx.proto.PayloadFormat.FORMAT_PROTO,
        **({**typed, "split_by": "record_index", "max_damaged": 1} if is_ours else {}),
    )
    fields = tfx.dsl.experimental.RuntimeParameter("fields", ptype=str, default='["stars"]')
    provider = dv.DataViewProvider(descriptor_set=descriptors, message_type="Order", fields=fields)
    binder = dv.DataViewBinder(records.outputs["examples"], provider.outputs["data_view"])
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
    return tfx.dsl.Pipeline(
        "spans",
        str(tmp_path / "root"),
        components=[records, provider, binder, statistics],
        beam_pipeline_args=BEAM_ARGS,
    )


def test_the_spec_is_one_that_kubeflow_parses(spans, tmp_path):
    from google.protobuf import json_format
    from kfp.pipeline_spec import pipeline_spec_pb2

    dv.compile_for_kubeflow(spans, "registry.test/image:1", tmp_path / "spec.yaml")

    plain = yaml.safe_load((tmp_path / "spec.yaml").read_text())
    spec = json_format.ParseDict(plain, pipeline_spec_pb2.PipelineSpec())
    assert spec.schema_version == "2.1.0"
    assert spec.default_pipeline_root == str(tmp_path / "root")
    assert (
        spec.root.input_definitions.parameters["fields"].default_value.string_value == '["stars"]'
    )
    containers = [each["container"] for each in plain["deploymentSpec"]["executors"].values()]
    assert [container["image"] for container in containers] == ["registry.test/image:1"] * 4


def test_a_cache_that_would_miss_new_data_is_warned_of(spans, tmp_path):
    spans.enable_cache = True
    with pytest.warns(dv.DataViewWarning, match="miss new data"):
        dv.compile_for_kubeflow(spans, "image", tmp_path / "spec.yaml")


@pytest.mark.slow
def test_the_newest_view_wins_over_spans_from_several_runs(spans, store, tmp_path):
    from tfx.components.util import tfxio_utils
    from tfx.orchestration.kubeflow.v2.container import kubeflow_v2_run_executor as stock

    spec = tmp_path / "spec.yaml"
    dv.compile_for_kubeflow(spans, "image", spec)
    old = Run(spec, store, "old")
    new = Run(spec, store, "new", {"fields": '["stars", "customer.age"]'})
    for span, run in [(1, old), (2, new)]:
        write_records(tmp_path / f"data/day-{span}/part", shop.orders(30 * span, seed=span))
        examples = run.run_task("ImportExampleGen", in_process)["examples"]
        assert examples["metadata"]["custom:span"] == span
        run.run_task("DataViewProvider", in_process)

    # The old view is bound last, in a third run, so neither order nor recency of binding can win.
    late = Run(spec, store, "late")
    late.outputs = dict(old.outputs)
    bound = [run.run_task("DataViewBinder", in_process)["output_examples"] for run in (new, late)]
    assert [artifact["metadata"]["custom:span"] for artifact in bound] == [2, 1]

    for examples in (bound, bound[::-1]):
        output = late.run_task("DataViewStatisticsGen", in_process, examples=examples)
        splits = dv.load_statistics(output["statistics"]["uri"]).datasets
        assert sum(split.num_examples for split in splits) == 90
        assert {f.path.step[0] for f in splits[0].features} == {"stars", "customer.age"}

    # TFX's Transform and Trainer choose the view with this function.
    for order in (bound, bound[::-1]):
        listed = stock.pipeline_spec_pb2.ArtifactList()
        typed = [{**artifact, "type": {"schemaTitle": "tfx.Examples"}} for artifact in order]
        stock.json_format.ParseDict({"artifacts": typed}, listed)
        parsed = stock.kubeflow_v2_entrypoint_utils.parse_raw_artifact_dict({"examples": listed})
        _, view = tfxio_utils.resolve_payload_format_and_data_view_uri(parsed["examples"])
        assert view == new.outputs["DataViewProvider"]["data_view"]["uri"]


@pytest.mark.slow
@pytest.mark.parametrize("spans", ["ours"], indirect=True)
def test_our_example_gen_takes_the_newest_span(spans, store, tmp_path):
    for span in (1, 2):
        records = [*shop.orders(30 * span), b"\x0a\x7f"]
        Format("delimited", "zstd").write(tmp_path / f"data/day-{span}/hour=1", records)
    dv.compile_for_kubeflow(spans, "image", tmp_path / "spec.yaml")
    (tmp_path / "shop.desc").unlink()
    run = Run(tmp_path / "spec.yaml", store, "run")

    run.run_all(in_process)

    assert run.outputs["DataViewBinder"]["output_examples"]["metadata"]["span"] == 2
    statistics = dv.load_statistics(run.outputs["DataViewStatisticsGen"]["statistics"]["uri"])
    assert sum(split.num_examples for split in statistics.datasets) == 60


@pytest.mark.slow
def test_a_span_that_the_vertex_hook_chose_is_kept(spans, store, tmp_path):
    def with_hook(flag, module, *arguments, cwd):
        hook = "tfx.orchestration.kubeflow.v2.file_based_example_gen.driver"
        in_process(flag, hook, *arguments[2:], cwd=cwd)
        write_records(tmp_path / "data/day-2/part", shop.orders(50))
        in_process(flag, module, *arguments, cwd=cwd)

    def without_logs(flag, module, *arguments, cwd):
        task = json.loads(arguments[3])
        del task["outputs"]["artifacts"]["executor-logs"]
        with_hook(flag, module, *arguments[:3], json.dumps(task), *arguments[4:], cwd=cwd)

    write_records(tmp_path / "data/day-1/part", shop.orders(20))
    dv.compile_for_kubeflow(spans, "image", tmp_path / "spec.yaml")

    Run(tmp_path / "spec.yaml", store, "run").run_task("ImportExampleGen", without_logs)

    import tensorflow as tf

    files = [str(path) for path in tmp_path.glob("root/**/examples/Split-*/*")]
    assert len(list(tf.data.TFRecordDataset(files, "GZIP"))) == 20


def test_a_root_that_tensorflow_cannot_open_is_refused(spans, tmp_path):
    spans.pipeline_info.pipeline_root = "minio://mlpipeline/root"
    with pytest.raises(dv.DataViewError, match="no file system for minio://"):
        dv.compile_for_kubeflow(spans, "image", tmp_path / "spec.yaml")


@pytest.fixture
def validation(store, tmp_path):
    """A run of TFX's own components, in which the eval split has a feature that train lacks."""
    from tfx import v1 as tfx

    write_records(tmp_path / "data/train/part", [example({"x": 1})])
    write_records(tmp_path / "data/eval/part", [example({"x": 1, "<b>new": 2})])
    splits = [{"name": name, "pattern": f"{name}/*"} for name in ("train", "eval")]
    records = tfx.components.ImportExampleGen(
        str(tmp_path / "data"), tfx.proto.Input(splits=splits)
    )
    ours = dv.DataViewStatisticsGen(records.outputs["examples"])
    stock = tfx.components.StatisticsGen(records.outputs["examples"])
    schema = tfx.components.SchemaGen(ours.outputs["statistics"], exclude_splits=["eval"])
    validator = tfx.components.ExampleValidator(
        ours.outputs["statistics"], schema.outputs["schema"]
    )
    gate = dv.DataViewValidator(
        ours.outputs["statistics"], schema=schema.outputs["schema"], on_failure="warn"
    )
    components = [records, ours, stock, schema, validator, gate]
    pipeline = tfx.dsl.Pipeline(
        "validation", str(tmp_path / "root"), components=components, beam_pipeline_args=BEAM_ARGS
    )
    dv.compile_for_kubeflow(pipeline, "image", tmp_path / "spec.yaml")
    return Run(tmp_path / "spec.yaml", store, "run")


@pytest.mark.slow
def test_the_launcher_downloads_every_output_and_the_ui_has_pages(validation):
    validation.run_all(in_process)

    def page(task, key):
        declared = validation.spec["components"][task]["outputDefinitions"]["artifacts"][key]
        assert declared["artifactType"]["schemaTitle"] == "system.HTML"
        uri = validation.outputs[task][key]["uri"]
        return validation.store.objects[uri.removeprefix(f"{validation.store.url}/")].decode()

    for task in ("DataViewStatisticsGen", "StatisticsGen"):
        assert "&lt;b&gt;new" in page(task, "statistics_page")
    assert "&lt;b&gt;new" in page("DataViewValidator", "anomalies_page")
    anomalies = page("ExampleValidator", "anomalies_page")
    assert re.search("<h2>eval</h2>\n<ul><li>.*&lt;b&gt;new.*: New column", anomalies)
    assert "<h2>train</h2>\n<ul><li>No anomalies." in anomalies


@pytest.mark.slow
def test_the_launcher_fails_on_markers_that_are_left(validation, monkeypatch):
    monkeypatch.setattr("tfx_dataview.kubeflow.task.remove_markers", lambda folder: None)
    validation.run_task("ImportExampleGen", in_process)
    with pytest.raises((FileExistsError, NotADirectoryError), match="ImportExampleGen/salt"):
        validation.run_task("DataViewStatisticsGen", in_process)


@pytest.mark.slow
def test_a_retried_task_starts_from_an_empty_folder(validation):
    left = "validation/run/ImportExampleGen/salt/examples/Split-train/half-written"
    validation.store.put(left, b"\0")
    examples = validation.run_task("ImportExampleGen", in_process)["examples"]
    assert left.startswith(examples["uri"].removeprefix(f"{validation.store.url}/"))
    assert left not in validation.store.names()


@pytest.mark.one_line("1.21")
@pytest.mark.slow
def test_every_task_of_a_new_project_runs_without_the_project(store, tmp_path, monkeypatch):
    project, data, output = tmp_path / "project", tmp_path / "data", tmp_path / "bucket"
    write_records(data / "2026-03-08/part", made_up.aircraft_days())
    write_records(data / "2026-03-09/part", list(made_up.aircraft_days())[:20])  # Not the run's.
    typed = ["--descriptor-set", str(Path(flights_pb2.__file__).with_name("flights.proto"))]
    flags = [*typed, "--message", "AircraftDay", "--label", made_up.LABEL, "--data", str(data)]
    assert main(["init", str(project), "--orchestrator", "kubeflow", *flags]) == 0
    monkeypatch.syspath_prepend(project)
    monkeypatch.setattr(sys, "argv", ["compile", "--data", str(data), "--output", str(output)])
    with warnings.catch_warnings():
        warnings.simplefilter("error", dv.DataViewWarning)
        runpy.run_path(str(project / "compile_kubeflow.py"), run_name="__main__")
        run = Run(project / "pipeline.yaml", store, "first", {"day": "2026-03-08"})
        second = Run(project / "pipeline.yaml", store, "second")
    del sys.modules["pipeline"]
    assert str(project) not in json.dumps(run.spec)
    shutil.rmtree(project)
    run.from_scratch = {"DataViewProvider"}

    run.run_all()

    bound = run.outputs["DataViewBinder"]["output_examples"]
    assert bound["uri"] != run.outputs["DataViewExampleGen"]["examples"]["uri"]
    assert not run.objects(bound["uri"])
    assert not [key for key in store.names() if key.endswith("/")]
    days = [AircraftDay.FromString(record) for record in made_up.aircraft_days()]
    statistics = dv.load_statistics(run.outputs["DataViewStatisticsGen"]["statistics"]["uri"])
    assert sum(s.num_examples for s in statistics.datasets) == len(days)
    assert [path.name for path in output.glob("history/*")] == ["2026-03-08.period"]
    assert run.outputs["DataViewPusher"]["pushed_model"]["metadata"]["pushed"] == 1

    second.outputs = dict(run.outputs)
    second.run_task("ServedModel", in_process)
    blessing = second.run_task("DataViewEvaluator", in_process)["blessing"]["metadata"]
    assert [value for key, value in blessing.items() if key.endswith("blessed")] == [1]
    assert [key for key in blessing if key.endswith("baseline_model")]

    flight = {"dest": "BOS", "distance": 187}
    request = AircraftDay(
        weekday=3,
        legs=[
            {**flight, "carrier": "AA", "weather": {"wind_speed": 5}},
            {**flight, "carrier": "UA", "weather": {"wind_speed": 25}},
        ],
    )
    assert shop.predict(output / "serving", [request])["value"] == pytest.approx([0, 50], abs=6)
