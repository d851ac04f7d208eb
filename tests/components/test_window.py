import pytest

import tfx_dataview as dv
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
