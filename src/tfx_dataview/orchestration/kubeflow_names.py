"""Task names that Argo accepts, which is what open-source Kubeflow runs a pipeline with."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

# Kubeflow adds a task with this suffix for each of ours. Argo allows 128 characters.
_DRIVER = "-driver"
_VALID = re.compile(f"[A-Za-z][-A-Za-z0-9]{{0,{127 - len(_DRIVER)}}}")


@contextlib.contextmanager
def valid_names(nodes: Sequence[Any]) -> Iterator[None]:
    """Within this, each node's id is a valid name. One that is valid already stays."""
    ids = [node.id for node in nodes]
    taken = set(filter(_VALID.fullmatch, ids))
    try:
        for node in nodes:
            if not _VALID.fullmatch(node.id):
                node.with_id(next(name for name in _names_for(node.id) if _is_free(name, taken)))
                taken.add(node.id)
        yield
    finally:
        for node, own in zip(nodes, ids, strict=True):
            node.with_id(own)


def _names_for(id_: str) -> Iterator[str]:
    name = "-".join(re.findall("[A-Za-z0-9]+", id_))[:100]
    name = name if name[:1].isalpha() else f"task-{name}".rstrip("-")
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def _is_free(name: str, taken: set[str]) -> bool:
    return taken.isdisjoint({name, name + _DRIVER, name.removesuffix(_DRIVER)})
