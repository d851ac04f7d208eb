"""Lets a field that is renamed keep its history. Its number and its type tell it again."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping

from tfx_dataview.errors import DecoderError
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.paths import resolve
from tfx_dataview.statistics.profile import Profile, splits_of
from tfx_dataview.validation.digest import Described, Digest
from tfx_dataview.validation.periods import Period


def identities_in(profile: Profile, types: MessageTypes) -> dict[str, str]:
    """Return what each feature is on the wire, by its name."""
    found = {}
    for name in {f.name for s in splits_of(profile).values() for f in s.whole.features.values()}:
        with contextlib.suppress(DecoderError):  # It is no field.
            found[name] = "/".join(
                f"{step.number or step.name} {step.kind} {step.repeated:d} {step.key!r}"
                for step in resolve(types, name)
            )
    return found


def as_named_now(past: Period, now: Mapping[str, str]) -> Period:
    """Return an earlier period, with the names that its fields have in these identities."""
    names = {identity: name for name, identity in now.items() if name not in past.identities}
    new = {
        old: names[identity]
        for old, identity in past.identities.items()
        if identity in names and old not in now
    }
    if not new:
        return past

    def feature(old: Described) -> Described:
        if old.name not in new:
            return old
        name = new[old.name]
        return old._replace(name=name, path=(name + old.path[0].removeprefix(old.name),))

    def digest(old: Digest) -> Digest:
        slices = [(new.get(by, by), value) for by, value in old.slices]
        return dataclasses.replace(old, features=list(map(feature, old.features)), slices=slices)

    return dataclasses.replace(
        past,
        digest=digest(past.digest),
        splits={name: digest(each) for name, each in past.splits.items()},
        failures=[f._replace(feature=new.get(f.feature or "", f.feature)) for f in past.failures],
        used=[new.get(name, name) for name in past.used],
    )
