"""Write records as Parquet tables or as TFRecord files."""

from __future__ import annotations

import argparse

from tfx_dataview.cli import decoding, outputs
from tfx_dataview.cli.messages import flag, notify
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.errors import ArgumentError
from tfx_dataview.escaping import printable
from tfx_dataview.words import counted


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
    from tfx_dataview.files.splits import files_of
    from tfx_dataview.readers.conversion import to_parquet, to_tfrecord
    from tfx_dataview.readers.targets import (
        left_over,
        refuse_beside_input,
        refuse_earlier_copies,
        targets_of,
    )
    from tfx_dataview.records.containers.unchecked import OneMessage

    decoding.check(args)
    if not args.out:
        raise ArgumentError("--out is empty. Name a folder.")
    if args.to == "tfrecord":
        _check_for_tfrecord(args)
    files = decoding.undecoded(args, files_of(args.paths))
    if files.container.is_table:
        _check_for_table(args, files.paths[0])
    gzip = args.to == "tfrecord" and args.compression != "none"
    suffix = f".{args.to}.gz" if gzip else f".{args.to}"
    by_folder = isinstance(files.container, OneMessage)
    targets = targets_of(args.paths, files.paths, args.out, suffix, by_folder=by_folder)
    outputs.check_folder(args, targets, [*files.paths, *outputs.definitions_read(args)])
    refuse_beside_input(args.paths, targets)
    refuse_earlier_copies(args.out, targets)
    if args.to == "parquet":
        source = decoding.typed_table(args, files, args.bytes_feature)
        chosen = decoding.columns_of(args), args.bytes_feature
        count = to_parquet(source, *chosen, targets, args.compression or "zstd", progress_bar)
    else:
        files.require_a_record()
        check = decoding.check_of(args, files) or files.decoder
        count = to_tfrecord(files, check, targets, gzip, progress_bar)
    if others := left_over(args.out, targets):
        notify(
            "warning",
            f"{args.out} also holds {counted(len(others), 'file')} that this command did not "
            f"write, such as {others[0]}. Remove any that an earlier run made of the same records.",
        )
    print(
        printable(
            f"Wrote {counted(count, 'record')} to {counted(len(targets), 'file')} in {args.out}."
        )
    )
    return 0


def _check_for_table(args: argparse.Namespace, path: str) -> None:
    if args.to == "tfrecord":
        raise ArgumentError(
            f"{path} is a table, and has no serialized records to copy. If a column holds them, "
            "name it with --record-column."
        )
    if args.bytes_feature:
        raise ArgumentError("A table's columns keep their own types. Leave out --bytes-feature.")


def _check_for_tfrecord(args: argparse.Namespace) -> None:
    if args.compression not in (None, "none", "gzip"):
        raise ArgumentError(
            f"TensorFlow cannot read {args.compression}. Give --compression gzip or none."
        )
    for option in ("field", "rows", "bytes_feature"):
        if getattr(args, option):
            raise ArgumentError(
                f"--to tfrecord copies each record whole. Leave out {flag(option)}, "
                "or pass --to parquet."
            )
