"""What happens to a pipeline over time: new spans, a new decoder, a dead worker, clean-up."""

import json
import signal
from pathlib import Path

import pytest
from tfx import v1 as tfx
from tfx.types.standard_artifacts import Examples

import forked
import tfx_dataview as dv
from pipelines import Workspace, features, imported
from tfrecords import example, write_records


def over_spans(data, names):
    """Bind the newest span, and train on the last two."""
    splits = [
        tfx.proto.Input.Split(name=name, pattern="span-{SPAN}/*") for name in ("train", "eval")
    ]
    records = tfx.components.ImportExampleGen(str(data), tfx.proto.Input(splits=splits))
    provider = dv.DataViewProvider(None, "pipeline_modules.example_decoder", {"names": names})
    binder = dv.DataViewBinder(records.outputs["examples"], provider.outputs["data_view"])
    spans = tfx.dsl.Resolver(
        tfx.dsl.experimental.SpanRangeStrategy,
        config={"range_config": tfx.proto.RangeConfig(rolling_range={"num_spans": 2})},
        examples=tfx.dsl.Channel(type=Examples, producer_component_id=binder.id),
    ).with_id("Spans")
    spans.add_upstream_node(binder)
    statistics = dv.DataViewStatisticsGen(spans.outputs["examples"])
    trainer = tfx.components.Trainer(
        examples=spans.outputs["examples"], run_fn="pipeline_modules.record_inputs"
    )
    return [records, provider, binder, spans, statistics, trainer]


@pytest.mark.slow
def test_a_second_span_arrives_and_then_the_decoder_gains_a_field(workspace, tmp_path):
    def run(span, names):
        record = example({"x": float(span), "y": span * 10.0})
        write_records(tmp_path / "data" / f"span-{span}" / "part", [record])
        workspace.run(*over_spans(tmp_path / "data", names), cache=True)
        seen = Path(workspace.output("Trainer", "model_run").uri, "inputs.json")
        return json.loads(seen.read_text())

    assert run(1, ["x"]) == {"x": [1]}
    assert run(2, ["x"]) == {"x": [1, 2]}
    assert run(3, ["x", "y"]) == {"x": [2, 3], "y": [20, 30]}
    y = features(workspace.statistics("DataViewStatisticsGen"))["y"].num_stats
    assert (y.min, y.max) == (20, 30)
    assert workspace.states("DataViewProvider") == ["COMPLETE", "CACHED", "COMPLETE"]


def run_statistics(folder, numbers):
    records = imported(numbers)
    provider = dv.DataViewProvider(create_decoder_func="pipeline_modules.times_ten")
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
    return Workspace(folder).run(records, provider, binder, statistics, cache=True)


DIE_BEFORE_RENAMING = """
import os, runpy, signal, sys

def die(event, arguments):
    if event == "os.rename" and sys.argv[4] in str(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die)
runpy.run_path(sys.argv[1])["run_statistics"](sys.argv[2], sys.argv[3])
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.one_line("1.16")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("node", "output"),
    [("DataViewProvider", "/data_view/"), ("DataViewStatisticsGen", "Split-train/FeatureStats.pb")],
)
def test_a_retry_after_a_killed_worker_leaves_whole_artifacts(tmp_path, numbers, node, output):
    source = contents(numbers)
    forked.run(
        "-c", DIE_BEFORE_RENAMING, __file__, tmp_path, numbers, output, status=-signal.SIGKILL
    )

    workspace = run_statistics(tmp_path, numbers)
    assert workspace.states(node) == ["RUNNING", "COMPLETE"]
    maxima = [
        features(workspace.statistics("DataViewStatisticsGen", split))["scaled"].num_stats.max
        for split in ("train", "eval")
    ]
    assert maxima == [95, 40]
    assert contents(numbers) == source


def test_the_clean_up_of_a_failed_binder_leaves_the_source(workspace, numbers, monkeypatch):
    from tfx_dataview.executors.binder import Executor

    bind = Executor.Do

    def bind_then_fail(*arguments):
        bind(*arguments)
        raise RuntimeError("the worker was evicted")

    monkeypatch.setattr(Executor, "Do", bind_then_fail)
    source = contents(numbers)
    with pytest.raises(RuntimeError, match="evicted"):
        run_statistics(workspace.folder, numbers)
    assert contents(numbers) == source
