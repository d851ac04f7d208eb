"""Tells which of some spans can be read through one view."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfx_dataview.errors import DataViewWarning, DecoderError, FileError
from tfx_dataview.protos.comparison import Disagreement, compare
from tfx_dataview.protos.decoded import DecodedProtos
from tfx_dataview.protos.definition import Definition
from tfx_dataview.protos.guard import Guard
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.paths import path_of
from tfx_dataview.protos.survey import numbers_of
from tfx_dataview.protos.table import Node, OtherTypeError, SoundRecordError
from tfx_dataview.records.halving import Failure, in_halves
from tfx_dataview.records.source import Source
from tfx_dataview.words import counted, listed, percent

_SAMPLE_FILES, _SAMPLE_RECORDS, _SAMPLE_BYTES = 8, 1000, 1 << 20  # The latter two of each file.
_MOST_DAMAGED = 0.1  # If more of a sample does not decode, it is of another type.
# A field that older spans lack is new if the newest has it this often, and if records of one kind
# would so seldom fall like that. Records come in bursts, so chance alone would flag rare fields.
_LEAST_SHARE = 0.01
_CHANCE = 1e-3


class Span(NamedTuple):
    """Some records. `files` is called only if they are sampled."""

    name: str
    number: int
    definition: Definition | None
    files: Callable[[], Source]

    @property
    def age(self) -> tuple[int, bool]:
        """Newer spans sort last. Where numbers do not tell, one with a definition is newer."""
        return self.number, self.definition is not None


class Decodes(NamedTuple):
    """What a view reads of the records."""

    types: MessageTypes
    paths: Sequence[Steps]


@dataclasses.dataclass
class Agreement:
    """Whether one span can be read through a view.

    Attributes:
        name: Such as "span 20514".
        reasons: Why it cannot, each naming a field.
        notes: What is worth saying and is no disagreement, such as a rename.
        renamed: The view's name for each of its paths that the span names otherwise.
    """

    name: str
    reasons: list[str] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def agrees(self) -> bool:
        return not self.reasons


def agreements(spans: Sequence[Span], view: Decodes | None) -> list[Agreement]:
    """Judge each span. Those that agree do so again if they are judged without the others.

    `view` is None if it does not say what it decodes.
    """
    if view is None:
        return _among_themselves(spans)
    guard = Guard(*view)
    judged = [_Judged(span, view, guard) for span in spans]
    kept = sorted((each for each in judged if each.result.agrees), key=lambda each: each.span.age)
    while _leave_out_older(kept, view):
        kept = [each for each in kept if each.result.agrees]
    return [each.result for each in judged]


def require_agreement(found: Sequence[Agreement]) -> None:
    """Raise DecoderError unless all agree, and warn once of each note."""
    if reasons := said_once(found, lambda each: each.reasons):
        lines = "".join(f"\n  {line}" for line in reasons[:10])
        more = f"\n  and {len(reasons) - 10:,} more" if reasons[10:] else ""
        raise DecoderError(
            f"These records would be misread:{lines}{more}\n"
            "Leave out these spans, as dv.training_window does, or leave those fields out of the "
            "view. If a span was in fact written with the view's definition, run "
            "DataViewExampleGen on it again with trust_definition=True."
        )
    for note in said_once(found, lambda each: each.notes):
        warnings.warn(note, DataViewWarning, stacklevel=3)


def said_once(found: Sequence[Agreement], of: Callable[[Agreement], list[str]]) -> list[str]:
    """Return each of the spans' reasons, or of their notes, once and with the spans' names."""
    spans: dict[str, list[str]] = {}
    for each in found:
        for text in of(each):
            spans.setdefault(text, []).append(each.name)
    return [f"In {listed(names)}: {text}." for text, names in spans.items()]


def _among_themselves(spans: Sequence[Span]) -> list[Agreement]:
    """Any field may be decoded, so each must mean what it means in the newest span.

    A new field is only a note, since most fields that are added to a message are in no view.
    """
    found = [Agreement(span.name) for span in spans]
    known = [(s, s.definition.types, r) for s, r in zip(spans, found, strict=True) if s.definition]
    if not known:
        return found
    newest, reader, _ = max(reversed(known), key=lambda each: each[0].age)
    for span, result in zip(spans, found, strict=True):
        if span.definition is None:
            result.notes.append("there is no definition, and the view has no plan to sample by")
    for _, writer, result in known:
        comparison = compare(writer, reader, names=("this span", newest.name))
        result.notes += comparison.notes
        for each in comparison.disagreements:
            doubt = f"{each.reason}, and the view has no plan to say whether it decodes it"
            (result.notes if each.is_new else result.reasons).append(doubt)
    return found


class _Judged:
    """A span, and what its definition or else its sample says of it alone."""

    def __init__(self, span: Span, view: Decodes, guard: Guard) -> None:
        self.span, self._guard = span, guard
        self.result = result = Agreement(span.name)
        self._clash: str | None = None
        if definition := span.definition:
            comparison = compare(definition.types, view.types, view.paths)
            result.reasons = [_with_cure(each, definition) for each in comparison.disagreements]
            result.notes, result.renamed = comparison.notes, comparison.renamed
            self._written = definition.ever_written
        elif self._sample or self._clash:
            result.reasons += [self._clash] if self._clash else []
            result.notes.append(
                "no definition is stored, so only a sample of the records was compared with the "
                "view. That misses a change that keeps the wire type, such as int32 to sint32"
            )

    @functools.cached_property
    def _sample(self) -> list[DecodedProtos]:
        """Damage is left for the pass that reads the data, which may not need these files."""
        decode = functools.partial(DecodedProtos, self._guard.table)
        parts, failures = [], 0
        with contextlib.suppress(FileError, SoundRecordError):
            sample = self.span.files().sample(_SAMPLE_FILES, _SAMPLE_RECORDS, _SAMPLE_BYTES)
            allowed = max(_MOST_DAMAGED * sum(map(len, sample)), 1)
            for outcome in (each for batch in sample for each in in_halves(decode, batch)):
                if not isinstance(outcome, Failure):
                    parts.append(outcome[0])
                    continue
                failures += 1
                if isinstance(outcome.error, OtherTypeError) or failures > allowed:
                    self._clash = f"a sampled record does not decode: {outcome.error}"
                    break
        return parts

    @property
    def sampled(self) -> int:
        return sum(len(part.batch) for part in self._sample)

    @property
    def looked_at(self) -> int:
        """How many records `lacks` speaks for."""
        return self.span.definition.survey.records if self.span.definition else self.sampled

    def lacks(self, steps: Steps) -> bool:
        if self.span.definition:
            return not self.span.definition.is_trusted and numbers_of(steps) not in self._written
        return not any(part.has(self._node(steps)) for part in self._sample)

    def records_with(self, steps: Steps) -> int:
        """Return how many records of the sample have the field."""
        node = self._node(steps)
        found = (part.records_with(node) for part in self._sample)
        return sum(len(records) for records in found)

    def is_always_one(self, steps: Steps) -> bool:
        field, node = steps[-1], self._node(steps)
        if field.has_presence or field.repeated or not field.is_number or not self._sample:
            return False
        return all(np.all(part.numbers(node, part.count(node, 1)) == 1) for part in self._sample)

    def _node(self, steps: Steps) -> Node:
        return self._guard.root.along(steps)[-1]


def _with_cure(disagreement: Disagreement, definition: Definition) -> str:
    unknown = {field.numbers for field in definition.survey.unknown}
    if disagreement.is_new and disagreement.numbers in unknown:
        return f"{disagreement.reason}. Its records do, so run it again under the new definition"
    return disagreement.reason


def _leave_out_older(spans: Sequence[_Judged], view: Decodes) -> bool:
    """Find a field that began to be written after the oldest span, and leave out those before.

    A definition can be newer than its records: the descriptor file was replaced before the writers
    were, or before the old days were first run. And a zero that was never logged is not written.
    """
    for steps in _fields_on(view.paths) if spans[1:] else ():
        newest = spans[-1]
        lacking = list(itertools.takewhile(lambda each: each.lacks(steps), spans))  # noqa: B023
        older = [each for each in lacking if each.span.age < newest.span.age and each.looked_at]
        if not older or len(lacking) == len(spans):
            continue
        having, sampled = newest.records_with(steps), newest.sampled
        without = sum(each.looked_at for each in older)
        chance = math.prod((sampled - n) / (sampled + without - n) for n in range(having))
        if having < _LEAST_SHARE * sampled or chance > _CHANCE:
            continue
        # A flag or a count that describes the whole day, such as its weekday, goes from 0 to 1.
        if spans[len(lacking)].is_always_one(steps):
            continue
        for each in older:
            looked_at = "record" if each.span.definition else "sampled record"
            each.result.reasons.append(
                f"{path_of(steps)} (field {steps[-1].number}) is new: no {looked_at} has it, and "
                f"{percent(having / sampled)} of {counted(sampled, 'record')} of "
                f"{newest.span.name} do"
            )
        return True
    return False


def _fields_on(paths: Sequence[Steps]) -> Iterator[Steps]:
    """Yield each field on the paths, a message before its own. A map's keys are data."""
    prefixes = (steps[:end] for steps in paths for end in range(1, len(steps) + 1))
    for steps in dict.fromkeys(prefixes):
        if all(field.number and field.key is None for field in steps):
            yield steps
