"""What the last local run of a project saw and left, so that the next can tell what has changed.

It can only save work: without it, everything is run again, through TFX's cache.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import sysconfig
import time
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from tfx_dataview.files.filesystem import is_url, list_files, look_up, write_atomically
from tfx_dataview.files.names import plain

_FORMAT_VERSION = 1
_NO_INPUTS = (".log", ".md", ".out")


@dataclasses.dataclass
class Memory:
    """Each text is a digest of the state of some files, but for `ending`.

    Attributes:
        days: What each day that passed its check was taken in from.
        stores, stored: The places of the artifacts, the metadata and the gate's history.
        run: All that the last run was given, if it came to its end.
        serving, served: The serving folders.
        ending: That run's last line.
    """

    days: dict[str, str] = dataclasses.field(default_factory=dict)
    stores: list[str] = dataclasses.field(default_factory=list)
    stored: str = ""
    run: str = ""
    serving: list[str] = dataclasses.field(default_factory=list)
    served: str = ""
    ending: str = ""

    @classmethod
    def load(cls, path: Path) -> Memory:
        """Return as much as still holds."""
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            fields = json.loads(path.read_bytes())
            if fields.pop("format_version") == _FORMAT_VERSION:
                memory = cls(**fields)
                if memory.stored == state_under(memory.stores):
                    is_served = memory.served == state_under(memory.serving)
                    return memory if is_served else dataclasses.replace(memory, run="")
        return cls()

    def save(self, path: Path) -> None:
        self.stored, self.served = state_under(self.stores), state_under(self.serving)
        fields = {"format_version": _FORMAT_VERSION, **dataclasses.asdict(self)}
        write_atomically(path, json.dumps(fields, indent=1).encode())


def digest_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def state_of(files: Iterable[str]) -> str:
    """Return a digest that changes when one of the files is written, replaced or removed."""
    return digest_of(*((file, _stamp(file)) for file in sorted(files)))


def state_under(places: Iterable[str]) -> str:
    """As `state_of`, for all the files in some folders."""
    return state_of(file for place in places for file in _files_at(place))


def project_files(folder: Path, skipped: Container[Path]) -> Iterator[str]:
    """Yield the files that a pipeline may be made from: all but logs, manuals and environments."""
    seen = set[Path]()
    for top, folders, names in os.walk(folder, followlinks=True):
        real = Path(top).resolve()
        is_apart = seen and (real in skipped or "pyvenv.cfg" in names or real.name == "__pycache__")
        if real in seen or is_apart:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (os.path.join(top, name) for name in names if not name.endswith(_NO_INPUTS))


def installed_packages() -> list[str]:
    return sorted(str(each) for each in Path(sysconfig.get_path("purelib")).glob("*.dist-info"))


def _files_at(place: str) -> list[str]:
    entry = look_up(place)
    if entry and entry.is_folder:
        return [os.path.join(place, name) for name in list_files(place)]
    return [place] if entry else []


def _stamp(file: str) -> tuple[int, ...]:
    if is_url(file):
        import tensorflow as tf  # A pipeline's places are ones that TensorFlow can open.

        try:
            remote = tf.io.gfile.stat(file)
        except tf.errors.OpError:  # It counts as changed, and the pipeline says what is wrong.
            return (time.time_ns(),)
        return remote.length, remote.mtime_nsec
    try:
        found = os.stat(plain(file))
    except OSError:  # A broken link.
        return ()
    # A copy can keep the time of writing, but not that of the last change.
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
