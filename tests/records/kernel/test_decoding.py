"""The kernel against tfx-bsl's decoder: the same columns or the same refusal."""

import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tfrecords import example, example_list, field, sequence_example, varint
from tfx_dataview.records import reference
from tfx_dataview.records.examples import FeatureDecoder
from tfx_dataview.records.kernel import columns
from tfx_dataview.records.kernel.tables import COLUMN, INTS, RUN, USED
from tfx_dataview.records.reader import RawBatch

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 360))

# Pairs that differ only in one end, in the middle, or in length.
NAMES = ["a", "b", "é", "12345678", "123456789", "123456780", "x" * 16, "x" * 17, "n" * 200]
NAMES += [f"a_long_start_{middle}_and_a_long_end" for middle in "01"]


class Writer:
    """Writes random records. With `oddness`, also in ways that are legal and that nobody uses."""

    def __init__(self, seed, oddness=0.0):
        self.random = random.Random(seed)
        self.oddness = oddness
        self.names = self.random.sample(NAMES, self.random.randint(1, 5))
        self.kinds = {name: self.random.choice([0, 1, 1, 2, 2, 3, 3]) for name in self.names}
        self.is_tidy = self.random.random() < 0.3

    def odd(self):
        return self.random.random() < self.oddness

    def message(self, parts):
        parts = list(parts)
        if self.odd():
            parts.append(self.random.choice([b"\x20\x01", b"\x2a\x01x", b"\x23\x24", b"\x08\x01"]))
        if self.odd():
            parts += parts[:1]
        if self.odd():
            self.random.shuffle(parts)
        return b"".join(parts)

    def field(self, number, payload):
        if self.odd() and len(payload) < 128:
            padding = b"\x80" * self.random.randrange(6)
            return bytes([number << 3 | 2, len(payload) | 128]) + padding + b"\0" + payload
        return field(number, payload)

    def int(self):
        if self.odd():
            return b"\xff" * self.random.randrange(7, 12) + bytes([self.random.randrange(128)])
        return varint(self.random.getrandbits(self.random.randint(1, 64)))

    def feature(self, name):
        kind = self.random.randint(1, 3) if self.odd() else self.kinds[name]
        if not kind or (not self.is_tidy and self.random.random() < 0.1):
            return b""
        count = 1 if self.is_tidy else self.random.choice([0, 1, 1, 2, 3, 31, 32])
        if kind == 1:
            sizes = self.random.choices([0, 1, 7, 8, 9, 125, 126, 128], k=count)
            parts = [self.field(1, self.random.randbytes(size)) for size in sizes]
        else:
            tag = b"\x0d" if kind == 2 else b"\x08"
            values = [self.random.randbytes(4) if kind == 2 else self.int() for _ in range(count)]
            cut = self.random.randint(0, count)
            parts = self.random.choice(
                [
                    [self.field(1, b"".join(values))],
                    [tag + value for value in values],
                    [self.field(1, b"".join(values[:cut])), *(tag + v for v in values[cut:])],
                ]
            )
        return self.message([self.field(kind, self.message(parts))])

    def steps(self, name):
        count = 1 if self.is_tidy else self.random.randrange(4)
        return self.message(self.field(1, self.feature(name)) for _ in range(count))

    def map(self, value_of):
        count = len(self.names) if self.is_tidy else self.random.randint(0, len(self.names))
        entries = []
        for name in self.random.sample(self.names, count):
            value = value_of(name)
            parts = [self.field(1, name.encode()), self.field(2, value)]
            entries.append(self.message(parts[: 2 if value else self.random.randint(1, 2)]))
        return self.message(self.field(1, entry) for entry in entries)

    def example(self):
        return self.message([self.field(1, self.map(self.feature))])

    def sequence(self):
        return self.message([self.example(), self.field(2, self.map(self.steps))])

    def ranking(self):
        items = [self.field(1, self.example()) for _ in range(self.random.randrange(4))]
        return self.message([*items, self.field(2, self.example())])

    def batch(self, form):
        return [getattr(self, form)() for _ in range(self.random.choice([1, 2, 3, 9]))]

    def damage(self, record):
        data = bytearray(record)
        at = self.random.randrange(len(data))
        change = self.random.choice([1, -1, 8, 128, self.random.randrange(256)])
        data[at : at + 1] = self.random.choice(
            [bytes([(data[at] + change) % 256])] * 4 + [b"", data[at : at + 1] * 2]
        )
        return bytes(data[:at] if self.random.random() < 0.05 else data)


def exactly(column):
    """The type, and the contents at each level. Floats are compared as bits, so NaNs count."""
    column.validate(full=True)
    if str(column.type).startswith("large_list"):
        return column.value_lengths().to_pylist(), exactly(column.flatten())
    return column.type, (column.view("int32") if column.type == "float" else column).to_pylist()


def described(groups):
    return [{name: exactly(column) for name, column in group.items()} for group in groups]


