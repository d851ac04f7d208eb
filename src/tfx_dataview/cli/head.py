"""Print the first records."""

from __future__ import annotations

import argparse
import itertools
import re
import shutil
import sys
from typing import TYPE_CHECKING

from tfx_dataview.cli import decoding
from tfx_dataview.cli.messages import notify
from tfx_dataview.escaping import printable

if TYPE_CHECKING:
    from tfx_dataview.cli.rows import Record

_LARGEST_BATCH = 1024
_CONDITION = re.compile(r"((?:\[[^]]*\]|[^=[])+)=(.*)", re.DOTALL)  # A map's key may hold a `=`.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH..."
    parser.add_argument("paths", nargs="+", metavar="PATH", help=decoding.PATH_HELP)
    parser.add_argument(
        "-n", type=_count, default=5, help="how many records, or `all` (default: %(default)s)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON Lines, with nothing cut")
    parser.add_argument(
        "--where",
        action="append",
        type=_condition,
        metavar="PATH=VALUE",
        help="only the records in which this feature or field has this value; may be repeated",
    )
    decoding.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.cli.record_text import json_line
    from tfx_dataview.cli.rows import read_records
    from tfx_dataview.files.splits import files_of

    decoding.check(args)
    records = read_records(args, files_of(args.paths), max(1, min(args.n, _LARGEST_BATCH)))
    count = 0
    for count, record in enumerate(itertools.islice(records, args.n), 1):
        if args.json:
            sys.stdout.writelines(f"{json_line(row)}\n" for row in record.rows)
        else:
            print(_readable(record) if count == 1 else f"\n{_readable(record)}")
    if args.n and not count:
        wanted = " and ".join(map("=".join, args.where or ()))
        notify("warning", f"No record has {wanted}." if wanted else "There are no records.")
    return 0


def _count(text: str) -> int:
    if text == "all":
        return sys.maxsize
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number or `all`, not {text!r}")
    return min(int(text), sys.maxsize)


def _condition(text: str) -> tuple[str, str]:
    if not (parts := _CONDITION.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"expected PATH=VALUE, not {text!r}")
    return parts[1], parts[2]


def _readable(record: Record) -> str:
    from tfx_dataview.cli.record_text import readable_lines

    width = shutil.get_terminal_size((100, 24)).columns
    heading = f"# {printable(record.path)}, record {record.index}"
    lines = [] if record.rows else [f"{heading}: no rows"]
    for number, row in enumerate(record.rows):
        lines.append(f"{heading}, row {number}" if len(record.rows) > 1 else heading)
        lines += readable_lines(row, width)
    return "\n".join(lines)
