"""Runs DataViewTransform's executor, or TFX's, with no pipeline, and compares what they wrote."""

import dataclasses
import json
import types
from pathlib import Path
from unittest import mock

import apache_beam as beam
import numpy as np
import tensorflow as tf
import tensorflow_data_validation as tfdv
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from absl import logging
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies
from tfx.components.transform import executor as stock
from tfx.types import standard_artifacts
from tfx.types.standard_component_specs import TransformSpec
from tfx.utils import import_utils

from statistics_runs import common_of, features_of, top_of
from tfrecords import example, write_records
from tfx_dataview.executors.transform import Executor
from tfx_dataview.transform.traces import Preprocessing, Trace

BEAM_ARGS = ["--runner=FnApiRunner", "--sdk_container_image=unused"]
STATISTICS = (
    *("pre_transform_stats", "pre_transform_schema"),
    *("post_transform_stats", "post_transform_schema", "post_transform_anomalies"),
)
EVERYTHING = ("transformed_examples", "updated_analyzer_cache", *STATISTICS)


def pipeline():
    return beam.Pipeline(argv=BEAM_ARGS)


def trace(function, inputs, folder, known=None):
    return Trace(Preprocessing(function, inputs.specs, str(folder)), known or {}, is_final=False)


def span(folder, payload="FORMAT_TF_EXAMPLE", view=None, **splits):
    """Write each split's rows, which are dicts or serialized, and return the Examples artifact."""
    for name, rows in splits.items():
        records = [row if isinstance(row, bytes) else example(row) for row in rows]
        write_records(Path(folder, f"Split-{name}", "part.gz"), records, "gzip")
    artifact = standard_artifacts.Examples()
    artifact.uri, artifact.split_names = str(folder), json.dumps(list(splits))
    artifact.set_string_custom_property("payload_format", "FORMAT_PROTO" if view else payload)
    if view:
        artifact.set_string_custom_property("data_view_uri", str(view))
        artifact.set_string_custom_property("data_view_create_time_since_epoch", "1")
    return artifact


@dataclasses.dataclass
class Result:
    folder: Path
    left_to_tft: str | None  # The line of the log that says why.

    def asset(self, name):
        return _asset(self.folder / "transform_graph/transform_fn/assets" / name)

    def apply(self, **inputs):
        """Run the saved graph, as Trainer would."""
        graph = tft.TFTransformOutput(str(self.folder / "transform_graph"))
        return graph.transform_raw_features({n: tf.constant(v) for n, v in inputs.items()})

    def examples(self, pattern="Split-train"):
        """Return each feature's values in the transformed Examples, and its kinds and lengths."""
        files = sorted(map(str, self.folder.glob(f"transformed_examples/{pattern}/*")))
        values, lengths = {}, {}
        for record in _records(files):
            for name, feature in tf.train.Example.FromString(record).features.feature.items():
                found = getattr(feature, kind := feature.WhichOneof("kind")).value
                values.setdefault(name, []).extend(found)
                lengths.setdefault(name, []).append((kind, len(found)))
        return values, lengths

    def statistics(self, when):
        return tfdv.load_stats_binary(str(self.folder / f"{when}_transform_stats/FeatureStats.pb"))

    def anomalies(self):
        content = (self.folder / "post_transform_anomalies/SchemaDiff.pb").read_bytes()
        found = Anomalies.FromString(content).anomaly_info
        return {name: [reason.type for reason in info.reason] for name, info in found.items()}

    def files(self):
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        return sorted(str(path) for path in paths if path.parts[0] != "updated_analyzer_cache")


