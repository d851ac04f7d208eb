"""Decodes whole records, however deep they are, to check them or to show them."""

from __future__ import annotations

import datetime
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfx_dataview.protos.decoded import DecodedProtos
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.paths import Expansion, path_of
from tfx_dataview.protos.survey import Survey, Unknown, numbers_of
from tfx_dataview.protos.table import FieldTable, Node
from tfx_dataview.protos.type_check import check_batch
from tfx_dataview.records.batches import RawBatch

_EPOCH = datetime.datetime(1970, 1, 1)


class WholeRecords:
    """Its table grows by the messages that the records turn out to have. One thread may use it."""

    def __init__(self, types: MessageTypes, max_depth: int | None = None) -> None:
        self.types = types
        self._expansion = Expansion(types, max_depth or 2**31)
        self._root = Node()
        self._closed: list[Node] = []  # Messages whose fields are not yet in the table.
        self._table = self._open([self._root])

    def check(self, batch: RawBatch) -> None:
        """Raise DecoderError if the records seem to be of another type."""
        paths = [(field,) for field in self.types.inside(())]
        check_batch(self.types, paths, batch, is_whole=True)

    def decode(self, batch: RawBatch) -> DecodedProtos:
        """Raise UndecodableError unless every field of every record decodes."""
        while True:
            decoded = DecodedProtos(self._table, batch)
            if not self._grows(decoded.has):
                return decoded

    def survey(self, batch: RawBatch) -> Survey:
        """As `decode`, and return which fields the records have."""
        while True:
            written, others = self._table.survey(batch)
            if not self._grows(set(written).__contains__):
                break
        unknown = {
            Unknown((*numbers_of(node.steps), number), path_of(node.steps)): count
            for node, number, count in others
            # Those that `max_depth` cuts are not in the table either.
            if all(field.number != number for field in self.types.inside(node.steps))
        }
        known = {numbers_of(node.steps) for node in written if node.steps[-1].number}
        return Survey(len(batch), known, Counter(unknown))

    def values(self, batch: RawBatch, *, dates: bool = False) -> list[dict[str, Any]]:
        """Return each record as dicts and lists. With `dates`, a Timestamp is its text."""
        return _Values(self.decode(batch), dates).messages(self._root, len(batch))

    def _grows(self, is_written: Callable[[Node], bool]) -> bool:
        """Add the fields of the messages that were met, and tell whether there were any."""
        if reached := list(filter(is_written, self._closed)):
            self._closed = list(itertools.filterfalse(is_written, self._closed))
            self._table = self._open(reached)
        return bool(reached)

    def _open(self, messages: Sequence[Node]) -> FieldTable:
        for node in messages:
            children = [node.child(field) for field in self._expansion.inside(node.steps)]
            self._closed += [child for child in children if child.steps[-1].message]
        return FieldTable(self.types, self._root)


class _Values:
    def __init__(self, decoded: DecodedProtos, dates: bool) -> None:
        self._decoded = decoded
        self._dates = dates

    def messages(self, parent: Node, count: int) -> list[dict[str, Any]]:
        """An absent field is left out. A zero is not written either, but it is the value."""
        decoded = self._decoded
        messages: list[dict[str, Any]] = [{} for _ in range(count)]
        for name, node in parent.children.items():
            field = node.steps[-1]
            if not node.is_wanted or (field.has_presence and not decoded.has(node)):
                continue
            values = self._values(node, decoded.count(node, count))
            shown: Any = decoded.presence(node, count) if field.has_presence else [True] * count
            if field.repeated:
                offsets = decoded.offsets(node, count).tolist()
                values = [values[start:stop] for start, stop in itertools.pairwise(offsets)]
                shown = values if name.startswith("(") else shown
            if field.is_map:
                values = list(map(_as_dict, values))
            for message, value in itertools.compress(zip(messages, values, strict=True), shown):
                message[name] = value
        return messages

    def _values(self, node: Node, count: int) -> list[Any]:
        field = node.steps[-1]
        if field.message:
            messages = self.messages(node, count)
            is_date = self._dates and field.message == "google.protobuf.Timestamp"
            return list(map(_as_date, messages)) if is_date else messages
        if not field.is_number:
            offsets, text = self._decoded.strings(node, count)
            data = text.to_pybytes()
            return [data[start:stop] for start, stop in itertools.pairwise(offsets.tolist())]
        numbers = self._decoded.numbers(node, count)
        if field.enum:
            names = field.enum.names
            return [names.get(number, number) for number in numbers.tolist()]
        # By way of text, so that the float32 that was written as 0.1 stays 0.1.
        return (
            numbers.astype(str).astype(float) if numbers.dtype == np.float32 else numbers
        ).tolist()


def _as_dict(entries: list[dict[str, Any]]) -> dict[str, Any]:
    entries = sorted(entries, key=lambda entry: entry["key"])
    return {_as_text(entry["key"]): entry.get("value") for entry in entries}


def _as_text(key: object) -> str:
    return key.decode(errors="backslashreplace") if isinstance(key, bytes) else str(key)


def _as_date(timestamp: dict[str, int]) -> str | dict[str, int]:
    try:
        moment = _EPOCH + datetime.timedelta(seconds=timestamp["seconds"])
    except (OverflowError, KeyError):
        return timestamp
    if not 0 <= timestamp["nanos"] < 10**9:
        return timestamp
    return moment.isoformat() + f".{timestamp['nanos']:09}".rstrip("0").rstrip(".") + "Z"
