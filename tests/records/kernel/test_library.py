"""When the kernel is loaded, and where its machine code is kept."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfx_dataview
from tfrecords import example, frame, write_records
from tfx_dataview.errors import DataViewWarning
from tfx_dataview.records.kernel import cache
from tfx_dataview.records.kernel.library import Library
from tfx_dataview.records.kernel.tables import SIGNATURES

# The smallest function, which compiles quickly.
WALK = {path: kinds for path, kinds in SIGNATURES.items() if path.endswith("walk")}

READ = """
import sys
from tfx_dataview.records.examples import example_decoder
from tfx_dataview.records.kernel.library import RECORDS
from tfx_dataview.records.source import Source

batches = Source(sys.argv[1], example_decoder(sys.argv[1:2])).batches()
batches = [next(batches)] if sys.argv[2] == "first" else list(batches)
heavy = {"numba", "llvmlite", "tensorflow", "pandas", "fsspec"} & set(sys.modules)
print(sum(len(batch.columns) for batch in batches), bool(RECORDS._kernel), *sorted(heavy))
"""


def run(*arguments, **options):
    command = [sys.executable, "-W", "error::UserWarning", "-c", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def walks(kernel):
    data = np.frombuffer(frame(b"a") * 3, np.uint8)
    return kernel.call("walk", data, np.zeros(1, np.int64), 100, 100) == 3


@pytest.fixture(scope="module")
def code():
    return cache.read_cached(WALK) or cache.compile_and_cache(WALK)


@pytest.fixture
def compilations(code, tmp_path, monkeypatch):
    """Starts with an empty cache, and stands in for the compiler's process."""
    calls = []

    def compile_(command, **options):
        calls.append(options)
        return subprocess.CompletedProcess(command, 0, code.hex().encode())

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(subprocess, "run", compile_)
    return calls


def test_only_a_large_input_loads_the_kernel_and_none_imports_numba(kernel, tmp_path):
    record = example({"text": "x" * 1000})
    small = write_records(tmp_path / "small", [record] * 100)
    large = write_records(tmp_path / "large", [record] * 5000)
    assert run(READ, small, "all").split() == ["100", "False"]
    assert run(READ, large, "first").split()[1:] == ["False"]
    assert run(READ, large, "all").split() == ["5000", "True", "llvmlite"]


def test_compiles_once_and_only_for_much_work(compilations):
    first = Library(WALK)
    assert first.for_work(30 << 20) is None
    assert walks(first.for_work(30 << 20))
    assert walks(Library(WALK).for_work(4 << 20))
    assert len(compilations) == 1


def test_a_damaged_cache_is_replaced(compilations, tmp_path):
    Library(WALK).load()
    (stored,) = (tmp_path / "cache").iterdir()
    whole = stored.read_bytes()
    stored.write_bytes(whole[:-100])
    assert walks(Library(WALK).load())
    assert (len(compilations), stored.read_bytes()) == (2, whole)


def test_needs_no_cache(compilations, tmp_path):
    (tmp_path / "cache").touch()
    assert walks(Library(WALK).load())


def test_the_environment_cannot_turn_bounds_checks_off(compilations, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "0")
    Library(WALK).load()
    assert "NUMBA_BOUNDSCHECK" not in compilations[0]["env"]


def test_warns_once_where_nothing_can_be_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    library = Library(WALK)
    with pytest.warns(DataViewWarning, match="could not be compiled") as caught:
        assert library.for_work(1 << 30) is library.for_work(1 << 30) is None
    assert len(caught) == 1


def test_a_read_only_install_caches_in_the_home_folder(tmp_path):
    package = tmp_path / "site" / "tfx_dataview"
    source = Path(tfx_dataview.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, but a file where the folder should be does.
    (package / "records" / "kernel" / "__pycache__").touch()
    (tmp_path / "numba.py").write_text("raise SystemExit('a file of the user')")
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "PYTHONPATH": str(package.parent)}
    script = """
from tfx_dataview.records.kernel import library, tables
walk = {path: kinds for path, kinds in tables.SIGNATURES.items() if path.endswith("walk")}
print(bool(library.Library(walk).load()), library.__file__)
"""
    loaded, path = run(script, env=environment, cwd=tmp_path).split()
    assert loaded == "True"
    assert Path(path).is_relative_to(package)
    assert len(list((tmp_path / ".cache" / "tfx-dataview").iterdir())) == 1
