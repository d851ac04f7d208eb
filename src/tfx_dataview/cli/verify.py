"""Check that every record is intact and decodes."""

from __future__ import annotations

import argparse

from tfx_dataview.cli import decoding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH..."
    parser.add_argument("paths", nargs="+", metavar="PATH", help=decoding.PATH_HELP)
    decoding.add_arguments(parser, on_damage="skip")


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.cli.verification import verify
    from tfx_dataview.files.splits import files_of

    decoding.check(args)
    return 0 if verify(args, files_of(args.paths)) else 1
