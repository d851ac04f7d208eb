"""Tells from a sample whether records are of another message type than the one declared.

Nothing on the wire names a type, so the wrong one often decodes without an error. Another
version of the right type adds and drops fields, but what it shares is written the same way.
Another type has fields that contradict the declaration, or shares none.
"""

from __future__ import annotations

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence

from tfx_dataview import wire
from tfx_dataview.errors import DataViewWarning, DecoderError
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps
from tfx_dataview.protos.paths import path_of
from tfx_dataview.records.batches import RawBatch

_MAX_FIELDS = 50_000  # Of the whole sample. This is a Python loop, and more adds no evidence.
_MAX_DEPTH = 20
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
WRITTEN_AS = {
    wire.VARINT: "an integer (int32, int64, bool, an enum or the like)",
    wire.FIXED64: "an 8-byte number (double, fixed64 or sfixed64)",
    wire.FIXED32: "a 4-byte number (float, fixed32 or sfixed32)",
    wire.DELIMITED: "a string, a message or a packed list",
    wire.GROUP: "a group",
}


def misfit(steps: Steps, found: str) -> str:
    """Say that a field holds something other than its type."""
    field = steps[-1]
    declared = "a map" if field.is_map else field.message or field.kind
    return f"{path_of(steps)} (field {field.number}) is declared as {declared} but holds {found}"


def other_contents(field: Field) -> str:
    """Say what a message or a packed list holds if its bytes do not parse."""
    return "bytes that are no message" if field.message else "bytes that are no list of those"


def check_batch(
    types: MessageTypes, paths: Sequence[Steps], batch: RawBatch, *, is_whole: bool = False
) -> None:
    """As `check_sample`, and name the file."""
    try:
        check_sample(types, paths, batch.to_list(), is_whole=is_whole)
    except DecoderError as error:
        raise DecoderError(f"{batch.path}: {error}") from error


def check_sample(
    types: MessageTypes, paths: Sequence[Steps], records: Sequence[bytes], *, is_whole: bool = False
) -> None:
    """Raise DecoderError if `records` are not of the declared type. `paths` are to be decoded.

    With `is_whole`, the kernel will check every field of every record. So another wire type counts
    at any depth, and is left for the kernel to find by file and index if few records have it.
    """
    evidence = _Evidence(types)
    read = malformed = 0
    for record in records:
        if evidence.budget <= 0:
            break
        read += 1
        try:
            evidence.add(list(wire.fields(bytes(record))), ())
        except wire.WireError:
            malformed += 1  # A few are damage, which the reader reports by file and index.
    if malformed > read / 2:
        raise _wrong_type(types, f"{malformed} of {read} are not protobuf messages at all")

    # A wrong wire type cannot come from damage to a few values, as bad text can.
    retyped = {s for s, found in evidence.misfits.items() if found.keys() & WRITTEN_AS.values()}
    stray = {s for s in retyped if is_whole and evidence.misfits[s].total() <= read / 2}
    clashes = {
        steps: misfit(steps, found.most_common(1)[0][0])
        for steps, found in evidence.misfits.items()
        if steps not in stray and (steps in retyped or found.total() >= evidence.fits[steps])
    }
    fitting = [steps for steps in evidence.fits if steps not in clashes]
    paths = [*paths, *retyped] if is_whole else paths
    if reasons := [reason for steps, reason in clashes.items() if _is_on_a_path(steps, paths)]:
        raise _wrong_type(types, "; ".join(reasons[:3]))
    if clashes and 2 * len(clashes) >= len(fitting):
        raise _wrong_type(types, "; ".join(list(clashes.values())[:3]))
    if evidence.unknown and not any(not steps[-1].message for steps in fitting):
        raise _wrong_type(types, f"they hold none of its values, only {evidence.unknown_fields()}")
    if clashes:
        doubt = next(iter(clashes.values()))
    elif len(evidence.unknown) > len(fitting):
        doubt = f"most of their fields are unknown to it: {evidence.unknown_fields()}"
    else:
        return
    warnings.warn(
        f"The records may not be {types.root} messages: {doubt}.", DataViewWarning, stacklevel=3
    )


def _is_on_a_path(steps: Steps, paths: Sequence[Steps]) -> bool:
    """By number, since a map and each of its keys are fields of their own."""
    numbers = [field.number for field in steps]
    return any([field.number for field in path[: len(steps)]] == numbers for path in paths)


def _wrong_type(types: MessageTypes, reason: str) -> DecoderError:
    return DecoderError(
        f"The records do not look like {types.root} messages: {reason}. "
        "Check the message type, and that the descriptor is the one they were written with."
    )


class _Evidence:
    """How often each field of a sample fits its declaration, and how often it does not."""

    def __init__(self, types: MessageTypes) -> None:
        self._types = types
        self._by_number: dict[str | None, dict[int, Field]] = {}
        self.budget = _MAX_FIELDS
        self.fits: Counter[Steps] = Counter()
        self.misfits: dict[Steps, Counter[str]] = defaultdict(Counter)
        self.unknown: set[tuple[str, int]] = set()

    def add(self, written: list[wire.WireField], here: Steps) -> None:
        message = here[-1].message if here else self._types.root
        if message not in self._by_number:
            self._by_number[message] = {f.number: f for f in self._types.fields(message)}
        for number, wire_type, payload in written[: _MAX_FIELDS // 50]:
            self.budget -= 1
            field = self._by_number[message].get(number)
            if field is None:
                self.unknown.add((path_of(here), number))
                continue
            steps = (*here, field)
            if found := self._misfit(steps, wire_type, payload):
                self.misfits[steps][found] += 1
            else:
                self.fits[steps] += 1

    def unknown_fields(self) -> str:
        first = sorted(self.unknown)[:5]
        return ", ".join(f"field {n} of {path}" if path else f"field {n}" for path, n in first)

    def _misfit(self, steps: Steps, wire_type: int, payload: bytes) -> str | None:
        """Say what the payload is, if it cannot be a value of the field."""
        field = steps[-1]
        if field.repeated and field.is_number and wire_type == wire.DELIMITED:
            width = {wire.FIXED32: 4, wire.FIXED64: 8}.get(field.wire_type)
            broken = len(payload) % width if width else payload[-1:] >= b"\x80"
            return other_contents(field) if broken else None
        if wire_type != field.wire_type:
            return WRITTEN_AS[wire_type]
        if field.message and len(steps) < _MAX_DEPTH and self.budget > 0:
            try:
                self.add(list(wire.fields(payload)), steps)
            except wire.WireError:
                return other_contents(field)
        if field.kind == "string" and _is_message_not_text(payload):
            return "a message"
        return None


def _is_message_not_text(payload: bytes) -> bool:
    # Text that is merely not UTF-8 is no evidence: proto2 allows it.
    if not _CONTROL.search(payload):
        return False
    try:
        list(wire.fields(payload))
    except wire.WireError:
        return False
    return True
