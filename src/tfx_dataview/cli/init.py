"""Start a pipeline project that runs as it is, on your own records or on a made-up sample."""

from __future__ import annotations

import argparse
import collections
import importlib.util
import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tfx_dataview.cli.messages import flag, notify
from tfx_dataview.errors import ArgumentError, missing_extra
from tfx_dataview.escaping import printable

if TYPE_CHECKING:
    from tfx_dataview.templates.project import Project

_OWN_RECORDS = {
    "data": ("PATH", "a file, a pattern, or a folder: of files, of days, or of train/ and eval/"),
    "label": ("FIELD", "the feature or field to predict, such as items.returned"),
    "descriptor_set": ("FILE", "for protos: the output of `protoc -o`, or a .proto file"),
    "message": ("NAME", "for protos: the records' message type, such as shop.Order"),
    "record_column": ("NAME", "the Parquet column of serialized records, if several hold bytes"),
}
_NEEDS = {
    **dict.fromkeys([*_OWN_RECORDS, "container", "task", "window"], ("data", "label")),
    "descriptor_set": ("data", "message", "label"),
    "message": ("data", "descriptor_set", "label"),
    "proto_path": ("descriptor_set",),
}
_PACKAGES = {"local": None, "airflow": "airflow", "kubeflow": "kfp"}
_TASKS = {"yes_or_no": "as yes or no", "class": "as a class", "number": "as a number"}
_SAMPLE = "sample-data/flights.tfrecord"
_MOST_NAMES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="where to write; nothing is overwritten")
    parser.add_argument(
        "--orchestrator",
        choices=list(_PACKAGES),
        default="local",
        help="what runs the pipeline (default: %(default)s)",
    )
    add = parser.add_argument_group(
        "your own records", "Without these, the project gets a made-up sample."
    ).add_argument
    for option, (metavar, text) in _OWN_RECORDS.items():
        add(flag(option), metavar=metavar, help=text)
    add(
        "--container",
        choices=("auto", "tfrecord", "delimited", "message", "parquet"),
        help="only `message`, one record in each file, is not found out by itself",
    )
    add("--proto-path", "-I", action="append", metavar="DIR", help="where a .proto's imports are")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="FIELD",
        help="keep it from the model, as it is not known when you predict; may be repeated",
    )
    add("--task", choices=["ranking"], help="learn to order the items of each record's list")
    add("--window", type=int, metavar="DAYS", help="how many days to train on (default: 7)")


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.templates import project as writing

    _check(args)
    folder = Path(os.path.abspath(os.path.expanduser(args.folder)))
    extra = [] if args.data else [_SAMPLE]
    extra += writing.FILES_OF_PROTOS if args.message or not args.data else []
    writing.check_folder(folder, writing.FILES[args.orchestrator] + extra)
    project, files = (_of_own_records(args), {}) if args.data else _of_sample(folder, args)
    writing.write_project(
        folder, writing.render_project(folder, args.orchestrator, project) | files
    )

    print("\n".join(map(printable, _summary(args.folder, folder, project))))
    package = _PACKAGES[args.orchestrator]
    if package and importlib.util.find_spec(package) is None:
        notify("warning", str(missing_extra(package, args.orchestrator)))
    return 0


def _check(args: argparse.Namespace) -> None:
    given = {option for option in _NEEDS if getattr(args, option) not in (None, "")}
    needed = {other for option in given for other in _NEEDS[option]}
    if absent := [flag(option) for option in sorted(needed - given)]:
        raise ArgumentError(f"A project for your own records also needs {' and '.join(absent)}.")
    if args.window is not None and args.window < 1:
        raise ArgumentError(f"--window must be 1 or more days, not {args.window}.")


def _of_own_records(args: argparse.Namespace) -> Project:
    from tfx_dataview.protos.descriptors import types_in
    from tfx_dataview.templates.inputs import WINDOW, find_inputs
    from tfx_dataview.templates.project import plan_project
    from tfx_dataview.templates.sample import take_sample

    types = None
    if args.descriptor_set:
        types = types_in(args.descriptor_set, args.message, args.proto_path or ())
    inputs = find_inputs(args.data, args.window or WINDOW)
    if args.window and not inputs.days:
        raise ArgumentError(f"--window needs folders such as 2024-01-31/ in {inputs.folder}.")
    sample = take_sample(inputs.files, args.container or "auto", args.record_column)
    window, ranking = args.window or WINDOW, args.task == "ranking"
    return plan_project(inputs, sample, types, args.label, args.exclude, window, ranking)


def _of_sample(folder: Path, args: argparse.Namespace) -> tuple[Project, dict[str, bytes]]:
    from tfx_dataview.demo import flights, made_up
    from tfx_dataview.module_files.flights_pb2 import AircraftDay
    from tfx_dataview.protos.descriptors import descriptor_set_of
    from tfx_dataview.protos.message_types import MessageTypes
    from tfx_dataview.templates.inputs import Inputs
    from tfx_dataview.templates.project import plan_project
    from tfx_dataview.templates.sample import Sample

    message = AircraftDay.DESCRIPTOR
    types = MessageTypes(descriptor_set_of(message), message.full_name)
    sample = Sample(list(made_up.aircraft_days()), {})
    inputs = Inputs(str((folder / _SAMPLE).parent), {"all": "*"}, [])
    project = plan_project(inputs, sample, types, made_up.LABEL, args.exclude)
    with tempfile.TemporaryDirectory() as scratch:
        flights.write_records(Path(scratch, _SAMPLE), sample.records)
        return project, {_SAMPLE: Path(scratch, _SAMPLE).read_bytes()}


def _summary(given: str, folder: Path, project: Project) -> Iterator[str]:
    table, model = project.table, project.model
    yield f"Wrote a project for {table.described} to {folder}."
    if days := project.inputs.window:
        yield (
            f"It takes a span a day, and trains on the last {project.window} days. "
            f"Of those, there are {len(days)} now, up to {days[-1]}."
        )
    each = "record" if table.rows is None else table.rows.removesuffix("s")
    if table.rows and project.types:
        each = f"element of {table.rows}"
    yield f"Its model predicts {model.label} {_TASKS[model.task]}, for each {each}, from:"
    for kind, names in {
        "numbers": model.numbers,
        "embeddings of": model.categories,
        "vectors": [f"{name} ({length})" for name, length in model.vectors.items()],
        "the hour and weekday of": list(model.times),
    }.items():
        if names:
            yield f"  {kind} {_listed(names)}"
    if model.ranking:
        yield "It learns to order each record's list, and must beat the logged order by NDCG."
    yield "Take those that are not known when you predict out of modules/preprocessing.py."

    by_reason = collections.defaultdict(list)
    for name, reason in model.left_out.items():
        by_reason[reason].append(name)
    if by_reason:
        yield "Left out, and listed in modules/record_decoder.py:"
    for reason, names in by_reason.items():
        yield f"  {_listed(names)} ({reason})"

    runner = os.path.join(folder if given.startswith(("-", "~")) else given, "run_local.py")
    yield from ["", f"Train it:  python {shlex.quote(runner)}", "README.md says how to go on."]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
