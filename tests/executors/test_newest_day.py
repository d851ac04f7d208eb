"""DataViewEvaluator judges the newest span, and DataViewPusher tells what came of it."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma
from google.protobuf import json_format
from tfx.types import standard_artifacts as types

import shop
import tfx_dataview as dv
from evaluations import OUR_MODULE, artifact
from serving_folders import march
from tfrecords import write_records
from tfx_dataview.executors import evaluator, pusher
from tfx_dataview.views.manifest import view_fingerprint
from tfx_dataview.views.store import save_view

pytestmark = pytest.mark.slow

LABEL = "items.returned"
RATES = {8: 0.6, 9: 0.11}


def orders(day):
    """Dear items come back more often."""
    rng, made = np.random.default_rng(day), []
    for _ in range(300):
        prices = rng.choice([10.0, 90.0], rng.integers(0, 4))
        chances = RATES[day] * np.where(prices > 50, 1.6, 0.4)
        items = [
            {"price": price, "returned": bool(rng.random() < chance)}
            for price, chance in zip(prices, chances, strict=True)
        ]
        made.append(shop.order_class()(items=items))
    return made


def one(values):
    return tf.reduce_sum(values, 1) if isinstance(values, tf.RaggedTensor) else values


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shelf")

    def view(name, fields, rows="items"):
        save_view(dv.ProtoDecoder(shop.order_class(), fields, rows=rows), folder / name)
        return str(folder / name)

    def model(name, view, predict, label=lambda rows: one(rows[LABEL])):
        def outputs(rows):
            p, y = predict(rows), tf.cast(label(rows), tf.float32)
            return {"p": p, "loss": (p - y) ** 2}

        root = tf.Module()
        more = {"labels": lambda rows: {"y": tf.cast(label(rows), tf.float32)}}
        signatures = dv.serving_signatures(
            root,
            SimpleNamespace(transform_graph_path=None),
            predict=outputs,
            data_view=view,
            more=more,
        )
        tf.saved_model.save(root, str(folder / name / "Format-Serving"), signatures=signatures)
        return artifact(types.Model, folder / name)

    def by_price(low, high):
        return lambda rows: tf.where(one(rows["items.price"]) > 50, high, low)

    def always(p):
        return lambda rows: tf.fill(tf.shape(one(rows[LABEL])), p)

    bound, narrow = view("view", ["items.price", LABEL]), view("narrow", [LABEL])
    whole = view("whole", ["items.price"], rows=None)
    window = []
    for day in RATES:
        examples = artifact(types.Examples, folder / str(day))
        examples.span, examples.split_names = march(day), '["train", "eval"]'
        examples.set_string_custom_property("payload_format", "FORMAT_PROTO")
        examples.set_string_custom_property("data_view_uri", bound)
        examples.set_string_custom_property("data_view_create_time_since_epoch", "1")
        records = [order.SerializeToString() for order in orders(day)]
        write_records(folder / f"{day}/Split-eval/part", records)
        write_records(folder / f"{day}/Split-train/part", records[:day])
        window.insert(0, examples)

    def zeros(rows):
        return tf.zeros([rows["items.price"].nrows()])

    return SimpleNamespace(
        window=window,
        view=bound,
        good=model("good", bound, by_price(0.044, 0.176)),
        backwards=model("backwards", bound, by_price(0.25, 0.01)),
        high=model("high", narrow, always(0.57)),
        blind=model("blind", narrow, always(0.0), label=lambda rows: 0 * one(rows[LABEL])),
        of_orders=model("of orders", whole, zeros, label=zeros),
    )


def run(folder, shelf, new, served=None, metrics=(), by_tfma=False, **judged):
    """Evaluate and push. Return the figures of the newest day, and the Pusher's sentence."""
    config = tfma.EvalConfig(
        model_specs=[{"label_key": "y", "preprocessing_function_names": ["labels"]}],
        slicing_specs=[{}],
        metrics_specs=[{"output_names": ["p"], "metrics": [{"class_name": "MeanLabel"}, *metrics]}],
        options={"min_slice_size": {"value": 1}} if by_tfma else None,
    )
    inputs = {"examples": shelf.window, "model": [new]}
    outputs = {
        "evaluation": [artifact(types.ModelEvaluation, folder / "evaluation")],
        "blessing": [artifact(types.ModelBlessing, folder / "blessing")],
    }
    properties = {"eval_config": json_format.MessageToJson(config), "module_path": OUR_MODULE}
    context = evaluator.Executor.Context(["--runner=FnApiRunner", "--sdk_container_image=unused"])
    evaluator.Executor(context).Do(
        inputs | {"baseline_model": [served] if served else []},
        outputs,
        properties | (judged or {"judge_prediction": "p"}),
    )
    is_blessed = tfma.load_validation_result(str(folder / "evaluation")).validation_ok
    assert os.listdir(folder / "blessing") == ["BLESSED" if is_blessed else "NOT_BLESSED"]

    pushed = artifact(types.PushedModel, folder / "pushed")
    pusher.Executor().Do(
        inputs | {"evaluation": outputs["evaluation"], "model_blessing": outputs["blessing"]},
        {"pushed_model": [pushed]},
        {"push_destination": json.dumps({"filesystem": {"baseDirectory": f"{folder}/serving"}})},
    )
    assert pushed.get_int_custom_property("pushed") == is_blessed == (folder / "serving").exists()
    day = json.loads((folder / "evaluation/newest_day.json").read_text())
    return day, pushed.get_string_custom_property("dataview_outcome")


