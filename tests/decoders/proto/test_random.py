"""The graph, the kernel and Python protobuf, on random types and oddly encoded records.

Set PROTO_SEEDS for a longer run.
"""

import json
import os
import random
from types import SimpleNamespace

import pytest

import proto_cases
from random_protos import (
    HAS_EDITIONS,
    F,
    fields_of,
    is_map,
    is_repeated,
    message_class,
    odd_record,
    random_type,
)
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder

SYNTAXES = ["proto2", "proto3", *(["editions"] if HAS_EDITIONS else [])]


def name_of(steps):
    return ".".join(f"({f.full_name})" if f.is_extension else f.name for f in steps)


def paths(descriptor, above=()):
    for field in fields_of(descriptor):
        yield (*above, field)
        if field.message_type:
            yield from paths(field.message_type, (*above, field))


def can_be_unset(field):
    if field.containing_type.GetOptions().map_entry:
        return False
    if field.has_default_value and not field.containing_oneof:
        return False
    if field.is_extension:
        return True
    try:
        message_class(field.containing_type)().HasField(field.name)
    except ValueError:
        return False
    return True


def is_set(message, field):
    return message.HasExtension(field) if field.is_extension else message.HasField(field.name)


def expected(message, steps, map_keys, present=None):
    """Walk a parsed message. A map has no order, so `map_keys` gives one for each on the path."""
    if not steps:
        value = message.encode() if isinstance(message, str) else message
        value = int(value) if isinstance(value, bool) else value
        return value if present is None else [value] if present else []
    field, *rest = steps
    value = message.Extensions[field] if field.is_extension else getattr(message, field.name)
    if not is_repeated(field):
        if can_be_unset(field):
            present = is_set(message, field)
        return expected(value, rest, map_keys, present)
    if is_map(field):
        order, *map_keys = map_keys
        order = [key.decode() if isinstance(key, bytes) else key for key in order]
        assert sorted(order) == sorted(value)
        value = [SimpleNamespace(key=key, value=value[key]) for key in order]
    return [expected(item, rest, [k[i] for k in map_keys]) for i, item in enumerate(value)]


def explode(nested, row_shape, depth, shared):
    """Give one entry of `nested` for each innermost element of `row_shape`."""
    if not depth:
        return [nested]
    return [
        row
        for index, inner in enumerate(row_shape)
        for row in explode(nested[index] if shared > 0 else nested, inner, depth - 1, shared - 1)
    ]


def check_keys_and_oneofs(rng, cls, records, messages, decode):
    for field in cls.DESCRIPTOR.fields:
        if not is_map(field):
            continue
        value = field.message_type.fields_by_name["value"]
        inner = paths(value.message_type) if value.message_type else [()]
        plain = [s for s in inner if not s or not (s[-1].message_type or any(map(is_map, s)))]
        keys = sorted({key for message in messages for key in getattr(message, field.name)})
        wanted = {
            f"{field.name}[{json.dumps(key)}].{name_of(steps)}".rstrip("."): (key, steps)
            for key in rng.sample(keys, min(3, len(keys)))
            for steps in plain[:4]
        }
        # With the whole map beside them, which is read from the same entries.
        decoded = decode(ProtoDecoder(cls, [*wanted, f"{field.name}.key"]), records)
        for name, (key, steps) in wanted.items():
            maps = [getattr(message, field.name) for message in messages]
            found = [expected(each[key], steps, [], True) if key in each else [] for each in maps]
            assert repr(decoded[name]) == repr(found), name
    if "choice" in cls.DESCRIPTOR.oneofs_by_name:
        members = [message.WhichOneof("choice") for message in messages]
        chosen = [[member.encode()] if member else [] for member in members]
        assert decode(ProtoDecoder(cls, ["choice"]), records) == {"choice": chosen}


def check(syntax, seed, traced=False):
    rng = random.Random(f"{syntax} {seed}")
    cls = random_type(rng, syntax)
    # The graph reads a field of another wire type as protobuf does, and the kernel refuses it.
    clashes = seed % 4 == 3
    decode = proto_cases.decode if clashes else proto_cases.decode_both_ways
    records = [odd_record(rng, cls.DESCRIPTOR, clashes) for _ in range(20)]
    records += [cls.FromString(record).SerializeToString() for record in records[:5]] + [b""]
    messages = [cls.FromString(record) for record in records]
    leaves = {name_of(s): s for s in paths(cls.DESCRIPTOR) if not s[-1].message_type}

    decoded = decode(ProtoDecoder(cls), records, traced)

    assert set(decoded) == set(leaves)
    for name, steps in leaves.items():
        keys = [decoded[f"{name_of(steps[: i + 1])}.key"] for i, f in enumerate(steps) if is_map(f)]
        for index, message in enumerate(messages):
            wanted = expected(message, steps, [k[index] for k in keys])
            # As text, so that NaN equals NaN and -0.0 differs from 0.0.
            assert repr(decoded[name][index]) == repr(wanted), (name, records[index])

    check_keys_and_oneofs(rng, cls, records, messages, decode)

    some = rng.sample(sorted(leaves), min(4, len(leaves)))
    lists = [steps for steps in paths(cls.DESCRIPTOR) if is_repeated(steps[-1])]
    if not lists:
        return
    rows = rng.choice(lists)
    depth = 1 + sum(map(is_repeated, rows))
    shape = next(decoded[name] for name, steps in leaves.items() if steps[: len(rows)] == rows)

    by_row = decode(ProtoDecoder(cls, some, rows=name_of(rows)), records, traced)

    indices = [[index] for index in range(len(records))]
    assert by_row.pop("record_index") == explode(indices, shape, depth, 1)
    for name in some:
        steps = leaves[name]
        shared = 1 + sum(
            is_repeated(f) and steps[: i + 1] == rows[: i + 1] for i, f in enumerate(rows)
        )
        assert repr(by_row[name]) == repr(explode(decoded[name], shape, depth, shared)), name


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROTO_SEEDS", 20))))
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_random_records_decode_as_protobuf_parses_them(syntax, seed):
    check(syntax, seed, traced=seed % 10 == 0)


def test_the_random_types_cover_every_kind_of_field():
    found = set()
    for seed in range(30):
        cls = random_type(random.Random(f"proto2 {seed}"), "proto2")
        found |= {(s[-1].type, is_repeated(s[-1])) for s in paths(cls.DESCRIPTOR)}
    assert found == {(kind, repeated) for kind in F.Type.values() for repeated in (False, True)}
