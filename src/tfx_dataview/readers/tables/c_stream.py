"""The Arrow C stream protocol, which pyarrow offers by itself only from version 14."""

from __future__ import annotations

import ctypes
import sys
import threading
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


_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))

# A destructor written in Python crashes the process if a capsule dies while an exception is on its
# way. So capsules have none: we keep each, and the next export frees those no one else holds.
_exported: list[tuple[Any, _Stream]] = []
_exporting = threading.Lock()


def export_stream(reader: pa.RecordBatchReader, requested_schema: Any = None) -> Any:
    """Return the capsule that `__arrow_c_stream__` must return."""
    if hasattr(reader, "__arrow_c_stream__"):
        return reader.__arrow_c_stream__(requested_schema)
    stream = _Stream()
    reader._export_to_c(ctypes.addressof(stream))
    capsule = _new_capsule(ctypes.addressof(stream), _NAME, None)
    with _exporting:
        _free_dropped()
        _exported.append((capsule, stream))
    return capsule


def _free_dropped() -> None:
    for entry in list(_exported):
        if sys.getrefcount(entry[0]) == 2:  # The entry's reference, and this call's.
            _exported.remove(entry)
            if entry[1].release:  # A consumer that took the stream has cleared this.
                entry[1].release(ctypes.addressof(entry[1]))
