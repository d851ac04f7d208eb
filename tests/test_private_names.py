"""The private names of other libraries that we rely on, as docs/architecture.md lists them.

An override or an assignment does nothing, in silence, once its name has gone. So for those, this
also checks that the library still reads the name. Mars's are in compat/test_arrays_mars.py.
"""

import importlib.util
import pkgutil
import re
from pathlib import Path

import pytest

# Each name, and the module whose own code must use it.
OVERRIDDEN = [
    ("_resolve_pip_dependencies", "tfx.orchestration.portable.tfx_runner"),
    ("_resolve_pip_dependencies", "tfx.orchestration.airflow.airflow_dag_runner"),
    ("_resolve_pip_dependencies", "tfx.orchestration.kubeflow.v2.kubeflow_v2_dag_runner"),
    ("_run_model_inference", "tfx.components.bulk_inferrer.executor"),
    ("_make_concrete_decode_function", "tfx_bsl.coders.tf_graph_record_decoder"),
    ("_decode_fun", "tfx_bsl.coders.tf_graph_record_decoder"),
    ("_ArrowSchemaNoRawRecordColumn", "tfx_bsl.tfxio.record_based_tfxio"),
    ("_RawRecordBeamSourceInternal", "tfx_bsl.tfxio.record_based_tfxio"),
    ("_RawRecordToRecordBatchInternal", "tfx_bsl.tfxio.record_based_tfxio"),
    ("_ProjectImpl", "tfx_bsl.tfxio.tfxio"),
    ("_use_singleton_decoder", "tfx_bsl.tfxio.record_to_tensor_tfxio"),
    ("make_tfxio", "tfx.components.transform.executor"),
    # The settings of TFMA's combiners. One that had gone would read as not set.
    ("_aggregation_type", "tensorflow_model_analysis.metrics.calibration"),
    ("_class_weights", "tensorflow_model_analysis.metrics.calibration"),
    ("_example_id_key", "tensorflow_model_analysis.metrics.binary_confusion_matrices"),
    ("_enable_fractional_labels", "tensorflow_model_analysis.metrics.binary_confusion_matrices"),
    (
        "_extract_label_prediction_and_weight",
        "tensorflow_model_analysis.metrics.binary_confusion_matrices",
    ),
    ("_prediction_based_bucketing", "tensorflow_model_analysis.metrics.calibration_histogram"),
    ("_parent_trackable", "tensorflow.python.trackable.resource"),
    ("_trackable_children", "tensorflow.python.checkpoint.trackable_view"),
]
_EVALUATOR = "tensorflow_model_analysis.evaluators.metrics_plots_and_validations_evaluator"
CALLED = [
    "fsspec:AbstractFileSystem._parent",
    "pyarrow:RecordBatchReader._export_to_c",
    "tensorflow:__internal__.eager_context.eager_mode",
    "tensorflow:data.Dataset._variant_tensor",
    "tensorflow.python.data.ops.dataset_ops:UnaryUnchangedStructureDataset",
    "tensorflow.python.data.ops.iterator_ops:OwnedIterator",
    f"{_EVALUATOR}:_filter_and_separate_computations",
    f"{_EVALUATOR}:_AddDerivedCrossSliceAndDiffMetrics",
    f"{_EVALUATOR}:_add_ci_derived_metrics",
    f"{_EVALUATOR}:_remove_private_metrics",
    "tensorflow_model_analysis.writers.eval_config_writer:_serialize_eval_run",
    "tfx.dsl.components.base.base_beam_executor:BaseBeamExecutor._make_beam_pipeline",
    "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor:_parse_flags",
]


@pytest.mark.parametrize(("name", "user"), OVERRIDDEN)
def test_the_library_still_uses(name, user):
    source = Path(importlib.util.find_spec(user).origin).read_text()
    assert re.search(rf"\.{name}\b", source)


@pytest.mark.parametrize("path", CALLED)
def test_the_library_still_has(path):
    assert pkgutil.resolve_name(path)


def test_the_manual_lists_each():
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
    for name in [name for name, _ in OVERRIDDEN] + [re.split("[.:]", p)[-1] for p in CALLED]:
        assert f"{name}`" in page
