"""Every record is checked for fields of another wire type, and unknown fields are counted."""

import collections
import contextlib
import random

import pytest

import tfx_dataview as dv
from random_protos import HAS_EDITIONS, fields_of, is_map, is_repeated, odd_record, random_type
from tfrecords import field, write_records
from tfx_dataview.cli import main
from tfx_dataview.protos.descriptors import types_of
from tfx_dataview.protos.table import OtherTypeError
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.batches import RawBatch
from versions import versions

BODY = """
message Item {{ {price} price = 1; {item} }}
int32 id = 1; repeated Item items = 2; map<{key}, int32> counts = 3; repeated M kids = 4;
oneof how {{ int32 cash = 5; {card} card = 6; }} {more}
"""
OLD = {"price": "float", "item": "", "key": "string", "card": "float", "more": ""}
CHANGES = [{}, {"price": "double"}, {"key": "int32"}, {"card": "string"}]
CHANGES += [{"item": "string tag = 7;", "more": "bool gift = 8;"}]
CLOSED = "2:enum E {{ A = 0; {} }} optional E one = 1; repeated E many = 2 [packed = true];"
PRICE = r"items\.price \(field 1\) is declared as float but holds an 8-byte number \(double"


@pytest.fixture(scope="module")
def v():
    bodies = [BODY.format(**OLD | change) for change in CHANGES]
    made = versions(*bodies, CLOSED.format(""), CLOSED.format("B = 1;"))
    return collections.namedtuple("V", "old double keyed card wider closed opened")(*made)


def sound(v, count=150):
    return [v.old.record(id=n, items=[{"price": 2}], cash=1) for n in range(count)]


@pytest.fixture
def mixed(v, tmp_path):
    """Record 150, after those that are sampled, has a price that is a double."""
    return write_records(tmp_path / "part", [*sound(v), v.double.record(items=[{"price": 2}])])


def test_a_reader_names_the_record_the_field_and_both_types(v, mixed):
    records = dv.read(mixed, v.old.cls)
    for take in (records.to_arrow, records.statistics):
        with pytest.raises(dv.RecordError, match=f"part, record 150: .*{PRICE}"):
            take()
    with pytest.warns(dv.DataViewWarning, match=PRICE):
        assert len(dv.read(mixed, v.old.cls, on_damage="skip").to_arrow()) == 150
    assert len(dv.read(mixed, v.old.cls, columns=["id"]).to_arrow()) == 151


@pytest.mark.slow
def test_both_kinds_of_tf_data_refuse_it(v, mixed):
    from tfx_bsl.tfxio.dataset_options import TensorFlowDatasetOptions

    records = dv.read(mixed, dv.ProtoDecoder(v.old.cls, ["items.price"]))
    by_graph = records.tfxio().TensorFlowDataset(TensorFlowDatasetOptions(50, num_epochs=1))
    for dataset in (records.to_tf_dataset(50), by_graph):
        with pytest.raises(dv.RecordError, match=f"part, record 150: .*{PRICE}"):
            list(dataset)


def test_a_maps_keys_and_a_oneofs_members_count_where_they_are_read(v, tmp_path):
    def read(record, column):
        path = write_records(tmp_path / "part", [*sound(v), record])
        return dv.read(path, v.old.cls, columns=[column]).to_arrow()[column][-1].as_py()

    with pytest.raises(dv.RecordError, match=r"counts\.key \(field 1\) is declared as string but"):
        read(v.keyed.record(counts={7: 1}), "counts[a]")
    with pytest.raises(dv.RecordError, match=r"card \(field 6\) is declared as float but"):
        read(v.card.record(card="visa"), "how")
    assert read(v.card.record(card="visa"), "cash") is None
    with pytest.raises(dv.RecordError, match=r"items \(field 2\) .* bytes that are no message"):
        read(field(2, b"plain text"), "items")


def verify(capsys, v, path, folder):
    options = v.arguments(folder / "m.desc")
    status = main(["verify", path, "--descriptor-set", options["descriptor_set"], "--message", "M"])
    return status, "".join(capsys.readouterr())


