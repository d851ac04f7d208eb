"""Start a pipeline project that runs as it is, on your own records or on a made-up sample."""

from __future__ import annotations

import argparse
import importlib.util
import os
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from tfx_dataview.cli.messages import notify
from tfx_dataview.errors import ArgumentError, missing_extra
from tfx_dataview.escaping import printable

if TYPE_CHECKING:
    from tfx_dataview.templates.first_model import FirstModel

_OWN_RECORDS = {
    "--data": ("PATH", "a TFRecord file, a pattern, a folder, or a folder with train/ and eval/"),
    "--descriptor-set": ("FILE", "the output of `protoc --include_imports -o`, or a .proto file"),
    "--message": ("NAME", "the records' message type, such as shop.Order"),
    "--label": ("FIELD", "the dotted path of the field to predict, such as items.returned"),
}
_PACKAGES = {"local": None, "airflow": "airflow", "kubeflow": "kfp"}
_TASKS = {"yes_or_no": "as yes or no", "class": "as a class", "number": "as a number"}
_SAMPLE = "sample-data/flights.tfrecord"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="where to write; nothing is overwritten")
    parser.add_argument(
        "--orchestrator",
        choices=list(_PACKAGES),
        default="local",
        help="what runs the pipeline (default: %(default)s)",
    )
    group = parser.add_argument_group("your own records (all four, or none for a made-up sample)")
    for flag, (metavar, text) in _OWN_RECORDS.items():
        group.add_argument(flag, metavar=metavar, help=text)


def run(args: argparse.Namespace) -> int:
    from tfx_dataview.templates import project

    absent = [flag for flag in _OWN_RECORDS if not getattr(args, flag[2:].replace("-", "_"))]
    if 0 < len(absent) < len(_OWN_RECORDS):
        raise ArgumentError(f"A project for your own records also needs {' and '.join(absent)}.")
    folder = Path(os.path.abspath(os.path.expanduser(args.folder)))
    project.check_folder(folder, project.FILES[args.orchestrator] + ([_SAMPLE] if absent else []))
    model, files = _for_sample(folder, args) if absent else _for_own_records(folder, args)
    project.write_project(folder, files)

    print("\n".join(map(printable, _summary(args.folder, folder, model))))
    package = _PACKAGES[args.orchestrator]
    if package and importlib.util.find_spec(package) is None:
        notify("warning", str(missing_extra(package, args.orchestrator)))
    return 0


def _for_own_records(folder: Path, args: argparse.Namespace) -> tuple[FirstModel, dict[str, bytes]]:
    from tfx_dataview.protos.descriptors import load_descriptor_set
    from tfx_dataview.templates.first_model import plan_first_model
    from tfx_dataview.templates.inputs import find_patterns
    from tfx_dataview.templates.project import render_project

    descriptors = load_descriptor_set(args.descriptor_set)
    inputs = find_patterns(args.data)
    model = plan_first_model(descriptors, args.message, args.label, inputs.files)
    return model, render_project(folder, args.orchestrator, inputs, descriptors, model)


def _for_sample(folder: Path, args: argparse.Namespace) -> tuple[FirstModel, dict[str, bytes]]:
    from tfx_dataview.demo import flights, made_up
    from tfx_dataview.module_files.flights_pb2 import AircraftDay
    from tfx_dataview.protos.descriptors import descriptor_set_of
    from tfx_dataview.templates.first_model import plan_first_model
    from tfx_dataview.templates.inputs import find_patterns
    from tfx_dataview.templates.project import render_project

    message = AircraftDay.DESCRIPTOR
    descriptors = descriptor_set_of(message)
    with tempfile.TemporaryDirectory() as scratch:
        sample = Path(scratch, _SAMPLE)
        flights.write_records(sample, made_up.aircraft_days())
        inputs = find_patterns(str(sample.parent))
        model = plan_first_model(descriptors, message.full_name, made_up.LABEL, inputs.files)
        records = sample.read_bytes()
    inputs = inputs._replace(folder=str((folder / _SAMPLE).parent))
    files = render_project(folder, args.orchestrator, inputs, descriptors, model)
    return model, {**files, _SAMPLE: records}


def _summary(given: str, folder: Path, model: FirstModel) -> list[str]:
    each = f"element of {model.rows}" if model.rows else "record"
    inputs = model.numbers + model.categories
    more = f" and {len(inputs) - 12} more" if len(inputs) > 12 else ""
    runner = os.path.join(folder if given.startswith(("-", "~")) else given, "run_local.py")
    return [
        f"Wrote a project for {model.message} records to {folder}.",
        f"Its model predicts {model.label} {_TASKS[model.task]}, for each {each}, from:",
        f"  {', '.join(inputs[:12])}{more}",
        "Take those that are not known when you predict out of modules/preprocessing.py.",
        "",
        f"Train it:  python {shlex.quote(runner)}",
        "README.md says how to go on.",
    ]
