"""What a task does when it runs again, or beside another of its kind. No scheduler is needed."""

import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from ml_metadata import MetadataStore
from ml_metadata.proto import Execution
from tfx import v1 as tfx

import shop
import tfx_dataview as dv
from containers import Format
from pipelines import Workspace, imported
from tfrecords import example, write_records
from tfx_dataview.beam.damage_list import read_damage
from tfx_dataview.executors.provider import Executor as Provider
from tfx_dataview.views.manifest import read_manifest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("airflow_here")]
Parameter = tfx.dsl.experimental.RuntimeParameter


def runner(folder, *nodes, cache=False):
    """Return a function that runs tasks of the nodes' DAG, as Airflow calls them."""
    pipeline = Workspace(folder).pipeline(nodes, cache)
    dag = dv.airflow_dag(pipeline, schedule=None, start_date=datetime.datetime(2024, 1, 1))

    def run(*chosen, run_id="first", **conf):
        for node in chosen or nodes:
            task = dag.get_task(node.id)
            task.python_callable(
                **task.op_kwargs, dag_run=SimpleNamespace(run_id=run_id, conf=conf)
            )

    return run


def folders(root, output):
    return sorted(Path(root, "root", output).iterdir(), key=lambda path: int(path.name))


def largest(folder):
    (feature,) = dv.load_statistics(folder).datasets[0].features
    return feature.num_stats.max


@pytest.fixture
def records(tmp_path):
    write_records(tmp_path / "data" / "Split-train" / "part", [example({"x": 2.0})])
    importer = imported(tmp_path / "data")
    importer.outputs["result"].additional_custom_properties["span"] = 1
    return importer


def through_view(records, config, name=""):
    provider = dv.DataViewProvider(None, "pipeline_modules.scaled", config).with_id(f"View{name}")
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    binder.with_id(f"Binder{name}")
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"]).with_id(f"Stats{name}")
    return [provider, binder, statistics]


def test_a_retry_starts_from_an_empty_folder(tmp_path, records, monkeypatch):
    def fail(self, inputs, outputs, properties):
        Path(outputs["data_view"][0].uri, "half-written").touch()
        raise RuntimeError("evicted")

    provider, binder, statistics = through_view(records, {"factor": 10})
    run = runner(tmp_path, records, provider, binder, statistics, cache=True)
    with monkeypatch.context() as patch:
        patch.setattr(Provider, "Do", fail)
        for _ in range(2):
            with pytest.raises(RuntimeError, match="evicted"):
                run(provider)
    run()

    assert not (folders(tmp_path, "View/data_view")[-1] / "half-written").exists()
    assert list(map(largest, folders(tmp_path, "Stats/statistics"))) == [20]
    tries = MetadataStore(Workspace(tmp_path).metadata).get_executions_by_type(provider.type)
    states = [Execution.State.Name(each.last_known_state) for each in tries]
    assert sorted(states) == ["COMPLETE", "FAILED", "FAILED"]


@pytest.mark.parametrize("cache", [False, True])
def test_a_cleared_task_replaces_its_outputs_downstream(tmp_path, records, cache):
    provider, binder, statistics = through_view(records, Parameter("config", ptype=str))
    run = runner(tmp_path, records, provider, binder, statistics, cache=cache)
    run(config='{"factor": 10}')
    run(config={"factor": 100})

    assert list(map(largest, folders(tmp_path, "Stats/statistics"))) == [20, 200]
    assert all(map(read_manifest, folders(tmp_path, "View/data_view")))
    assert (tmp_path / "data" / "Split-train" / "part").exists()


def test_a_resolver_counts_the_span_of_a_cleared_task_once(tmp_path, records):
    provider, binder, _ = through_view(records, {"factor": 10})
    spans = tfx.dsl.Resolver(
        tfx.dsl.experimental.SpanRangeStrategy,
        config={"range_config": tfx.proto.RangeConfig(rolling_range={"num_spans": 7})},
        examples=tfx.dsl.Channel(
            type=tfx.types.standard_artifacts.Examples, producer_component_id=binder.id
        ),
    ).with_id("Spans")
    spans.add_upstream_node(binder)
    statistics = dv.DataViewStatisticsGen(spans.outputs["examples"]).with_id("Stats")
    run = runner(tmp_path, records, provider, binder, spans, statistics)
    run()
    run(binder, spans, statistics)

    store = MetadataStore(Workspace(tmp_path).metadata)
    last = max(store.get_executions_by_type(statistics.type), key=lambda each: each.id)
    inputs = [e for e in store.get_events_by_execution_ids([last.id]) if e.type == e.INPUT]
    newest = max(artifact.id for artifact in store.get_artifacts_by_type("Examples"))
    assert [event.artifact_id for event in inputs] == [newest]