def transform(
    folder, function, spans, schema, *, outputs=(), cache=None, tfx=False, argv=None, **properties
):
    """`schema` may be a feature spec. `function` may be a dict of all that the module has."""
    if isinstance(schema, dict):
        schema = tft.DatasetMetadata.from_feature_spec(schema).schema
    folder = Path(folder)
    (folder / "schema").mkdir(parents=True, exist_ok=True)
    (folder / "schema/schema.pbtxt").write_text(text_format.MessageToString(schema))
    inputs = {"examples": spans, "schema": [_at(standard_artifacts.Schema, folder / "schema")]}
    if cache:
        cached = cache.folder / "updated_analyzer_cache"
        inputs["analyzer_cache"] = [_at(standard_artifacts.TransformCache, cached)]
    names = ("transform_graph", *outputs)
    artifacts = {name: [_at(TransformSpec.OUTPUTS[name].type, folder / name)] for name in names}
    functions = function if isinstance(function, dict) else {"preprocessing_fn": function}
    module = types.SimpleNamespace(**functions)
    properties = {
        "module_path": "a_users_module",
        "disable_statistics": int(STATISTICS[0] not in outputs),
        "custom_config": "null",
        **properties,
    }
    kind = stock.Executor if tfx else Executor
    with (
        mock.patch.object(import_utils, "import_func_from_module", lambda _, n: getattr(module, n)),
        mock.patch.object(logging, "warning") as warning,
        # TFT 1.16 cannot copy the steps of Beam 2.63 or later, which it does for a second phase.
        mock.patch.object(tft_beam.Context, "get_use_deep_copy_optimization", lambda: False),
    ):
        kind(kind.Context(list(argv or BEAM_ARGS))).Do(inputs, artifacts, properties)
    lines = [call.args[0] % call.args[1:] for call in warning.call_args_list]
    return Result(folder, next((line for line in lines if line.startswith("TFT does")), None))


def assert_same(ours, theirs):
    """Files are equal, but for the bytes of graphs, and floats that agree to rounding."""
    assert ours.files() == theirs.files()
    for name in ours.files():
        if "/assets/" in name or name.endswith(".pbtxt"):
            assert _asset(ours.folder / name) == _asset(theirs.folder / name), name
        elif name.endswith("asset_map"):
            assert (ours.folder / name).read_text() == (theirs.folder / name).read_text()
        elif name.endswith("SchemaDiff.pb"):
            assert ours.anomalies() == theirs.anomalies()
        elif name.endswith("FeatureStats.pb"):
            _assert_same_statistics(*(r.statistics(name.split("_")[0]) for r in (ours, theirs)))
        elif name.startswith("transformed_examples"):
            split = str(Path(name).parent.relative_to("transformed_examples"))
            (found, lengths), (expected, expected_lengths) = (
                each.examples(split) for each in (ours, theirs)
            )
            assert lengths == expected_lengths
            for feature, values in expected.items():
                if lengths[feature][0][0] == "float_list":
                    np.testing.assert_allclose(found[feature], values, 1e-4, 1e-4, err_msg=feature)
                else:
                    assert found[feature] == values, feature


def _assert_same_statistics(ours, theirs):
    assert [d.num_examples for d in ours.datasets] == [d.num_examples for d in theirs.datasets]
    found, expected = features_of(ours), features_of(theirs)
    assert found.keys() == expected.keys()
    for name, feature in expected.items():
        assert found[name].type == feature.type, name
        assert found[name].WhichOneof("stats") == feature.WhichOneof("stats"), name
        for figure in ("num_non_missing", "num_missing", "max_num_values", "tot_num_values"):
            both = (getattr(common_of(each), figure) for each in (found[name], feature))
            assert next(both) == next(both), (name, figure)
        counts = [[n for _, n in top_of(each.string_stats)] for each in (found[name], feature)]
        assert counts[0] == counts[1], name
        # TFDV's figures go wrong where there are infinities, or only NaNs.
        if np.isfinite(feature.num_stats.mean + found[name].num_stats.mean):
            ends = [(each.num_stats.min, each.num_stats.max) for each in (found[name], feature)]
            np.testing.assert_allclose(*ends, 1e-4, 1e-4, err_msg=name)


def _asset(path):
    return _records([str(path)]) if path.suffix == ".gz" else path.read_bytes()


def _records(files):
    options = tf.io.TFRecordOptions("GZIP")
    return [r for file in files for r in tf.compat.v1.io.tf_record_iterator(file, options)]


def _at(kind, folder):
    artifact = kind()
    artifact.uri = str(folder)
    return artifact
