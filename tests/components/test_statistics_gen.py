from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import v1 as tfx

import tfx_dataview as dv
from containers import parquet
from pipelines import features, imported
from tfrecords import example, sequence_example, write_records


def write_splits(folder, **splits):
    for name, records in splits.items():
        write_records(folder / f"Split-{name}" / "part", records)
    return imported(folder, "FORMAT_TF_EXAMPLE")


def test_any_split_names_and_a_report(workspace, tmp_path):
    sizes = {"fit": 3, "val": 2, "holdout": 1, "unused": 4}
    splits = {name: [example({"x": x}) for x in range(size)] for name, size in sizes.items()}
    records = write_splits(tmp_path / "data", **splits)
    statistics = dv.DataViewStatisticsGen(records.outputs["result"], exclude_splits=["unused"])
    workspace.run(records, statistics)

    output = workspace.output(statistics, "statistics")
    assert output.split_names == '["fit", "holdout", "val"]'
    for name in ("fit", "val", "holdout"):
        assert workspace.statistics(statistics, name).num_examples == sizes[name]
        assert name in Path(output.uri, "report.html").read_text()


@pytest.mark.slow
def test_the_numbers_and_the_inferred_schema_are_stock_tfxs(workspace, tmp_path):
    random = np.random.default_rng(0)
    prices = random.normal(50, 9, 300).astype(np.float32)
    rows = [
        {"price": float(price), "tags": list("abc"[: n % 4]) or None, "n": n}
        for n, price in enumerate(prices)
    ]
    records = write_splits(tmp_path / "data", train=map(example, rows))
    ours = dv.DataViewStatisticsGen(records.outputs["result"])
    stock = tfx.components.StatisticsGen(records.outputs["result"])
    schemas = [
        tfx.components.SchemaGen(node.outputs["statistics"]).with_id(f"SchemaOf{node.id}")
        for node in (ours, stock)
    ]
    workspace.run(records, ours, stock, *schemas)

    price = features(workspace.statistics(ours))["price"].num_stats
    exact = prices.astype(np.float64)
    assert (price.mean, price.std_dev) == pytest.approx((exact.mean(), exact.std()), rel=1e-12)
    inferred, expected = (
        tfdv.load_schema_text(f"{workspace.output(node, 'schema').uri}/schema.pbtxt")
        for node in schemas
    )
    assert {f.name: f for f in inferred.feature} == {f.name: f for f in expected.feature}
    assert list(inferred.string_domain) == list(expected.string_domain)


def test_example_validator_finds_a_planted_anomaly(workspace, tmp_path):
    colours = [example({"colour": colour}) for colour in ["red", "blue"] * 5]
    records = write_splits(
        tmp_path / "data", train=colours, eval=[*colours, example({"colour": "rde"})]
    )
    statistics = dv.DataViewStatisticsGen(records.outputs["result"])
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"], exclude_splits=["eval"])
    validator = tfx.components.ExampleValidator(
        statistics.outputs["statistics"], schema.outputs["schema"]
    )
    uri = workspace.run(records, statistics, schema, validator).output(validator, "anomalies").uri
    train, held_out = (
        anomalies_pb2.Anomalies.FromString(Path(uri, f"Split-{name}/SchemaDiff.pb").read_bytes())
        for name in ("train", "eval")
    )
    assert not train.anomaly_info
    assert "rde" in held_out.anomaly_info["colour"].description


def test_a_schema_makes_integers_categorical_and_tfdvs_options_apply(workspace, tmp_path):
    records = write_splits(tmp_path / "data", train=[example({"n": n, "m": 0}) for n in (7, 7, 9)])
    (tmp_path / "schema.pbtxt").write_text(
        'feature { name: "n" type: INT int_domain { is_categorical: true } }'
    )
    schema = tfx.components.ImportSchemaGen(str(tmp_path / "schema.pbtxt"))
    options = tfdv.StatsOptions(feature_allowlist=["n"])
    statistics = dv.DataViewStatisticsGen(
        records.outputs["result"], schema.outputs["schema"], stats_options=options
    )
    (n,) = workspace.run(records, schema, statistics).statistics(statistics).features
    top = n.string_stats.top_values[0]
    assert (n.string_stats.unique, top.value, top.frequency) == (2, "7", 2)


