"""Pick the container of some files: the one that the user names, or by their first bytes."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from tfx_dataview.errors import ArgumentError, ArgumentTypeError, FileError, did_you_mean
from tfx_dataview.files.contents import ENCRYPTED_PARQUET, PARQUET, Contents, inspect_file
from tfx_dataview.files.filesystem import file_size
from tfx_dataview.records.containers.container import Container
from tfx_dataview.records.containers.parquet import ParquetRecords, ParquetRows
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.containers.unchecked import Delimited, Layout, OneMessage, bare_layout
from tfx_dataview.wording import argument, setting

ContainerName = Literal["auto", "tfrecord", "delimited", "message", "parquet"]
CONTAINER_NAMES = get_args(ContainerName)

_NAMED: dict[str, Container] = {
    "tfrecord": TFRecord(),
    "delimited": Delimited(),
    "message": OneMessage(),
    "parquet": ParquetRows(),
}
_FILES_TRIED = 8


def check_container(name: str, record_column: str | None) -> None:
    """Refuse an unknown name, or a column of records for a container that has no columns."""
    if name not in CONTAINER_NAMES:
        raise ArgumentError(
            argument("container") + f" must be one of {', '.join(CONTAINER_NAMES)}, not {name!r}"
            f"{did_you_mean(str(name), CONTAINER_NAMES) or '.'}"
        )
    if not isinstance(record_column, str | None):
        raise ArgumentTypeError(
            argument("record_column") + f" must be a column's name, not {record_column!r}."
        )
    if record_column is not None and name not in ("auto", "parquet"):
        raise ArgumentError(f"A record column is for Parquet files, and the container is {name!r}.")


def choose_container(
    paths: Sequence[str],
    name: ContainerName = "auto",
    record_column: str | None = None,
    *,
    has_type: bool = False,
) -> Container:
    """Return the one container of all the files. `has_type` says that a message type was given.

    Raises:
        FileError: The files hold bare messages, and their bytes and type do not prove how. Or
            there is a type, and they are a table.
    """
    check_container(name, record_column)
    if record_column is not None:
        return ParquetRecords(record_column=record_column)
    container = _NAMED[name] if name != "auto" else _recognised(paths, has_type)
    if has_type and isinstance(container, ParquetRows):
        container.schema(paths[0])  # Refuses what is no Parquet file.
        raise FileError(
            f"{paths[0]} is a Parquet file. Name its column of serialized records with "
            + argument("record_column")
            + ". A table is read with no message type or decoder."
        )
    return container


def _recognised(paths: Sequence[str], has_type: bool) -> Container:
    doubt: tuple[str, Layout] | None = None
    for path, contents in itertools.islice(_inspected(paths), _FILES_TRIED):
        if contents.has_records:
            return TFRecord()
        if contents.foreign in (PARQUET, ENCRYPTED_PARQUET):
            return ParquetRows()
        layout = bare_layout(path)
        if layout == "delimited" and has_type and not doubt:
            return Delimited()
        # Short text can parse as a message by chance.
        if layout and (layout != "message" or has_type or not contents.foreign):
            doubt = doubt or (path, layout)
    if doubt:
        raise FileError(f"{doubt[0]} is not a TFRecord file, and " + _advice(doubt[1], has_type))
    return TFRecord()


def _inspected(paths: Sequence[str]) -> Iterator[tuple[str, Contents]]:
    for path in paths:
        with contextlib.suppress(FileError):  # For the pass that reads the file to report.
            if file_size(path):
                yield path, inspect_file(path)


def _advice(layout: Layout, has_type: bool) -> str:
    of_type = argument("descriptor_set") + " and " + argument("message_type")
    delimited = setting("container", "delimited")
    if layout == "delimited":
        return (
            "looks like varint-delimited records. Give their type with "
            + of_type
            + ". If they are Examples, "
            + delimited
            + "."
        )
    if layout == "sparse":
        return (
            "as varint-delimited records most would be empty, or every other one, which points to "
            "another framing. If they really are, " + delimited + "."
        )
    advice = "parses as one message. To read each file as one, " + setting("container", "message")
    return advice + ("." if has_type else ", and give its type with " + of_type + ".")
