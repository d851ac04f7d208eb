"""From the paths that `stats` is given to one list of statistics."""

from __future__ import annotations

import argparse
import contextlib
import os
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.cli import decoding, stats_options
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.errors import ArgumentError, DataViewError
from tfx_dataview.files.finding import find_files
from tfx_dataview.files.splits import files_of, paths_by_split
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.engine import compute_statistics
from tfx_dataview.statistics.storage import is_stored_statistics, join_statistics, load_statistics
from tfx_dataview.statistics.table_columns import describable

_UNNAMED = "data"


class Input(NamedTuple):
    """The data files of one data set, or the one path of stored statistics."""

    name: str
    files: list[str]
    is_stored: bool


def find_inputs(arguments: Sequence[str]) -> list[Input]:
    """Group `[NAME=]PATH` arguments by name, in the order that the names first appear."""
    groups: dict[str, list[str]] = {}
    for argument in arguments:
        name, path = _name_and_path(argument)
        splits = {} if name else paths_by_split(path)
        if splits and is_stored_statistics(path):
            splits = {}
        for split, paths in splits.items() or [(name, [path])]:
            groups.setdefault(split, []).extend(paths)
    if "" in groups and _UNNAMED in groups:
        raise ArgumentError(f"Paths without a name are called {_UNNAMED!r}. Give them another.")
    return [_input(name, paths) for name, paths in groups.items()]


def statistics_of(
    inputs: Sequence[Input], args: argparse.Namespace
) -> DatasetFeatureStatisticsList:
    """Load what is stored, and compute the rest."""
    if all(each.is_stored for each in inputs) and (
        flags := decoding.chosen_decoders(args) + stats_options.given_flags(args)
    ):
        raise ArgumentError(
            f"{flags[0]} applies to data, and {inputs[0].files[0]} holds finished statistics. "
            "Leave it out, or name the data files."
        )
    return statistics_of_groups([inputs], args)[0][0]


def statistics_of_groups(
    groups: Sequence[Sequence[Input]], args: argparse.Namespace
) -> list[tuple[DatasetFeatureStatisticsList, dict[str, Source]]]:
    """Return each group's statistics, and the sources of those that were computed, by name."""
    files = [
        path for inputs in groups for each in inputs if not each.is_stored for path in each.files
    ]
    options = stats_options.options_of(args)
    results = []
    with progress_bar("Reading", files) as advance:
        decoder = decoding.decoder_of(args) if files else None
        for inputs in groups:
            unnamed = _UNNAMED if len(inputs) > 1 else ""
            named = {each.name or unnamed: each for each in inputs}
            sources = {
                name: describable(decoding.source_of(args, each.files, decoder))
                for name, each in named.items()
                if not each.is_stored
            }
            found = {
                name: load_statistics(each.files[0])
                if each.is_stored
                else compute_statistics(sources[name], options, progress=advance)
                for name, each in named.items()
            }
            results.append((join_statistics(found), sources))
    return results


def _name_and_path(argument: str) -> tuple[str, str]:
    """What exists as written is a path, so partitions such as day=3/ need no escaping."""
    name, equals, path = argument.partition("=")
    if not (name and equals and path) or "/" in name or _exists(argument):
        return "", argument
    return name, path


def _exists(path: str) -> bool:
    with contextlib.suppress(DataViewError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are shown when the files are found for use.
        return bool(os.path.exists(path) or find_files(path))
    return False


def _input(name: str, paths: list[str]) -> Input:
    if len(paths) == 1 and is_stored_statistics(paths[0]):
        return Input(name, paths, is_stored=True)
    if len(paths) > 1 and (stored := next(filter(is_stored_statistics, paths), None)):
        raise ArgumentError(
            f"{stored} holds statistics, which cannot be added to other files. Leave it out, or "
            f"give each a name to compare them: old={stored} new=PATH."
        )
    return Input(name, files_of(paths), is_stored=False)
