"""Summarise and compare data sets, in the terminal or as a report."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfx_dataview.cli import decoding, stats_options
from tfx_dataview.errors import ArgumentError, FileError

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

    from tfx_dataview.cli.stats_inputs import Input

_WIDTH_IN_A_PIPE = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [NAME=]PATH..."
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="[NAME=]PATH",
        help=f"{decoding.PATH_HELP}; or stored statistics. Paths without a "
        "name form one data set, and each NAME is its own",
    )
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--output", metavar="FILE", help="write a serialized DatasetFeatureStatisticsList")
    add("--html", metavar="FILE", help="write a report that opens with no network")
    add("--title", metavar="TEXT", help="the report's title (default: the paths)")
    decoding.add_arguments(parser)
    stats_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.cli.stats_inputs import find_inputs, statistics_of

    decoding.check(args)
    inputs = find_inputs(args.paths)
    _check_outputs(args, inputs)
    statistics = statistics_of(inputs, args)
    _write(statistics, args)  # First, because printing can end at a closed pipe.
    _print(statistics, args)
    return 0


def _check_outputs(args: argparse.Namespace, inputs: Sequence[Input]) -> None:
    """Refuse now what would lose data, or would fail only after all the work."""
    from tfx_dataview.files.filesystem import is_url

    if args.title is not None and args.html is None:
        raise ArgumentError("--title needs --html.")
    read = [path for each in inputs for path in each.files]
    read += filter(None, (args.schema, args.descriptor_set, args.module_file))
    taken = {_identity(path): "is read by this command" for path in read}
    for option, path in (("--output", args.output), ("--html", args.html)):
        if path is None:
            continue
        if use := taken.get(_identity(path)):
            raise ArgumentError(f"{option} would overwrite {path}, which {use}. Name another file.")
        taken[_identity(path)] = f"{option} writes"
        if not path or path.endswith("/") or os.path.isdir(path):
            raise FileError(f"{option} needs the name of a file, and {path or '.'} is a folder.")
        if not is_url(path) and not os.path.exists(path):
            _check_folder_of(path)


def _identity(path: str) -> str:
    return path if "://" in path else os.path.realpath(path)


def _check_folder_of(path: str) -> None:
    folder = os.path.dirname(os.path.abspath(path))
    while not os.path.exists(folder):  # Those that are absent will be made.
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(f"Cannot write {path}: {folder} is not a folder that you can write to.")


def _write(statistics: DatasetFeatureStatisticsList, args: argparse.Namespace) -> None:
    from tfx_dataview.files.filesystem import write_atomically

    if args.output is not None:
        write_atomically(args.output, statistics.SerializeToString())
    if args.html is not None:
        from tfx_dataview.report.html import render_report

        render_report(statistics, args.title or _title(args.paths)).save(args.html)


def _title(paths: Sequence[str]) -> str:
    """Only the last step of each path, since a report travels and a home folder is private."""
    names = list(dict.fromkeys(os.path.basename(os.path.abspath(path)) for path in paths))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _print(statistics: DatasetFeatureStatisticsList, args: argparse.Namespace) -> None:
    from tfx_dataview.validation.overview import overview

    if args.json:
        from tfx_dataview.cli.record_text import json_line
        from tfx_dataview.report.json_summary import json_summary

        print(json_line(json_summary(overview(statistics))))
        return

    from rich.console import Console

    from tfx_dataview.report.terminal import render_text

    has_width = sys.stdout.isatty() or "COLUMNS" in os.environ
    console = Console(width=None if has_width else _WIDTH_IN_A_PIPE, highlight=False)
    sys.stdout.write(render_text(overview(statistics), console))
