"""Tells whether what one definition wrote means the same to another that reads it.

Fields are matched by number, as on the wire. Names only tell a rename from a reused number.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfx_dataview.protos.message_types import Enum, Field, MessageTypes, Steps, Value
from tfx_dataview.protos.paths import is_wrapper, path_of
from tfx_dataview.protos.survey import Numbers, numbers_of

# Every value of the first type is written as the second writes it.
_WIDENINGS = {("int32", "int64"), ("uint32", "uint64"), ("uint32", "int64"), ("sint32", "sint64")}
_WELL_KNOWN = "google.protobuf."


class Disagreement(NamedTuple):
    """Why one field does not read as it was written. `is_new` if the writer had no such field."""

    numbers: Numbers
    reason: str
    is_new: bool = False


@dataclasses.dataclass
class Comparison:
    """What differs between two definitions, with one entry for a field wherever it occurs.

    Attributes:
        notes: The renames, as sentences.
        renamed: The reader's name for each of the paths that the writer named otherwise.
    """

    disagreements: list[Disagreement] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def agree(self) -> bool:
        return not self.disagreements


def compare(
    writer: MessageTypes,
    reader: MessageTypes,
    paths: Sequence[Steps] | None = None,
    names: tuple[str, str] = ("the span", "the view"),
) -> Comparison:
    """Compare on the reader's `paths`, or else on all its fields. `names` are for the sentences."""
    comparer = _Comparer(writer, reader, *names)
    if paths is None:
        comparer.everything()
    for steps in paths or ():
        comparer.along(steps)
    return comparer.result


