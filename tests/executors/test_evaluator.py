"""DataViewEvaluator's batches give what TFX's Evaluator gives row by row."""

import copy
import json
import random
import subprocess
import sys
import traceback
from types import SimpleNamespace

import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma
import tf_keras as keras
from google.protobuf import text_format
from tfx.components.evaluator.executor import Executor as Stock
from tfx.types import standard_artifacts as types
from tfx.utils import json_utils

import evaluations
import tfx_dataview as dv
from evaluations import artifact, evaluate
from tfrecords import example, write_records
from tfx_dataview.executors import evaluator
from tfx_dataview.metrics import extracts, settings, sums
from tfx_dataview.metrics.compute import computations_of
from tfx_dataview.metrics.settings import obstacle
from tfx_dataview.views.store import save_view

SPEC = {
    **{name: tf.io.FixedLenFeature([], tf.float32) for name in ("p", "soft", "w")},
    **{name: tf.io.FixedLenFeature([], tf.int64) for name in ("y", "hour")},
    "city": tf.io.FixedLenFeature([], tf.string),
    "tags": tf.io.RaggedFeature(tf.string),
    "sometimes": tf.io.RaggedFeature(tf.float32),
}
COMMON = """
  metrics { class_name: "ExampleCount" } metrics { class_name: "WeightedExampleCount" }
  metrics { class_name: "MeanLabel" } metrics { class_name: "MeanPrediction" }
  metrics { class_name: "Calibration" } metrics { class_name: "BinaryAccuracy" }
  metrics { class_name: "Recall" } metrics { class_name: "BinaryCrossEntropy" }
  metrics { class_name: "MeanSquaredError" } metrics { class_name: "MeanAbsoluteError" }
  metrics { class_name: "Precision" config: '"thresholds": [0.5, 0.25]' }
  metrics { class_name: "AUCPrecisionRecall" config: '"num_thresholds": 50' }
  metrics { class_name: "BinaryCrossEntropy"
            config: '"name": "logits", "from_logits": true, "label_smoothing": 0.1' }
  metrics { class_name: "CalibrationPlot" config: '"num_buckets": 10' }
  metrics { class_name: "ConfusionMatrixPlot" config: '"num_thresholds": 3' }
"""
SLICES = """
  slicing_specs {} slicing_specs { feature_keys: ["city", "hour"] }
  slicing_specs { feature_keys: "tags" } slicing_specs { feature_keys: "absent" }
  slicing_specs { feature_keys: "city" } slicing_specs { feature_values { key: "city" value: "é" } }
"""
AUC = """metrics { class_name: "AUC" config: '"num_thresholds": 200' threshold { %s } }"""
AT_LEAST = "value_threshold { lower_bound { value: 0.1 } }"


def records(count):
    rng = random.Random(0)
    for number in range(count):
        p = rng.choice([0.25, 0.5, rng.uniform(0.01, 0.99), rng.uniform(0.01, 0.99)])
        y = int(rng.random() < p)
        yield example(
            {
                "p": p,
                "y": y,
                "soft": rng.choice([0.0, 1.0, p]),
                "w": rng.choice([0.0, 1.0, 2.5]),
                "hour": rng.randrange(2),
                "city": rng.choice("aé"),
                "tags": rng.choices("xy", k=rng.randrange(3)) or None,
                "sometimes": None if number == 40 else float(y),
            }
        )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    save_view(dv.ExampleDecoder(SPEC), folder / "view")
    examples = artifact(types.Examples, folder)
    examples.split_names = '["eval"]'
    examples.set_string_custom_property("payload_format", "FORMAT_PROTO")
    examples.set_string_custom_property("data_view_uri", str(folder / "view"))
    examples.set_string_custom_property("data_view_create_time_since_epoch", "1")
    rows = list(records(70))
    write_records(folder / "Split-eval" / "a", rows[:50])
    write_records(folder / "Split-eval" / "b", rows[50:])

    def model(number, predict, more=None):
        root, no_transform = tf.Module(), SimpleNamespace(transform_graph_path=None)
        view = str(folder / "view")
        signatures = dv.serving_signatures(
            root, no_transform, predict=predict, data_view=view, more=more
        )
        tf.saved_model.save(root, str(folder / f"{number}/Format-Serving"), signatures=signatures)
        return [artifact(types.Model, folder / str(number), number)]

    return SimpleNamespace(
        alone={"examples": [examples], "model": model(1, lambda f: f["p"][:, None])},
        other=model(2, lambda f: {"p": 1 - f["p"], "classes": tf.stack([f["p"], 1 - f["p"]], 1)}),
        with_more=model(
            3,
            lambda f: f["p"],
            {
                "predict": lambda f: 1 - f["p"],
                "transformed_labels": lambda f: {"not_y": 1 - f["y"], "query": f["hour"] + 10},
            },
        ),
    )


