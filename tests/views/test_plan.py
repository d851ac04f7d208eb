"""Views of protos carry a plan, by which the kernel gives what their graph gives."""

import json
import logging
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from tfx import v1 as tfx
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

import tfx_dataview as dv
from events import events, types
from pipelines import Workspace, features, imported
from tfrecords import write_records

STORED = Path(__file__).parents[1] / "stored" / "view-v1-plan"
EVENTS = events(40)
ROWS = [
    {
        "ctr": event.features.get("ctr_7d", -1),
        "record_index": index,
        "sku": item.sku,
        "surface": ["HOME", "SEARCH", "CART"][event.surface],
    }
    for index, event in enumerate(EVENTS)
    for item in event.items
]


@pytest.mark.parametrize(
    ("version", "ran"), [(1, "kernel"), (2, "view's graph"), (None, "view's graph")]
)
def test_a_stored_view_runs_its_plan_if_it_has_one_that_we_know(tmp_path, caplog, version, ran):
    plan = shutil.copytree(STORED, tmp_path / "view") / "plan.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"format_version": version}))
    if version is None:
        plan.unlink()
    with caplog.at_level(logging.DEBUG, "tfx_dataview"):
        table = dv.read(write_records(tmp_path / "log", EVENTS), plan.parent).to_arrow()
    assert table.to_pylist() == ROWS
    assert f"Decoding to Arrow in the {ran}." in caplog.messages


def test_tfx_bsl_loads_a_view_with_a_plan():
    records = tf.constant([event.SerializeToString() for event in EVENTS])
    tensors = load_decoder(str(STORED)).decode_record(records)
    assert tensors["ctr"].numpy().tolist() == [row["ctr"] for row in ROWS]


def test_the_numbers_that_the_graph_takes_for_its_marker(tmp_path):
    record = types().Event(ids=[1799197095, 1545070669])
    decoder = dv.ProtoDecoder(types().Event, ["ids"])
    records = dv.read(write_records(tmp_path / "log", [record, record]), decoder)
    assert records.to_arrow()["ids"].to_pylist() == [record.ids] * 2
    assert next(iter(records.to_tf_dataset()))["ids"].to_list() == [record.ids] * 2
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"list ids holds \(1799197095"):
        decoder.decode_record([record.SerializeToString()] * 2)


MODULE = """
import tensorflow as tf
import tensorflow_transform as tft
import tfx_dataview as dv

def preprocessing_fn(inputs):
    ctr = inputs["features[ctr_7d]"].to_tensor(-1.0, shape=[None, 1])
    return {"scaled": ctr / tft.max(ctr)}

def run_fn(fn_args):
    model = tf.Module()
    signatures = dv.serving_signatures(model, fn_args, predict=lambda row: row["scaled"])
    tf.saved_model.save(model, fn_args.serving_model_dir, signatures=signatures)
"""


@pytest.mark.one_line("1.16")
@pytest.mark.slow
def test_a_map_key_reaches_statistics_transform_and_the_served_model(tmp_path):
    for split in "train", "eval":
        write_records(tmp_path / "data" / f"Split-{split}" / "part", EVENTS)
    (tmp_path / "event.desc").write_bytes(types().files.SerializeToString())
    module = tmp_path / "modules" / "keyed.py"
    module.parent.mkdir()
    module.write_text(MODULE)
    data = imported(tmp_path / "data")
    provider = dv.DataViewProvider(
        descriptor_set=str(tmp_path / "event.desc"),
        message_type="shop.Event",
        fields=["features[ctr_7d]", "clicked"],
    )
    binder = dv.DataViewBinder(data.outputs["result"], provider.outputs["data_view"])
    examples = binder.outputs["output_examples"]
    statistics = dv.DataViewStatisticsGen(examples)
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"])
    transform = dv.DataViewTransform(examples, schema.outputs["schema"], module_file=str(module))
    trainer = tfx.components.Trainer(
        examples=examples,
        transform_graph=transform.outputs["transform_graph"],
        module_file=str(module),
    )
    run = Workspace(tmp_path).run(data, provider, binder, statistics, schema, transform, trainer)

    values = [event.features.get("ctr_7d", -1) for event in EVENTS]
    counts = features(run.statistics(statistics))["features[ctr_7d]"].num_stats.common_stats
    assert counts.num_missing == values.count(-1) > 0
    model = run.model(trainer)
    records = tf.constant([event.SerializeToString() for event in EVENTS])
    served = model.signatures["serving_default"](examples=records)["outputs"]
    assert served.numpy().ravel() == pytest.approx([value / max(values) for value in values])
