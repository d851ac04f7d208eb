"""When a model must not be pushed, however well it scored."""

from __future__ import annotations

from tfx_dataview.serving.folder import ServingFolder, Version
from tfx_dataview.serving.manifest import Manifest
from tfx_dataview.serving.model_files import are_the_same

_STATES = {
    "served": "is served",
    "earlier": "was served before",
    "unfinished": "is no longer whole",
    "rolled back": "was rolled back",
    "removed": "was taken out of the folder",
}


def objection(folder: ServingFolder, model: str, new: Manifest) -> str | None:
    """Return why the model in `model` must stay out, as the end of a sentence.

    Raises:
        FileError: The manifest of a version that would decide it cannot be read.
    """
    served = folder.served
    # A version below the served one was replaced, so it is no sign of anything that it is gone.
    deciding = [v for v in folder.versions if not served or v.number >= served.number]
    for version in deciding:
        if version.problem:
            raise version.problem
    if twin := twin_of(folder, model, new):
        return f"it is the same as {_described(twin)}"

    known = [(version, old) for version in folder.versions if (old := version.manifest)]
    if newer := [(version, old) for version, old in known if old.span > new.span]:
        version, old = max(newer, key=lambda pair: (pair[0] is served, pair[1].span))
        return (
            f"its newest data is of {new.data_name}, and that of {_described(version)}, is of "
            f"{old.data_name}"
        )
    is_served = served and served.manifest and _has_the_same_data(served.manifest, new)
    for version, old in reversed(known):
        is_out = version is not served and (version in deciding or (new.span and not is_served))
        if is_out and _has_the_same_data(old, new):
            data = new.data_name if new.span else "the same files"
            return f"{_described(version)}, is of {data} too, and only newer data replaces it"
    return None


def twin_of(folder: ServingFolder, model: str, new: Manifest) -> Version | None:
    """Return the highest version that is, or was, the same model."""
    for version in reversed(folder.versions):
        if version.manifest:
            if version.manifest.is_of_the_same_model(new):
                return version
        elif version.is_whole and are_the_same(model, version.path):
            return version
    return None


def _has_the_same_data(old: Manifest, new: Manifest) -> bool:
    """Without spans, other files are taken to be newer ones."""
    if old.span or new.span:
        return old.span == new.span
    return bool(new.days) and {d.source for d in old.days} == {d.source for d in new.days}


def _described(version: Version) -> str:
    return f"version {version.name}, which {_STATES[version.state]}"
