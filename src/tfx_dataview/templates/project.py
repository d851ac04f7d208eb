"""Writes a project: the pipeline, its modules, a runner and a README."""

from __future__ import annotations

import ast
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

import jinja2
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfx_dataview.errors import ArgumentError
from tfx_dataview.templates.first_model import MAX_CLASSES, FirstModel
from tfx_dataview.templates.inputs import SplitPatterns

_HERE = Path(__file__).parent
_SHARED = [
    "README.md",
    ".gitignore",
    "pipeline.py",
    "run_local.py",
    "modules/record_decoder.py",
    "modules/record_descriptors.py",
    "modules/preprocessing.py",
    "modules/training.py",
]
FILES = {
    "local": _SHARED,
    "airflow": [*_SHARED, "airflow_dag.py"],
    "kubeflow": [*_SHARED, "compile_kubeflow.py", "Dockerfile"],
}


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


def render_project(
    folder: Path,
    orchestrator: str,
    inputs: SplitPatterns,
    descriptors: FileDescriptorSet,
    model: FirstModel,
) -> dict[str, bytes]:
    """Return the content of each file. The user's text enters only as Python literals."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "project_files"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["literal"] = _literal
    inside = Path(inputs.folder).is_relative_to(folder)
    values = {
        "name": _pipeline_name(folder),
        "orchestrator": orchestrator,
        "python": "{}.{}".format(*sys.version_info),
        "data": str(Path(inputs.folder).relative_to(folder)) if inside else inputs.folder,
        "data_is_inside": inside,
        "patterns": inputs.patterns,
        "descriptor_lines": _descriptor_lines(descriptors),
        "model": model,
        "max_classes": MAX_CLASSES,
        "create_components": _create_components_source(),
    }
    return {
        name: (
            (_HERE / "project_files" / name).read_bytes()
            if name == "Dockerfile"
            else environment.get_template(f"{Path(name).name.lstrip('.')}.j2")
            .render(values)
            .encode()
        )
        for name in FILES[orchestrator]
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


def _descriptor_lines(descriptors: FileDescriptorSet) -> list[bytes]:
    bare = FileDescriptorSet(file=descriptors.file)
    for file in bare.file:
        file.ClearField("source_code_info")
    data = bare.SerializeToString(deterministic=True)
    return [data[start : start + 22] for start in range(0, len(data), 22)]


def _create_components_source() -> str:
    """Return the demo's pipeline definition, for the user to edit. Importing it would load TFX."""
    source = (_HERE / "pipeline.py").read_text(encoding="utf-8")
    imports = ast.Import | ast.ImportFrom
    header = max(
        node.end_lineno or 0 for node in ast.parse(source).body if isinstance(node, imports)
    )
    return "\n".join(source.splitlines()[header:]).strip()