class _Comparer:
    def __init__(self, writer: MessageTypes, reader: MessageTypes, then: str, now: str) -> None:
        self._writer, self._reader = writer, reader
        self._then, self._now = then, now
        self._matches: dict[tuple[str | None, str | None, str], Field | None] = {}
        self._indexes: dict[tuple[MessageTypes, str | None], dict[int | str, Field]] = {}
        self.result = Comparison()

    def everything(self) -> None:
        waiting: list[tuple[Steps, Steps]] = [((), ())]
        seen = set()
        for old_above, above in waiting:  # It grows, level by level.
            for field in self._reader.inside(above):
                old = self._match(old_above, (*above, field))
                if old and field.message and (old.message, field.message) not in seen:
                    seen.add((old.message, field.message))
                    waiting.append(((*old_above, old), (*above, field)))

    def along(self, steps: Steps) -> None:
        old_steps: Steps = ()
        for end, field in enumerate(steps, 1):
            if not (old := self._match(old_steps, steps[:end])):
                return
            if field.key is not None:
                key = field.name[field.name.index("[") :]
                old = dataclasses.replace(old, name=old.name + key, key=field.key)
            old_steps += (old,)
        if path_of(old_steps) != path_of(steps):
            self.result.renamed[path_of(old_steps)] = path_of(steps)

    def _match(self, old_above: Steps, steps: Steps) -> Field | None:
        """Return the writer's field for the last of `steps`, unless they disagree."""
        *above, new = steps
        old_message = old_above[-1].message if old_above else self._writer.root
        message = above[-1].message if above else self._reader.root
        if new.key is not None:
            new = self._index(self._reader, message)[new.number]
        if (key := (old_message, message, new.name)) not in self._matches:
            match = self._match_oneof if new.kind == "oneof" else self._match_field
            if isinstance(found := match(old_above, (*above, new)), Disagreement):
                self.result.disagreements.append(found)
            self._matches[key] = found if isinstance(found, Field) else None
        return self._matches[key]

    def _match_field(self, old_above: Steps, steps: Steps) -> Field | Disagreement | None:
        """None is for a disagreement inside the field, which has been listed."""
        new = steps[-1]
        olds, news = self._siblings(old_above, steps)
        old, namesake = olds.get(new.number), olds.get(new.name)
        if namesake and namesake is not old:
            moved = self._both(f"field {namesake.number}", f"field {new.number}")
            return Disagreement(numbers_of(steps), f"{path_of(steps)} {moved}")
        if old is None:
            reason = f"is new: the definition of {self._then} has no such field"
            return _disagreement(steps, reason, is_new=True)
        if old.name != new.name and (old.name in news or not self._is_same_type(old, new)):
            was = f"{self._type_of(self._writer, old)} {old.name}"
            now = f"{self._type_of(self._reader, new)} {new.name}"
            return _disagreement(steps, f"has a reused number: it {self._both(was, now)}")
        if change := next(self._changes(old, new, olds, news), None):
            return _disagreement(steps, change)
        if new.is_map:  # Protobuf drops an entry unless it can read both of its parts.
            parts = self._reader.key_and_value(new)
            if not all(self._match((*old_above, old), (*steps, part)) for part in parts):
                return None
        if old.name != new.name:
            self._note(f"{_named(steps)} is named {old.name} in {self._then}")
        if old.enum and new.enum:
            names = new.enum.names
            for number, name in old.enum.names.items():
                if names.get(number, name) != name and (name, number) not in new.enum.values:
                    value_name = f"the value {names[number]} of {_named(steps)}"
                    self._note(f"{value_name} is named {name} in {self._then}")
        return old

    def _match_oneof(self, old_above: Steps, steps: Steps) -> Field | Disagreement | None:
        """A member that only the reader has is like a new value of an enum, and does no harm."""
        choice = steps[-1]
        olds, _ = self._siblings(old_above, steps)
        members = [f for f in self._reader.inside(steps[:-1]) if f.oneof == choice.name]
        known = [field for field in members if field.number in olds or field.name in olds]
        if not known:
            reason = f"is new: the definition of {self._then} has none of its members"
            return _disagreement(steps, reason, is_new=True)
        matches = [self._match(old_above, (*steps[:-1], field)) for field in known]
        if not all(matches):
            return None
        old_name, numbers = olds[known[0].number].oneof, {field.number for field in known}
        for old in self._writer.inside(old_above) if old_name else ():
            if old.oneof == old_name and old.number not in numbers:
                reason = f"has the member {old.name} (field {old.number}) only in {self._then}"
                return _disagreement(steps, reason)
        if old_name not in (None, choice.name):
            self._note(f"{_named(steps)} is named {old_name} in {self._then}")
        return dataclasses.replace(choice, name=old_name or choice.name)

    def _changes(
        self, old: Field, new: Field, olds: dict[int | str, Field], news: dict[int | str, Field]
    ) -> Iterator[str]:
        """Yield the ways in which a field's meaning has changed, the plainest first."""
        is_readable = old.kind == new.kind or (old.kind, new.kind) in _WIDENINGS
        if not is_readable or _shape(old) != _shape(new) or _are_other_units(old, new):
            yield self._both(self._type_of(self._writer, old), self._type_of(self._reader, new))
        if old.enum and new.enum:
            yield from self._enum_changes(old.enum, new.enum)
        if old.has_presence != new.has_presence:
            kinds = {True: "optional (unset differs from zero)", False: "plain (unset is zero)"}
            yield self._both(kinds[old.has_presence], kinds[new.has_presence])
        if not new.repeated and repr(_default(old)) != repr(_default(new)):
            yield f"has the default {_shown(old)} in {self._then} and {_shown(new)} in {self._now}"
        for number in sorted(_rivals(old, olds) ^ _rivals(new, news)):
            if number in olds and number in news:
                side = self._then if number in _rivals(old, olds) else self._now
                yield f"shares a oneof with {news[number].name} only in {side}"

    def _enum_changes(self, old: Enum, new: Enum) -> Iterator[str]:
        numbers, names = dict(new.values), new.names
        for name, number in old.values:
            if numbers.get(name, number) != number:
                yield f"has {name} = {number} in {self._then} and {numbers[name]} in {self._now}"
            if new.closed and number not in names:
                yield f"has {name} = {number} in {self._then}, which the enum of {self._now} drops"
        if new.closed and not old.closed:
            yield self._both("an open enum", "a closed one, which drops unknown numbers,")

    def _is_same_type(self, old: Field, new: Field) -> bool:
        """A message or an enum is another if neither its name nor any name in it has stayed."""
        if (old.kind, _shape(old)) != (new.kind, _shape(new)):
            return False
        if old.enum and new.enum:
            own, inside = (old.enum.name, new.enum.name), (old.enum.values, new.enum.values)
            inner = [{name for name, _ in values} for values in inside]
        else:
            own = old.message or "", new.message or ""
            fields = self._writer.fields(old.message), self._reader.fields(new.message)
            inner = [{field.name for field in each} for each in fields]
        return len({name.rpartition(".")[2] for name in own}) == 1 or bool(inner[0] & inner[1])

    def _siblings(
        self, old_above: Steps, steps: Steps
    ) -> tuple[dict[int | str, Field], dict[int | str, Field]]:
        return (
            self._index(self._writer, old_above[-1].message if old_above else self._writer.root),
            self._index(self._reader, steps[-2].message if steps[1:] else self._reader.root),
        )

    def _index(self, types: MessageTypes, message: str | None) -> dict[int | str, Field]:
        """Return the fields of a message by number, and by name."""
        if (types, message) not in self._indexes:
            fields = types.fields(message)
            self._indexes[types, message] = {key: f for f in fields for key in (f.number, f.name)}
        return self._indexes[types, message]

    def _type_of(self, types: MessageTypes, field: Field) -> str:
        if field.is_map:
            key, value = (self._type_of(types, part) for part in types.key_and_value(field))
            return f"map<{key}, {value}>"
        name = field.enum.name if field.enum else field.message or field.kind
        prefix = f"{field.kind} " if field.kind in ("enum", "group") else ""
        return "repeated " * field.repeated + prefix + name

    def _both(self, old: str, new: str) -> str:
        return f"is {old} in {self._then} and {new} in {self._now}"

    def _note(self, note: str) -> None:
        self.result.notes.append(note)


