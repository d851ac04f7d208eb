"""The Arrow C stream protocol, which pyarrow offers by itself only from version 14."""

from __future__ import annotations

import ctypes
from typing import Any

import pyarrow as pa

_NAME = b"arrow_array_stream"
_Callback = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)


class _Stream(ctypes.Structure):
    """ArrowArrayStream of the Arrow C stream interface."""

    _fields_ = (
        ("get_schema", ctypes.c_void_p),
        ("get_next", ctypes.c_void_p),
        ("get_last_error", ctypes.c_void_p),
        ("release", _Callback),
        ("private_data", ctypes.c_void_p),
    )


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, _Callback)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_streams: dict[int, _Stream] = {}  # By the address of the capsule that owns each.


@_Callback
def _destroy(capsule: int) -> None:
    stream = _streams.pop(capsule)
    if stream.release:  # A consumer that took the stream has cleared this.
        stream.release(ctypes.addressof(stream))


def export_stream(reader: pa.RecordBatchReader, requested_schema: Any = None) -> Any:
    """Return the capsule that `__arrow_c_stream__` must return."""
    if hasattr(reader, "__arrow_c_stream__"):
        return reader.__arrow_c_stream__(requested_schema)
    stream = _Stream()
    reader._export_to_c(ctypes.addressof(stream))
    capsule = _new_capsule(ctypes.addressof(stream), _NAME, _destroy)
    _streams[id(capsule)] = stream
    return capsule
