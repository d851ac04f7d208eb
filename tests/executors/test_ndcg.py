"""NDCG with each record as a query is what TFMA gives when it groups the rows by a request's id."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma
from google.protobuf import text_format
from tensorflow_model_analysis.metrics import metric_types
from tfx.components.evaluator.executor import Executor as Stock
from tfx.types import standard_artifacts as types

import tfx_dataview as dv
from evaluations import artifact, evaluate
from tfrecords import example_list, write_records
from tfx_dataview.executors.evaluator import Executor
from tfx_dataview.metrics import extracts
from tfx_dataview.metrics.compute import computations_of
from tfx_dataview.metrics.ndcg import ndcg_of_queries
from tfx_dataview.metrics.settings import obstacle
from tfx_dataview.views.store import save_view

FLOAT, TEXT = (tf.io.FixedLenFeature([], kind) for kind in (tf.float32, tf.string))
CHANGE = "threshold { change_threshold { direction: HIGHER_IS_BETTER absolute { value: 0 } } }"


def config(query="record_index", gain="gain", weight="w", threshold="", more=""):
    return f"""
    model_specs {{ label_key: "gain" example_weight_key: "{weight}" }}
    slicing_specs {{}} slicing_specs {{ feature_keys: "brand" }}
    metrics_specs {{ metrics {{ class_name: "MeanLabel" }} {more} }}
    metrics_specs {{
      query_key: "{query}" example_weights {{ weighted: true unweighted: true }}
      binarize {{ top_k_list {{ values: [1, 3, 50] }} }}
      metrics {{ class_name: "NDCG" config: '"gain_key": "{gain}"' {threshold} }}
    }}"""


def parsed(text):
    return text_format.Parse(text, tfma.EvalConfig())


def lists(count):
    rng = random.Random(0)
    for number in range(count):
        gains = rng.choices([0.0, 0.0, 1.0, 3.0], k=rng.randrange(7))
        items = [{"gain": g, "p": g + 4 * rng.random(), "brand": rng.choice("ab")} for g in gains]
        yield example_list({"request": f"r{number}", "w": rng.choice([0.0, 1.0, 2.5])}, items)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    view = str(folder / "view")
    items = {"gain": FLOAT, "p": FLOAT, "brand": TEXT}
    save_view(dv.ExampleListDecoder({"request": TEXT, "w": FLOAT}, items, rows="items"), view)
    examples = artifact(types.Examples, folder)
    examples.split_names = '["eval"]'
    examples.set_string_custom_property("payload_format", "FORMAT_PROTO")
    examples.set_string_custom_property("data_view_uri", view)
    examples.set_string_custom_property("data_view_create_time_since_epoch", "1")
    write_records(folder / "Split-eval" / "part", lists(40))

    def model(number, sign):
        root, no_transform = tf.Module(), SimpleNamespace(transform_graph_path=None)
        signatures = dv.serving_signatures(
            root,
            no_transform,
            predict=lambda row: sign * row["p"],
            data_view=view,
            more={"transformed_labels": lambda row: {"same_gain": row["gain"] + 0}},
        )
        tf.saved_model.save(root, str(folder / f"{number}/Format-Serving"), signatures=signatures)
        return [artifact(types.Model, folder / str(number), number)]

    return {"examples": [examples], "model": model(1, 1), "baseline_model": model(2, -1)}


def figures(found):
    return {key: value for key, value in found.items() if not key.startswith("/config")}


@pytest.fixture(scope="module")
def by_tfma(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfma")
    found = figures(evaluate(Stock, folder, inputs, config("request", threshold=CHANGE)))
    assert "BLESSED" in found.values() and sum("ndcg" in key for key in found) == 3 * 2 * 3 * 3
    return found


@pytest.mark.slow
def test_batches_with_slices_weights_a_baseline_and_a_gain_from_the_model(
    inputs, by_tfma, tmp_path, monkeypatch
):
    monkeypatch.setattr(extracts, "_BATCH_RECORDS", 16)
    monkeypatch.delattr(Stock, "Do")
    ours = evaluate(Executor, tmp_path, inputs, config(gain="same_gain", threshold=CHANGE))
    assert figures(ours) == pytest.approx(by_tfma, abs=1e-6)


@pytest.mark.slow
@pytest.mark.one_line("1.16")
def test_records_stay_apart_when_another_metric_needs_tfma(inputs, by_tfma, tmp_path):
    other = 'metrics { class_name: "MinLabelPosition" } query_key: "record_index"'
    text = config(gain="same_gain", threshold=CHANGE) + f"metrics_specs {{ {other} }}"
    found = evaluate(Executor, tmp_path, inputs, text)
    ndcg = {key: value for key, value in by_tfma.items() if "ndcg" in key}
    assert {key: found[key] for key in ndcg} == pytest.approx(ndcg, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gain": "gian"}, r"gain_key 'gian' is not an output.*gain"),
        ({"gain": "brand"}, "gain_key 'brand' must be one finite number"),
        ({"weight": "p"}, "one weight for all the rows of a record"),
    ],
)
def test_what_has_no_ndcg_is_refused(inputs, tmp_path, settings, message):
    alone = {key: inputs[key] for key in ("examples", "model")}
    with pytest.raises(dv.DataViewError, match=message):
        evaluate(Executor, tmp_path, alone, config(**settings))


def test_only_ndcg_by_the_record_index_is_ours():
    assert obstacle(parsed(config()), "record_index") is None
    assert "not the view's record index" in obstacle(parsed(config()), None)
    assert "not the view's record index" in obstacle(parsed(config("request")), "record_index")
    counting = parsed(config(more='query_key: "record_index"'))
    assert obstacle(counting, "record_index") == "the metric MeanLabel with a query key"


def test_scattered_rows_ties_and_negative_gains_against_tfmas_combiner():
    rng = np.random.default_rng(0)
    queries = np.unique(rng.integers(100, size=300), return_inverse=True)[1]
    gains, scores = rng.choice([-1.0, 0, 0, 1, 7], 300), rng.normal(size=300)
    *_, computation = computations_of(parsed(config())).non_derived_computations
    combiner = computation.combiner

    ours = ndcg_of_queries(queries, gains, scores, [1, 3, 50])

    for query, values in enumerate(ours.T):
        gain, score = gains[queries == query], scores[queries == query]
        element = metric_types.StandardMetricInputs(
            labels=gain, predictions=score, example_weights=np.ones(1), features={"gain": gain}
        )
        assert values == pytest.approx(
            combiner.add_input(combiner.create_accumulator(), element).ndcg
        )
    tied = ndcg_of_queries(np.array([0, 1, 0, 1]), np.array([1, 0, 0, 1]), np.zeros(4), [1])
    assert tied.tolist() == [[0, 1]]
