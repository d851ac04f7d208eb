"""Traces the user's `preprocessing_fn` as TFT does, and writes TFT's `transform_graph` from that.

TFT puts a stand-in in the graph for each result of an analyzer that it does not know yet. A trace
with all of them known is the finished graph.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_transform import analyzer_nodes, annotators, impl_helper, schema_inference, tf_utils
from tensorflow_transform.graph_context import TFGraphContext
from tensorflow_transform.saved import saved_transform_io_v2
from tensorflow_transform.tf_metadata import metadata_io

from tfx_dataview.files.filesystem import remove, write_atomically
from tfx_dataview.transform.accepted import Call, calls_of
from tfx_dataview.transform.analyzer import LeftToTFT
from tfx_dataview.transform.subgraphs import Subgraphs

_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """The user's function, the types of its inputs, and a folder for temporary files."""

    function: Callable[[Any], Any]
    specs: Mapping[str, tf.TypeSpec]
    folder: str


class Trace:
    """One trace, given the `known` results of analyzers. One that `is_final` can be written."""

    def __init__(
        self, preprocessing: Preprocessing, known: Mapping[str, tf.Tensor], *, is_final: bool
    ) -> None:
        self._preprocessing, self._known = preprocessing, dict(known)
        self.folder = preprocessing.folder
        function = getattr(preprocessing.function, "func", preprocessing.function)
        self.user_module = getattr(function, "__module__", None) or __name__
        self.outputs: Any = None

        def noting_outputs(inputs: Any) -> Any:
            self.outputs = preprocessing.function(inputs)
            # TFT copies the graph behind whatever is returned, which only saving needs.
            return self.outputs if is_final else tf.constant(0)

        context = self._context()
        self.module = context.module_to_export
        traced = impl_helper.get_traced_transform_fn(noting_outputs, preprocessing.specs, context)
        self._function = saved_transform_io_v2.trace_and_update_module(
            self.module, traced, "transform_fn", strip_control_dependencies=not is_final
        )
        if not is_final:
            self.module.captured_variables = self._function.variables  # A worker may need them.
        self.graph = Subgraphs(self._function)
        # Those whose results are not known yet.
        self.calls = calls_of(self._collection(analyzer_nodes.TENSOR_REPLACEMENTS))
        self._stand_ins = {sink.tensor.op.name for call in self.calls for sink in call.sinks}
        self.assets: dict[str, str] = annotators.get_asset_annotations(self._function.graph)

    def check(self) -> None:
        """Raise LeftToTFT if we cannot run the graph, or if TFT has an error to raise for it."""
        kinds = tf.Tensor, tf.SparseTensor, tf.RaggedTensor
        outputs = self.outputs.values() if isinstance(self.outputs, dict) else ()
        if not outputs or not all(isinstance(each, kinds) for each in outputs):
            raise LeftToTFT("a preprocessing_fn that does not return a dict of tensors")
        if not all(map(tf.is_symbolic_tensor, self.flat_outputs())):
            raise LeftToTFT("an output that is a constant")
        if self._collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES):
            raise LeftToTFT("trainable variables")
        definition = self.graph.definition
        bodies = [definition.node, *(each.node_def for each in definition.library.function)]
        if any(node.op in _PYTHON_OPS for body in bodies for node in body):
            raise LeftToTFT("a Python function in the graph")
        for call in self.calls:
            if any(each.graph is not self._function.graph for each in call.tensors):
                raise LeftToTFT(f"the analyzer {call.name}, which is inside another function")
            if not self._sources(call):
                raise LeftToTFT(f"the analyzer {call.name}, which depends on no input")

    def flat_outputs(self) -> list[tf.Tensor]:
        """Return the parts of the outputs, in the order of their names."""
        return tf.nest.flatten(dict(self.outputs), expand_composites=True)

    def is_ready(self, *edges: str) -> bool:
        """Tell whether these tensors or ops can run with the results that are known."""
        return self.graph.upstream(edges).isdisjoint(self._stand_ins)

    def ready_calls(self) -> list[Call]:
        """Return the calls of the next phase."""
        return [c for c in self.calls if self.is_ready(*(each.name for each in c.tensors))]

    def columns(self) -> list[str]:
        """Return the inputs that any analyzer or output needs."""
        tensors = [*self.flat_outputs(), *(each for call in self.calls for each in call.tensors)]
        names = [*(tensor.name for tensor in tensors), *self.graph.effects]
        return self.graph.sources(self.graph.upstream(names))

    def wiring(self) -> dict[str, list[str]]:
        """Return the inputs behind each stand-in. Results go by name, so traces must agree."""
        return {
            sink.tensor.name: sources
            for call in calls_of(self._collection(analyzer_nodes.ALL_REPLACEMENTS))
            for sources in [self._sources(call)]
            for sink in call.sinks
        }

    def plain_schema(self) -> Schema:
        """Return the schema of the outputs, without what analyzers add, such as ranges."""
        if self._shares_values():
            return self._traced_schema(is_full=False)
        return schema_inference.infer_feature_schema(self.outputs, self._function.graph)

    def write(self, folder: str, save_options: Any) -> Schema:
        """Write the finished graph, its assets and its schema. Return the schema."""
        paths, schema = tft.TFTransformOutput, self._full_schema()
        graph = os.path.join(folder, paths.TRANSFORM_FN_DIR)
        remove(graph)  # An earlier try may have left one.
        tf.saved_model.save(self.module, graph, options=save_options)
        metadata = os.path.join(folder, paths.TRANSFORMED_METADATA_DIR)
        metadata_io.write_metadata(tft.DatasetMetadata(schema), metadata)
        if self.assets:
            path = os.path.join(metadata, paths.ASSET_MAP)
            write_atomically(path, json.dumps(self.assets).encode())
        return schema

    def _full_schema(self) -> Schema:
        if not self._shares_values():
            with contextlib.suppress(_NotOnlyRanges):
                graph, session = self._function.graph, _Ranges(self.graph)
                return schema_inference.infer_feature_schema(self.outputs, graph, session)
        return self._traced_schema(is_full=True)

    def _traced_schema(self, *, is_full: bool) -> Schema:
        """TFT always traces once more for a schema. Most can be read off the graph that we have."""
        metadata = schema_inference.get_traced_metadata_fn(
            self._preprocessing.function, self.graph.inputs, self._context(), is_full
        )
        return schema_inference.infer_feature_schema_v2(self.outputs, metadata, is_full)

    def _shares_values(self) -> bool:
        """Where two outputs are one tensor, TFT gives its range to only one of them."""
        return len({tf_utils.get_values(x).name for x in self.outputs.values()}) < len(self.outputs)

    def _context(self) -> TFGraphContext:
        return TFGraphContext(tf.Module(), self.folder, self._known)

    def _collection(self, name: str) -> list[Any]:
        return self._function.graph.get_collection(name)

    def _sources(self, call: Call) -> list[str]:
        names = (tensor.name for tensor in call.tensors)
        return self.graph.sources(self.graph.upstream(names, control=False))


class _NotOnlyRanges(Exception):
    pass


class _Ranges:
    """Stands for the session in which TFT evaluates the ranges of outputs, and any annotations."""

    def __init__(self, graph: Subgraphs) -> None:
        self._graph = graph

    def run(self, fetches: Any) -> Any:
        if isinstance(fetches, dict | list) and not fetches:
            return fetches
        if not isinstance(fetches, dict):
            raise _NotOnlyRanges
        ends = [end for pair in fetches.values() for end in pair]
        if not all(map(tf.is_symbolic_tensor, ends)):
            raise _NotOnlyRanges
        function, feeds = self._graph.extract(ends, [])
        if feeds:
            raise _NotOnlyRanges
        values = (each.numpy() for each in function())
        return {output: (next(values), next(values)) for output in fetches}
