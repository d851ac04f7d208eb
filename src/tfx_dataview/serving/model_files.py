"""A model's files: whether they are whole, whether two models are the same, and copying them."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable

from tfx_dataview.files.filesystem import (
    copy_file,
    file_size,
    list_files,
    list_folder,
    read_in_pieces,
    remove,
)

# No loader takes a SavedModel without its graph. Without its variables, TF Serving would.
_GRAPHS = {"saved_model.pb", "saved_model.pbtxt"}
# These say nothing of what a model predicts, and differ between copies of one model.
_EXTRAS = {"assets.extra", "fingerprint.pb"}
_BESIDE_A_GRAPH = {"assets", "variables", "keras_metadata.pb", *_EXTRAS}


def has_graph(folder: str) -> bool:
    return any(entry.name in _GRAPHS for entry in list_folder(folder))


def is_a_model(folder: str) -> bool:
    """Tell a SavedModel, or a model of another kind, from a part of a SavedModel or nothing."""
    return any(e.name not in _BESIDE_A_GRAPH and e.name[0] != "." for e in list_folder(folder))


def fingerprint_of(folder: str) -> str:
    """Return a digest that two models share only if they have the same graph and weights."""
    digests = {name: file_digest(folder, name) for name in _essence(folder)}
    return hashlib.sha256(json.dumps(digests).encode()).hexdigest()


def are_the_same(one: str, other: str) -> bool:
    """As comparing fingerprints, but a small file usually settles it."""
    names = _essence(one)
    return names == _essence(other) and all(
        file_digest(one, name) == file_digest(other, name)
        for name in sorted(names, key=lambda name: file_size(os.path.join(one, name)))
    )


def copy_model(
    source: str, target: str, without: str = "", check: Callable[[], None] = lambda: None
) -> None:
    """Copy a model, but for the file `without`. The graph goes last. `check` can stop it."""
    for name in sorted(list_files(source), key=_GRAPHS.__contains__):
        if name != without:
            check()
            copy_file(os.path.join(source, name), os.path.join(target, name))


def remove_model(folder: str) -> None:
    """Remove a model, which need not exist. The graph goes first."""
    for name in _GRAPHS:
        remove(os.path.join(folder, name))
    remove(folder)


def _essence(folder: str) -> list[str]:
    return [name for name in list_files(folder) if name.partition("/")[0] not in _EXTRAS]


def file_digest(folder: str, name: str) -> str:
    digest = hashlib.sha256()
    for piece in read_in_pieces(os.path.join(folder, name)):
        digest.update(piece)
    return digest.hexdigest()
