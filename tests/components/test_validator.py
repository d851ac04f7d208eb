"""DataViewValidator in local pipelines, one run for each day, in one metadata store."""

import datetime
import json
from pathlib import Path

import pytest
import tensorflow_data_validation as tfdv
from tfx import v1 as tfx

import tfx_dataview as dv
from events import bad_events, events, types
from pipelines import imported
from shop_days import day, every, with_faults, write
from tfrecords import write_records
from tfx_dataview.errors import ValidationError

ROWS = 300


@pytest.fixture
def run_day(workspace, tmp_path):
    descriptors = tmp_path / "events.desc"
    descriptors.write_bytes(types().files.SerializeToString())

    def run(span, records, fields=None, **arguments):
        write_records(tmp_path / f"day-{span}" / "Split-train" / "part", records)
        source = imported(tmp_path / f"day-{span}", span=span)
        fields = fields or ["surface", "features", "user.id", "items.price"]
        provider = dv.DataViewProvider(
            descriptor_set=descriptors, message_type="shop.Event", fields=fields
        )
        binder = dv.DataViewBinder(source.outputs["result"], provider.outputs["data_view"])
        examples = binder.outputs["output_examples"]
        statistics = dv.DataViewStatisticsGen(examples)
        history = dv.validation_history(periods=2)
        validator = dv.DataViewValidator(
            statistics.outputs["statistics"],
            history.outputs["baseline"],
            None,
            examples,
            **arguments,
        )
        after = tfx.components.SchemaGen(statistics.outputs["statistics"])
        after.add_upstream_node(validator)
        workspace.run(source, provider, binder, statistics, history, validator, after, cache=True)
        return Path(workspace.output(validator, "anomalies").uri)

    return run


def verdict(folder):
    return json.loads((folder / "findings.json").read_text())


@pytest.mark.slow
def test_a_bad_day_stops_and_never_becomes_history(run_day, workspace, caplog):
    assert verdict(run_day(1, events(ROWS, 1)))["baseline"] == []
    assert "There is no history yet" in caplog.text

    with pytest.raises(ValidationError) as raised:
        run_day(2, bad_events(ROWS, 2))
    assert len(workspace.executions("SchemaGen")) == 1
    message = str(raised.value)
    assert "features[ctr_7d]: in 7" in message
    assert "day-2/Split-train/part, records 19, 39, 59" in message
    report = Path(message.split("The report is ")[1])
    assert "Failed against 1 past period: 4 failures" in report.read_text()
    anomalies = tfdv.utils.anomalies_util.load_anomalies_binary(
        str(report.parent / "Split-train" / "SchemaDiff.pb")
    )
    failed = {info.path.step[0] for info in anomalies.anomaly_info.values()}
    assert failed == {"features[ctr_7d]", "user.id", "items.price", "surface"}

    warned = verdict(run_day(3, bad_events(ROWS, 3), on_failure="warn"))
    assert (warned["passed"], warned["baseline"]) == (False, ["span 1"])
    assert workspace.output("DataViewValidator", "anomalies").get_json_value_custom_property(
        "blessed"
    ) == {"train": 0}

    # A view with other fields is no fault of the data.
    edited = verdict(run_day(4, events(ROWS, 4), fields=["surface", "clicked"]))
    assert (edited["passed"], edited["baseline"]) == (True, ["span 1"])
    assert {f["feature"] for f in edited["findings"]} >= {"clicked", "user.id"}

    # A span that is run again is not its own baseline.
    assert verdict(run_day(4, events(ROWS, 4)))["baseline"] == ["span 1"]
    config = {"ignore": ["user.*", "features.*", "surface"]}
    config["features"] = {"items.price": {"accept": ["scale"]}}
    accepted = verdict(run_day(5, bad_events(ROWS, 5), config=config))
    assert (accepted["passed"], accepted["baseline"]) == (True, ["span 1", "span 4"])
    assert verdict(run_day(6, events(ROWS, 6)))["baseline"] == ["span 4", "span 5"]
    assert verdict(run_day(5, events(ROWS, 5)))["baseline"] == []  # Span 6 is later.


@pytest.mark.slow
def test_with_a_history_every_field_is_checked_and_only_the_views_fail(workspace, tmp_path, caplog):
    view = tmp_path / "view.py"
    view.write_text(
        "import tensorflow as tf, tfx_dataview as dv\n"
        "def create_decoder_func():\n"
        "    return dv.ExampleDecoder({'price': tf.io.RaggedFeature(tf.float32)})\n"
    )
    (tmp_path / "checks.toml").write_text('slices = ["shop"]')

    def run(number, **faults):
        date = datetime.date(2023, 11, 14) + datetime.timedelta(number)
        columns = day(number) | {"shop": [n % 15 for n in range(600)]}
        write(tmp_path / str(date) / "Split-train" / "part", with_faults(columns, **faults))
        records = imported(tmp_path / str(date), span=19675 + number)
        provider = dv.DataViewProvider(str(view))
        binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
        statistics = dv.DataViewStatisticsGen(records.outputs["result"])
        validator = dv.DataViewValidator(
            statistics.outputs["statistics"],
            examples=binder.outputs["output_examples"],
            config=tmp_path / "checks.toml",
            history=tmp_path / "history",
            data_view=provider.outputs["data_view"],
        )
        workspace.run(records, provider, binder, statistics, validator, cache=True)
        return verdict(Path(workspace.output(validator, "anomalies").uri))

    assert run(0)["period"] == "2023-11-14"
    (note,) = run(1, change=every(2, None))["findings"]
    assert note["text"].endswith("50% now (the view does not decode it)")
    assert "change: missing" in caplog.text
    with pytest.raises(ValidationError, match="price: where shop is 14: missing") as raised:
        run(2, price=every(15, None))
    assert "lines in checks.toml" in str(raised.value)

    same = dv.validate(
        tmp_path / "2023-11-16", history=tmp_path / "history", config=tmp_path / "checks.toml"
    )
    assert str(same.failures[0]) in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"on_failure": "stop"}, "'fail' or 'warn'"),
        ({"period": "today"}, "must be a date"),
        ({"config": {"ignor": []}}, "did you mean ignore"),
    ],
)
def test_bad_arguments_are_refused_before_a_run(arguments, message):
    statistics = tfx.dsl.Channel(type=tfx.types.standard_artifacts.ExampleStatistics)
    with pytest.raises(dv.DataViewError, match=message):
        dv.DataViewValidator(statistics, **arguments)