def assert_close(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, value in theirs.items():
        close = pytest.approx(value, 1e-6, 1e-6, True) if isinstance(value, float) else value
        assert ours[key] == close, key


@pytest.fixture
def compare(tmp_path, monkeypatch):
    def run(inputs, config, **of_tfx):
        theirs = evaluate(Stock, tmp_path / "theirs", inputs, config, **of_tfx)
        monkeypatch.setattr(extracts, "_BATCH_RECORDS", 32)
        monkeypatch.delattr(Stock, "Do")
        ours = evaluate(evaluator.Executor, tmp_path / "ours", inputs, config)
        assert_close(ours, theirs)
        return ours

    return run


def test_weights_slices_and_a_threshold(inputs, compare):
    ours = compare(
        inputs.alone,
        f"""model_specs {{ label_key: "y" example_weight_key: "w" }} {SLICES}
        metrics_specs {{
          {COMMON} {AUC % AT_LEAST}
          example_weights {{ weighted: true unweighted: true }}
        }}""",
    )
    assert "BLESSED" in ours.values() and len(ours) > 500


@pytest.mark.slow
@pytest.mark.parametrize("reason", [None, "a test"], ids=["by batch", "by row"])
def test_more_threads_load_no_more_views_or_models(inputs, tmp_path, monkeypatch, reason):
    load, loaded = tf.saved_model.load, []
    monkeypatch.setattr(tf.saved_model, "load", lambda *a, **k: loaded.append(a) or load(*a, **k))
    monkeypatch.setattr(evaluator, "_obstacle", lambda *_: reason)

    def loads(threads):
        loaded.clear()
        config = f'model_specs {{ label_key: "y" }} metrics_specs {{ {AUC % AT_LEAST} }}'
        runner = ["--runner=FnApiRunner", f"--direct_num_workers={threads}"]
        evaluate(evaluator.Executor, tmp_path / str(threads), inputs.alone, config, runner)
        return len(loaded)

    assert loads(1) >= loads(4) > 0


@pytest.mark.slow
def test_a_better_baseline_with_soft_labels_from_the_model(inputs, compare):
    change = "change_threshold { direction: HIGHER_IS_BETTER absolute { value: 0 } }"
    ours = compare(
        {**inputs.alone, "model": inputs.other, "baseline_model": inputs.alone["model"]},
        f"""model_specs {{
          label_key: "soft" prediction_key: "p" preprocessing_function_names: "transform_features"
        }} {SLICES} metrics_specs {{ {COMMON} {AUC % change} }}""",
    )
    assert "NOT_BLESSED" in ours.values() and any("is_diff" in key for key in ours)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    ['label_key: "sometimes" prediction_key: "p"', 'label_key: "y" prediction_key: "classes"'],
)
def test_batches_that_are_not_one_number_a_row(inputs, compare, spec):
    metrics = 'metrics { class_name: "MeanLabel" } metrics { class_name: "MeanPrediction" }'
    compare(
        {**inputs.alone, "model": inputs.other},
        f"model_specs {{ {spec} }} {SLICES} metrics_specs {{ {metrics} }}",
    )


