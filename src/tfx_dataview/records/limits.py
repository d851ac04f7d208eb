"""A record that is past a limit. It may well be sound, so it is not skipped as damage is."""

from __future__ import annotations

from tfx_dataview.errors import FileError, RecordError
from tfx_dataview.kernel.framing import MAX_RECORD_BYTES


class UnskippableError(RecordError, FileError):
    """A record is too large, or of a format that we lack. Its reason ends with the cure."""


def past_limit(length: int) -> str:
    """Return the fault of a record that is too large."""
    return f"the record claims {length:,} bytes, and the limit is {MAX_RECORD_BYTES >> 20} MiB"


def too_large(path: str, index: int, fault: str) -> UnskippableError:
    """Return the error for a record that has this fault."""
    return UnskippableError(path, index, f"{fault}. Write smaller records, or leave the file out.")
