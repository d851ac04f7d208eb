"""Check data against past periods or a schema, and say what changed."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from tfx_dataview.cli import decoding, outputs, stats_options
from tfx_dataview.cli.messages import notify
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.cli.stats import find_inputs
from tfx_dataview.errors import ArgumentError

if TYPE_CHECKING:
    from tfx_dataview.validation.verdict import Validation

CONFIG_HELP = "TOML: the label, what to ignore or accept, and thresholds"

_FAILED = 3
_OUTPUTS = {
    "html": "write a report that opens on the verdict",
    "anomalies": "write the failures as a serialized Anomalies proto",
    "records": "write all the records to blame, for `head`: as TFRecord, or a table as Parquet",
    "output": "if the data passes, write its statistics, to be a later check's baseline",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH... [--history DIR] [--baseline PATH...] [--schema FILE]"
    parser.epilog = "Exit status: 0 if the data passes, 3 if it fails, 1 for bad input."
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help=f"{decoding.PATH_HELP}; or stored statistics"
    )
    add = parser.add_argument_group("checks").add_argument
    add("--history", metavar="DIR", help="compare with the days kept here, and keep this one too")
    add("--period", metavar="DATE", help="the data's date, where its path does not give it")
    add(
        "--baseline",
        action="extend",
        nargs="+",  # Or a shell's pattern would add all but its first match to the data.
        default=[],
        metavar="PATH",
        help="past periods, one for each path and the oldest first: data or stored statistics",
    )
    add("--schema", metavar="FILE", help="have TFDV judge the data by this schema")
    add("--environment", metavar="NAME", help="the schema's environment that the data is in")
    add("--config", metavar="FILE", help=CONFIG_HELP)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of text")
    for name, summary in _OUTPUTS.items():
        add(f"--{name}", metavar="FILE", help=summary)
    decoding.add_arguments(parser)
    stats_options.add_arguments(parser, schema=False)


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.readers.validate import validate
    from tfx_dataview.validation.periods import period_names
    from tfx_dataview.validation.verdict import refuse_own_baseline

    decoding.check(args)
    _check(args)
    given = now, *past = [find_inputs(args.paths), *(find_inputs([p]) for p in args.baseline)]
    refuse_own_baseline(
        now.data_files, {p: e.data_files for p, e in zip(args.baseline, past, strict=True)}
    )
    if args.records is not None and now.stored_files:
        raise ArgumentError("--records needs the data files, and statistics were given.")
    read = [*outputs.files_read(args, given), *filter(None, [args.config])]
    outputs.check({f"--{name}": getattr(args, name) for name in _OUTPUTS}, read)
    if args.schema is not None:
        decoding.start_tensorflow()

    files = [file for each in given for file in each.data_files]
    options = stats_options.options_of(args)
    with progress_bar("Reading", files) as advance:
        for each in given:
            each.progress = advance
        result = validate(
            now,
            dict(zip(period_names(args.baseline), past, strict=True)),
            args.schema,
            history=args.history,
            period=args.period,
            config=args.config,
            environment=args.environment,
            options=options,
            **decoding.read_options(args) if files else {},
        )
    if args.records is not None:
        from tfx_dataview.validation.culprits import write_records

        _, count = write_records(result, now.sources, options, args.records)
        if count or not result.passed:
            notify("note", f"Wrote {count:,} of the records to {args.records}.")
    _write(result, args)  # First, because printing can end at a closed pipe.
    _print(result, args)
    return 0 if result.passed else _FAILED


def _check(args: argparse.Namespace) -> None:
    if not args.baseline and args.schema is None and args.history is None:
        raise ArgumentError(
            "Say what to check against: --history DIR, --baseline PATH, --schema FILE or several."
        )
    if args.environment is not None and args.schema is None:
        raise ArgumentError("--environment needs --schema.")


def _write(result: Validation, args: argparse.Namespace) -> None:
    from tfx_dataview.files.filesystem import write_atomically

    if args.anomalies is not None:
        write_atomically(args.anomalies, result.anomalies.SerializeToString())
    if args.output is not None and result.passed:
        write_atomically(args.output, result.statistics.SerializeToString())
    if args.html is not None:
        from tfx_dataview.report.html import render_report

        render_report(result, outputs.title_of(args.paths)).save(args.html)


def _print(result: Validation, args: argparse.Namespace) -> None:
    if args.json:
        from tfx_dataview.cli.record_text import json_line
        from tfx_dataview.report.json_summary import json_verdict

        print(json_line(json_verdict(result)))
    else:
        from tfx_dataview.report.terminal import render_verdict

        sys.stdout.write(render_verdict(result, outputs.console()))
        if args.records is None and any(f.num_records > len(f.records) for f in result.failures):
            notify("note", "`--records FILE` writes all the records to blame.")
