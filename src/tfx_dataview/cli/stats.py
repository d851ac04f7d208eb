"""Summarise and compare data sets, in the terminal or as a report."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfx_dataview.cli import decoding, outputs, stats_options
from tfx_dataview.errors import ArgumentError

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

    from tfx_dataview.cli.stats_inputs import Input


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
    if args.title is not None and args.html is None:
        raise ArgumentError("--title needs --html.")
    read = outputs.files_read(args, inputs)
    outputs.check({"--output": args.output, "--html": args.html}, read)


def _write(statistics: DatasetFeatureStatisticsList, args: argparse.Namespace) -> None:
    from tfx_dataview.files.filesystem import write_atomically

    if args.output is not None:
        write_atomically(args.output, statistics.SerializeToString())
    if args.html is not None:
        from tfx_dataview.report.html import render_report

        render_report(statistics, args.title or outputs.title_of(args.paths)).save(args.html)


def _print(statistics: DatasetFeatureStatisticsList, args: argparse.Namespace) -> None:
    from tfx_dataview.validation.overview import overview

    if args.json:
        from tfx_dataview.cli.record_text import json_line
        from tfx_dataview.report.json_summary import json_summary

        print(json_line(json_summary(overview(statistics))))
        return

    from tfx_dataview.report.terminal import render_text

    sys.stdout.write(render_text(overview(statistics), outputs.console()))