def test_sequences_keep_their_feature_lists_under_example_gens_default_format(workspace, tmp_path):
    clicks = [sequence_example({}, {"clicks": steps}) for steps in ([[1], [2, 3]], [[4]])]
    records = write_splits(tmp_path / "data", train=clicks)
    statistics = dv.DataViewStatisticsGen(records.outputs["result"])
    with pytest.warns(dv.DataViewWarning, match="SequenceExamples"):
        workspace.run(records, statistics)
    assert features(workspace.statistics(statistics))["##SEQUENCE##/clicks"].num_stats.mean == 2.5


def test_rows_are_examples_and_the_record_index_is_no_feature(workspace, orders):
    source, folder, _ = orders
    records = imported(folder)
    provider = dv.DataViewProvider(
        descriptor_set=source / "orders.desc", message_type="shop.Order", rows="items"
    )
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
    found = workspace.run(records, provider, binder, statistics).statistics(statistics)
    assert found.num_examples == 2
    assert sorted(features(found)) == ["customer", "items.price"]


def test_damage_is_named(workspace, numbers):
    path = numbers / "Split-eval" / "part.gz"
    path.write_bytes(path.read_bytes()[:-9])
    records = imported(numbers, "FORMAT_TF_EXAMPLE")
    with pytest.raises(dv.RecordError, match=r"Split-eval/part\.gz, record \d") as raised:
        workspace.run(records, dv.DataViewStatisticsGen(records.outputs["result"]))
    assert "DataViewExampleGen" in str(raised.value) and "on_damage" not in str(raised.value)


@pytest.mark.slow
def test_parquet_examples_give_the_schema_that_stock_tfx_infers(workspace, tmp_path):
    rows = [  # TFX's takes only columns of lists.
        {
            "n": [n],
            "price": [n / 4] if n % 5 else None,
            "tags": list("abc"[: n % 4]),
            "user": [{"age": [n % 7]}],
        }
        for n in range(60)
    ]
    (tmp_path / "day-3").mkdir()
    (tmp_path / "day-3/part").write_bytes(parquet(pa.Table.from_pylist(rows).to_pydict()))
    records = tfx.components.ImportExampleGen(
        str(tmp_path),
        tfx.proto.Input(splits=[{"name": "train", "pattern": "day-{SPAN}/*"}]),
        tfx.proto.Output(),
        payload_format=tfx.proto.PayloadFormat.FORMAT_PARQUET,
    )
    ours = dv.DataViewStatisticsGen(records.outputs["examples"])
    stock = tfx.components.StatisticsGen(records.outputs["examples"])
    workspace.run(records, ours, stock)

    found, expected = (features(workspace.statistics(node)) for node in (ours, stock))
    for name in ("n", "price", "user/age"):
        assert found[name].num_stats.mean == pytest.approx(expected[name].num_stats.mean)
    schemas = [
        tfdv.infer_schema(dv.load_statistics(workspace.output(node, "statistics")))
        for node in (ours, stock)
    ]
    assert len({str(sorted(schema.feature, key=lambda f: f.name)) for schema in schemas}) == 1
    assert workspace.output(ours, "statistics").span == 3
    assert dv.read(workspace.output(records, "examples")).to_arrow().num_rows == 60


def test_a_wrong_split_name_gets_a_hint(workspace, numbers):
    records = imported(numbers, "FORMAT_TF_EXAMPLE")
    statistics = dv.DataViewStatisticsGen(records.outputs["result"], exclude_splits=["evl"])
    with pytest.raises(dv.DataViewError, match="did you mean eval"):
        workspace.run(records, statistics)


@pytest.mark.parametrize(("text", "cure"), [("eval", "be JSON"), ('"eval"', "be a list")])
def test_exclude_splits_as_a_runtime_parameter_is_a_json_list(workspace, numbers, text, cure):
    records = imported(numbers)
    excluded = tfx.dsl.experimental.RuntimeParameter("excluded", ptype=str)
    statistics = dv.DataViewStatisticsGen(records.outputs["result"], exclude_splits=excluded)
    with pytest.raises(dv.DataViewError, match=f"`exclude_splits` must {cure}"):
        workspace.run_compiled(workspace.compile(records, statistics), excluded=text)


def test_protos_with_no_view_point_to_the_binder(workspace, orders):
    records = imported(orders[1])
    with pytest.raises(dv.DataViewError, match=r"have no view.*DataViewBinder"):
        workspace.run(records, dv.DataViewStatisticsGen(records.outputs["result"]))
