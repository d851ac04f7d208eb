"""What every analyzer of ours does, and how it declines work."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import open_file, write_atomically

# What an analyzer has learnt, in the form that travels between workers and is cached.
State = list[np.ndarray]


class LeftToTFT(Exception):
    """TFT has to do this Transform. The message completes "because of ..."."""


class Analyzer:
    """A mergeable summary, which gives what one of TFT's analyzers would. It pickles."""

    # Analyzers with equal inputs and an equal recipe have equal states.
    recipe: str
    # How much memory it holds, if that can grow.
    nbytes = 0

    def add(self, *values: Any) -> None:
        """Take in a batch: a NumPy array for each tensor. Flat strings may be in Arrow."""
        raise NotImplementedError

    def state(self) -> State:
        raise NotImplementedError

    def merge(self, state: State) -> None:
        """Take in the state of another, and leave that unchanged."""
        raise NotImplementedError

    def split(self, parts: int) -> Iterator[tuple[int, State]]:
        """Yield the state in numbered parts. Those of one number can be merged and pruned alone."""
        yield 0, self.state()

    def prune(self) -> None:
        """Drop what the results do not need, once a part has met all the data."""

    def results(self, folder: str) -> list[Any]:
        """Return the value of each output. A file that is one of them goes in `folder`."""
        raise NotImplementedError


def save_states(path: str, states: Mapping[str, State]) -> None:
    """Write named states as NumPy's .npz, in which array N of NAME is `NAME.N`."""
    arrays: dict[str, Any] = {
        f"{name}.{n}": array for name, state in states.items() for n, array in enumerate(state)
    }
    file = io.BytesIO()
    np.savez(file, **arrays)
    write_atomically(path, file.getvalue())


def load_states(path: str) -> dict[str, State]:
    """Read what `save_states` wrote."""
    with open_file(path) as file:
        content = io.BytesIO(file.read())
    states: dict[str, State] = {}
    try:
        with np.load(content, allow_pickle=False) as arrays:
            for name in arrays:
                states.setdefault(name.rpartition(".")[0], []).append(arrays[name])
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise FileError(
            f"{path} is damaged ({error}). Run Transform once without its analyzer_cache."
        ) from error
    return states
