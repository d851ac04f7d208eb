"""Serving folders of models that are only files, and what TF Serving would make of one."""

import datetime
import tempfile
from pathlib import Path

from tfx_dataview.files.filesystem import list_files, list_folder, look_up, read_file
from tfx_dataview.serving import changes
from tfx_dataview.serving.manifest import Day, Manifest
from tfx_dataview.serving.model_files import fingerprint_of

FILES = ["saved_model.pb", "variables/variables.data", "variables/variables.index"]


def march(day):
    return (datetime.date(2026, 3, day) - datetime.date(1970, 1, 1)).days


def write_model(folder, name, files=FILES):
    for file in files:
        Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, file).write_text(name)
    return str(folder)


def push(folder, name, *spans, source="files", files=FILES, **fields):
    """Push a model whose files all hold `name`. Return the version, or why there is none."""
    with tempfile.TemporaryDirectory() as model:
        days = [Day(span, {"train": 400, "eval": 100}, source) for span in spans]
        manifest = Manifest(fingerprint_of(write_model(model, name, files)), days, **fields)
        return changes.push(str(folder), model, manifest)


def numbered(folder):
    entries = list_folder(folder) if look_up(folder) else []
    return sorted((each for each in entries if each.name.isdigit()), key=lambda e: int(e.name))


def loaded(folder):
    """The name of the highest model that has a graph, which must then have all of its files."""
    for version in reversed(numbered(folder)):
        if "saved_model.pb" in list_files(version.path):
            (name,) = {read_file(f"{version.path}/{file}").decode() for file in FILES}
            return name
    return None
