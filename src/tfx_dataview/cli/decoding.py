"""The options that say how to read records, which the commands share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tfx_dataview.cli.messages import flag, notify
from tfx_dataview.errors import ArgumentError, needing_tfx

if TYPE_CHECKING:
    from tfx_dataview.protos.message_types import MessageTypes
    from tfx_dataview.readers.inspection import Inspection
    from tfx_dataview.readers.read import ReadOptions
    from tfx_dataview.records.batches import RawBatch
    from tfx_dataview.records.source import Source

PATH_HELP = "a file, a folder (of splits or partitions), a quoted pattern, or name@N for N shards"

_FUNCTION = "create_decoder_func"
_OF_A_MESSAGE = ("message", "proto_path", "rows", "enum_names", "max_depth")
_NEEDS = (*((option, "descriptor_set") for option in _OF_A_MESSAGE), ("function", "module_file"))


def add_arguments(parser: argparse.ArgumentParser, on_damage: str = "fail") -> None:
    add = parser.add_argument_group(
        "decoding", "Examples, SequenceExamples and ranking lists need none of these."
    ).add_argument
    add(
        "--container",
        choices=("auto", "tfrecord", "delimited", "message", "parquet"),
        default="auto",
        help="delimited: each record after its length as a varint; message: one in each file "
        "(default: %(default)s)",
    )
    add(
        "--record-column",
        metavar="NAME",
        help="the Parquet column that holds serialized records. Without it, Parquet is a table",
    )
    add(
        "--record-type",
        choices=("auto", "example", "sequence", "example-list"),
        default="auto",
        help="default: %(default)s",
    )
    add("--descriptor-set", metavar="FILE", help="the output of `protoc -o`, or a .proto file")
    add("--message", metavar="NAME", help="the records' type in the descriptor set")
    add(
        "--proto-path",
        "-I",
        action="append",
        metavar="DIR",
        help="a folder for the imports of a .proto file",
    )
    add(
        "--field",
        action="append",
        metavar="PATH",
        help="decode only this feature or field, such as features[ctr_7d]; may be repeated",
    )
    add("--enum-names", action="store_true", default=None, help="decode enums as strings")
    add(
        "--max-depth",
        type=int,
        metavar="N",
        help="how often a recursive type may occur along a path",
    )
    add("--rows", metavar="FIELD", help="one row for each element of this repeated field")
    add("--module-file", metavar="FILE", help="a Python file that makes a decoder")
    add("--function", metavar="NAME", help=f"the function to call in it (default: {_FUNCTION})")
    add("--view", metavar="DIR", help="a saved view")
    add(
        "--on-damage",
        choices=("fail", "skip"),
        default=on_damage,
        help="stop at the first damaged record, or report it and go on (default: %(default)s)",
    )


def check(args: argparse.Namespace) -> None:
    """Refuse options that contradict each other, or that lack their companion."""
    if len(chosen := chosen_decoders(args)) > 1:
        raise ArgumentError(f"{' and '.join(chosen)} each say how to decode. Give one of them.")
    for option, needed in (*_NEEDS, ("descriptor_set", "message")):
        if getattr(args, option) is not None and getattr(args, needed) is None:
            hint = _message_hint(args) if needed == "message" else ""
            raise ArgumentError(f"{flag(option)} needs {flag(needed)}.{hint}")


def chosen_decoders(args: argparse.Namespace) -> list[str]:
    """Return the options that were given to choose a decoder."""
    options = ("descriptor_set", "module_file", "view")
    chosen = [flag(option) for option in options if getattr(args, option) is not None]
    return chosen if args.record_type == "auto" else [*chosen, "--record-type"]


def read_options(args: argparse.Namespace) -> ReadOptions:
    """Return the arguments for `dv.read`."""
    return {
        "decoder": _decoder(args),
        "record_type": args.record_type,
        "columns": columns_of(args),
        "on_damage": args.on_damage,
        "container": args.container,
        "record_column": args.record_column,
    }


def undecoded(args: argparse.Namespace, files: Sequence[str]) -> Source:
    """Return the files in their container, with no decoder yet."""
    from tfx_dataview.records.containers.choosing import choose_container
    from tfx_dataview.records.source import Source

    has_type = bool(chosen_decoders(args))
    container = choose_container(files, args.container, args.record_column, has_type=has_type)
    return Source(files, on_damage=args.on_damage, container=container)


def inspection(args: argparse.Namespace, files: Source) -> Inspection:
    """Return how to look at each record whole."""
    from tfx_dataview.readers.inspection import Inspection
    from tfx_dataview.readers.opening import Decoding

    wants_whole = args.descriptor_set is not None and args.field is None and args.rows is None
    if wants_whole and (found := Inspection.of_type(files, _types(args), args.max_depth)):
        return found
    return Inspection.of(files, Decoding(_decoder(args), args.record_type), columns_of(args))


def check_of(args: argparse.Namespace, files: Source) -> Callable[[RawBatch], object] | None:
    """Return a function that refuses records that do not decode, if their type is known."""
    if (check := inspection(args, files).check) is None:
        checked = "checksums" if files.container.has_checksums else "lengths"
        notify(
            "hint",
            f"These records are of an unknown type, so only their {checked} are checked.\n"
            "Add --descriptor-set FILE --message NAME to check that they decode.",
        )
    return check


def typed_table(args: argparse.Namespace, files: Source, bytes_features: Sequence[str]) -> Source:
    """Return the records as `dv.read` decodes them for a table."""
    from tfx_dataview.protos.typed import Selection, TypedDecoder
    from tfx_dataview.readers.opening import Decoding

    if args.descriptor_set is None:
        decoder = _decoder(args)
    else:
        fields = args.field and list(dict.fromkeys(args.field))
        decoder = TypedDecoder(
            Selection(_types(args), fields, args.rows, args.max_depth, bytes_features)
        )
    return Decoding(decoder, args.record_type).required(files, columns_of(args))


def _decoder(args: argparse.Namespace) -> Any:
    """Return what `read` takes as its decoder. Only a graph imports TensorFlow."""
    if args.descriptor_set is not None:
        from tfx_dataview.protos.described import DescribedDecoder
        from tfx_dataview.protos.plan import Plan

        options = {
            "rows": args.rows,
            "enum_names": bool(args.enum_names),
            "max_depth": args.max_depth,
        }
        return DescribedDecoder(Plan.of(_types(args), args.field, **options))
    if args.module_file is not None:
        start_tensorflow()
        from tfx_dataview.views.modules.loading import load_decoder_from

        return load_decoder_from(args.module_file, args.function or _FUNCTION)
    if args.view is not None:
        from tfx_dataview.views.manifest import read_plan, require_view

        require_view(args.view)
        if read_plan(args.view) is None:
            start_tensorflow()
    return args.view


def columns_of(args: argparse.Namespace) -> list[str] | None:
    """Return what --field names, unless the decoder of a message type has taken it."""
    return args.field if args.descriptor_set is None else None


def _types(args: argparse.Namespace) -> MessageTypes:
    from tfx_dataview.protos.descriptors import types_in

    return types_in(args.descriptor_set, args.message, args.proto_path or ())


@needing_tfx("A decoder that runs as a graph")
def start_tensorflow() -> None:
    """Hide the lines about absent GPUs, which TensorFlow's C++ logs whatever its log level."""
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), 2)
        import tensorflow as tf

        tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _message_hint(args: argparse.Namespace) -> str:
    from tfx_dataview.protos.descriptors import load_descriptor_set

    file = load_descriptor_set(args.descriptor_set, args.proto_path or ()).file[-1]
    names = [f"{file.package}.{message.name}".lstrip(".") for message in file.message_type]
    more = " and more" if len(names) > 10 else ""
    return f" {file.name} has {', '.join(names[:10])}{more}." if names else ""
