"""The private names of other libraries that we rely on, as docs/architecture.md lists them.

An override or an assignment does nothing, in silence, once its name has gone. So for those, this
also checks that the library still reads the name. Mars's are in compat/test_arrays_mars.py.
"""

import ast
import collections
import importlib.util
import pkgutil
import re
from pathlib import Path

import pytest

import private_names
import tfx_dataview

PACKAGE = Path(tfx_dataview.__file__).parent
MANUAL = Path(__file__).parents[1] / "docs/architecture.md"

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
    ("_make_beam_pipeline", "tfx.components.transform.executor"),
    ("_fn", "tensorflow_transform.analyzers"),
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
    "tensorflow_transform.tf_utils:_VOCABULARY_RESERVED_TOKENS",
    "tensorflow_transform.tf_utils:_VOCABULARY_RESERVED_TOKENS_IDS",
    "tfx.components.transform.executor:TransformProcessor",
    "tfx.components.util.udf_utils:_get_version_hash",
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
    page = MANUAL.read_text()
    for name in [name for name, _ in OVERRIDDEN] + [re.split("[.:]", p)[-1] for p in CALLED]:
        assert f"{name}`" in page


def test_trainers_dataset_factory_still_closes_over_the_view():
    from tfx.components.util.tfxio_utils import get_tf_dataset_factory_from_artifact

    assert "data_view_uri" in get_tf_dataset_factory_from_artifact.__code__.co_cellvars


def used_in_our_source():
    files = [file for file in sorted(PACKAGE.rglob("*.py")) if not file.stem.endswith("_pb2")]
    trees = {file.relative_to(PACKAGE): ast.parse(file.read_text()) for file in files}
    defined = collections.defaultdict(set)
    for file, tree in trees.items():
        defined[file.parts[0]] |= private_names.defined_in(tree)
    anywhere = set().union(*defined.values())
    found = {}
    for file, tree in trees.items():
        names = set(private_names.reached(tree, defined[file.parts[0]], anywhere))
        if any(isinstance(node, ast.ClassDef) and node.bases for node in tree.body):
            module = importlib.import_module(
                ".".join(["tfx_dataview", *file.with_suffix("").parts])
            )
            names |= set(private_names.inherited(tree, module))
        found |= dict.fromkeys(names, str(file))
    return found


def test_the_manual_lists_what_our_source_uses_and_no_more(airflow_here):
    table = MANUAL.read_text().split("## Private names")[1].split("\n## ")[0]
    cells = re.findall(r"^\|[^|]*\|([^|]*)\|", table, re.MULTILINE)
    listed = {name.split(".")[0] for name in re.findall(r"`(.*?)`", " ".join(cells))}
    used = used_in_our_source()
    unlisted = {name: file for name, file in used.items() if name not in listed}
    assert not unlisted, "List each in the manual. If it is ours, it belongs to another folder."
    assert listed - used.keys() == set()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("lib.Thing()._inner = other._ours, row._replace(), self._inherited", {"_inner"}),
        ("other._inherited; self._unknown", {"_inherited", "_unknown"}),
        ("getattr(x, '_a', None); hasattr(x, 'b'); print('_c')", {"_a"}),
        ("[getattr(x, name) for name in ('_a', 'b')]", {"_a"}),
        ("from lib import _a, b; from lib._c import d; from tfx_dataview.x import y", {"_a", "d"}),
        ("from tensorflow.python.ops import ops; ops.Op; tf.__internal__", {"Op", "__internal__"}),
        ("mock.patch.object(lib, 'a', 1); inspect.getclosurevars(f)", {"a", "getclosurevars"}),
    ],
)
def test_each_way_to_reach_a_name_is_found(code, expected):
    assert set(private_names.reached(ast.parse(code), {"_ours"}, {"_inherited"})) == expected


def test_an_override_and_an_inherited_attribute_are_found():
    code = """
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor

class Ours(BaseBeamExecutor):
    def _make_beam_pipeline(self): ...
    def _own(self): self._beam_pipeline_args += self._mine
"""
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader("ours", None))
    exec(code, vars(module))
    found = set(private_names.inherited(ast.parse(code), module))
    assert found == {"_make_beam_pipeline", "_beam_pipeline_args"}


def test_tfdvs_weights_for_single_features_are_refused_without_its_private_name():
    import tensorflow_data_validation as tfdv

    options = tfdv.StatsOptions(per_feature_weight_override={tfdv.FeaturePath(["a"]): "w"})
    with pytest.raises(tfx_dataview.DataViewError, match="per_feature_weight_override"):
        tfx_dataview.StatisticsOptions.of(options)
