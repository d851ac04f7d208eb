"""A digest of what a saved decoder does, blind to the names that TensorFlow makes up.

Function, node and table names hold counters and random ids that differ from one save to the
next, so here each stands for its position or for the digest of what it names.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf import saved_model_pb2

from tfx_dataview.files.filesystem import list_files
from tfx_dataview.views.manifest import GRAPH_FILE, hash_files


def fingerprint(folder: Path) -> str:
    """Return the digest of the graph, constants, variables and assets saved in `folder`."""
    meta_graph = saved_model_pb2.SavedModel.FromString(
        (folder / GRAPH_FILE).read_bytes()
    ).meta_graphs[0]
    graph = _Graph(meta_graph)
    files = [name for name in list_files(folder) if name.startswith(("assets/", "variables/"))]
    return _digest(
        [graph.describe_object(node) for node in meta_graph.object_graph_def.nodes],
        [asset.filename for asset in meta_graph.asset_file_def],
        hash_files(folder, files),
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _message_digest(message: Any) -> str:
    return hashlib.sha256(message.SerializeToString(deterministic=True)).hexdigest()


class _Graph:
    def __init__(self, meta_graph: Any) -> None:
        self._functions = {f.signature.name: f for f in meta_graph.graph_def.library.function}
        self._nodes = {node.name: node for node in meta_graph.graph_def.node}
        self._concrete = meta_graph.object_graph_def.concrete_functions
        self._digests: dict[str, str] = {}

    def describe_object(self, saved: Any) -> object:
        kind = saved.WhichOneof("kind")
        content: object
        if kind == "bare_concrete_function":
            content = self._concrete_function(saved.bare_concrete_function.concrete_function_name)
        elif kind == "function":
            content = [self._concrete_function(name) for name in saved.function.concrete_functions]
        elif kind == "constant":
            content = self._attributes(self._nodes[saved.constant.operation].attr)
        elif kind == "captured_tensor":
            content = None
        else:
            content = _message_digest(getattr(saved, kind)) if kind else None
        return kind, [(child.local_name, child.node_id) for child in saved.children], content

    def _concrete_function(self, name: str) -> object:
        saved = self._concrete[name]
        outputs = _message_digest(saved.output_signature)
        return self._function(name), list(saved.bound_inputs), outputs

    def _function(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = name  # Stands in if it calls itself, or is not in the library.
            if name in self._functions:
                self._digests[name] = self._body(self._functions[name])
        return self._digests[name]

    def _body(self, function: Any) -> str:
        signature = function.signature
        named = [*signature.input_arg, *function.node_def]
        positions = {item.name: position for position, item in enumerate(named)}

        def edges(references: Iterable[str]) -> object:
            data, control = [], []
            for reference in references:
                source, _, output = reference.partition(":")
                if source.startswith("^"):
                    control.append(positions[source[1:]])
                else:
                    data.append((positions[source], output))
            return data, sorted(control)

        return _digest(
            [argument.type for argument in signature.input_arg],
            [
                (
                    self._function(node.op),
                    edges(node.input),
                    self._attributes(node.attr),
                )
                for node in function.node_def
            ],
            edges(function.ret[output.name] for output in signature.output_arg),
            edges(f"^{name}" for name in function.control_ret.values()),
        )

    def _attributes(self, attributes: Any) -> object:
        described: list[object] = []
        for key, value in sorted(attributes.items()):
            # Hints start with "_"; the other two hold a table's random id and the thread counts.
            if key.startswith("_") or key in ("shared_name", "config_proto"):
                continue
            called = [value.func] if value.HasField("func") else value.list.func
            described += [key, [self._function(f.name) for f in called] or _message_digest(value)]
        return described
