"""Puts what a decoder is made from where workers find it, and into the cache key.

Each staged file is named for its content, so an edit changes an execution property.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from tfx.dsl.io import fileio

from tfx_dataview.errors import DecoderError
from tfx_dataview.files.filesystem import look_up, read_file, write_atomically
from tfx_dataview.protos.descriptors import load_descriptor_set
from tfx_dataview.stock import wheels
from tfx_dataview.stock.tensorflow_paths import require_tensorflow_opens


def stage_module(component_id: str, module_file: str, pipeline_root: str) -> str:
    """Package a module and its siblings as Trainer does, and return TFX's key for the wheel."""
    require_tensorflow_opens(module_file, "the module file")
    if not module_file.endswith(".py") or not fileio.exists(module_file):
        raise DecoderError(
            f"The module file {module_file} is not a .py file that exists. For a module that only "
            "the workers have, pass a dotted path as `create_decoder_func`, and no `module_file`."
        )
    if not wheels.is_module_file(module_file):
        raise DecoderError(
            f"TFX cannot package the module file {module_file} under that name. Give it a plain "
            "module name, such as decoder.py."
        )
    return wheels.package(component_id, module_file, pipeline_root)


def stage_descriptors(path: str, pipeline_root: str) -> str:
    """Copy a descriptor set, or compile a `.proto` file, and return where it now is."""
    content = load_descriptor_set(path).SerializeToString(deterministic=True)
    name = f"{hashlib.sha256(content).hexdigest()}.pb"
    staged = os.path.join(pipeline_root, "_descriptors", name)
    if not look_up(staged):
        write_atomically(staged, content)
    return staged


def count_edits(component_id: str, arguments: dict[str, Any], pipeline_root: str) -> str | None:
    """Return how often a provider's arguments have changed, or None if they never have.

    Spans are read through the view that was saved last. So an edit that is undone must miss the
    cache, which would bring the old view back with its old time.
    """
    path = os.path.join(pipeline_root, "_decoders", component_id)
    digest = hashlib.sha256(ascii(sorted(arguments.items())).encode()).hexdigest()
    last, _, edits = read_file(path).decode().partition(" ") if look_up(path) else ("", "", "")
    if last != digest:
        edits = str(int(edits or 0) + 1) if last else ""
        write_atomically(path, f"{digest} {edits}".encode())
    return edits or None


def source_digest(dotted_path: str) -> str | None:
    """Hash the module of a dotted function and its siblings, or return None if it is not here."""
    top, *inner = dotted_path.split(".")[:-1]
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # `__main__`, or a module made in memory.
        return None
    # Step by step, because `find_spec` would import the packages on the way.
    for name in inner:
        if spec is None or spec.submodule_search_locations is None:
            return None
        spec = PathFinder.find_spec(name, list(spec.submodule_search_locations))
    if spec is None or not spec.has_location or spec.origin is None:
        return None
    digest = hashlib.sha256()
    for source in sorted(Path(spec.origin).parent.glob("*.py")):
        digest.update(os.fsencode(source.name) + hashlib.sha256(source.read_bytes()).digest())
    return digest.hexdigest()