def by_kernel(kernel, records, form="sequence"):
    # Neighbours on both sides show a read outside the batch.
    batch = RawBatch.of([example({"before": 1}), *records, example({"after": 1})])
    data, offsets = batch.slice(1, len(batch) - 1).buffers()
    done = columns.decode(kernel, data, offsets, form == "ranking", lambda *name: True)
    return done and described(done)


def by_reference(records, form="sequence"):
    decode = reference.decode_lists if form == "ranking" else reference.decode_sequences
    return described(decode(records))


def outcome(decoder, records):
    try:
        batch = decoder(RawBatch.of(records))
    except Exception as error:
        return type(error)
    nested = [column.flatten() if column.type.num_fields > 1 else [column] for column in batch]
    return batch.num_rows, batch.schema, [str(part) for parts in nested for part in parts]


@pytest.mark.parametrize("form", ["example", "sequence", "ranking"])
def test_takes_what_writers_write_and_gives_the_same_columns(kernel, form):
    for seed in range(ROUNDS // 3):
        records = Writer(seed).batch(form)
        assert by_kernel(kernel, records, form) == by_reference(records, form), seed


@pytest.mark.parametrize("form", ["example", "sequence", "ranking"])
def test_odd_or_damaged_records_are_declined_or_give_the_same_columns(kernel, form):
    taken = 0
    for seed in range(ROUNDS):
        writer = Writer(seed, oddness=0.01 * (seed % 2))
        records = writer.batch(form)[:2]
        if not writer.oddness:
            records[-1] = writer.damage(records[-1])
        if found := by_kernel(kernel, records, form):
            assert found == by_reference(records, form), seed
            taken += 1
    assert 0.2 < taken / ROUNDS < 0.9


@pytest.mark.parametrize("form", ["example", "sequence", "ranking"])
def test_decoder_answers_the_same_either_way_also_for_the_wrong_type(use_kernel, form):
    for seed in range(ROUNDS // 6):
        writer = Writer(seed, oddness=0.002)
        records = writer.batch(form)[:3]
        decoder = FeatureDecoder(is_ranking=bool(seed % 2))
        answers = []
        for on in (True, False):
            use_kernel(on)
            answers.append(outcome(decoder, records))
        assert answers[0] == answers[1], seed


def test_every_width_of_int(kernel):
    values = [sign * (2**bits + step) for bits in range(63) for step in (-1, 0) for sign in (1, -1)]
    values += [2**63 - 1, -(2**63)]
    for rows in ([values], [[value] for value in values]):
        (found, _) = by_kernel(kernel, [example({"n": row}) for row in rows])
        assert found == {"n": ([len(row) for row in rows], ("int64", values))}


@pytest.mark.parametrize("before", range(9))
def test_varint_of_eleven_bytes_is_declined_wherever_it_starts(kernel, before):
    def record(size):
        ints = field(3, field(1, b"\1" * before + b"\xff" * (size - 1) + b"\1\1"))
        return field(1, field(1, field(1, b"n") + field(2, ints)))

    assert by_kernel(kernel, [record(10)]) == by_reference([record(10)])
    assert by_kernel(kernel, [record(11)]) is None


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
    ],
    ids=["none", "blank", "columns", "lists", "runs", "large", "sparse"],
)
def test_tables_grow(kernel, records):
    assert by_kernel(kernel, records) == by_reference(records)


def test_threads_share_the_kernel(kernel):
    batches = [[example_list({"q": n}, [{"x": [n] * n}] * 9)] * 200 for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda records: by_kernel(kernel, records, "ranking"), batches))
    assert found == [by_reference(records, "ranking") for records in batches]


def test_bounds_checks_stop_a_read_or_write_outside_an_array(kernel):
    record = np.frombuffer(example({"n": 1}), np.uint8)

    def scan(offsets):
        tables = np.zeros(8, np.int32), np.zeros(2, COLUMN), np.zeros(1, RUN), np.zeros(1, USED)
        return kernel.call("scan", record, np.array(offsets), False, *tables)

    assert scan([0, len(record)]) == 0
    assert scan([0, len(record) + 2]) is scan([-(2**40), 0]) is scan([2**40, 2**41]) is None

    table = np.array([(0,) * len(COLUMN)], COLUMN)
    table["kinds"], table["validity_at"], table["offsets_at"] = INTS, -1, -1
    runs = np.array([(0, 0, len(record) - 1, 1)] * 2, RUN)
    memory = np.zeros(24, np.uint8)
    assert kernel.call("fill", record, table, runs, memory[:15]) is None
    assert memory.tobytes() == struct.pack("<3q", 1, 0, 0)


def test_an_array_of_another_type_never_reaches_the_code(kernel):
    with pytest.raises(TypeError, match="contiguous"):
        kernel.call("unframe", np.zeros(32, np.uint8)[::2], np.zeros(4, np.int64), 1)
