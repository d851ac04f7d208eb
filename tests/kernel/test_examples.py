"""The kernel against Python protobuf: the same columns or the same refusal."""

import os
import struct
import warnings
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from google.protobuf.message import DecodeError
from tensorflow.core.example.example_pb2 import SequenceExample
from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

from random_examples import Writer
from tfrecords import example, example_list, field, sequence_example
from tfx_dataview.errors import UndecodableError
from tfx_dataview.kernel.examples import UnusualEncoding
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.examples.arrays import decode_features
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 360))
FORMS = ["example", "sequence", "ranking"]
TYPES = {"bytes_list": pa.large_binary(), "float_list": pa.float32(), "int64_list": pa.int64()}


def comparable(value):
    """Floats become bits, so that zeros keep their sign and a NaN equals a NaN."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if isinstance(value, float):
        return struct.pack("f", value) if value == value else "NaN"
    return value


def described(column):
    column.validate(full=True)
    kind = column.type
    while pa.types.is_large_list(kind):
        kind = kind.value_type
    return kind, comparable(column.to_pylist())


def by_kernel(records, form="sequence"):
    """Return the columns, or None if the kernel leaves the records to protobuf."""
    # Neighbours on both sides show a read outside the batch.
    batch = RawBatch.of([example({"before": 1}), *records, example({"after": 1})])
    try:
        context, nested, *_ = decode_features(batch.slice(1, len(batch) - 1), form == "ranking")
    except (UnusualEncoding, UndecodableError):
        return None
    return [{name: described(each) for name, each in group.items()} for group in (context, nested)]


def by_decoder(records, form="sequence"):
    try:
        batch = FeatureDecoder(form == "ranking", is_strict=False)(RawBatch.of(records))
    except UndecodableError:
        return None
    return [{p[-1]: described(c) for p, c in leaves(batch) if len(p) == depth} for depth in (1, 2)]


def by_protobuf(records, form="sequence"):
    """Return the columns, or None if a record does not parse or a feature has two kinds."""
    messages = [
        (ExampleListWithContext if form == "ranking" else SequenceExample)() for _ in records
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            if [m.MergeFromString(r) for m, r in zip(messages, records, strict=True)] != [
                *map(len, records)
            ]:
                return None
        except (DecodeError, UnicodeDecodeError):
            return None

    def get(features, name):
        return features[name] if name in features else None  # noqa: SIM401  (It would add one.)

    if form == "ranking":
        contexts = [m.context.features.feature for m in messages]
        items = [[item.features.feature for item in m.examples] for m in messages]
        names = {name for row in items for item in row for name in item}
        nested = {n: [[get(item, n) for item in row] for row in items] for n in names}
    else:
        contexts = [m.context.feature for m in messages]
        lists = [m.feature_lists.feature_list for m in messages]
        names = {name for row in lists for name in row}
        nested = {n: [list(row[n].feature) if n in row else None for row in lists] for n in names}
    context = {n: [get(row, n) for row in contexts] for n in {n for row in contexts for n in row}}
    groups = [{n: column_of(rows) for n, rows in group.items()} for group in (context, nested)]
    is_sound = all(column and "\0" not in n for group in groups for n, column in group.items())
    return groups if is_sound else None


def column_of(rows):
    kinds = set()

    def values(feature):
        if isinstance(feature, list):
            return list(map(values, feature))
        if feature is None or not (kind := feature.WhichOneof("kind")):
            return None
        kinds.add(TYPES[kind])
        return list(getattr(feature, kind).value)

    listed = comparable(values(rows))
    return None if len(kinds) > 1 else (next(iter(kinds), pa.null()), listed)


@pytest.mark.parametrize("form", FORMS)
def test_takes_what_writers_write_and_gives_the_same_columns(form):
    for seed in range(ROUNDS // 3):
        records = Writer(seed).batch(form)
        assert by_kernel(records, form) == by_protobuf(records, form) is not None, seed


@pytest.mark.parametrize("form", FORMS)
def test_odd_or_damaged_records_are_declined_or_give_the_same_columns(form):
    taken = 0
    for seed in range(ROUNDS):
        writer = Writer(seed, oddness=0.01 * (seed % 2))
        records = writer.batch(form)[:2]
        if not writer.oddness:
            records[-1] = writer.damage(records[-1])
        if found := by_kernel(records, form):
            assert found == by_protobuf(records, form), seed
            taken += 1
    assert 0.2 < taken / ROUNDS < 0.9


@pytest.mark.parametrize("form", FORMS)
def test_every_legal_encoding_decodes_as_in_protobuf(form):
    rewritten = 0
    for seed in range(ROUNDS):
        records = Writer(seed, oddness=0.02).batch(form)[:2]
        expected = by_protobuf(records, form)
        assert by_decoder(records, form) == expected, seed
        rewritten += expected is not None and by_kernel(records, form) is None
    assert rewritten > ROUNDS / 10


def test_an_entry_keeps_its_feature_beside_an_unknown_field():
    entry = field(1, b"n") + b"\x20\x01" + field(2, field(3, b"\x08\x07"))
    assert by_decoder([field(1, field(1, entry))]) == [{"n": (pa.int64(), [[7]])}, {}]


def test_every_width_of_int():
    values = [sign * (2**bits + step) for bits in range(63) for step in (-1, 0) for sign in (1, -1)]
    values += [2**63 - 1, -(2**63)]
    for rows in ([values], [[value] for value in values]):
        (found, _) = by_kernel([example({"n": row}) for row in rows])
        assert found == {"n": ("int64", rows)}


@pytest.mark.parametrize("before", range(9))
def test_varint_of_eleven_bytes_is_declined_wherever_it_starts(before):
    def record(size):
        ints = field(3, field(1, b"\1" * before + b"\xff" * (size - 1) + b"\1\1"))
        return field(1, field(1, field(1, b"n") + field(2, ints)))

    assert by_kernel([record(10)]) == by_protobuf([record(10)]) is not None
    assert by_kernel([record(11)]) is None


@pytest.mark.parametrize(
    "records",
    [
        [],
        [b""],
        [example({f"feature_{n}": n for n in range(5000)})],
        [sequence_example({}, {f"f{n}": [n] for n in range(1500)})],
        [example({"empty": [b""] * 5000})],
        [example({"big": bytes(range(256)) * 9000, "floats": [0.5] * 5000})],
        [example({"rare": 1} if n in (63, 64, 700) else {}) for n in range(1000)],
        [example({} if n in (70, 700) else {"usual": n}) for n in range(1000)],
    ],
    ids=["none", "blank", "columns", "lists", "runs", "large", "sparse", "dense"],
)
def test_tables_grow(records):
    assert by_kernel(records) == by_protobuf(records) is not None


def test_threads_share_the_kernel():
    batches = [[example_list({"q": n}, [{"x": [n] * n}] * 9)] * 200 for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda records: by_kernel(records, "ranking"), batches))
    assert found == [by_protobuf(records, "ranking") for records in batches]
