"""Evaluator and BulkInferrer give each row its own prediction, however a view orders its rows."""

from types import SimpleNamespace

import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tfx.components.evaluator.executor import Executor as Evaluator
from tfx.types import standard_artifacts as types
from tfx.utils.proto_utils import proto_to_json
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

import tfx_dataview as dv
from pipelines import BEAM_ARGS, records_in
from tfrecords import example, write_records
from tfx_dataview.executors.bulk_inferrer import Executor as BulkInferrer
from tfx_dataview.executors.evaluator import Executor as InBatches
from tfx_dataview.views.store import save_view

TWO_ROWS = example({"a": 1.0, "b": 2.0})
THREE_ROWS = example({"a": [3.0, 4.0], "b": 5.0})
NO_ROWS = example({"other": 1})
RECORDS = [NO_ROWS, TWO_ROWS, TWO_ROWS, NO_ROWS, THREE_ROWS] * 4
EVALUATORS = [
    pytest.param(Evaluator, id="by row", marks=pytest.mark.slow),
    pytest.param(InBatches, id="by batch"),
]


class Joined(TFGraphRecordDecoder):
    """A row for each value of some features: all of a batch's `a` come before any `b`."""

    record_index_tensor_name = "source"

    def __init__(self, names):
        self.names = names

    def decode_record(self, records):
        spec = tf.io.RaggedFeature(tf.float32, row_splits_dtype=tf.int64)
        lists = tf.io.parse_example(records, dict.fromkeys(self.names, spec)).values()
        index = tf.concat([each.value_rowids() for each in lists], 0)
        return {
            "x": tf.concat([each.values for each in lists], 0),
            "source": tf.RaggedTensor.from_row_lengths(index, tf.ones_like(index)),
        }


def artifact(kind, folder):
    folder.mkdir(exist_ok=True)
    made = kind()
    made.uri = str(folder)
    return made


def model_of(folder, names, factor):
    """A model that multiplies `x`. Its view is in the folder `view`."""
    save_view(Joined(names), folder / "view")
    model = tf.Module()
    signatures = dv.serving_signatures(
        model,
        SimpleNamespace(transform_graph_path=None),
        predict=lambda features: features["x"] * factor,
        data_view=str(folder / "view"),
    )
    tf.saved_model.save(model, str(folder / "Format-Serving"), signatures=signatures)
    return artifact(types.Model, folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_of(tmp_path_factory.mktemp("model"), ["a", "b"], 1)


def bound(folder, model, records):
    write_records(folder / "Split-eval" / "part", records)
    examples = artifact(types.Examples, folder)
    examples.split_names = '["eval"]'
    examples.set_string_custom_property("payload_format", "FORMAT_PROTO")
    examples.set_string_custom_property("data_view_uri", f"{model.uri}/view")
    examples.set_string_custom_property("data_view_create_time_since_epoch", "1")
    return examples


def run(executor, *arguments):
    executor(executor.Context(beam_pipeline_args=list(BEAM_ARGS))).Do(*arguments)


def evaluate(executor, folder, **inputs):
    config = tfma.EvalConfig(
        model_specs=[{"label_key": "x"}],
        slicing_specs=[{}],
        metrics_specs=[{"metrics": [{"class_name": "MeanAbsoluteError"}]}],
    )
    outputs = {
        "evaluation": [artifact(types.ModelEvaluation, folder / "evaluation")],
        "blessing": [artifact(types.ModelBlessing, folder / "blessing")],
    }
    properties = {
        "eval_config": proto_to_json(config),
        "module_path": "tfx_dataview.executors.evaluation",
    }
    run(executor, {key: [value] for key, value in inputs.items()}, outputs, properties)
    (metrics,) = tfma.load_metrics(str(folder / "evaluation"))
    return {
        metric.key.model_name: metric.value.double_value.value
        for metric in metrics.metric_keys_and_values
        if metric.key.name == "mean_absolute_error" and not metric.key.is_diff
    }


def infer(folder, model, records):
    inputs = {"examples": [bound(folder, model, records)], "model": [model]}
    outputs = {"inference_result": [artifact(types.InferenceResult, folder / "logs")]}
    run(BulkInferrer, inputs, outputs, {"data_spec": "{}", "model_spec": "{}"})
    logs = map(PredictionLog.FromString, records_in(folder / "logs" / "*"))
    return [tf.make_ndarray(log.predict_log.response.outputs["outputs"]).tolist() for log in logs]


@pytest.mark.parametrize("executor", EVALUATORS)
def test_evaluator_pairs_each_label_with_its_prediction_for_a_baseline_too(
    tmp_path, model, executor
):
    doubling = model_of(tmp_path / "baseline", ["a", "b"], 2)
    examples = bound(tmp_path, model, RECORDS)
    errors = evaluate(executor, tmp_path, examples=examples, model=model, baseline_model=doubling)
    assert errors == {"candidate": 0, "baseline": pytest.approx((3 + 3 + 12) / 7)}


@pytest.mark.parametrize("executor", EVALUATORS)
def test_evaluator_refuses_a_model_with_half_of_the_views_rows(tmp_path, model, executor):
    half = model_of(tmp_path / "half", ["a"], 1)
    with pytest.raises(dv.DataViewError, match="different rows for a record"):
        evaluate(executor, tmp_path, examples=bound(tmp_path, model, [TWO_ROWS]), model=half)


def test_bulk_inferrer_logs_each_record_with_its_own_rows(tmp_path, model):
    assert infer(tmp_path, model, RECORDS) == [[], [1, 2], [1, 2], [], [3, 4, 5]] * 4


def test_bulk_inferrer_names_the_record_that_the_model_fails_on(tmp_path, model):
    with pytest.raises(dv.RecordError, match="Split-eval/part, record 20: the model fails"):
        infer(tmp_path, model, [*RECORDS, b"\xff\xff", TWO_ROWS])
