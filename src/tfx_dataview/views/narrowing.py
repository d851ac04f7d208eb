"""Makes a decoder's graph parse only the features that some of its outputs need.

TensorFlow prunes the ops that no output needs, but one op parses all features of an Example. So
the graph is copied, and in the copy that op looks for each needless feature under a name that no
record has. Its outputs keep their places, and nothing else has to change.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf

# The inputs that hold feature names, without their "_keys". Outputs start with the same words.
_GROUPS = {
    "ParseExampleV2": ("sparse", "dense", "ragged"),
    "ParseSequenceExampleV2": (
        "context_sparse",
        "context_dense",
        "context_ragged",
        "feature_list_sparse",
        "feature_list_ragged",
    ),
}


def narrowed(
    function: Any, specs: Mapping[str, tf.TypeSpec], names: Iterable[str]
) -> Callable[[tf.Tensor], dict[str, Any]] | None:
    """Return what gives `names` in a graph with less parsing, or None if there is none to save.

    `function` is a concrete function, and `specs` are the types of all its outputs.
    """
    graph = function.graph
    flat = iter(graph.outputs)
    parts = {
        name: [next(flat) for _ in tf.nest.flatten(specs[name], expand_composites=True)]
        for name in sorted(specs)
    }
    wanted = {name: specs[name] for name in sorted(names)}
    outputs = [part for name in wanted for part in parts[name]]
    needed = _needed(outputs, graph.control_outputs)
    changes: dict[str, Any] = {}
    for op in graph.get_operations():
        if any(output.name in needed for output in op.outputs):
            for group in _GROUPS.get(op.type, ()):
                changes |= _without_needless(op, group, needed)
    if not changes:
        return None
    graph_def = graph.as_graph_def(add_shapes=True)

    def decode(records: tf.Tensor) -> dict[str, Any]:
        given = zip(graph.inputs, [records, *function.captured_inputs], strict=True)
        inputs = {placeholder.name: value for placeholder, value in given} | changes
        results = tf.graph_util.import_graph_def(
            graph_def,
            {name: tf.identity(value) for name, value in inputs.items()},
            [output.name for output in outputs],
        )
        return tf.nest.pack_sequence_as(wanted, results, expand_composites=True)

    return decode


def _needed(outputs: list[tf.Tensor], effects: list[tf.Operation]) -> set[str]:
    """Return the names of the tensors that `outputs`, or ops such as assertions, depend on."""
    needed = {output.name for output in outputs}
    pending, seen = [output.op for output in outputs] + list(effects), set()
    while pending:
        op = pending.pop()
        if op.name not in seen:
            seen.add(op.name)
            needed.update(tensor.name for tensor in op.inputs)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return needed


def _without_needless(op: tf.Operation, group: str, needed: set[str]) -> dict[str, Any]:
    """Return new values, by tensor name, for the inputs that describe one group of features."""
    inputs = _by_argument(op, op.op_def.input_arg, op.inputs)
    outputs = _by_argument(op, op.op_def.output_arg, op.outputs)
    (keys,) = inputs[f"{group}_keys"]
    names = tf.get_static_value(keys)
    if names is None or len(keys.consumers()) > 1:
        return {}
    names, changes = names.tolist(), {}
    lists = (tensors for name, tensors in outputs.items() if name.startswith(group))
    for index, tensors in enumerate(zip(*lists, strict=True)):
        if any(tensor.name in needed for tensor in tensors):
            continue
        if group.endswith("dense"):
            default = inputs[f"{group}_defaults"][index]
            shape = tf.TensorShape(op.get_attr(f"{group}_shapes")[index])
            if len(default.consumers()) > 1:
                continue
            if shape.is_fully_defined():  # Without a default, the feature would be required.
                changes[default.name] = tf.zeros(shape, default.dtype).numpy()
        names[index] = f"\0not needed: {group} {index}".encode()
        changes[keys.name] = names
    return changes


def _by_argument(op: tf.Operation, arguments: Any, tensors: Any) -> dict[str, list[tf.Tensor]]:
    """Divide an op's inputs, or its outputs, among its arguments, of which some are lists."""
    rest, result = iter(tensors), {}
    for argument in arguments:
        count = op.get_attr(argument.number_attr) if argument.number_attr else 1
        if argument.type_list_attr:
            count = len(op.get_attr(argument.type_list_attr))
        result[argument.name] = list(itertools.islice(rest, count))
    return result