@pytest.mark.slow
def test_a_model_with_named_outputs_and_the_default_thresholds(inputs, compare):
    ours = compare(
        {**inputs.alone, "model": inputs.other},
        """model_specs {
          label_keys { key: "p" value: "y" } example_weight_keys { key: "p" value: "w" }
        }
        slicing_specs { feature_keys: "sometimes" }
        metrics_specs {
          output_names: "p" output_weights { key: "p" value: 2 }
          metrics { class_name: "AUC" } metrics { class_name: "Precision" }
        }""",
    )
    assert "BLESSED" not in ours.values() and any("auc" in key for key in ours)


MEANS = 'metrics { class_name: "MeanLabel" } metrics { class_name: "MeanPrediction" }'


@pytest.mark.slow
def test_the_signatures_that_tfma_calls_by_default(inputs, compare):
    config = f'model_specs {{ label_key: "not_y" }} metrics_specs {{ {MEANS} }}'
    ours = compare({**inputs.alone, "model": inputs.with_more}, config, module=None)
    rows = [tf.io.parse_single_example(record, {"p": SPEC["p"]}) for record in records(70)]
    (mean,) = (value for key, value in ours.items() if key.count("mean_prediction"))
    assert mean == pytest.approx(1 - sum(float(row["p"]) for row in rows) / 70)


@pytest.mark.slow
@pytest.mark.parametrize("executor", [Stock, evaluator.Executor], ids=["TFMA", "ours"])
def test_a_misspelt_output_of_a_model_with_one_fails(inputs, tmp_path, executor):
    config = f"""model_specs {{ label_key: "y" }}
    metrics_specs {{ output_names: "otuputs" {AUC % AT_LEAST} }}"""
    with pytest.raises((RuntimeError, ValueError)) as failure:
        evaluate(executor, tmp_path, inputs.alone, config, module=None)
    assert 'expected dict for "otuputs"' in "".join(traceback.format_exception(failure.value))
    assert not list((tmp_path / "blessing").iterdir())


def ranking(query_key):
    return f"""model_specs {{ label_key: "y" }} metrics_specs {{ query_key: "{query_key}"
      metrics {{ class_name: "NDCG" config: '"gain_key": "soft", "top_k_list": [5]' }} }}"""


@pytest.mark.slow
def test_a_query_key_may_be_an_output_of_transform(inputs, tmp_path):
    """TFMA finds only raw features, so it is given the one that `query` is made from."""
    ranker = {**inputs.alone, "model": inputs.with_more}
    ours = evaluate(evaluator.Executor, tmp_path / "ours", ranker, ranking("query"))
    theirs = evaluate(Stock, tmp_path / "theirs", ranker, ranking("hour"), module=None)
    ndcg = {key: value for key, value in theirs.items() if "ndcg" in key}
    assert len(ndcg) == 1
    assert_close({key: ours[key] for key in ndcg}, ndcg)


@pytest.mark.slow
def test_a_query_key_that_is_nowhere_is_refused(inputs, tmp_path):
    with pytest.raises(dv.DataViewError, match=r"query_key 'huor' is not an output.*hour"):
        evaluate(evaluator.Executor, tmp_path, inputs.alone, ranking("huor"))


@pytest.mark.slow
def test_no_rows_bless_nothing(inputs, compare, tmp_path):
    examples = copy.deepcopy(inputs.alone["examples"][0])
    examples.uri = str(tmp_path / "empty")
    write_records(tmp_path / "empty" / "Split-eval" / "part", [])
    config = f'model_specs {{ label_key: "y" }} metrics_specs {{ {AUC % AT_LEAST} }}'
    assert "NOT_BLESSED" in compare({**inputs.alone, "examples": [examples]}, config).values()