def _disagreement(steps: Steps, what: str, *, is_new: bool = False) -> Disagreement:
    return Disagreement(numbers_of(steps), f"{_named(steps)} {what}", is_new)


def _named(steps: Steps) -> str:
    number = steps[-1].number
    return f"{path_of(steps)} (field {number})" if number else f"the oneof {path_of(steps)}"


def _shape(field: Field) -> tuple[bool, bool]:
    return field.repeated, field.is_map


def _are_other_units(old: Field, new: Field) -> bool:
    """Such as a Timestamp and a Duration, whose fields are the same."""
    are_well_known = all((field.message or "").startswith(_WELL_KNOWN) for field in (old, new))
    return (
        are_well_known and old.message != new.message and not (is_wrapper(old) and is_wrapper(new))
    )


def _rivals(field: Field, siblings: dict[int | str, Field]) -> set[int]:
    others = (other for other in siblings.values() if other is not field) if field.oneof else ()
    return {other.number for other in others if other.oneof == field.oneof}


def _default(field: Field) -> Value:
    """Return what protobuf reads where a singular field is not set."""
    if field.kind in ("float", "double"):
        with np.errstate(over="ignore"):
            value = 0.0 if field.default is None else field.default
            return float(np.float32(value) if field.kind == "float" else value)
    if field.default is not None:
        return field.default
    return field.enum.values[0][1] if field.enum else 0 if field.is_number else b""


def _shown(field: Field) -> str:
    value = _default(field)
    if isinstance(value, bytes):
        return repr(value.decode(errors="backslashreplace"))
    return field.enum.names[int(value)] if field.enum else str(field.default or value)
