"""Stores plain values and arrays as one Arrow file, with a format version and a checksum.

Each row holds one state. Its column `state` is JSON, in which an array is a range of the row's
column `integers`, `reals` or `bytes`, as in {"#reals": [0, 20]}.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from tfx_dataview import buffers
from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import explained, open_file, write_atomically
from tfx_dataview.kernel.framing import crc32c

T = TypeVar("T")
State = dict[str, Any]

MAGIC = b"ARROW1"
_HEAD = 2048
_CHECKSUM = b"CRC-32C of the file, with zeros here: "
_BLANK = b"0" * 8
_COLUMNS = {"integers": np.dtype(np.uint64), "reals": np.dtype(float), "bytes": np.dtype(np.uint8)}


@dataclasses.dataclass(frozen=True)
class Format:
    """One kind of file. `cure` completes "Restore it, or ..."."""

    noun: str
    version: int
    cure: str
    compression: str | None = "zstd"

    def recognises(self, path: str) -> bool:
        """Tell, from little reading, whether the file was written as this kind."""
        with open_file(path) as file, explained("read", path):
            return self._starts(file.read(_HEAD))

    def write(self, path: str, states: Iterable[State]) -> None:
        """Write the file, whole or not at all."""
        rows = [_Row(state) for state in states]
        columns = {"state": buffers.from_bytes([row.text for row in rows]).view(pa.large_string())}
        for name, dtype in _COLUMNS.items():
            parts = [np.empty(0, dtype), *(part for row in rows for part in row.parts[name])]
            offsets = buffers.offsets_from(np.array([row.sizes[name] for row in rows]))
            columns[name] = buffers.list_array(offsets, buffers.from_numpy(np.concatenate(parts)))
        about = {
            "format": self._name,
            "format_version": str(self.version),
            "checksum": _CHECKSUM + _BLANK,
        }
        batch = pa.RecordBatch.from_arrays(list(columns.values()), list(columns), metadata=about)
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression=self.compression, use_threads=False)
        with pa.ipc.new_file(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        content = bytearray(sink.getvalue())
        _swap_checksum(content, b"%08x" % crc32c(content))
        write_atomically(path, bytes(content))

    def read(self, path: str, build: Callable[[list[State]], T]) -> T:
        """Return what `build` makes of the states.

        Raises:
            FileError: The file is of another kind, of a later version, or damaged.
        """
        with open_file(path) as file, explained("read", path):
            content = bytearray(file.read())
        if not self._starts(content[:_HEAD]):
            raise FileError(
                f"{path} is not a {self.noun} of tfx-dataview, or its start is damaged."
            )
        try:
            stored = _swap_checksum(content, _BLANK)
            options = pa.ipc.IpcReadOptions(use_threads=False)
            reader = pa.ipc.open_file(pa.py_buffer(content), options=options)
            if (version := int(reader.schema.metadata[b"format_version"])) > self.version:
                raise FileError(
                    f"{path} is a {self.noun} of format version {version}, and this tfx-dataview "
                    f"reads up to version {self.version}. Upgrade it."
                )
            if stored != {b"%08x" % crc32c(content)}:
                raise ValueError("its checksum does not match")
            return build(_states(reader.get_batch(0)))
        except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
            raise FileError(
                f"The {self.noun} {path} is damaged: {' '.join(str(error).split())[:200]}. "
                f"Restore it, or {self.cure}."
            ) from error

    @property
    def _name(self) -> str:
        return f"tfx-dataview {self.noun}"

    def _starts(self, head: bytes | bytearray) -> bool:
        return head.startswith(MAGIC) and self._name.encode() in head


class _Row:
    def __init__(self, state: State) -> None:
        self.parts: dict[str, list[np.ndarray]] = {name: [] for name in _COLUMNS}
        self.sizes = dict.fromkeys(_COLUMNS, 0)
        self.text = json.dumps(state, default=self._refer, separators=(",", ":")).encode()

    def _refer(self, value: bytes | np.ndarray) -> dict[str, list[int]]:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        name = (
            "bytes" if isinstance(value, bytes) else "reals" if array.dtype == float else "integers"
        )
        self.parts[name].append(array.astype(_COLUMNS[name], copy=False).ravel())
        self.sizes[name] += array.size
        return {f"#{name}": [self.sizes[name] - array.size, self.sizes[name]]}


def _states(batch: pa.RecordBatch) -> list[State]:
    batch.validate(full=True)
    columns = {
        f"#{name}": (buffers.offsets_of(batch[name]).tolist(), buffers.to_numpy(batch[name].values))
        for name in _COLUMNS
    }
    states: list[State] = []

    def resolved(value: dict[str, Any]) -> Any:
        if len(value) != 1 or (name := next(iter(value))) not in columns:
            return value
        (offsets, values), (start, stop) = columns[name], value[name]
        part = values[offsets[len(states)] + start : offsets[len(states)] + stop]
        return part.tobytes() if name == "#bytes" else part

    decoder = json.JSONDecoder(object_hook=resolved)
    for text in buffers.to_bytes(batch["state"]):
        states.append(decoder.decode(text.decode()))
    return states


def _swap_checksum(content: bytearray, digits: bytes) -> set[bytes]:
    """Return the digits that were there. The file has its schema twice, at each of its ends."""
    found = set()
    for start in content.find(_CHECKSUM), content.rfind(_CHECKSUM):
        place = slice(start + len(_CHECKSUM), start + len(_CHECKSUM) + len(_BLANK))
        if start < 0 or place.stop > len(content):
            raise ValueError("it is cut short")
        found.add(bytes(content[place]))
        content[place] = digits
    return found
