"""Refuses a URL that TFX would hand to TensorFlow, and that TensorFlow cannot open."""

from __future__ import annotations

import tensorflow as tf

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import is_url


def require_tensorflow_opens(path: str, what: str) -> None:
    """Raise a FileError unless TensorFlow has a file system for `path`. Makes no request."""
    scheme = path.partition("://")[0]
    if is_url(path) and scheme not in tf.io.gfile.get_registered_schemes():
        raise FileError(
            f"TFX opens {what}, {path}, with TensorFlow, which has no file system for {scheme}://. "
            "Use gs://, or a folder that every worker has mounted."
        )
