"""Check that every record is intact and decodes."""

from __future__ import annotations

import argparse
from collections import Counter

from tfx_dataview.cli import decoding
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.escaping import printable
from tfx_dataview.words import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH..."
    parser.add_argument("paths", nargs="+", metavar="PATH", help=decoding.PATH_HELP)
    decoding.add_arguments(parser, on_damage="skip")


class _StopError(Exception):
    """The first problem was found, and no more are wanted."""


def run(args: argparse.Namespace) -> int:
    """Print a line for each problem and each unknown field, and then the totals."""
    from tfx_dataview.files.splits import files_of
    from tfx_dataview.protos.survey import Survey
    from tfx_dataview.readers.verification import readable, verified

    decoding.check(args)
    files, records, survey = files_of(args.paths), 0, Survey()
    problems: Counter[str] = Counter()

    def problem(path: str, error: Exception) -> None:
        print(printable(str(error)), flush=True)
        problems[path] += 1
        if args.on_damage == "fail":
            raise _StopError

    try:
        source = readable(decoding.undecoded(args, files), problem)
        has_record = source.paths and source.sample(records=1, size=1)
        decode = decoding.check_of(args, source) if has_record else None
        with progress_bar("Verifying", source.paths) as advance:
            for raw in verified(source, decode or source.decoder, problem, survey):
                advance(raw)
                records += len(raw)
    except _StopError:
        return 1
    for note in survey.notes():
        print(printable(f"Note: {note}."))
    read, of_files = counted(records, "record"), counted(len(files), "file")
    if problems:
        found = counted(problems.total(), "problem")
        print(f"FAILED: {found} in {len(problems):,} of {of_files}; {read} read.")
        return 1
    is_checked = source.container.has_checksums
    found = ("intact" if is_checked else "whole") + (" and decoded" if decode else "")
    limit = "" if is_checked else " Without checksums, a changed value goes unnoticed."
    print(f"OK: {read} in {of_files}, {found}.{limit}")
    return 0
