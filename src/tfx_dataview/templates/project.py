"""Writes a project: the pipeline, its modules, a runner and a README."""

from __future__ import annotations

import json
import os
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from tfx_dataview.beam.hash_splits import HashSplits
from tfx_dataview.errors import ArgumentError, DataViewWarning
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.templates.example_table import example_table
from tfx_dataview.templates.first_model import MAX_CLASSES, FirstModel, plan_first_model
from tfx_dataview.templates.inputs import WINDOW, Inputs
from tfx_dataview.templates.proto_table import proto_table
from tfx_dataview.templates.sample import Sample, SampledRows
from tfx_dataview.validation.advice import toml_string

_HERE = Path(__file__).parent
_HASH_BUCKETS = {"train": 4, "tune": 1, "eval": 1}
_SHARED = [
    "README.md",
    ".gitignore",
    "pipeline.py",
    "checks.toml",
    "run_local.py",
    "modules/record_choice.py",
    "modules/record_decoder.py",
    "modules/preprocessing.py",
    "modules/training.py",
]
FILES = {
    "local": _SHARED,
    "airflow": [*_SHARED, "airflow_dag.py"],
    "kubeflow": [*_SHARED, "compile_kubeflow.py", "Dockerfile"],
}

FILES_OF_PROTOS = ["records.desc"]


class Project(NamedTuple):
    """All that was found out about the data. Only protos have `types`."""

    inputs: Inputs
    reading: dict[str, str]
    window: int
    types: MessageTypes | None
    table: SampledRows
    model: FirstModel


def plan_project(
    inputs: Inputs,
    sample: Sample,
    types: MessageTypes | None,
    label: str,
    excluded: Sequence[str] = (),
    window: int = WINDOW,
    ranking: bool = False,
) -> Project:
    """Decode the sample, and plan a first model from it."""
    records = sample.records
    table = proto_table(types, label, records) if types else example_table(label, records)
    project = Project(
        inputs, sample.reading, window, types, table, plan_first_model(table, excluded, ranking)
    )
    if "eval" not in inputs.patterns:
        _warn_of_empty_splits(sample, table)
    return project


def _warn_of_empty_splits(sample: Sample, table: SampledRows) -> None:
    """Divide a small data set as ExampleGen will. A warning only, since more may come."""
    if sample.whole is None:
        return
    splits = HashSplits(_HASH_BUCKETS).fitted_to(sample.whole)(RawBatch.of(sample.records))
    labelled = set(splits[table.records[table.label.rows]].tolist())
    if empty := [name for number, name in enumerate(_HASH_BUCKETS) if number not in labelled]:
        warnings.warn(
            f"{len(sample.records)} records are too few: none with a label falls into the split "
            f"{' or '.join(empty)}, so a run would give no model. Add more records first.",
            DataViewWarning,
            stacklevel=3,
        )


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Raise an error unless the files can be added to the folder, and a pipeline can run there."""
    if odd := re.search(r"[\[*?;\\]", str(folder)):
        raise ArgumentError(
            f"TFX cannot keep artifacts under {folder}: it reads the {odd[0]} as part of a "
            "pattern or a requirement. Choose another folder."
        )
    paths = [folder / name for name in names]
    taken = {path for path in paths if os.path.lexists(path)}
    taken |= {
        up for path in paths for up in path.parents if os.path.lexists(up) and not up.is_dir()
    }
    if taken:
        listed = "".join(f"\n{path}" for path in sorted(taken))
        raise ArgumentError(
            f"Nothing was written, because these exist. Move them, or choose a new folder.{listed}"
        )


def render_project(folder: Path, orchestrator: str, project: Project) -> dict[str, bytes]:
    """Return the content of each file. The user's text enters only as literals."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "project_files"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["literal"] = _literal
    environment.filters["toml"] = toml_string
    data = project.inputs.folder
    inside = Path(data).is_relative_to(folder)
    descriptors = project.types.descriptor_set if project.types else b""
    place = project.table.features.get(project.model.label)
    values = project._asdict() | {
        "name": _pipeline_name(folder),
        "orchestrator": orchestrator,
        "python": "{}.{}".format(*sys.version_info),
        "data": str(Path(data).relative_to(folder)) if inside else data,
        "data_is_inside": inside,
        "checked_label": place.name if place else project.model.label,
        "hash_buckets": json.dumps(_HASH_BUCKETS),
        "max_classes": MAX_CLASSES,
    }
    copied = {
        "Dockerfile": (_HERE / "project_files" / "Dockerfile").read_bytes(),
        "records.desc": descriptors,
    }
    return {
        name: copied.get(name)
        or environment.get_template(f"{Path(name).name.lstrip('.')}.j2").render(values).encode()
        for name in FILES[orchestrator] + (FILES_OF_PROTOS if project.types else [])
    }


def write_project(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all of the files or none, and overwrite nothing."""
    written = []
    try:
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
    except BaseException:
        for path in written:
            path.unlink()
        raise


def _pipeline_name(folder: Path) -> str:
    """Kubeflow takes lower-case letters, digits and dashes, and TFX at most 63 of them."""
    plain = unicodedata.normalize("NFKD", folder.name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))[:50].rstrip("-") or "pipeline"


def _literal(value: str | bytes | None) -> str:
    """Return `repr(value)`, in the double quotes of the code around it where they fit."""
    text = repr(value)
    return text if '"' in text else text.replace("'", '"')
