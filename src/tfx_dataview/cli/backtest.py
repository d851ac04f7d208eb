"""Show which past days the check would have stopped, and why."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from tfx_dataview.cli import decoding, outputs, stats_options
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.cli.validate import CONFIG_HELP

if TYPE_CHECKING:
    from tfx_dataview.validation.verdict import Validation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] DAYS..."
    parser.epilog = "Exit status: 0 if it ran, whatever it found, and 1 for bad input."
    add = parser.add_argument
    add("paths", nargs="+", metavar="DAYS", help="a folder of days, several days, or a history")
    add("--config", metavar="FILE", help=CONFIG_HELP)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of text")
    add("--html", metavar="FILE", help="write a report of the days, with each feature over them")
    decoding.add_arguments(parser)
    stats_options.add_arguments(parser, schema=False)
    parser.set_defaults(schema=None)


def run(args: argparse.Namespace) -> int:
    results = _replayed(args)
    if args.html is not None:  # First, because printing can end at a closed pipe.
        from tfx_dataview.files.filesystem import write_atomically
        from tfx_dataview.report.html import render_backtest

        write_atomically(args.html, render_backtest(results, outputs.title_of(args.paths)).encode())
    if args.json:
        from tfx_dataview.cli.record_text import json_line
        from tfx_dataview.report.json_summary import json_backtest

        print(json_line(json_backtest(results)))
    else:
        from tfx_dataview.report.terminal import render_stops

        sys.stdout.write(render_stops(results, outputs.console()))
    return 0


def _replayed(args: argparse.Namespace) -> list[Validation]:
    from tfx_dataview.readers import backtest
    from tfx_dataview.readers.inputs import Inputs
    from tfx_dataview.validation.config import Config

    decoding.check(args)
    config, history = Config.of(args.config), backtest.history_in(args.paths)
    days = {} if history else backtest.find_days(args.paths)
    given = [each for each in days.values() if isinstance(each, Inputs)]
    kept = map(history.path, history.dates()) if history else ()
    read = [*outputs.files_read(args, given), *kept, *filter(None, [args.config])]
    outputs.check({"--html": args.html}, read)
    if history:
        return backtest.replay_history(history, config)
    files = [file for each in given for file in each.data_files]
    reading = decoding.read_options(args) if files else {}
    with progress_bar("Reading", files) as advance:
        return backtest.replay_days(days, config, stats_options.options_of(args), reading, advance)