@pytest.mark.slow
@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param("beam", marks=pytest.mark.one_line("1.21")),
        pytest.param("dask", marks=pytest.mark.one_line("1.16")),
    ],
)
def test_two_worker_processes(inputs, tmp_path, cluster):
    # Beam's servers listen on every interface, so they get a network that has only loopback.
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no network namespace")
    if cluster == "dask":
        pytest.importorskip("distributed")
    job = (
        {**inputs.alone, "baseline_model": inputs.alone["model"]},
        f"""model_specs {{ label_key: "y" example_weight_key: "w" }} {SLICES}
        metrics_specs {{ {COMMON} {AUC % AT_LEAST} }}""",
    )
    (tmp_path / "job.json").write_text(json_utils.dumps(job))
    command = [*isolated, sys.executable, evaluations.__file__, cluster, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    here = evaluate(evaluator.Executor, tmp_path / "here", *job)
    assert_close(json.loads((tmp_path / "found.json").read_text()), here)
    assert "BLESSED" in here.values()


@pytest.mark.slow
def test_other_metrics_go_to_tfma(inputs, tmp_path):
    config = """model_specs { label_key: "y" }
    metrics_specs { metrics { class_name: "MeanSquaredLogarithmicError" } }"""
    ours = evaluate(evaluator.Executor, tmp_path / "ours", inputs.alone, config)
    assert ours == evaluate(Stock, tmp_path / "theirs", inputs.alone, config)
    dask = ["--runner=apache_beam.runners.dask.dask_runner.DaskRunner"]
    with pytest.raises(dv.DataViewError, match=r"needs TFMA.*logarithmic.*another runner"):
        evaluate(evaluator.Executor, tmp_path / "dask", inputs.alone, config, dask)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ('metrics_specs { metrics { class_name: "BinaryCrossentropy" } }', "metric binary_cross"),
        ('metrics_specs { metrics { class_name: "Recall" config: \'"top_k": 2\' } }', "metric"),
        ("metrics_specs { binarize { class_ids { values: 1 } } %s }", "metric"),
        ("metrics_specs { aggregate { micro_average: true } %s }", "metric"),
        ('metrics_specs { query_key: "q" %s }', "query key"),
        ("options { compute_confidence_intervals { value: true } }", "confidence"),
        ("options { min_slice_size { value: 5 } }", "min_slice_size"),
        ('slicing_specs { slice_keys_sql: "SELECT 1" }', "SQL"),
        ("cross_slicing_specs {}", "across"),
    ],
)
def test_what_needs_tfma(config, reason):
    config = "model_specs {} " + config.replace("%s", 'metrics { class_name: "MeanLabel" }')
    assert reason in obstacle(text_format.Parse(config, tfma.EvalConfig()))


def test_a_setting_that_we_do_not_know_goes_to_tfma(monkeypatch):
    config = text_format.Parse(
        f'model_specs {{ label_key: "y" }} metrics_specs {{ {MEANS} }}', tfma.EvalConfig()
    )
    assert obstacle(config) is None
    computation = computations_of(config).non_derived_computations[0]
    computation.combiner._of_a_later_release = 0.5
    assert sums.formula_for(computation) is None

    monkeypatch.setitem(settings._ACCEPTED, "ModelSpec", set())
    assert obstacle(config) == "the setting model_specs.label_key"

    monkeypatch.setitem(evaluator.EvaluatorSpec.PARAMETERS, "later", None)
    assert evaluator._unaccepted({"eval_config": "{}", "later": None}) is None
    assert evaluator._unaccepted({"eval_config": "{}", "later": 1}) == "the argument later"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "is_left_to_tfma"), [("", True), ("options { include_default_metrics {} }", False)]
)
def test_a_keras_models_own_metrics_need_tfma(inputs, tmp_path, options, is_left_to_tfma):
    keras.Sequential([keras.layers.Dense(1, input_shape=[1])]).save(tmp_path / "Format-Serving")
    config = f'model_specs {{}} metrics_specs {{ metrics {{ class_name: "MeanLabel" }} }} {options}'
    reason = evaluator._obstacle(
        {**inputs.alone, "model": [artifact(types.Model, tmp_path)]},
        text_format.Parse(config, tfma.EvalConfig()),
    )
    assert ("Keras" in (reason or "")) == is_left_to_tfma
