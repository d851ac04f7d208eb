"""Saves a decoder as a view, after checking it, and loads views."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf
from tfx_bsl.coders import tf_graph_record_decoder
from tfx_bsl.coders.tf_graph_record_decoder import LoadedDecoder, TFGraphRecordDecoder

from tfx_dataview.errors import DecoderError
from tfx_dataview.files.names import identity
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.views import manifest as manifests
from tfx_dataview.views.arrow_graph import ArrowGraph
from tfx_dataview.views.check_graph import check_self_contained, check_sparse_shapes, check_specs
from tfx_dataview.views.check_runs import check_runs
from tfx_dataview.views.fingerprint import fingerprint
from tfx_dataview.views.manifest import Folder, Manifest, OutputSpec
from tfx_dataview.views.own_check import run_own_check
from tfx_dataview.views.publish import copy_view, publish
from tfx_dataview.views.tracing import TracedDecoder, eagerly

_loaded: dict[tuple[str, str], LoadedDecoder] = {}
_loading = threading.Lock()


def save_view(
    decoder: TFGraphRecordDecoder, folder: Folder, sample: Sequence[RawBatch] = ()
) -> Manifest:
    """Check `decoder`, on the records of `sample` if any, and save it in `folder`.

    `folder` is a path or URL that is absent or empty. If anything fails, it is left as it was.
    """
    from tfx_dataview.decoders.proto.proto_decoder import (
        plan_of,  # Not for each parse of a DAG file.
    )

    with tempfile.TemporaryDirectory() as scratch, eagerly():
        staged = Path(scratch)
        traced = TracedDecoder(decoder)
        specs = traced.output_type_specs()
        check_specs(specs, traced.record_index_tensor_name)
        check_sparse_shapes(specs)
        write_decoder(traced, staged)
        run_own_check(decoder, sample)
        check_runs(ArrowGraph(read_decoder(scratch)), sample)
        manifest = Manifest(
            format_version=manifests.FORMAT_VERSION,
            outputs={name: _output_spec(spec) for name, spec in sorted(specs.items())},
            record_index_tensor_name=traced.record_index_tensor_name,
            fingerprint=fingerprint(staged),
            created_ms=time.time_ns() // 1_000_000,
        )
        (staged / manifests.MANIFEST_FILE).write_text(manifest.to_json())
        if plan := plan_of(decoder):
            (staged / manifests.PLAN_FILE).write_text(plan.to_json())
        return publish(staged, folder)


def load_view(folder: Folder) -> LoadedDecoder:
    """Return the decoder saved in `folder`, by us or by a stock provider.

    It is loaded once per process, and again if the folder comes to hold another view.
    """
    key = identity(folder), manifests.view_fingerprint(folder)
    if not tf.compat.v1.executing_eagerly_outside_functions():
        return read_decoder(local_copy(key[0]))  # It belongs to the caller's graph.
    with _loading, tf.init_scope():
        if key not in _loaded:
            _loaded[key] = read_decoder(local_copy(key[0]))
        return _loaded[key]


def write_decoder(decoder: TracedDecoder, folder: Path) -> None:
    """Write `decoder` to a local folder, if it needs nothing from outside."""
    check_self_contained(decoder.function.graph.as_graph_def(), decoder.has_assets)
    try:
        decoder.save(str(folder))
    except (AssertionError, ValueError, TypeError, KeyError) as error:
        raise DecoderError(
            "The decoder cannot be saved. Build its tables and variables in __init__, outside "
            f"any tf.Graph, and keep them as attributes. TensorFlow says: {str(error)[:300]}"
        ) from error


def read_decoder(folder: str) -> LoadedDecoder:
    """Load the decoder in a local folder, every time anew."""
    try:
        if b"DecodeProtoSparse" in Path(folder, manifests.GRAPH_FILE).read_bytes():
            # Stock TFX registers struct2tensor's ops too before it loads a view.
            with contextlib.suppress(ImportError):
                importlib.import_module("struct2tensor")
        return tf_graph_record_decoder.load_decoder(folder)
    except Exception as error:
        raise DecoderError(f"The view in {folder} cannot be loaded: {error}") from error


def scratch_folder() -> Path:
    """Return a new folder that lasts as long as the process, since a graph reads assets late."""
    folder = tempfile.mkdtemp(prefix="tfx-dataview-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def local_copy(folder: str) -> str:
    """Return a local folder that holds the view, and that TensorFlow can load."""
    # TensorFlow knows few URL schemes, and takes the path of a checkpoint for a pattern.
    if not re.search(r"://|[*?[\\]", identity(folder)):
        return identity(folder)
    copy = str(scratch_folder())
    copy_view(folder, copy)
    return copy


def _output_spec(spec: tf.TypeSpec) -> OutputSpec:
    shape = (None, None) if spec.shape.rank is None else tuple(spec.shape.as_list())
    if isinstance(spec, tf.SparseTensorSpec):
        return OutputSpec("sparse", spec.dtype.name, shape)
    if isinstance(spec, tf.RaggedTensorSpec):
        return OutputSpec("ragged", spec.dtype.name, shape)
    return OutputSpec("dense", spec.dtype.name, shape)
