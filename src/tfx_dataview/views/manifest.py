"""What a saved view says about itself. Reading it needs no TensorFlow."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from typing import Literal

from google.protobuf.message import DecodeError

from tfx_dataview.errors import DecoderError
from tfx_dataview.files.filesystem import list_files, look_up, open_file
from tfx_dataview.protos.plan import Plan
from tfx_dataview.wording import argument

FORMAT_VERSION = 1
MANIFEST_FILE = "dataview.json"
PLAN_FILE = "plan.json"
GRAPH_FILE = "saved_model.pb"

Folder = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class OutputSpec:
    """The type of one output. `shape` starts with the rows; None is a size that varies."""

    kind: Literal["dense", "ragged", "sparse"]
    dtype: str
    shape: tuple[int | None, ...]


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The description that stands beside a saved decoder."""

    format_version: int
    outputs: Mapping[str, OutputSpec]
    record_index_tensor_name: str | None
    fingerprint: str
    created_ms: int

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2) + "\n"


def read_manifest(folder: Folder) -> Manifest | None:
    """Return the manifest of a view, or None for a view that a stock provider saved."""
    require_view(folder)
    path = view_file(folder, MANIFEST_FILE)
    if not look_up(path):
        return None
    with open_file(path) as file:
        text = file.read()
    try:
        fields = json.loads(text)
        version = fields["format_version"]
        if version <= FORMAT_VERSION:
            outputs = {
                name: OutputSpec(spec["kind"], spec["dtype"], tuple(spec["shape"]))
                for name, spec in fields["outputs"].items()
            }
            index = fields["record_index_tensor_name"]
            return Manifest(version, outputs, index, fields["fingerprint"], fields["created_ms"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DecoderError(f"{path} is damaged ({error!r}). Save the view again.") from error
    raise DecoderError(
        f"The view in {folder} has format version {version}, and this release reads up to "
        f"version {FORMAT_VERSION}. Upgrade tfx-dataview."
    )


def read_plan(folder: Folder) -> Plan | None:
    """Return the plan by which the kernel can run a view, if it has one."""
    path = view_file(folder, PLAN_FILE)
    if look_up(path) is None:
        return None
    with open_file(path) as file:
        text = file.read()
    try:
        return Plan.from_json(text)
    except (ValueError, KeyError, TypeError, DecodeError) as error:
        raise DecoderError(f"{path} is damaged ({error!r}). Save the view again.") from error


def view_fingerprint(folder: Folder) -> str:
    """Return a digest that differs between any two views that can decode differently.

    A stock provider's view has no manifest, so its files are hashed as they are.
    """
    manifest = read_manifest(folder)
    return manifest.fingerprint if manifest else hash_files(folder, list_files(folder))


def require_view(folder: Folder) -> None:
    """Raise unless `folder` holds a saved decoder."""
    if not look_up(view_file(folder, GRAPH_FILE)):
        found = f"has no {GRAPH_FILE}" if look_up(folder) else "does not exist"
        raise DecoderError(
            f"{folder} is not a saved view: it {found}. "
            "Give the folder of a DataViewProvider's output. For a message's definition, use "
            + argument("descriptor_set")
            + " and "
            + argument("message_type")
            + "."
        )


def view_file(folder: Folder, name: str) -> str:
    """Return the path or URL of the file `name` in a view."""
    return f"{os.fspath(folder).rstrip('/')}/{name}"


def hash_files(folder: Folder, names: list[str]) -> str:
    """Return one digest of the names and contents of some files in `folder`."""
    digests = {}
    for name in names:
        digest = hashlib.sha256()
        with open_file(view_file(folder, name)) as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
        digests[name] = digest.hexdigest()
    return hashlib.sha256(json.dumps(digests).encode()).hexdigest()
