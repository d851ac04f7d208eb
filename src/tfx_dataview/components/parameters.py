"""Turns a component's arguments into execution properties."""

from __future__ import annotations

import json
import os
from typing import Any

from tfx.dsl.placeholder.placeholder import Placeholder
from tfx.orchestration.data_types import RuntimeParameter

from tfx_dataview.errors import ArgumentTypeError


def known_at_run_time(value: Any) -> bool:
    return isinstance(value, RuntimeParameter | Placeholder)


def path_property(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def json_property(name: str, value: Any) -> Any:
    """Return `value` as JSON text. A runtime parameter must give such text itself."""
    if value is None or known_at_run_time(value):
        return value
    try:
        return json.dumps(value)
    except TypeError as error:
        raise ArgumentTypeError(
            f"`{name}` travels to the worker as JSON, so it can hold only dicts, lists, text, "
            f"numbers, bools and None: {error}"
        ) from error
