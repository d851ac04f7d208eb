"""Summarise and compare data sets, in the terminal or as a report."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfx_dataview.cli import decoding, outputs, stats_options
from tfx_dataview.cli.messages import flag
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.errors import ArgumentError, DataViewError

if TYPE_CHECKING:
    from tfx_dataview.readers.inputs import Inputs
    from tfx_dataview.statistics.profile import Profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [NAME=]PATH..."
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="[NAME=]PATH",
        help=f"{decoding.PATH_HELP}; or stored profiles or statistics. Paths without a "
        "name form one data set, and each NAME is its own",
    )
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--output", metavar="FILE", help="write a serialized DatasetFeatureStatisticsList")
    add("--profile", metavar="FILE", help="write a profile, to add to others or to check against")
    add("--html", metavar="FILE", help="write a report that opens with no network")
    add("--title", metavar="TEXT", help="the report's title (default: the paths)")
    decoding.add_arguments(parser)
    stats_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    decoding.check(args)
    inputs = find_inputs(args.paths)
    _check(args, inputs)
    with progress_bar("Reading", inputs.data_files) as inputs.progress:
        reading = decoding.read_options(args) if inputs.data_files else {}
        checked_by = None if args.profile is None else ()
        profile = inputs.profile(stats_options.options_of(args), reading, checked_by)
    _write(profile, args)  # First, because printing can end at a closed pipe.
    _print(profile, args)
    return 0


def find_inputs(arguments: Sequence[str]) -> Inputs:
    """Group `[NAME=]PATH` arguments by name, in the order that the names first appear."""
    from tfx_dataview.readers.inputs import Inputs
    from tfx_dataview.statistics.storage import stored_matches

    named = ((name, os.path.expanduser(path)) for name, path in map(_name_and_path, arguments))
    return Inputs.of_paths(
        (name, each) for name, path in named for each in stored_matches(path) or [path]
    )


def _name_and_path(argument: str) -> tuple[str, str]:
    """What exists as written is a path, so partitions such as day=3/ need no escaping."""
    from tfx_dataview.files.finding import matches_of

    name, equals, path = argument.partition("=")
    if not (name and equals and path) or "/" in name:
        return "", argument
    with contextlib.suppress(DataViewError):
        # Of `day=3/part@2`, the shards exist under other names.
        if matches_of(argument) or matches_of(re.sub(r"@(\d+|\*)[^/]*$", "-*-of-*", argument)):
            return "", argument
    return name, path


def _check(args: argparse.Namespace, inputs: Inputs) -> None:
    if args.title is not None and args.html is None:
        raise ArgumentError("--title needs --html.")
    written = {flag(name): getattr(args, name) for name in ("output", "profile", "html")}
    outputs.check(written, outputs.files_read(args, [inputs]))
    flags = decoding.chosen_decoders(args) + stats_options.given_flags(args)
    if flags and not inputs.data_files:
        raise ArgumentError(
            f"{flags[0]} applies to data, and {args.paths[0]} holds finished statistics. "
            "Leave it out, or name the data files."
        )


def _write(profile: Profile, args: argparse.Namespace) -> None:
    from tfx_dataview.files.filesystem import write_atomically

    if args.output is not None:
        write_atomically(args.output, profile.statistics().SerializeToString())
    if args.profile is not None:
        profile.save(args.profile)
    if args.html is not None:
        from tfx_dataview.report.html import render_report

        render_report(profile, args.title or outputs.title_of(args.paths)).save(args.html)


def _print(profile: Profile, args: argparse.Namespace) -> None:
    from tfx_dataview.report.overview import overview

    if args.json:
        from tfx_dataview.cli.record_text import json_line
        from tfx_dataview.report.json_summary import json_summary

        print(json_line(json_summary(overview(profile))))
        return

    from tfx_dataview.report.terminal import render_text

    sys.stdout.write(render_text(overview(profile), outputs.console()))
