"""What the ops of a traced function depend on, and copies of its parts that can run alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_transform import tf2_utils

# One tensor of an input: its name, and which of a sparse or ragged tensor's parts it is.
Feed = tuple[str, int]

# TensorFlow makes a function run these, as it does assertions, though they only read.
TABLE_READS = ("LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2")


def op_of(edge: str) -> str:
    """Return the name of the op that a tensor, or a control edge, comes from."""
    return edge.lstrip("^").partition(":")[0]


class Subgraphs:
    """The graph of a concrete function that takes one dict of tensors."""

    def __init__(self, function: Any) -> None:
        graph = function.graph
        self.definition = graph.as_graph_def()
        self.nodes = {node.name: node for node in self.definition.node}
        self.inputs = tf2_utils.get_structured_inputs_from_func_graph(graph)
        self.feeds: dict[str, Feed] = {
            part.op.name: (name, place)
            for name, tensor in self.inputs.items()
            for place, part in enumerate(tf.nest.flatten(tensor, expand_composites=True))
        }
        self._specs = {each.op.name: tf.TensorSpec(each.shape, each.dtype) for each in graph.inputs}
        outside = zip(graph.inputs[len(self.feeds) :], function.captured_inputs, strict=True)
        self.captures = {inner.op.name: outer for inner, outer in outside}
        # Assertions and the like: no output needs them, but they have to run.
        self.effects = [op.name for op in graph.control_outputs if op.type not in TABLE_READS]

    def upstream(self, edges: Iterable[str], *, control: bool = True) -> set[str]:
        """Return the ops of these tensors, and all that have to run before them."""
        found: set[str] = set()
        pending = list(edges)
        while pending:
            if (name := op_of(pending.pop())) not in found:
                found.add(name)
                pending += (each for each in self.nodes[name].input if control or each[0] != "^")
        return found

    def sources(self, ops: set[str]) -> list[str]:
        """Return the inputs that are among these ops."""
        return sorted({self.feeds[name][0] for name in ops if name in self.feeds})

    def flattened_input(self, tensor: tf.Tensor) -> str | None:
        """Return the input, if `tensor` is only its strings in one dimension."""
        if tensor.dtype != tf.string or tensor.shape.rank != 1:
            return None
        op = tensor.op
        while not op.control_inputs and (op.type == "Identity" or _flattens(op)):
            op = op.inputs[0].op
        return self.feeds[op.name][0] if op.name in self.feeds else None

    def extract(
        self, fetches: Sequence[tf.Tensor], effects: Sequence[str]
    ) -> tuple[Any, list[Feed]]:
        """Return a function that gives `fetches` and runs `effects`, and what it takes."""
        names = [tensor.name for tensor in fetches]
        needed = self.upstream([*names, *effects])
        fed = [name for name in self.feeds if name in needed]
        captured = {name: value for name, value in self.captures.items() if name in needed}
        part = tf.compat.v1.GraphDef(
            node=[node for name, node in self.nodes.items() if name in needed],
            library=self.definition.library,
            versions=self.definition.versions,
        )
        for node in part.node:
            node.attr.pop("_class", None)  # It names ops to share a device with, which may be gone.

        def run(*values: tf.Tensor) -> list[tf.Tensor]:
            given = dict(zip(fed, values, strict=True))
            given |= {name: tf.identity(value) for name, value in captured.items()}
            inputs = {f"{name}:0": value for name, value in given.items()}
            found = tf.graph_util.import_graph_def(part, inputs, [*names, *effects])
            with tf.control_dependencies(found[len(names) :]):
                return [tf.identity(tensor) for tensor in found[: len(names)]]

        specs = [self._specs[name] for name in fed]
        function = tf.function(run, input_signature=specs, autograph=False)
        return function.get_concrete_function(), [self.feeds[name] for name in fed]


def _flattens(op: tf.Operation) -> bool:
    return op.type == "Reshape" and np.array_equal(tf.get_static_value(op.inputs[1]), [-1])
