"""Recognise Examples, SequenceExamples and ranking lists, and decode them with no schema."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, get_args

import pyarrow as pa

from tfx_dataview import wire
from tfx_dataview.buffers import from_bytes
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, did_you_mean
from tfx_dataview.kernel.examples import UnusualEncoding
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import (
    CONTEXT,
    EXAMPLES_COLUMN,
    ITEMS,
    SEQUENCE_COLUMN,
    Scattered,
    assemble,
    leaves,
    no_fields,
    require_free_name,
    spellings,
)
from tfx_dataview.records.containers.choosing import choose_container
from tfx_dataview.records.containers.container import Container
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.examples.arrays import Features, decode_features
from tfx_dataview.records.examples.rewriting import rewritten
from tfx_dataview.records.source import Source
from tfx_dataview.wording import argument

RecordType = Literal["auto", "example", "sequence", "example-list"]
RECORD_TYPES = get_args(RecordType)

_PLURALS = {
    "example": "Examples",
    "sequence": "SequenceExamples",
    "example-list": "ranking lists (ExampleListWithContext)",
    None: "messages of another type",
}


def detect_record_type(paths: Sequence[str], container: Container | None = None) -> str | None:
    """Return "example", "sequence" or "example-list", or None for any other message.

    It goes by the first records of a few files. No records at all count as Examples.
    """
    return record_type_of(_sample(paths, container))


def examples_in(paths: Sequence[str], record_type: RecordType) -> Source:
    """Return the records for a caller that has no options of its own for containers or damage."""
    container = choose_container(paths, has_type=True)
    decoder = example_decoder(paths, record_type, container=container)
    cure = "use dv.read, whose on_damage='skip' goes on after damage"
    return Source(paths, decoder, container=container, cure=cure)


def example_decoder(
    paths: Sequence[str],
    record_type: RecordType = "auto",
    columns: Iterable[str] | None = None,
    container: Container | None = None,
) -> FeatureDecoder:
    """Return the decoder for the files at `paths`.

    `columns` names the features to keep: those of the context, feature lists and the features
    of ranked items alike. "##SEQUENCE##" or "##EXAMPLES##" keeps all that are nested.
    """
    if record_type not in RECORD_TYPES:
        raise ArgumentError(
            argument("record_type")
            + f" must be one of {', '.join(RECORD_TYPES)}, not {record_type!r}"
            f"{did_you_mean(str(record_type), RECORD_TYPES) or '.'}"
        )
    sample = _sample(paths, container)
    found = record_type_of(sample)
    where = paths[0] + (" and the other files" if len(paths) > 1 else "") if paths else ""
    if record_type == "auto" and found is None:
        raise DecoderError(
            f"The records of {where} are not Examples, SequenceExamples or ranking lists. Pass "
            + argument("descriptor_set", "FILE", text="their type,")
            + " "
            + argument("message_type", "NAME", text="as in dv.read(files, YourMessage)")
            + ", or "
            + argument("module_file", "FILE", text="a decoder such as dv.ProtoDecoder")
            + ", or "
            + argument("view", "FOLDER", text="a saved view")
            + "."
        )
    # A SequenceExample need not have feature lists, and an empty record fits every type.
    fits = found == record_type or (found, record_type) == ("example", "sequence")
    if record_type != "auto" and not fits and any(sample):
        lost = " Their feature lists are left out." if found == "sequence" else ""
        warnings.warn(
            f"The records of {where} are read as {_PLURALS[record_type]}, but look like "
            f"{_PLURALS[found]}.{lost} Set the record type to 'auto', or pass a decoder.",
            DataViewWarning,
            stacklevel=2,
        )
    if isinstance(columns, str):
        columns = [columns]
    return FeatureDecoder(
        is_ranking=(found if record_type == "auto" else record_type) == "example-list",
        projections=() if columns is None else (frozenset(columns),),
        drops_lists=record_type == "example",
        expects_lists=found == "sequence",
        is_strict=record_type == "auto" or found is not None,
    )


@dataclasses.dataclass(frozen=True)
class FeatureDecoder(ArrowDecoder):
    """Decodes records made of tf.train.Feature.

    Examples are decoded as SequenceExamples, whose context has the same encoding, so that
    feature lists are noticed however late they first appear.
    """

    is_ranking: bool = False
    projections: tuple[frozenset[str], ...] = ()  # A feature must be named in each.
    drops_lists: bool = False
    expects_lists: bool = False
    is_strict: bool = True  # Refuses a record of another type, which would decode as empty.
    counts_items: bool = False  # Adds the column `ITEMS` to ranking lists.

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        context, nested, _, items, _ = self._decode(batch)
        if self.counts_items and items is not None:
            nested[ITEMS[1]] = items
        return assemble(len(batch), context, self._parent, nested)

    def scattered(self, batch: RawBatch) -> tuple[list[Scattered], int]:
        """Decode at a cost that follows the values, however few records have each name.

        A ranked feature leaves out the items that lack it. The column `ITEMS` has them all.
        """
        context, nested, _, items, rows = self._decode(batch, scatters=True)
        columns = [Scattered((n,), array, rows.get((n, False))) for n, array in context.items()]
        if nested:
            require_free_name(self._parent, context)
            columns.append(Scattered((self._parent,), no_fields(len(batch))))
        for name, array in nested.items():
            columns.append(Scattered((self._parent, name), array, rows.get((name, True))))
        return columns if items is None else [*columns, Scattered(ITEMS, items)], len(batch)

    @property
    def _parent(self) -> str:
        return EXAMPLES_COLUMN if self.is_ranking else SEQUENCE_COLUMN

    def project(self, names: Iterable[str]) -> FeatureDecoder:
        """Return a decoder of those of its features that `names` has. Others are ignored."""
        return dataclasses.replace(self, projections=(*self.projections, frozenset(names)))

    def for_tables(self) -> FeatureDecoder:
        return dataclasses.replace(self, counts_items=True)

    def guard(self) -> FeatureDecoder:
        """TensorFlow's parsers take some cut records, and other messages, for empty ones."""
        return self.project([])

    def require(self, names: Sequence[str], source: Source) -> None:
        """This reads only until each name has been seen."""
        unseen, has_records = set(names), False
        for batch, _ in source.batches(losses=[]) if names else ():
            has_records = True
            unseen -= {name for path, _ in leaves(batch) for name in (path[0], *spellings(path))}
            if not unseen:
                return
        if has_records:
            decoder = dataclasses.replace(self, projections=())
            whole = dataclasses.replace(source, decoder=decoder, on_damage="skip")
            first = itertools.islice(whole.batches(losses=[]), 1)
            known = [path[-1] for batch, _ in first for path, _ in leaves(batch)]
            name = min(unseen)
            raise ArgumentError(
                f"No record has a feature {name!r}{did_you_mean(name, known) or '.'}"
            )

    @functools.cached_property
    def _wanted(self) -> tuple[list[tuple[bytes, bool]], tuple[bool, bool]]:
        """The names to keep, and whether to keep the other features: the context's, the nested."""
        parent = self._parent

        def in_each(*spellings: str) -> bool:
            return not any(names.isdisjoint(spellings) for names in self.projections)

        given = set().union(*self.projections)
        nested = {name.removeprefix(f"{parent}.") for name in given} | given
        prefix = CONTEXT if self.is_ranking or self.expects_lists else ""
        context = {name.removeprefix(prefix) for name in given} | given
        wanted = [(name, False) for name in context if in_each(name, prefix + name)]
        wanted += [(name, True) for name in nested if in_each(name, parent, f"{parent}.{name}")]
        encoded = [(name.encode(errors="surrogatepass"), is_nested) for name, is_nested in wanted]
        return encoded, (in_each(), in_each(parent))

    def _decode(self, batch: RawBatch, scatters: bool = False) -> Features:
        how = self.is_ranking, *self._wanted, scatters
        try:
            features = decode_features(batch, *how)
        except UnusualEncoding as unusual:
            first, records = unusual.args[0], batch.to_list()
            records[first:] = (rewritten(record, self.is_ranking) for record in records[first:])
            features = decode_features(
                dataclasses.replace(batch, records=from_bytes(records)), *how
            )
            self._refuse_unless(wire.has_two_messages_at_most, batch)
        # Examples and ranking lists can parse as each other, and then give names like these.
        if any(not name or name[0] == "\n" for name in features.names):
            fits = wire.is_example_list if self.is_ranking else wire.is_sequence_example
            self._refuse_unless(fits, batch)
        if features.nested and self.drops_lists:
            if not self.expects_lists:
                warnings.warn(
                    f"{batch.path} is read as Examples, but holds SequenceExamples too. Their "
                    "feature lists are left out. Set the record type to 'auto' to keep them.",
                    DataViewWarning,
                    stacklevel=2,
                )
            features.nested.clear()
        return features

    def _refuse_unless(self, fits: Callable[[bytes], bool], batch: RawBatch) -> None:
        for position, record in enumerate(batch.to_list() if self.is_strict else ()):
            if not fits(record):
                expected = "ranking lists" if self.is_ranking else "Examples or SequenceExamples"
                raise batch.error(
                    position,
                    f"the record is of another type, among {expected}. "
                    "Read each type of record on its own.",
                )


def _sample(paths: Sequence[str], container: Container | None) -> list[bytes]:
    batches = Source(paths, container=container or TFRecord()).sample(
        files=4, records=8, size=32 << 10
    )
    return [record for batch in batches for record in batch.to_list()]


def record_type_of(records: Iterable[bytes]) -> str | None:
    """Go by the majority, so that one bad record is reported as such, and can be skipped."""
    votes: collections.Counter[str | None] = collections.Counter()
    for record in records:
        if not any(byte not in b"\n\x12\x00\x02" for byte in record[:16]):
            continue  # It holds no feature, so it fits every type.
        if wire.is_example(record):
            votes["example"] += 1
        elif wire.is_sequence_example(record):
            votes["sequence"] += 1
        else:
            votes["example-list" if wire.is_example_list(record) else None] += 1
    features, lists = votes["example"] + votes["sequence"], votes["example-list"]
    if votes[None] > max(features, lists):
        return None
    if lists > features:
        return "example-list"
    return "sequence" if votes["sequence"] else "example"
