"""Runs the scripts of a project that `init` wrote, in this process."""

import contextlib
import os
import runpy
import shutil
import sqlite3
import sys
from pathlib import Path
from unittest import mock

STORED = Path(__file__).parents[1] / "stored"
_MODULES = ["pipeline", "preprocessing", "record_decoder", "training"]


def run(script, *arguments):
    """Run a script as `python` does, but without importing TFX again. Return its exit message."""
    with (
        mock.patch.object(sys, "argv", [str(script), *arguments]),
        mock.patch.object(sys, "path", [str(Path(script).resolve().parent), *sys.path]),
    ):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            return stop.code
    return None


def forget():
    """Let the next project import modules of the same names."""
    for name in _MODULES:
        sys.modules.pop(name, None)


def with_its_runs(folder):
    """Copy the project that 20ffee8 wrote, as it was when that release had checked two days."""
    shutil.copytree(STORED / "project-20ffee8", folder)
    for file in folder.glob("logs/*/*"):
        os.utime(file, (1, 1))  # Older than the runs, or they would be checked again.
    shutil.copytree(STORED / "runs-20ffee8/artifacts", folder / "output/local/artifacts")
    dump = (STORED / "runs-20ffee8/metadata.sql").read_text()
    with contextlib.closing(sqlite3.connect(folder / "output/local/metadata.sqlite")) as store:
        store.executescript(dump.replace("/PROJECT", str(folder)))
    return folder
