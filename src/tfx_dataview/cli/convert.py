"""Write records as Parquet tables or as TFRecord files."""

from __future__ import annotations

import argparse

from tfx_dataview.cli import decoding
from tfx_dataview.errors import ArgumentError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH... --to parquet|tfrecord --out DIR"
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help=decoding.PATH_HELP)
    add(
        "--to",
        choices=("parquet", "tfrecord"),
        required=True,
        help="parquet: decoded rows, with one schema for all files; tfrecord: the records as such",
    )
    add("--out", required=True, metavar="DIR", help="gets a file for each, in the same folders")
    add(
        "--compression",
        choices=("none", "gzip", "snappy", "zstd"),
        help="default: zstd for Parquet, and gzip for TFRecord, which can also have none",
    )
    add(
        "--bytes-feature",
        action="append",
        default=[],
        metavar="NAME",
        help="keep this column as bytes, even if it holds text; may be repeated",
    )
    add("--overwrite", action="store_true", help="replace files that are in DIR already")
    decoding.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.cli.conversion import convert
    from tfx_dataview.files.splits import files_of

    decoding.check(args)
    if not args.out:
        raise ArgumentError("--out is empty. Name a folder.")
    if args.to == "tfrecord":
        _check_for_tfrecord(args)
    convert(args, files_of(args.paths))
    return 0


def _check_for_tfrecord(args: argparse.Namespace) -> None:
    if args.compression not in (None, "none", "gzip"):
        raise ArgumentError(
            f"TensorFlow cannot read {args.compression}. Give --compression gzip or none."
        )
    for option in ("field", "rows", "bytes_feature"):
        if getattr(args, option):
            raise ArgumentError(
                f"--to tfrecord copies each record whole. Leave out {decoding.flag(option)}, "
                "or pass --to parquet."
            )