def test_a_good_model_replaces_one_of_another_view_and_says_what_made_it(tmp_path, shelf, caplog):
    caplog.set_level("INFO")
    day, outcome = run(tmp_path, shelf, shelf.good, shelf.high)

    assert "row by row" not in caplog.text
    items = [item for order in orders(9) for item in order.items]
    y = np.array([item.returned for item in items], float)
    p = np.where([item.price > 50 for item in items], 0.176, 0.044)
    assert day == {
        "date": "2026-03-09",
        "span": march(9),
        "records": sum(bool(order.items) for order in orders(9)),
        "mean_label": pytest.approx(y.mean()),
        "mean_prediction": pytest.approx(p.mean()),
        "loss": pytest.approx(-np.log(np.where(y, p, 1 - p)).mean()),
        "served_loss": pytest.approx(-np.log(np.where(y, 0.57, 0.43)).mean()),
        "faults": [],
    }
    (version,) = tmp_path.glob("serving/[0-9]*")
    assert outcome == f"The model was pushed to {version}."
    assert tf.saved_model.load(str(version)).signatures.keys() >= {"serving_default", "labels"}
    manifest = json.loads(Path(version, "assets.extra/dataview.json").read_text())
    assert [(each["date"], each["records"]) for each in manifest["days"]] == [
        (f"2026-03-0{day}", {"train": day, "eval": 300}) for day in (8, 9)
    ]
    assert manifest["view"]["fingerprint"] == view_fingerprint(shelf.view)
    both = [item.returned for day in RATES for order in orders(day) for item in order.items]
    assert manifest["metrics"]["p/mean_label"] == pytest.approx(np.mean(both))
    assert manifest["newest_day"] == day
    assert (tmp_path / "pushed/saved_model.pb").exists()


@pytest.mark.parametrize("by_tfma", [False, True])
def test_a_model_that_suits_only_the_earlier_day_is_refused(tmp_path, shelf, by_tfma):
    passing = {"class_name": "MeanPrediction", "threshold": {"value_threshold": {}}}
    passing["threshold"]["value_threshold"]["lower_bound"] = {"value": 0.5}
    day, outcome = run(tmp_path, shelf, shelf.high, metrics=[passing], by_tfma=by_tfma)
    assert outcome == (
        "The model was not pushed: on 2026-03-09 it predicts 0.57 where the rate is "
        f"{day['mean_label']:.3g}."
    )


@pytest.mark.parametrize("judged", [{"judge_prediction": "p"}, {"judge_loss": "loss"}])
def test_a_worse_model_is_refused(tmp_path, shelf, judged):
    _, outcome = run(tmp_path, shelf, shelf.backwards, shelf.good, **judged)
    assert "not pushed: on 2026-03-09 its loss is" in outcome and "predicts" not in outcome


def test_a_threshold_of_tfma_still_counts(tmp_path, shelf):
    threshold = {"value_threshold": {"upper_bound": {"value": 0.05}}}
    metric = {"class_name": "MeanPrediction", "threshold": threshold}
    _, outcome = run(tmp_path, shelf, shelf.good, metrics=[metric])
    assert "its p/mean_prediction is 0.1" in outcome and outcome.endswith("be at most 0.05.")


def test_a_served_model_that_misreads_the_label_is_held_to_the_real_one(tmp_path, shelf):
    day, outcome = run(tmp_path, shelf, shelf.good, shelf.blind)
    assert day["served_loss"] > 1 and "was pushed" in outcome


@pytest.mark.parametrize(
    ("served", "why"), [("of_orders", "different rows"), ("blind", "other labels")]
)
def test_a_served_model_that_cannot_be_compared_with_blocks_nothing(tmp_path, shelf, served, why):
    day, outcome = run(tmp_path, shelf, shelf.good, getattr(shelf, served), judge_loss="loss")
    assert why in day["not_compared"]
    assert outcome.endswith("although it could not be compared with the served one.")


def test_a_misspelt_output_is_named(tmp_path, shelf):
    with pytest.raises(dv.DataViewError, match="no output 'los'; did you mean loss"):
        run(tmp_path, shelf, shelf.good, judge_loss="los")
