"""Shows a line for each stage, and sends everything else that is printed to a log file."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text


class Stages(logging.Handler):
    """A spinner for the current stage. As a log handler, it follows TFX's local runner."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._spinner = console.status("")
        self._started = 0.0
        self.current = ""

    def begin(self, name: str) -> None:
        self.finish()
        self.current, self._started = name, time.monotonic()
        self._spinner.update(Text(name))
        self._spinner.start()

    def finish(self, mark: str = "done") -> None:
        self._spinner.stop()
        if self.current:
            seconds = time.monotonic() - self._started
            self._console.print(Text(f"{mark:6} {self.current:32} {seconds:4.0f} s"))
        self.current = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg == "Component %s is running." and isinstance(record.args, tuple):
            self.begin(str(record.args[0]))
        elif record.levelno >= logging.WARNING:  # Python prints none once it has a handler.
            print(self.format(record), file=sys.stderr)


@contextlib.contextmanager
def stages(log_file: Path) -> Iterator[Stages]:
    """Redirect the file descriptors: TensorFlow's C++ and TFX's pip write straight to them."""
    out, err = os.dup(1), os.dup(2)
    with open(log_file, "w") as log, open(err, "w") as terminal:
        shown = Stages(Console(file=terminal))
        _redirect(log.fileno(), log.fileno())
        logging.getLogger().addHandler(shown)
        try:
            yield shown
            shown.finish()
        finally:
            shown.finish("FAILED")
            logging.getLogger().removeHandler(shown)
            _redirect(out, err)
            os.close(out)


def _redirect(out: int, err: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os.dup2(out, 1)
    os.dup2(err, 2)
