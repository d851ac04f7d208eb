"""Compile the kernel once for each version, and keep it on disk where allowed."""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from tfx_dataview.errors import FileError
from tfx_dataview.records.filesystem import write_atomically
from tfx_dataview.records.kernel.tables import Signatures

_HERE = Path(__file__).parent
_DIGEST_SIZE = hashlib.sha256().digest_size


def read_cached(signatures: Signatures) -> bytes | None:
    """Return the machine code from an earlier run, if it is there and whole."""
    for path in _paths(signatures):
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            digest, code = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
            if hashlib.sha256(code).digest() == digest:
                return code
    return None


def compile_and_cache(signatures: Signatures) -> bytes:
    """Return fresh machine code. Where no folder is writable, each process compiles its own."""
    from tfx_dataview.records.kernel.machine_code import processor

    paths = _paths(signatures)
    # Numba's settings could turn the bounds checks off, or compile for another processor.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment |= {"NUMBA_CPU_NAME": processor(), "NUMBA_CPU_FEATURES": ""}
    environment["NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING"] = "1"
    search = [*filter(None, sys.path), str(_HERE.parents[2])]
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search))
    done = subprocess.run(
        [sys.executable, "-m", f"{__package__}.build"],
        env=environment,
        cwd=_HERE,  # In the current folder, a user's file could stand in for a module.
        input=pickle.dumps(signatures),
        capture_output=True,
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(last_line or f"the compiler ended with status {done.returncode}")
    code = bytes.fromhex(done.stdout.split()[-1].decode())
    for path in paths:
        with contextlib.suppress(FileError):
            write_atomically(path, hashlib.sha256(code).digest() + code)
            break
    return code


def _paths(signatures: Signatures) -> list[Path]:
    name = _file_name(signatures)
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, name)]
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    folders = [_HERE / "__pycache__", *([home / "tfx-dataview"] if home.is_absolute() else [])]
    return [folder / name for folder in folders]


def _file_name(signatures: Signatures) -> str:
    import llvmlite

    from tfx_dataview.records.kernel.machine_code import processor

    key = hashlib.sha256(f"{llvmlite.__version__} {processor()} {signatures}".encode())
    folders = {_HERE.parents[2].joinpath(*path.split(".")[:-2]) for path in signatures}
    for source in sorted(file for folder in {_HERE, *folders} for file in folder.glob("*.py")):
        key.update(source.read_bytes())
    return f"kernel-{key.hexdigest()[:24]}.bin"
