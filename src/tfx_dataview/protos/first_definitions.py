"""Remembers the definition under which a span's files were first taken in.

A descriptor file is replaced as the proto changes, and old days are run again. Their bytes have
not changed, so the new descriptor must not pass for the one that wrote them.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import os
import re
import warnings
from collections.abc import Mapping, Sequence

from tfx_dataview.errors import DataViewWarning
from tfx_dataview.files.finding import children_of
from tfx_dataview.protos.comparison import compare
from tfx_dataview.protos.definition import Definition, Start
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.survey import Numbers, Survey
from tfx_dataview.records.source import Source
from tfx_dataview.words import listed

_FILES, _RECORDS = 4, 100  # How much of a span is looked at to know it again.
_ENTRY = re.compile(r"span-(\d+)-[0-9a-f]+\.json")


@dataclasses.dataclass(frozen=True)
class FirstDefinition:
    """One span's entry in the `folder` of an ExampleGen. With no folder, nothing is remembered.

    The span's `patterns` lie within the folder `base`.
    """

    folder: str | None
    span: int
    base: str
    patterns: Sequence[str]

    def load(self) -> Definition | None:
        return Definition.load(self._path(self.folder)) if self.folder else None

    def definition(
        self, given: MessageTypes, is_trusted: bool, sources: Sequence[Source]
    ) -> Definition:
        """Return the span's definition, with an empty survey: the first one, or else `given`."""
        files = {os.path.relpath(p, self.base): (p, each) for each in sources for p in each.paths}
        types, first = given, None if is_trusted else self.load()
        if first and _has_a_file_of(first, files) and not _was_out_of_date(first, given):
            types, is_trusted = first.types, first.is_trusted
        before = {numbers for numbers in self._written_before() if _declares(types, numbers)}
        some = list(files)[:: math.ceil(len(files) / _FILES)]
        starts = {name: start for name in some if (start := _start(*files[name], _RECORDS))[0]}
        return Definition(types, Survey(), before, is_trusted, starts)

    def keep(self, definition: Definition) -> None:
        if self.folder:
            definition.save(self._path(self.folder))

    def _path(self, folder: str) -> str:
        digest = hashlib.sha256(json.dumps(sorted(self.patterns)).encode()).hexdigest()
        return os.path.join(folder, f"span-{self.span}-{digest[:16]}.json")

    def _written_before(self) -> set[Numbers]:
        """Each entry holds what those before it had, so the last one is enough."""
        entries = children_of(self.folder) if self.folder else []
        spans = [(int(m[1]), each.path) for each in entries if (m := _ENTRY.fullmatch(each.name))]
        last = max((each for each in spans if each[0] < self.span), default=None)
        definition = Definition.load(last[1]) if last else None
        return definition.ever_written if definition else set()


def _has_a_file_of(first: Definition, files: Mapping[str, tuple[str, Source]]) -> bool:
    """One is enough, as a late file or more records leave the others as they were written."""
    starts = first.starts.items()
    return any(name in files and _start(*files[name], old[0]) == old for name, old in starts)


def _start(path: str, source: Source, count: int) -> Start:
    sample = dataclasses.replace(source, paths=[path]).sample(records=count)
    digests = [hashlib.sha256(record).digest() for batch in sample for record in batch.to_list()]
    return len(digests), hashlib.sha256(b"".join(digests)).hexdigest()


def _was_out_of_date(first: Definition, given: MessageTypes) -> bool:
    """Tell whether `given` only adds fields, and the records were found to have one of them."""
    names = "the first run", "this run"
    disagreements = compare(first.types, given, names=names).disagreements
    explains = any(_declares(given, unknown.numbers) for unknown in first.survey.unknown)
    if explains and all(each.is_new for each in disagreements):
        return True
    if disagreements:
        warnings.warn(
            "These files were first taken in under another definition, which the span keeps: "
            f"{listed([each.reason for each in disagreements], '; ')}. If they were written with "
            "the new one, run this span once with trust_definition=True.",
            DataViewWarning,
            stacklevel=2,
        )
    return False


def _declares(types: MessageTypes, numbers: Numbers) -> bool:
    fields = types.inside(())
    for number in filter(None, numbers):
        if not (field := next((each for each in fields if each.number == number), None)):
            return False
        fields = types.fields(field.message)
    return True
