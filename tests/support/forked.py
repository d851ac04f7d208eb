"""Runs Python in a new process that need not import TFX: it is forked from a server that has.

The server has run no TensorFlow op, and has imported neither this package nor Airflow. Use
`subprocess` where the test is about what a process imports, or needs a network of its own.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

_SUPPORT = str(Path(__file__).parent)


def start(*arguments, log, env=None, cwd=None):
    """Start a script, `-m MODULE` or `-c CODE` in a session of its own. Return the process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["forked_server"])
    with mock.patch.dict(os.environ, PYTHONPATH=_SUPPORT):
        forkserver.ensure_running()
    job = list(map(str, arguments)), str(log), dict(env or os.environ), str(cwd or os.getcwd())
    # Under another name, Airflow takes its scheduler for a child, and lets it ignore SIGTERM.
    process = context.Process(target=_run, args=job, name="MainProcess")
    process.start()
    return process


def run(*arguments, status=0, **options):
    """Wait for such a process to end with `status`, and return all that it printed."""
    with tempfile.NamedTemporaryFile() as log:
        process = start(*arguments, log=log.name, **options)
        process.join()
        printed = Path(log.name).read_text(errors="replace")
    assert process.exitcode == status, printed[-6000:]
    return printed


def _run(arguments, log, env, cwd):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with open(log, "ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    # Undo what multiprocessing has copied from the test's process.
    multiprocessing.set_start_method(None, force=True)
    sys.path[:] = sys.modules["forked_server"].PATH
    flag, *rest = arguments
    if flag == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif flag == "-c":
        sys.argv = [flag, *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        runpy.run_path(flag, run_name="__main__")
