"""tf.Examples through a view, with a Trainer that reads Transform's materialised output."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma
from tfx import v1 as tfx

import tfx_dataview as dv
from pipelines import imported, records_in


@pytest.mark.slow
def test_the_model_takes_raw_records_and_stock_evaluator_scores_it(workspace, numbers):
    records = imported(numbers, "FORMAT_TF_EXAMPLE")
    provider = dv.DataViewProvider(create_decoder_func="pipeline_modules.example_decoder")
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    examples = binder.outputs["output_examples"]
    statistics = dv.DataViewStatisticsGen(examples)
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"])
    transform = dv.DataViewTransform(
        examples, schema.outputs["schema"], preprocessing_fn="pipeline_modules.share_of_largest"
    )
    trainer = tfx.components.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="pipeline_modules.centre_materialised",
    )
    config = tfma.EvalConfig(
        model_specs=[
            {"preprocessing_function_names": ["transform_features"], "label_key": "share"}
        ],
        metrics_specs=[{"metrics": [{"class_name": "MeanPrediction"}]}],
        slicing_specs=[{}],
    )
    evaluator = tfx.components.Evaluator(examples, trainer.outputs["model"], eval_config=config)
    workspace.run(records, provider, binder, statistics, schema, transform, trainer, evaluator)
    cache = Path(workspace.output(transform, "updated_analyzer_cache").uri)
    assert list(cache.rglob("span.json")), "Transform was left to TFT."

    shares = np.array([1, 2, 9.5, 0]) / 9.5
    raw = tf.constant(records_in(numbers / "Split-train" / "*"))
    served = workspace.model(trainer).signatures["serving_default"](raw)["outputs"][:, 0]
    np.testing.assert_allclose(served, shares - shares.mean(), atol=1e-6)
    in_training = Path(workspace.output(trainer, "model_run").uri, "predictions.json")
    np.testing.assert_allclose(sorted(served), sorted(json.loads(in_training.read_text())))

    (metrics,) = tfma.load_metrics(workspace.output(evaluator, "evaluation").uri)
    found = {m.key.name: m.value.double_value.value for m in metrics.metric_keys_and_values}
    assert found["mean_prediction"] == pytest.approx(4 / 9.5 - shares.mean(), abs=1e-6)


def test_with_no_view_the_error_says_how_to_give_one():
    accessor = SimpleNamespace(tf_dataset_factory=lambda: None)
    fn_args = SimpleNamespace(data_accessor=accessor, transform_graph_path=None)
    with pytest.raises(dv.DataViewError, match="pass a view's folder as `data_view`"):
        dv.serving_signatures(tf.Module(), fn_args)
