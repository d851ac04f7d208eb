"""Refuses a URL that TFX would hand to TensorFlow, and that TensorFlow cannot open."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import is_url


def require_tensorflow_opens(path: object, what: str) -> None:
    """Raise a FileError unless TensorFlow has a file system for `path`. Makes no request.

    A path that is not text, because it is known only when the pipeline runs, passes.
    """
    if not (isinstance(path, str) and is_url(path)):
        return
    scheme = path.partition("://")[0]
    if scheme not in tf.io.gfile.get_registered_schemes():
        raise FileError(
            f"TFX opens {what}, {path}, with TensorFlow, which has no file system for {scheme}://. "
            "Use gs://, or a folder that every worker has mounted."
        )


def check_pipeline_paths(root: object, nodes: Iterable[Any] = ()) -> None:
    """Check a pipeline's root, and where these of its nodes read records and push models."""
    from tfx.components import FileBasedExampleGen, Pusher
    from tfx.proto.pusher_pb2 import PushDestination
    from tfx.utils.proto_utils import json_to_proto

    require_tensorflow_opens(root, "the pipeline root")
    for node in nodes:
        if isinstance(node, FileBasedExampleGen):
            require_tensorflow_opens(node.exec_properties["input_base"], f"the input of {node.id}")
        elif isinstance(node, Pusher) and _runs_tfx(node):
            given = node.exec_properties["push_destination"]
            if isinstance(given, str):
                folder = json_to_proto(given, PushDestination()).filesystem.base_directory
                require_tensorflow_opens(folder, f"the destination of {node.id}")


def _runs_tfx(pusher: Any) -> bool:
    """Another executor may push in a way of its own."""
    from tfx.components.pusher.executor import Executor

    return getattr(pusher.executor_spec, "executor_class", None) is Executor
