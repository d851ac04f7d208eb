import contextlib

import pytest

import tfx_dataview as dv
import versions
from serving_folders import march
from shop_days import every, with_faults, write
from tfx_dataview.errors import ValidationError


def checking(folder, span, with_examples=True):
    from tfx import v1 as tfx

    splits = [{"name": name, "pattern": "{SPAN}/*"} for name in ("train", "eval")]
    only = tfx.proto.RangeConfig(static_range={"start_span_number": span, "end_span_number": span})
    records = dv.DataViewExampleGen(folder, tfx.proto.Input(splits=splits), range_config=only)
    examples = records.outputs["examples"]
    statistics, history = dv.DataViewStatisticsGen(examples), dv.validation_history()
    validator = dv.DataViewValidator(
        statistics.outputs["statistics"],
        history.outputs["baseline"],
        examples=examples if with_examples else None,
    )
    return [records, statistics, history, validator]


@pytest.mark.slow
def test_the_window_has_the_last_run_of_each_span_that_passed(tmp_path):
    from pipelines import Workspace

    workspace, folders = Workspace(tmp_path), {}

    def run(span, columns=None):
        if columns:
            write(tmp_path / f"data/{span}/part", columns)
        nodes = checking(tmp_path / "data", span)
        workspace.run(*nodes, dv.training_window(nodes[-1], spans=4), cache=True)
        folders[span] = workspace.output(nodes[0], "examples").uri
        window = workspace.resolved("TrainingWindow", "examples")
        assert [each.uri for each in window] == [folders[each.span] for each in window]
        return [each.span for each in window]

    good = {"fare": [4.0, 12.2, 50.0] * 100}
    assert run(1, good) == [1]
    assert run(2, good) == [1, 2]
    with pytest.raises(ValidationError):
        run(3, with_faults(good, fare=every(2, None)))
    assert run(5, good) == [2, 5]
    assert run(2, {"fare": [4.0, 12.2, 50.0] * 101}) == [1, 2]  # A backfill, of mended files.
    assert run(5) == [2, 5]


def test_a_validator_without_examples_has_no_window(tmp_path):
    with pytest.raises(dv.DataViewError, match="give DataViewValidator `examples`"):
        dv.training_window(checking(tmp_path, 1, with_examples=False)[-1])


def test_days_that_a_view_would_misread_are_left_out_with_the_reason(tmp_path, caplog):
    from tfx_dataview.resolvers.checks import Check
    from tfx_dataview.resolvers.window import _agreeing
    from tfx_dataview.views.store import save_view

    old, new = versions.versions("float price = 1;", "double price = 1;")
    for name, version in [("old", old), ("new", new)]:
        save_view(dv.ProtoDecoder(version.cls), tmp_path / name)

    def day(number, version, view):
        records = [version.record(price=1.5)]
        examples = versions.span(
            tmp_path / str(number), march(number), records, version, tmp_path / view
        )
        return Check(number, examples, None)

    days = [day(2, old, "old"), day(3, old, "old"), day(4, new, "new"), day(5, new, "new")]
    # The second time, 3 March has been run last, under the earlier definition.
    for made in (1, 10**6):
        days[1].examples.set_string_custom_property("data_view_create_time_since_epoch", str(made))
        caplog.clear()
        assert [check.execution for check in _agreeing(days[:-1], days[-1])] == [4]
        assert caplog.messages == [
            "The window leaves out 2026-03-02, 2026-03-03: price (field 1) is float in the span "
            "and double in the view."
        ]


@pytest.mark.slow
@pytest.mark.one_line("1.21")
@pytest.mark.parametrize("on_failure", ["fail", "warn"])
def test_a_day_that_passed_and_then_fails_leaves_the_window(tmp_path, on_failure):
    from pipelines import Workspace

    workspace = Workspace(tmp_path)

    def run(day, **config):
        records, statistics, *_ = checking(tmp_path / "data", march(day))
        gate = dv.DataViewValidator(
            statistics.outputs["statistics"],
            examples=records.outputs["examples"],
            on_failure=on_failure,
            config=config,
            history=tmp_path / "history",
        )
        workspace.run(records, statistics, gate, dv.training_window(gate), cache=True)
        return [
            each.span - march(1) + 1 for each in workspace.resolved("TrainingWindow", "examples")
        ]

    for day in 2, 3, 4:
        write(tmp_path / f"data/{march(day)}/part", {"fare": [0.0, 12.2, 50.0] * 100})
    assert [run(2), run(3)] == [[2], [2, 3]]
    with pytest.raises(ValidationError) if on_failure == "fail" else contextlib.nullcontext():
        run(3, thresholds={"zeros": 0.1})
    assert run(4) == [2, 4]


@pytest.mark.slow
@pytest.mark.one_line("1.21")
def test_a_day_with_a_fault_leaves_the_window_once_the_view_decodes_that(tmp_path, caplog):
    from pipelines import Workspace

    workspace = Workspace(tmp_path)

    def run(day, *names):
        (view := tmp_path / "view.py").write_text(
            "import tensorflow as tf, tfx_dataview as dv\n"
            "def create_decoder_func():\n"
            f"    features = dict.fromkeys({names}, tf.io.RaggedFeature(tf.float32))\n"
            "    return dv.ExampleDecoder(features)\n"
        )
        records, statistics, *_ = checking(tmp_path / "data", march(day))
        provider = dv.DataViewProvider(str(view))
        gate = dv.DataViewValidator(
            statistics.outputs["statistics"],
            examples=records.outputs["examples"],
            data_view=provider.outputs["data_view"],
            history=tmp_path / "history",
        )
        workspace.run(records, statistics, provider, gate, dv.training_window(gate), cache=True)
        found = workspace.resolved("TrainingWindow", "examples")
        return [each.span - march(1) + 1 for each in found]

    for day, tip in (2, 1.0), (3, float("nan")), (4, 1.0):
        columns = {"fare": [1.0, 12.2, 50.0] * 100, "tip": [tip, 2.0, 3.0] * 100}
        write(tmp_path / f"data/{march(day)}/part", columns)
    assert [run(day, "fare") for day in (2, 3, 4)][-1] == [2, 3, 4]
    assert run(4, "fare", "tip") == [2, 4]
    assert "leaves out 2026-03-03: it had a fault in tip" in caplog.text
