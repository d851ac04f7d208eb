import gc
import importlib.util
import logging
import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

LINES = ("1.16", "1.21")


def pytest_addoption(parser):
    parser.addoption(
        "--line", choices=LINES, help="leave out the tests that CI runs only on the other TFX line"
    )


def pytest_collection_modifyitems(config, items):
    line = config.getoption("--line")
    if line:
        config.hook.pytest_deselected(items=[i for i in items if _line_of(i) not in (None, line)])
        items[:] = [item for item in items if _line_of(item) in (None, line)]


def _line_of(item):
    """Return the one line that a test needs. The browser is the same on both."""
    marker = item.get_closest_marker("one_line")
    if marker is None:
        return LINES[0] if "browser" in item.fixturenames else None
    if marker.args not in [(line,) for line in LINES]:
        raise pytest.UsageError(f"{item.nodeid}: one_line takes one of {LINES}.")
    return marker.args[0]


# TensorFlow and TFX make a million objects that never die, and tracing a graph makes enough new
# ones to have the collector walk over all of them, again and again.
@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()


@pytest.fixture(scope="module", autouse=True)
def _less_overhead():
    if "apache_beam" in sys.modules:
        importlib.import_module("beam_memory")
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real files that others wrote. It is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def airflow_here(tmp_path, monkeypatch):
    """Import Airflow into this process, with a home of its own."""
    from airflow_scheduler import settings

    for name, value in settings(tmp_path / "airflow").items():
        monkeypatch.setenv(name, value)
    # Importing Airflow sends the whole process's log to stdout, which later tests read.
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    pytest.importorskip("airflow", reason="Airflow 2 does not run on Python 3.13")
    root.handlers[:] = handlers
    root.setLevel(level)


if not importlib.util.find_spec("tfx"):  # The light install, which has few test tools too.

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(collector):
        return _skipped_if_it_needs_more(collector, (yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(item):
        return _skipped_if_it_needs_more(item, (yield))


def _skipped_if_it_needs_more(node, report):
    lacks = re.search(r"No module named '\w+'|needs TensorFlow and TFX", report.longreprtext)
    if report.failed and lacks and node.path.parent.name not in ("light", "compat"):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, lacks[0])
    return report
