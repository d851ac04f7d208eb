"""Bytes to Arrow through a view."""

from __future__ import annotations

import inspect
import os
import tempfile
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfx_dataview.decoders.contract import require_outputs
from tfx_dataview.errors import ArgumentError, DecoderError
from tfx_dataview.files.filesystem import list_files
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.views import store
from tfx_dataview.views.arrow_graph import ArrowGraph
from tfx_dataview.views.manifest import Folder, view_fingerprint
from tfx_dataview.views.tracing import TracedDecoder, eagerly, require_decoder

# What this process has built, by view and columns: a worker unpickles a decoder for every task.
_built: dict[tuple[object, ...], ArrowGraph] = {}
_received: dict[str, TFGraphRecordDecoder] = {}
_building = threading.RLock()


class ViewDecoder:
    """An ArrowDecoder that runs a decoder, or the view saved in a folder.

    `columns` names the outputs to keep; the record index, if there is one, always stays. A pickle
    holds the folder's name, or else the decoder's graph, so it needs none of the user's code.
    """

    empty_is_missing = True

    def __init__(
        self, decoder_or_folder: TFGraphRecordDecoder | Folder, columns: Sequence[str] | None = None
    ) -> None:
        names = [columns] if isinstance(columns, str) else columns
        self._names = None if names is None else tuple(names)
        if self._names == ():
            raise ArgumentError("columns is empty. Name at least one output, or leave it out.")
        self._origin: _Saved | _InMemory
        if isinstance(decoder_or_folder, _Saved | _InMemory):
            self._origin = decoder_or_folder
        elif isinstance(decoder_or_folder, str | os.PathLike):
            self._origin = _Saved(os.fspath(decoder_or_folder))
        else:
            require_decoder(decoder_or_folder)
            self._origin = _InMemory(decoder_or_folder)
        self._whole = decoder_or_folder
        self._origin = self._origin.project(self._names)
        self._graph: ArrowGraph | None = None
        self.record_index_column: str | None = self.graph.index_name

    @property
    def graph(self) -> ArrowGraph:
        """The graph, with its output specs and its Arrow schema."""
        if self._graph is None:
            with _building, eagerly():
                self._graph = self._origin.graph(self._names)
        return self._graph

    @property
    def schema(self) -> pa.Schema:
        """The schema of every batch."""
        fields = self.graph.converter.arrow_schema()
        index = pa.large_list(pa.int64())
        return pa.schema(
            f.with_type(index) if f.name == self.record_index_column else f for f in fields
        )

    def check(self, batch: RawBatch) -> None:
        """Raise DecoderError if the decoder's own `check_records` refuses the sample."""
        store.run_own_check(self._whole, [batch])

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        graph = self.graph
        try:
            return graph(batch.records)
        except DecoderError as error:
            raise DecoderError(f"{batch.path}: {error}") from error

    def decode_record(self, records: tf.Tensor) -> dict[str, Any]:
        """Decode a 1-D string tensor to the tensors of the chosen columns."""
        return self.graph.tensors(records)

    def project(self, names: Sequence[str]) -> ViewDecoder:
        """Return a decoder of only these of its outputs."""
        require_outputs(names, self.graph.specs, "The column")
        return ViewDecoder(self._origin, names)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_graph": None, "_whole": None}


class _Saved:
    def __init__(self, folder: str) -> None:
        self._fingerprint = view_fingerprint(folder)
        self._folder = folder if "://" in folder else os.path.abspath(folder)

    def project(self, names: tuple[str, ...] | None) -> _Saved:
        return self

    def graph(self, names: tuple[str, ...] | None) -> ArrowGraph:
        key = (self._folder, self._fingerprint, names)
        if key not in _built:
            if view_fingerprint(self._folder) != self._fingerprint:
                raise DecoderError(f"The view in {self._folder} was replaced while in use.")
            _built[key] = ArrowGraph(store.load_view(self._folder), names)
        return _built[key]


class _InMemory:
    """A decoder that was never saved. It travels to other processes as a SavedModel's files."""

    def __init__(self, decoder: TFGraphRecordDecoder) -> None:
        self._decoder = decoder
        self._traced: TracedDecoder | None = None
        self._files: dict[str, bytes] = {}
        self._id = uuid.uuid4().hex

    def project(self, names: tuple[str, ...] | None) -> _InMemory:
        # A subclass that decodes in its own way has outputs that an inherited hook does not know.
        classes = (vars(kind) for kind in type(self._decoder).__mro__)
        owner = next((members for members in classes if "decode_record" in members), None)
        if names is None or owner is None or not inspect.isfunction(owner.get("project")):
            return self
        return _InMemory(self._decoder.project(list(names)))

    def graph(self, names: tuple[str, ...] | None) -> ArrowGraph:
        if self._decoder is not None:
            self._traced = self._traced or TracedDecoder(self._decoder)
            return ArrowGraph(self._traced, names)
        if self._id not in _received:
            folder = store.scratch_folder()
            for name, content in self._files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            _received[self._id] = store.read_decoder(str(folder))
        if (self._id, names) not in _built:
            _built[self._id, names] = ArrowGraph(_received[self._id], names)
        return _built[self._id, names]

    def __getstate__(self) -> dict[str, Any]:
        if not self._files:
            assert self._traced is not None
            with tempfile.TemporaryDirectory() as scratch, eagerly():
                store.write_decoder(self._traced, Path(scratch))
                names = list_files(scratch)
                self._files = {name: Path(scratch, name).read_bytes() for name in names}
        return self.__dict__ | {"_decoder": None, "_traced": None}
