"""A progress bar on stderr, if that is a terminal."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfx_dataview.records.batches import RawBatch


@contextlib.contextmanager
def progress_bar(verb: str, paths: Sequence[str]) -> Iterator[Callable[[RawBatch], None]]:
    """Yield a function to call, from any thread, with each batch that is read from `paths`."""
    if not sys.stderr.isatty():
        yield lambda batch: None
        return

    from rich import progress
    from rich.console import Console

    from tfx_dataview.files.filesystem import file_size

    console = Console(stderr=True, soft_wrap=True)
    bar = progress.Progress(
        progress.TextColumn(verb),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_interactive,
        # Results must scroll above the bar, but rich does that by sending them to stderr.
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        task = bar.add_task(verb, total=sum(map(file_size, paths)))
        yield lambda batch: bar.advance(task, batch.file_bytes)
