"""Bytes to Arrow through a view: in the kernel if the view has a plan, and else in its graph."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import pyarrow as pa

from tfx_dataview.errors import ArgumentError, DecoderError, needing_tfx, require_outputs
from tfx_dataview.files.names import identity
from tfx_dataview.protos.flat import FlatDecoder
from tfx_dataview.protos.guard import Guard
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.plan import Plan
from tfx_dataview.protos.table import budget_of, refuse_as_too_large
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.views.manifest import Folder, read_plan, view_fingerprint
from tfx_dataview.views.own_check import run_own_check

if TYPE_CHECKING:
    import tensorflow as tf
    from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

    from tfx_dataview.views.arrow_graph import ArrowGraph

Names = tuple[str, ...] | None

_PROBE_RECORDS = 16

# What this process has built, by view and columns: a worker unpickles a decoder for every task.
_built: dict[tuple[object, ...], ArrowGraph] = {}
_building = threading.RLock()
_log = logging.getLogger(__name__)


@runtime_checkable
class _Origin(Protocol):
    """Where a view's graph comes from. Only `graph` may need TensorFlow."""

    @property
    def plan(self) -> Plan | None: ...

    def project(self, names: Names) -> _Origin: ...

    def graph(self, names: Names) -> ArrowGraph: ...


class ViewDecoder(ArrowDecoder):
    """Runs a decoder, a plan, or the view saved in a folder.

    `columns` names the outputs to keep; the record index, if there is one, always stays. A pickle
    holds the folder's name, the plan or the graph, so it needs none of the user's code.
    """

    empty_is_missing = True

    def __init__(
        self,
        decoder_or_folder: TFGraphRecordDecoder | Plan | Folder,
        columns: Sequence[str] | None = None,
    ) -> None:
        names = [columns] if isinstance(columns, str) else columns
        self._names = None if names is None else tuple(names)
        if self._names == ():
            raise ArgumentError("columns is empty. Name at least one output, or leave it out.")
        origin = _origin_of(decoder_or_folder)
        self._checker = origin.plan if isinstance(origin, _Saved) else decoder_or_folder
        self._origin = origin.project(self._names)
        self._graph: ArrowGraph | None = None
        self.kernel: FlatDecoder | None = None
        if plan := origin.plan:
            self.record_index_column = plan.index_name
            require_outputs(names or (), plan.names, "The column")
            self.kernel = FlatDecoder(plan if names is None else plan.project(names), names)
        else:
            self.record_index_column = self.graph.index_name
        _log.debug("Decoding to Arrow in the %s.", "kernel" if plan else "view's graph")

    @property
    def graph(self) -> ArrowGraph:
        """The graph, with its output specs and its Arrow schema."""
        if self._graph is None:
            with needing_tfx("A decoder that runs as a graph"):
                from tfx_dataview.views.tracing import eagerly

            with _building, eagerly():
                self._graph = self._origin.graph(self._names)
        return self._graph

    @property
    def schema(self) -> pa.Schema:
        """The schema of every batch."""
        if self.kernel:
            return self.kernel.schema
        fields = self.graph.converter.arrow_schema()
        index = pa.large_list(pa.int64())
        return pa.schema(
            f.with_type(index) if f.name == self.record_index_column else f for f in fields
        )

    @property
    def types(self) -> MessageTypes | None:
        return self.kernel.types if self.kernel else None

    @property
    def paths(self) -> list[Steps]:
        """The paths that it decodes. A graph does not say."""
        return self.kernel.paths if self.kernel else []

    def guard(self) -> Guard | None:
        return Guard(self.kernel.types, self.paths) if self.kernel else None

    def as_view(self) -> ViewDecoder:
        return self

    def check(self, batch: RawBatch) -> None:
        """Raise DecoderError if the decoder's `check_records`, or its plan, refuses the sample."""
        run_own_check(self._checker, [batch])

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        if self.kernel:
            return self.kernel(batch)
        graph = self.graph
        try:
            if self.record_index_column and len(batch) > 8 * _PROBE_RECORDS:
                # Only running a graph shows how far its rows repeat the rest of a record.
                record_bytes = graph(batch.records[:_PROBE_RECORDS]).nbytes / _PROBE_RECORDS
                if record_bytes * len(batch) > budget_of(batch):
                    refuse_as_too_large(batch, record_bytes)
            return graph(batch.records)
        except DecoderError as error:
            raise DecoderError(f"{batch.path}: {error}") from error

    def decode_record(self, records: tf.Tensor) -> dict[str, Any]:
        """Decode a 1-D string tensor to the tensors of the chosen columns."""
        return self.graph.tensors(records)

    def project(self, names: Sequence[str]) -> ViewDecoder:
        """Return a decoder of only these of its outputs."""
        require_outputs(names, self.schema.names if self.kernel else self.graph.specs, "The column")
        return ViewDecoder(self._origin, names)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_graph": None, "_checker": None}


def _origin_of(view: _Origin | Plan | TFGraphRecordDecoder | Folder) -> _Origin:
    if isinstance(view, _Origin):
        return view
    if isinstance(view, Plan):
        return _Planned(view)
    if isinstance(view, str | os.PathLike):
        return _Saved(os.fspath(view))
    from tfx_dataview.decoders.proto.proto_decoder import plan_of
    from tfx_dataview.views.in_memory import Unsaved
    from tfx_dataview.views.tracing import require_decoder

    require_decoder(view)
    return _Planned(plan) if (plan := plan_of(view)) else Unsaved(view)


class _Saved:
    def __init__(self, folder: str) -> None:
        self._fingerprint = view_fingerprint(folder)
        self._folder = identity(folder)
        self.plan = read_plan(folder)

    def project(self, names: Names) -> _Saved:
        return self

    def graph(self, names: Names) -> ArrowGraph:
        from tfx_dataview.views.arrow_graph import ArrowGraph
        from tfx_dataview.views.store import load_view

        key = (self._folder, self._fingerprint, names)
        if key not in _built:
            if view_fingerprint(self._folder) != self._fingerprint:
                raise DecoderError(f"The view in {self._folder} was replaced while in use.")
            _built[key] = ArrowGraph(load_view(self._folder), names)
        return _built[key]


class _Planned:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def project(self, names: Names) -> _Planned:
        return self

    def graph(self, names: Names) -> ArrowGraph:
        from tfx_dataview.decoders.proto.proto_decoder import decoder_of
        from tfx_dataview.views.arrow_graph import ArrowGraph
        from tfx_dataview.views.tracing import TracedDecoder

        plan = self.plan if names is None else self.plan.project(names)
        return ArrowGraph(TracedDecoder(decoder_of(plan)), names)
