"""Runs real TFX pipelines in a folder, and reads their results back from ML Metadata."""

import json
from pathlib import Path

import tensorflow as tf
import tensorflow_data_validation as tfdv
import tensorflow_transform as tft
from ml_metadata import MetadataStore
from ml_metadata.proto import Event, Execution
from tfx import v1 as tfx
from tfx.dsl.compiler import compiler
from tfx.orchestration.portable import runtime_parameter_utils
from tfx.types import artifact_utils, standard_artifacts

from tfx_dataview.demo.pipeline import BEAM_ARGS


class Workspace:
    """One pipeline's root and metadata, over any number of runs."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.root = str(self.folder / "root")
        self.metadata = tfx.orchestration.metadata.sqlite_metadata_connection_config(
            str(self.folder / "metadata.sqlite")
        )

    def pipeline(self, components, cache=False):
        return tfx.dsl.Pipeline(
            "test",
            self.root,
            self.metadata,
            list(components),
            enable_cache=cache,
            beam_pipeline_args=list(BEAM_ARGS),
        )

    def run(self, *components, cache=False):
        tfx.orchestration.LocalDagRunner().run(self.pipeline(components, cache))
        return self

    def compile(self, *components, cache=False):
        """Do what a runner does on the author's machine."""
        for component in components:
            if hasattr(component, "_resolve_pip_dependencies"):
                component._resolve_pip_dependencies(self.root)
        return compiler.Compiler().compile(self.pipeline(components, cache))

    def run_compiled(self, compiled, **parameters):
        bound = type(compiled).FromString(compiled.SerializeToString())
        runtime_parameter_utils.substitute_runtime_parameter(bound, parameters)
        tfx.orchestration.LocalDagRunner().run_with_ir(bound)
        return self

    def executions(self, node):
        store = MetadataStore(self.metadata)
        context = store.get_context_by_type_and_name("node", f"test.{getattr(node, 'id', node)}")
        return sorted(store.get_executions_by_context(context.id), key=lambda e: e.id)

    def states(self, node):
        return [Execution.State.Name(e.last_known_state) for e in self.executions(node)]

    def output(self, node, key):
        """The artifact that the node's last execution published."""
        store = MetadataStore(self.metadata)
        (event,) = (
            event
            for event in store.get_events_by_execution_ids([self.executions(node)[-1].id])
            if event.type == Event.OUTPUT and event.path.steps[0].key == key
        )
        (artifact,) = store.get_artifacts_by_id([event.artifact_id])
        (kind,) = store.get_artifact_types_by_id([artifact.type_id])
        return artifact_utils.deserialize_artifact(kind, artifact)

    def resolved(self, node, key):
        """The artifacts that a Resolver's last execution chose, in the order of their spans."""
        return resolved(self.metadata, f"test.{node}", key)

    def statistics(self, node, split="train"):
        """One split's statistics, as TFDV loads them."""
        uri = self.output(node, "statistics").uri
        return tfdv.load_stats_binary(f"{uri}/Split-{split}/FeatureStats.pb").datasets[0]

    def transformed(self, node, **inputs):
        """Apply a Transform's graph to tensors."""
        graph = tft.TFTransformOutput(self.output(node, "transform_graph").uri)
        return graph.transform_features_layer()(inputs)

    def model(self, node):
        return tf.saved_model.load(f"{self.output(node, 'model').uri}/Format-Serving")


def resolved(metadata, context_name, key):
    store = MetadataStore(metadata)
    context = store.get_context_by_type_and_name("node", context_name)
    last = max(execution.id for execution in store.get_executions_by_context(context.id))
    events = store.get_events_by_execution_ids([last])
    chosen = [e for e in events if e.type == Event.INTERNAL_OUTPUT and e.path.steps[0].key == key]
    artifacts = store.get_artifacts_by_id([event.artifact_id for event in chosen])
    (kind,) = store.get_artifact_types_by_id([artifacts[0].type_id])
    return sorted(artifact_utils.deserialize_artifacts(kind, artifacts), key=lambda a: a.span)


def imported(folder, payload_format="FORMAT_PROTO", **properties):
    """An Importer of the Examples in the `Split-*` folders of `folder`. Its output is `result`."""
    splits = sorted(path.name.removeprefix("Split-") for path in Path(folder).glob("Split-*"))
    return tfx.dsl.Importer(
        str(folder),
        standard_artifacts.Examples,
        properties={"split_names": json.dumps(splits), **properties},
        custom_properties={"payload_format": payload_format},
    ).with_id("Records")


def features(statistics):
    """A data set's features by path, with steps joined by a slash."""
    return {"/".join(feature.path.step): feature for feature in statistics.features}


def records_in(pattern):
    files = sorted(tf.io.gfile.glob(str(pattern)))
    compression = "GZIP" if files[0].endswith(".gz") else ""
    return list(tf.data.TFRecordDataset(files, compression).as_numpy_iterator())
