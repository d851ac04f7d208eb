"""The typed table and `head`'s values against Python protobuf, on random types and records."""

import os
import random
import warnings

import pyarrow as pa
import pytest
from google.protobuf.message import DecodeError

from random_examples import Writer
from random_protos import HAS_EDITIONS, F, fields_of, is_map, is_repeated, odd_record, random_type
from tfx_dataview.errors import UndecodableError
from tfx_dataview.protos.descriptors import types_of
from tfx_dataview.protos.table import OtherTypeError
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.batches import RawBatch

SYNTAXES = ["proto2", "proto3", *(["editions"] if HAS_EDITIONS else [])]
SEEDS = int(os.environ.get("PROTO_SEEDS", 40))


def as_row(message):
    row = {}
    for field in fields_of(message.DESCRIPTOR):
        oneof = field.containing_oneof
        if oneof and not oneof.name.startswith("_"):
            row.setdefault(oneof.name, message.WhichOneof(oneof.name))
        if field.is_extension:
            name, value, has = (
                f"({field.full_name})",
                message.Extensions[field],
                message.HasExtension,
            )
        else:
            name, value = field.name, getattr(message, field.name)
            has = lambda field: message.HasField(field.name)  # noqa: E731
        if is_map(field):
            item = field.message_type.fields_by_name["value"]
            row[name] = {key: as_value(item, value[key]) for key in value}
        elif is_repeated(field):
            row[name] = [as_value(field, item) for item in value]
        else:
            try:
                row[name] = as_value(field, value) if has(field) else None
            except ValueError:  # It has no presence.
                row[name] = as_value(field, value)
    return row


def as_value(field, value):
    if field.type == F.TYPE_ENUM:
        named = field.enum_type.values_by_number
        return named[value].name if value in named else str(value)
    return as_row(value) if field.message_type else value


def comparable(value):
    """Maps lose their order, and floats become text, so that NaN equals NaN."""
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        assert len(dict(value)) == len(value)
        value = dict(value)
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()} or []
    return list(map(comparable, value)) if isinstance(value, list) else repr(value)


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_the_table_holds_what_protobuf_parses(syntax):
    for seed in range(SEEDS):
        rng = random.Random(f"typed {syntax} {seed}")
        cls = random_type(rng, syntax)
        records = [odd_record(rng, cls.DESCRIPTOR, False) for _ in range(8)] + [b""]
        decoder = TypedDecoder(Selection(types_of(cls)))
        expected = [comparable(as_row(cls.FromString(record))) for record in records]
        # Alone, a record leaves most columns untouched.
        for cuts in ([slice(0, 9)], [slice(n, n + 1) for n in range(9)]):
            table = pa.Table.from_batches([decoder(RawBatch.of(records[cut])) for cut in cuts])
            table.validate(full=True)
            assert [column.type for column in table.columns] == decoder.schema.types
            assert list(map(comparable, table.to_pylist())) == expected, seed


def test_a_damaged_record_is_refused_exactly_where_protobuf_refuses_it():
    refused = 0
    for seed in range(SEEDS):
        rng, writer = random.Random(f"damage {seed}"), Writer(seed)
        cls = random_type(rng, "proto3")
        whole = WholeRecords(types_of(cls))
        for _ in range(20):
            sound = cls.FromString(odd_record(rng, cls.DESCRIPTOR, False)).SerializeToString(
                deterministic=True
            )
            record = writer.damage(sound or b"\x08\x01")
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    is_legal = cls().MergeFromString(record) == len(record)
                except (DecodeError, UnicodeDecodeError):
                    is_legal = False
            try:
                whole.decode(RawBatch.of([record]))
            except OtherTypeError:  # Protobuf takes it for an unknown field.
                refused += 1
            except UndecodableError:
                # Protobuf 3 also takes a tag of over 32 bits, and cuts it short.
                assert not (is_legal and HAS_EDITIONS), record
                refused += 1
            else:
                assert is_legal, record
    assert 0.2 < refused / (20 * SEEDS) < 0.9
