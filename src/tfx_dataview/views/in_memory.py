"""The graph of a decoder that was never saved."""

from __future__ import annotations

import inspect
import tempfile
import uuid
from pathlib import Path
from typing import Any

from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfx_dataview.files.filesystem import list_files
from tfx_dataview.views import store
from tfx_dataview.views.arrow_graph import ArrowGraph
from tfx_dataview.views.tracing import TracedDecoder, eagerly

# What this process has been sent, and built of it: a worker unpickles a decoder for every task.
_received: dict[str, TFGraphRecordDecoder] = {}
_built: dict[tuple[object, ...], ArrowGraph] = {}


class Unsaved:
    """It travels to other processes as a SavedModel's files."""

    plan = None

    def __init__(self, decoder: TFGraphRecordDecoder) -> None:
        self._decoder = decoder
        self._traced: TracedDecoder | None = None
        self._files: dict[str, bytes] = {}
        self._id = uuid.uuid4().hex

    def project(self, names: tuple[str, ...] | None) -> Unsaved:
        # A subclass that decodes in its own way has outputs that an inherited hook does not know.
        classes = (vars(kind) for kind in type(self._decoder).__mro__)
        owner = next((members for members in classes if "decode_record" in members), None)
        if names is None or owner is None or not inspect.isfunction(owner.get("project")):
            return self
        return Unsaved(self._decoder.project(list(names)))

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
