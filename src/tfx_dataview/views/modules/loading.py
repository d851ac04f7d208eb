"""Gets a decoder from a user's module."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfx_dataview.errors import DataViewError, DecoderError, FileError, did_you_mean
from tfx_dataview.files.filesystem import copy_file, is_url, list_folder, look_up
from tfx_dataview.files.names import plain
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.views.manifest import Folder, Manifest
from tfx_dataview.views.modules.blame import describe
from tfx_dataview.views.modules.siblings import Siblings
from tfx_dataview.views.publish import publish
from tfx_dataview.views.store import save_view, scratch_folder
from tfx_dataview.views.tracing import eagerly, require_decoder

_SIBLING_SUFFIXES = (".py", ".proto", ".desc", ".pb", ".pbtxt", ".json", ".txt")
# What protobuf's C++, upb and Python builds say of a file that differs from its first copy.
_POOL_CLASH = re.compile("into descriptor pool|already added, but with|Conflict register")


class _PoolClashError(DecoderError):
    """A _pb2 module differs from one that this process has imported."""


def load_decoder_from(
    module_file: Folder | None, function: str, custom_config: Any = None
) -> TFGraphRecordDecoder:
    """Call `function` of `module_file`, or the dotted path `function`, and return its decoder.

    The file, a path or URL, and the siblings that it imports are read anew by every call.
    """
    with _decoder_from(_local_file(module_file), function, custom_config) as decoder:
        return decoder


def save_view_from(
    module_file: Folder | None,
    function: str,
    custom_config: Any,
    folder: Folder,
    sample: Sequence[RawBatch] = (),
) -> Manifest:
    """Check and save the decoder that `load_decoder_from` gives for the same arguments."""
    file = _local_file(module_file)
    try:
        with _decoder_from(file, function, custom_config) as decoder:
            return save_view(decoder, folder, sample)
    except _PoolClashError:
        # Protobuf's default pool never lets go of a file, so only a new process takes the edit.
        with tempfile.TemporaryDirectory() as scratch:
            staged = Path(scratch, "view")
            _save_in_subprocess(Path(scratch, "job"), file, function, custom_config, staged, sample)
            return publish(staged, folder)


@contextlib.contextmanager
def _decoder_from(
    file: Path | None, function: str, custom_config: Any
) -> Iterator[TFGraphRecordDecoder]:
    if file is None:
        module_name, _, name = function.rpartition(".")
        if not module_name:
            raise DecoderError(
                f"{function!r} is not a dotted path. Give a module_file that defines it, "
                f"or its full name, as in my_package.my_module.{name}."
            )
        with _user_code(f"Importing {module_name}"):
            module = importlib.import_module(module_name)
        yield _call(_find(module, name, module_name), function, custom_config)
        return
    siblings = Siblings(file.parent)
    with siblings.visible():
        with _user_code(f"Importing {file}"):
            module = siblings.run(file)
        decoder = _call(_find(module, function, str(file)), function, custom_config)
        yield decoder
    if type(decoder).__module__ in siblings.modules and hasattr(decoder, "__dict__"):
        # It is traced later, and may import a sibling then.
        vars(decoder)["decode_record"] = siblings.visible()(decoder.decode_record)


@contextlib.contextmanager
def _user_code(action: str) -> Iterator[None]:
    try:
        with eagerly():
            yield
    except (Exception, SystemExit) as error:
        if _POOL_CLASH.search(str(error)):
            raise _PoolClashError(
                f"{action} failed: a _pb2 module differs from one that this process has imported. "
                f"If it was edited, start a new process.\n{describe(error)}"
            ) from error
        raise DecoderError(f"{action} failed. {describe(error)}") from error


def _find(module: ModuleType, name: str, where: str) -> Callable[..., Any]:
    factory = getattr(module, name, None)
    if callable(factory):
        return factory
    if factory is not None:
        raise DecoderError(
            f"{name} in {where} is a {type(factory).__name__}. "
            "It must be a function that returns the decoder."
        )
    functions = [key for key, value in vars(module).items() if callable(value)]
    hint = did_you_mean(name, functions) or ". Define it, and let it return the decoder."
    raise DecoderError(f"{where} has no function {name}{hint}")


def _call(factory: Callable[..., Any], name: str, custom_config: Any) -> TFGraphRecordDecoder:
    parameters = inspect.signature(factory).parameters
    named = parameters.get("custom_config")
    receiver = named or next((p for p in parameters.values() if p.kind != p.VAR_KEYWORD), None)
    if receiver is None and custom_config is not None:
        raise DecoderError(
            f"custom_config is given, but {name} takes no argument. "
            "Add a custom_config parameter to it, or leave custom_config out."
        )
    with _user_code(f"Calling {name}"):
        config = {} if custom_config is None else custom_config
        if receiver is None or (custom_config is None and not _is_required(receiver)):
            decoder = factory()
        elif receiver.kind in (receiver.POSITIONAL_ONLY, receiver.VAR_POSITIONAL):
            decoder = factory(config)
        else:
            decoder = factory(**{receiver.name: config})
    require_decoder(decoder, f"{name} returned")
    return decoder


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL


def _local_file(module_file: Folder | None) -> Path | None:
    if module_file is None:
        return None
    url = os.fspath(module_file)
    path = plain(url)
    entry = look_up(path)
    if entry is None or entry.is_folder:
        fault = "is a folder" if entry else "does not exist"
        raise DecoderError(f"The module file {url} {fault}. Give the path of a Python file.")
    if not is_url(path):
        return Path(entry.path).parent.resolve() / entry.name
    copy = scratch_folder()
    copy_file(url, copy / entry.name)
    _download_siblings(url.rpartition("/")[0], copy)
    return copy / entry.name


def _download_siblings(url: str, target: Path) -> None:
    try:
        entries = list_folder(url)
    except FileError:
        return  # Not every server lists a folder.
    for entry in entries:
        if not entry.is_folder and entry.name.endswith(_SIBLING_SUFFIXES):
            copy_file(entry.path, target / entry.name)
        elif entry.is_folder and look_up(f"{entry.path}/__init__.py"):
            _download_siblings(entry.path, target / entry.name)


def _save_in_subprocess(job: Path, *arguments: Any) -> None:
    job.write_bytes(pickle.dumps(arguments))
    program = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m._run(sys.argv[1])"
    child = subprocess.run(
        [sys.executable, "-c", program, job, *map(str, sys.path)],
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    if child.returncode:
        raise DecoderError(f"The process that saves the view failed:\n{child.stderr[-2000:]}")
    if error := pickle.loads(job.read_bytes()):
        raise error


def _run(job: str) -> None:
    """Do the job in a file, in a new process, and replace it with its error or None."""
    file, function, custom_config, folder, sample = pickle.loads(Path(job).read_bytes())
    outcome = None
    try:
        with _decoder_from(file, function, custom_config) as decoder:
            save_view(decoder, folder, sample)
    except DataViewError as error:
        outcome = error
    Path(job).write_bytes(pickle.dumps(outcome))
