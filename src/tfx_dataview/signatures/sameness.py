"""Recognises a SavedModel that was trained and saved again, and came out the same.

Its files differ all the same, since TensorFlow puts counters and temporary paths into names.
"""

from __future__ import annotations

import functools
import graphlib
import hashlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfx_dataview.files.filesystem import list_files, read_file
from tfx_dataview.serving.model_files import file_digest

# The attributes of a node, and the entry of a checkpoint, that hold only names.
_NAMES = {"shared_name", "debug_name", "_class", "_gradient_op_type"}
_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def computation_of(folder: str) -> str | None:
    """Return a digest of what the signatures compute, with which weights and assets.

    It is None for a model that this cannot take apart. Only its files then tell.
    """
    names = list_files(folder)
    if "saved_model.pb" not in names:
        return None
    try:
        graphs = SavedModel.FromString(
            read_file(os.path.join(folder, "saved_model.pb"))
        ).meta_graphs
        signatures = list(map(_signatures, graphs))
        weights = _weights(folder) if "variables/variables.index" in names else []
    except (DecodeError, KeyError, ValueError, tf.errors.OpError):
        return None
    assets = [(name, file_digest(folder, name)) for name in names if name.startswith("assets/")]
    return _digest(signatures, weights, assets) if any(signatures) else None


def _signatures(graph: Any) -> list[Any]:
    library = {each.signature.name: each for each in graph.graph_def.library.function}

    @functools.cache
    def of_function(name: str) -> str:
        body, head = library[name], library[name].signature
        given = {argument.name: str(place) for place, argument in enumerate(head.input_arg)}
        nodes = _nodes(body.node_def, given, of_function)
        results = [_tensor(body.ret[result.name], nodes) for result in head.output_arg]
        return _digest(sorted(nodes.values()), results)

    nodes = _nodes(graph.graph_def.node, {}, of_function)
    return sorted(
        (name, side, key, _tensor(tensor.name, nodes))
        for name, signature in graph.signature_def.items()
        for side, tensors in enumerate([signature.inputs, signature.outputs])
        for key, tensor in tensors.items()
    )


def _nodes(
    nodes: Sequence[Any], given: dict[str, str], of_function: Callable[[str], str]
) -> dict[str, str]:
    """Return a digest of each node and all that it is computed from, by the node's name."""
    by_name, digests = {node.name: node for node in nodes}, dict(given)
    needs = {
        node.name: [each.lstrip("^").partition(":")[0] for each in node.input] for node in nodes
    }
    for name in graphlib.TopologicalSorter(needs).static_order():
        if node := by_name.get(name):
            attributes = sorted(
                (key, _attribute(value, of_function))
                for key, value in node.attr.items()
                if key not in _NAMES
            )
            values = [_tensor(each, digests) for each in node.input if each[0] != "^"]
            waits = sorted(digests[each[1:]] for each in node.input if each[0] == "^")
            digests[name] = _digest(node.op, attributes, values, waits)
    return digests


def _attribute(value: Any, of_function: Callable[[str], str]) -> list[str]:
    called = [value.func] if value.HasField("func") else value.list.func
    return [of_function(each.name) for each in called] or [
        hashlib.sha256(value.SerializeToString(deterministic=True)).hexdigest()
    ]


def _tensor(reference: str, digests: dict[str, str]) -> str:
    node, _, output = reference.partition(":")
    return f"{digests[node]}:{output}"


def _weights(folder: str) -> list[tuple[str, str]]:
    reader, found = tf.train.load_checkpoint(os.path.join(folder, "variables/variables")), []
    for name in sorted(reader.get_variable_to_shape_map().keys() - {_OBJECT_GRAPH}):
        values = np.asarray(reader.get_tensor(name))
        data = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
        found.append((name, hashlib.sha256(data).hexdigest()))
    return found


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
