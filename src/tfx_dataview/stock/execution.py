"""How an executor gets at the artifacts and arguments that TFX hands it."""

from __future__ import annotations

import json
from typing import Any

from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tfx.types import Artifact
from tfx.utils import io_utils

from tfx_dataview.errors import ArgumentError
from tfx_dataview.readers.artifacts import span_of as span_of
from tfx_dataview.records.schemas import load_schema

Artifacts = dict[str, list[Artifact]]


def single(artifacts: Artifacts, key: str, cure: str = "") -> Artifact:
    """Return the one artifact under `key`."""
    found = artifacts.get(key) or []
    if len(found) != 1:
        raise ArgumentError(f"`{key}` must be one artifact, but is {len(found)}. {cure}".strip())
    return found[0]


def schema_of(artifacts: Artifacts) -> Schema | None:
    """Return the optional input `schema`."""
    if not artifacts.get("schema"):
        return None
    return load_schema(io_utils.get_only_uri_in_dir(single(artifacts, "schema").uri))


def json_argument(properties: dict[str, Any], name: str) -> Any:
    """Return the value of an execution property that travels as JSON, or None."""
    try:
        return json.loads(properties.get(name) or "null")
    except json.JSONDecodeError as error:
        raise ArgumentError(
            f"As a runtime parameter, `{name}` must be JSON, but is {properties[name]!r}: {error}"
        ) from error
