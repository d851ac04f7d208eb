"""Pushes and rolls back. Either can be killed at any step, and run again."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfx_dataview.errors import ArgumentError, FileError
from tfx_dataview.files.filesystem import (
    AnyPath,
    copy_file,
    is_url,
    remove,
    rename,
    write_atomically,
)
from tfx_dataview.serving.folder import HISTORY, ServingFolder, Version
from tfx_dataview.serving.locking import Check, locked
from tfx_dataview.serving.manifest import MANIFEST_FILE, DamagedManifestError, Manifest
from tfx_dataview.serving.model_files import copy_model, fingerprint_of, remove_model
from tfx_dataview.serving.rules import objection, twin_of

_INCOMING = "incoming"


class Rollback(NamedTuple):
    served: Version
    withdrawn: list[Version]


def push(path: AnyPath, model: str, manifest: Manifest) -> Version | str:
    """Make a copy of `model` the served version and return that, or else return why not."""
    with _changing(path) as (before, check):
        folder = ServingFolder(path)
        if reason := objection(folder, model, manifest):
            twin = twin_of(folder, model, manifest)
            if twin and not twin.problem and not (twin.manifest and twin.manifest.days):
                write_atomically(twin.record, manifest.to_json())  # Now its days are known.
            return reason
        # By the clock, as TFX's Pusher does it. No number is ever used twice.
        version = Version(folder, str(max(int(time.time()), before.highest + 1)))

        def fill(target: str) -> None:
            write_atomically(os.path.join(target, MANIFEST_FILE), manifest.to_json())
            copy_model(model, target, without=MANIFEST_FILE, check=check)

        _bring_in(folder, version, fill)
        # Afterwards, or a push that was killed would pass for a model that somebody took out.
        write_atomically(version.record, manifest.to_json())
        return version


def roll_back(path: AnyPath, to: int | None = None) -> Rollback:
    """Serve the version `to`, or the one before the served one, by taking out all above it."""
    if not ServingFolder(path).versions:
        raise ArgumentError(f"{os.fspath(path)} has no models, so there is nothing to roll back.")
    with _changing(path) as (before, check):
        folder = ServingFolder(path)
        if to is None and folder.served and (last := _cut_short(before, folder.served)):
            return Rollback(folder.served, last)
        target = _target(folder, to)
        if not target.is_present:
            _bring_in(folder, target, lambda place: copy_model(target.kept, place, check=check))
            remove_model(target.kept)
        withdrawn = [v for v in folder.versions if v.is_present and v.number > target.number]
        for version in withdrawn:  # The highest last, so that a server switches once.
            _take_out(version, check)
        return Rollback(target, withdrawn)


def tidy(path: AnyPath) -> None:
    """Clear away what a task that was killed has left, if anything."""
    if ServingFolder(path).interrupted:
        with _changing(path):
            pass


@contextlib.contextmanager
def _changing(path: AnyPath) -> Iterator[tuple[ServingFolder, Check]]:
    """Lock the folder and put it in order. This gives the folder as it was found."""
    with locked(os.path.join(path, HISTORY)) as check:
        found = ServingFolder(path)
        served = found.served
        remove(os.path.join(found.history, _INCOMING))
        for version in found.interrupted:
            if not version.is_whole:
                remove_model(version.path)
            remove(version.marker)
        if served:  # It is the one that somebody may take out by hand.
            _record(served)
        yield found, check


def _record(version: Version) -> None:
    """Remember a version that came by TFX's Pusher, by hand, or by a task that was then killed."""
    is_damaged = isinstance(version.problem, DamagedManifestError)
    if version.is_recorded or is_damaged:
        return
    if version.own_manifest:
        copy_file(version.own_manifest, version.record)
    else:
        write_atomically(version.record, Manifest(fingerprint_of(version.path)).to_json())


def _bring_in(folder: ServingFolder, version: Version, fill: Callable[[str], None]) -> None:
    """A disk can rename a finished folder. In a bucket, it is the graph that makes it whole."""
    place = version.path if is_url(version.path) else os.path.join(folder.history, _INCOMING)
    write_atomically(version.marker, b"")
    try:
        fill(place)
        if place != version.path:
            rename(place, version.path)
    except BaseException:
        with contextlib.suppress(FileError):
            remove_model(place)
            remove(version.marker)
        raise
    remove(version.marker)


def _take_out(version: Version, check: Check) -> None:
    if version.is_whole:
        if isinstance(version.problem, DamagedManifestError):
            write_atomically(version.record, Manifest(fingerprint_of(version.path)).to_json())
        _record(version)
    remove_model(version.kept)
    if not is_url(version.path):
        rename(version.path, version.kept)
        return
    copy_model(version.path, version.kept)
    check()
    write_atomically(version.marker, b"")
    remove_model(version.path)
    remove(version.marker)


def _cut_short(before: ServingFolder, served: Version) -> list[Version]:
    """Return what a rollback had nearly removed. Run again, it must not go back another step."""
    return [v for v in before.interrupted if v.is_kept and v.number > served.number]


def _target(folder: ServingFolder, to: int | None) -> Version:
    whole = [version for version in folder.versions if version.is_whole]
    if to is None:
        if len(whole) < 2:
            raise ArgumentError(f"{folder.path} has no model before the served one to go back to.")
        return whole[-2]
    listing = f"`tfx-dataview models` lists the versions in {folder.path}."
    version = next((each for each in folder.versions if each.number == to), None)
    if version is None:
        raise ArgumentError(f"There is no version {to}. {listing}")
    if version.state in ("unfinished", "removed"):
        raise ArgumentError(f"Version {to} cannot be served, as it is {version.state}. {listing}")
    return version
