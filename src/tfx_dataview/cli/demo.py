"""Run a whole pipeline on real flights, from raw protos to a served model."""

from __future__ import annotations

import argparse
from pathlib import Path

_SAMPLE_EVERY = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("demo-output"),
        metavar="DIR",
        help="where the records and artifacts go (default: %(default)s)",
    )
    parser.add_argument(
        "--full",
        action="store_true",
        help=f"use all 336,776 flights, not one day in {_SAMPLE_EVERY}",
    )


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.demo.run import run_demo

    run_demo(args.out, 1 if args.full else _SAMPLE_EVERY)
    return 0
