"""Keeps the terminal for a run's own lines. TFX and the programs that it starts print hundreds."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tfx_dataview.errors import DataViewWarning

Say = Callable[[str], None]


@contextlib.contextmanager
def only_our_lines(log: Path) -> Iterator[Say]:
    """Send both streams to the end of `log`, and yield a function that prints to the terminal.

    This package's own warnings go to the terminal too, each once.
    """
    _flush()
    encoding = sys.stdout.encoding
    streams = {stream: os.dup(stream) for stream in (1, 2)}
    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)

    def say(text: str) -> None:
        _flush()
        for target in (file, streams[1]):
            os.write(target, f"{text}\n".encode(encoding, "backslashreplace"))

    try:
        for stream in streams:
            os.dup2(file, stream)
        with _our_warnings(say):
            yield say
    finally:
        _flush()
        for stream, copy in streams.items():
            os.dup2(copy, stream)
            os.close(copy)
        # TensorFlow's objects print tracebacks while Python shuts down.
        atexit.register(os.dup2, file, 2)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


class _Once(logging.Handler):
    def __init__(self, say: Say) -> None:
        super().__init__(logging.WARNING)
        self._say, self._said = say, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        self.tell(record.getMessage())

    def tell(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._say(f"  {text}")


@contextlib.contextmanager
def _our_warnings(say: Say) -> Iterator[None]:
    once, logger = _Once(say), logging.getLogger("tfx_dataview")
    with warnings.catch_warnings():
        show_others = warnings.showwarning

        def show(message: Any, category: type[Warning], *where: Any) -> None:
            if issubclass(category, DataViewWarning):
                once.tell(str(message))
            else:
                show_others(message, category, *where)

        warnings.showwarning = show  # type: ignore[assignment]
        warnings.simplefilter("always", DataViewWarning)
        logger.addHandler(once)
        try:
            yield
        finally:
            logger.removeHandler(once)