def test_verify_finds_one_record_anywhere_and_stops_at_a_whole_day(v, tmp_path, capsys):
    bad = v.double.record(items=[{"price": 2}])
    path = write_records(tmp_path / "part", [bad, *sound(v), bad])
    status, printed = verify(capsys, v.old, path, tmp_path)
    assert status == 1 and "FAILED: 2 problems" in printed
    assert "record 0: " in printed and "record 151: " in printed

    status, printed = verify(capsys, v.old, write_records(path, [bad] * 500), tmp_path)
    assert status == 1 and printed.count("is declared as float but holds an 8-byte") == 1


def test_verify_counts_the_records_that_have_an_unknown_field_at_any_depth(v, tmp_path, capsys):
    tagged = [{"price": 1, "tag": "a"}] * 3
    records = [v.wider.record(id=1, gift=True) for _ in range(197)]
    records += [v.wider.record(gift=True, items=tagged)] * 2
    records += [v.wider.record(gift=True, kids=[{"kids": [{"kids": [{"items": tagged}]}]}])]
    status, printed = verify(capsys, v.old, write_records(tmp_path / "part", records), tmp_path)
    assert status == 0
    assert printed.splitlines()[:-1] == [
        "Note: field 8 is in all records, and not in your definition.",
        "Note: field 7 of items is in 2 of 200 records (1%), and not in your definition.",
        "Note: field 7 of kids.kids.kids.items is in 1 of 200 records (0.5%), and not in your "
        "definition.",
    ]


def test_a_value_that_a_closed_enum_drops_is_counted(v):
    records = [v.opened.record(one=1, many=[0, 1, 1]), v.opened.record(one=0, many=[1])]
    assert WholeRecords(v.closed.types).survey(RawBatch.of(records)).notes() == [
        "a value of the enum many is in all records, and not in your definition",
        "a value of the enum one is in 1 of 2 records (50%), and not in your definition",
    ]


def test_a_field_past_max_depth_is_not_unknown(v):
    batch = RawBatch.of([v.old.record(kids=[{"kids": [{"id": 1}]}])])
    assert WholeRecords(v.old.types, max_depth=1).survey(batch).notes() == []


def unknown_in(message, above=()):
    """Yield the numbers of each field that protobuf does not know."""
    if HAS_EDITIONS:
        from google.protobuf.unknown_fields import UnknownFieldSet
    unknown = UnknownFieldSet(message) if HAS_EDITIONS else message.UnknownFields()
    yield from ((*above, each.field_number) for each in unknown)
    for each in fields_of(message.DESCRIPTOR):
        value, here = getattr(message, each.name), (*above, each.number)
        if is_map(each):
            if each.message_type.fields_by_name["value"].message_type:
                for key in value:
                    yield from unknown_in(value[key], (*here, 2))
        elif each.message_type:
            for inner in value if is_repeated(each) else [value]:
                yield from unknown_in(inner, here)


def test_a_record_is_refused_exactly_if_protobuf_takes_a_known_field_for_an_unknown_one():
    verdicts = collections.Counter()
    for seed in range(15):
        rng = random.Random(f"clashes {seed}")
        cls = random_type(rng, "proto3")
        whole = WholeRecords(types_of(cls))
        for message in (cls.FromString(odd_record(rng, cls.DESCRIPTOR)) for _ in range(10)):
            clashes = any(path[-1] != 30 for path in unknown_in(message))  # No type has field 30.
            with pytest.raises(OtherTypeError) if clashes else contextlib.nullcontext():
                whole.survey(RawBatch.of([message.SerializeToString()]))
            verdicts[clashes] += 1
    assert min(verdicts[True], verdicts[False]) > 20


def test_the_counts_are_protobufs_on_random_types():
    nested = 0
    for seed in range(15):
        rng = random.Random(f"unknown {seed}")
        cls = random_type(rng, "proto3")
        messages = [cls.FromString(odd_record(rng, cls.DESCRIPTOR, False)) for _ in range(10)]
        expected = collections.Counter(path for each in messages for path in set(unknown_in(each)))
        batch = RawBatch.of([message.SerializeToString() for message in messages])
        found = WholeRecords(types_of(cls)).survey(batch).unknown
        assert {field.numbers: count for field, count in found.items()} == expected
        nested += any(len(path) > 1 for path in expected)
    assert nested > 5
