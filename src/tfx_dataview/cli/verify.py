"""Check that every record is intact and decodes."""

from __future__ import annotations

import argparse

from tfx_dataview.cli import decoding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help=decoding.PATH_HELP)
    decoding.add_arguments(parser, on_damage="skip")


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.cli.verification import verify
    from tfx_dataview.records.files import find_files

    decoding.check(args)
    return 0 if verify(args, find_files(args.paths)) else 1