def test_a_dag_has_several_components_of_each_kind(tmp_path, records):
    nodes = [records]
    for factor in (10, 100):
        nodes += through_view(records, {"factor": factor}, factor)
        schema = tfx.components.SchemaGen(nodes[-1].outputs["statistics"])
        nodes.append(schema.with_id(f"Schema{factor}"))
    runner(tmp_path, *nodes)()

    for factor in (10, 100):
        assert list(map(largest, folders(tmp_path, f"Stats{factor}/statistics"))) == [2 * factor]
        assert (folders(tmp_path, f"Schema{factor}/schema")[0] / "schema.pbtxt").exists()


def test_a_later_run_takes_what_is_cached(tmp_path, records):
    run = runner(tmp_path, records, *through_view(records, {"factor": 10}), cache=True)
    run()
    run(run_id="second")
    assert len(folders(tmp_path, "Stats/statistics")) == 1


def test_a_parameter_without_a_value_is_named(tmp_path, records):
    provider, *_ = through_view(records, Parameter("config", ptype=str))
    with pytest.raises(dv.DataViewError, match=r"'config' has no value.*`conf`"):
        runner(tmp_path, provider)(other="1")


@pytest.mark.parametrize("kind", [tfx.components.ImportExampleGen, dv.DataViewExampleGen])
def test_a_cleared_example_gen_takes_the_span_of_its_run_as_it_now_is(tmp_path, kind):
    records = kind(
        str(tmp_path / "data"),
        tfx.proto.Input(splits=[{"name": "train", "pattern": "day-{SPAN}/*"}]),
        tfx.proto.Output(),
        Parameter("days", ptype=str),
    )
    statistics = dv.DataViewStatisticsGen(records.outputs["examples"])
    run = runner(tmp_path, records, statistics, cache=True)
    write_records(tmp_path / "data" / "day-2" / "part", [example({"x": 9.0})])
    for x in (1, 2):
        write_records(tmp_path / "data" / "day-1" / str(x), [example({"x": float(x)})])
        run(days={"staticRange": {"startSpanNumber": 1, "endSpanNumber": 1}})
    assert list(map(largest, folders(tmp_path, f"{statistics.id}/statistics"))) == [1, 2]


def test_a_task_that_met_damage_passes_with_a_higher_limit_in_its_conf(tmp_path):
    places = Format("parquet").write(tmp_path / "data", [*shop.orders(9), b"\x0a\x7f"])
    (tmp_path / "shop.desc").write_bytes(shop.descriptors().SerializeToString())
    records = dv.DataViewExampleGen(
        tmp_path / "data",
        record_column="payload",
        descriptor_set=tmp_path / "shop.desc",
        message_type="Order",
        max_damaged=Parameter("max_damaged", ptype=int, default=0),
    )
    run = runner(tmp_path, records)
    with pytest.raises(dv.RecordError, match=r"record 9: .* set max_damaged"):
        run()
    run(max_damaged="1")
    ((*place, _, _),) = read_damage(str(folders(tmp_path, f"{records.id}/examples")[-1]))
    assert tuple(place) == places[9]


def test_a_path_that_tensorflow_cannot_open_is_refused(tmp_path):
    with pytest.raises(dv.DataViewError, match="pipeline root, s3://bucket/root, with TensorFlow"):
        dv.airflow_dag(tfx.dsl.Pipeline("test", "s3://bucket/root"))
    records = tfx.dsl.Importer("s3://bucket/x", tfx.types.standard_artifacts.Examples)
    with pytest.raises(dv.DataViewError, match="source of Importer, s3://bucket/x, with"):
        runner(tmp_path, records)
