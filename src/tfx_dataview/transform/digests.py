"""Digests of what a tensor is computed from, by which the cache knows an analyzer.

TFT's own keys leave out the kind of each op and the contents of tables, so to them x + 2 is x * 2.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from tfx_dataview.transform.subgraphs import TABLE_READS, op_of
from tfx_dataview.transform.traces import Trace

# Of the ops that have state, or read files: those whose results the graph and its tables decide.
_REPEATABLE = {
    *("Assert", "PrintV2", "If", "While", "Case", "StatefulPartitionedCall"),
    *("LookupTableImportV2", *TABLE_READS),
}
_READS_FILES = {"ReadFile", "MatchingFiles"}


class Digests:
    """Of one trace. `inputs` says how each input is made from a record."""

    def __init__(self, trace: Trace, inputs: Mapping[str, str]) -> None:
        self._graph, self._inputs = trace.graph, inputs
        self._functions = {f.signature.name: f for f in self._graph.definition.library.function}
        self._tables = {
            id(each.resource_handle): each
            for each in trace.module.resources
            if isinstance(each, tf.lookup.StaticHashTable)
        }
        self._known: dict[str, str] = {}
        # What some digest so far depends on and cannot see, such as a variable.
        self.unseen: str | None = None

    def of(self, tensors: Iterable[tf.Tensor], recipe: str = "") -> str:
        """Return a digest of these tensors. The names of ops play no part."""
        edges = [tensor.name for tensor in tensors]
        pending = [op_of(edge) for edge in edges]
        while pending:
            node = self._graph.nodes[pending[-1]]
            if unknown := [op_of(each) for each in node.input if op_of(each) not in self._known]:
                pending += unknown
            elif (name := pending.pop()) not in self._known:
                self._known[name] = _digest(self._own(node), self._edges(node.input))
        return _digest(recipe, self._edges(edges))

    def _edges(self, edges: Iterable[str]) -> list[Any]:
        ports = [(self._known[op_of(e)], e.partition(":")[2] or "0") for e in edges if e[0] != "^"]
        return [ports, sorted(self._known[op_of(edge)] for edge in edges if edge[0] == "^")]

    def _own(self, node: Any) -> Any:
        if feed := self._graph.feeds.get(node.name):
            return feed, self._inputs[feed[0]]
        if node.name in self._graph.captures:
            return self._captured(self._graph.captures[node.name])
        return self._op(node)

    def _op(self, node: Any) -> Any:
        if node.op in self._functions:
            return self._function(node.op)
        if node.op in _READS_FILES or (_is_stateful(node.op) and node.op not in _REPEATABLE):
            self.unseen = f"the op {node.op}"
        names = sorted(name for name in node.attr if not name.startswith("_"))
        return node.op, [(name, self._attribute(node.attr[name])) for name in names]

    def _attribute(self, value: Any) -> Any:
        # The name of a function ends in a serial number.
        functions = [value.func] if value.HasField("func") else value.list.func
        return [self._function(f.name) for f in functions] or value.SerializeToString()

    def _function(self, name: str) -> str:
        function = self._functions[name]
        named = [*function.signature.input_arg, *function.node_def]
        places = {each.name: number for number, each in enumerate(named)}

        def numbered(edges: Iterable[str]) -> list[tuple[int, str]]:
            return [(places[op_of(edge)], edge.partition(":")[2]) for edge in edges]

        body = []
        for node in function.node_def:
            data = numbered(edge for edge in node.input if edge[0] != "^")
            body.append((self._op(node), data, sorted(numbered(node.input[len(data) :]))))
        return _digest(body, numbered(function.ret[x.name] for x in function.signature.output_arg))

    def _captured(self, value: tf.Tensor) -> Any:
        if value.dtype not in (tf.resource, tf.variant):
            return _serialized(value)
        table = self._tables.get(id(value))
        if table is None:
            self.unseen = "a variable or another resource"
            return None
        try:
            keys, values = (each.numpy() for each in table.export())
        except tf.errors.AbortedError:
            return None  # The graph itself fills it.
        order = keys.argsort()
        return _serialized(keys[order]), _serialized(values[order])


@functools.cache
def _is_stateful(op: str) -> bool:
    return tf.Graph().op_def_for_type(op).is_stateful


def _serialized(value: Any) -> str:
    return hashlib.sha256(tf.io.serialize_tensor(value).numpy()).hexdigest()


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
