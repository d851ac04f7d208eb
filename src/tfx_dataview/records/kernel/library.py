"""Those Dockerfiles run `assert RECORDS.load()`."""

import importlib
from types import SimpleNamespace

RECORDS = SimpleNamespace(load=lambda: importlib.import_module("tfx_dataview.kernel.examples"))
