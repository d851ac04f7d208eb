"""Feeds the kernel's parsers generated and mutated input. `scripts/fuzz` runs it, with sanitizers.

Each input lies in an allocation of its exact size, so that one byte too far is noticed. Whatever a
parser returns must also be sound, since Arrow trusts it. Protos are followed as far as the arrays.
"""

import argparse
import collections
import ctypes
import itertools
import os
import random
import sys
import time
from pathlib import Path

import google_crc32c
import numpy as np
import pyarrow as pa

import random_examples
import random_protos
import random_summaries
import random_tables
import tfx_dataview
from tfrecords import frame, masked_crc, varint
from tfx_dataview.kernel import examples, framing, hashing, protos
from tfx_dataview.kernel.protos import Kind

EDGES = [varint(n) for n in (0, 1, 127, 128, 2**31 - 1, 2**31, 2**32, 2**63, 2**64 - 1)]
EDGES += [b"\x80", b"\xff" * 11, b"\x0b" * 120, b"\x0c", b"\xed\xa0\x80", b"\xf4\x90", b"\xc2"]
WIDTHS = {Kind.BOOL: 1, Kind.VARINT64: 8, Kind.ZIGZAG64: 8, Kind.FIXED64: 8}
outcomes = collections.Counter()
# `scripts/fuzz` copies only the kernel. The rest of the package is found after it.
tfx_dataview.__path__.append(str(Path(__file__).parents[2] / "src" / "tfx_dataview"))


def exact(data):
    return np.frombuffer(data, np.uint8).copy()


def packed(records):
    return exact(b"".join(records)), np.array([0, *itertools.accumulate(map(len, records))])


def mutated(rng, data):
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        before, byte, after = data[:at], data[at : at + 1], data[at + 1 :]
        near = bytes((value + rng.choice([1, -1, 2, 8, 128])) % 256 for value in byte)
        middle = rng.choice(
            [near, near, rng.randbytes(1), rng.choice(EDGES), data[other:][:20], b""]
        )
        data = before if rng.random() < 0.15 else before + middle + after
    return data


def batches(rng, records):
    """Yield the records, and then mutants of them: alone, and at any place in a batch."""
    yield packed(records), True
    for _ in range(30):
        batch = rng.sample(records, rng.randrange(len(records))) if rng.random() < 0.5 else []
        batch.insert(rng.randint(0, len(batch)), mutated(rng, rng.choice(records)))
        data, offsets = packed(batch)
        if rng.random() < 0.05:
            offsets[rng.randrange(len(offsets))] += rng.choice([1, -1, 2**31, -(2**40), 2**62])
        yield (data, offsets), False


def check_offsets(buffer, dtype, count):
    """Return the last of the offsets of `count` lists."""
    offsets = np.frombuffer(buffer, dtype)
    assert len(offsets) == count + 1 and offsets[0] == 0 and (offsets[1:] >= offsets[:-1]).all()
    return int(offsets[-1])


def fuzz_framing(seed):
    rng = random.Random(seed)
    records = [rng.randbytes(rng.choice([0, 1, 7, 8, 9, 300])) for _ in range(rng.randrange(6))]
    whole = b"".join(map(frame, records))
    length = rng.choice([1, 2**29, 2**29 + 1, 2**63, 2**64 - 4, 2**64 - 1]).to_bytes(8, "little")
    lying = whole + length + masked_crc(length) + rng.randbytes(rng.randrange(5))
    for data in [whole, lying, *(mutated(rng, whole) for _ in range(20))]:
        assert framing.crc32c(exact(data), portable=seed % 2) == google_crc32c.value(data)
        framing.checked_length(exact(data[: rng.randrange(14)]))
        framing.walk(exact(data), rng.choice([0, len(data) // 2, 2**64 - 1]))
        buffer = exact(data)
        offsets, _ = framing.unframe(buffer)
        found = [buffer[start:stop].tobytes() for start, stop in itertools.pairwise(offsets)]
        assert data.startswith(b"".join(map(frame, found)))
        assert found == records or not data.startswith(whole) or len(found) > len(records)
        outcomes["framing", found == records] += 1
        framed = framing.frame(exact(b"".join(found)), offsets)
        assert framed.to_pybytes() == b"".join(map(frame, found))
        wild = np.array([rng.randrange(-9, len(data) + 9) for _ in range(3)])
        framing.frame(exact(data), wild)
        hashing.hashes(exact(data), wild, 2**64 - 1)
        assert len(set(hashing.hashes(exact(b"".join(found)), offsets, 2**64 - 1))) == len({*found})

    whole = b"".join(varint(len(record)) + record for record in records)
    lying = whole + varint(int.from_bytes(length, "little"))
    for data in [whole, lying, *(mutated(rng, whole) for _ in range(20))]:
        framing.walk(exact(data), rng.choice([0, len(data) // 2, 2**64 - 1]), delimited=True)
        buffer = exact(data)
        offsets, used = framing.unframe(buffer, delimited=True)
        found = [buffer[start:stop].tobytes() for start, stop in itertools.pairwise(offsets)]
        assert buffer[used:].tobytes() == data[used:]
        assert found[: len(records)] == records or not data.startswith(whole)


def fuzz_examples(seed):
    writer = random_examples.Writer(seed, oddness=0.02 * (seed % 2))
    rng, form = writer.random, writer.random.choice(["example", "sequence", "ranking"])
    if rng.random() < 0.02:  # Enough names for their hash table to grow.
        writer.kinds = {f"f{n}": rng.randrange(4) for n in range(rng.choice([70, 70, 1100]))}
        writer.names = list(writer.kinds)
    for batch, is_sound in batches(rng, writer.batch(form)):
        names = rng.sample(random_examples.NAMES, rng.randrange(4))
        wanted = [(name.encode(), rng.random() < 0.5) for name in names]
        others = (rng.random() < 0.8, rng.random() < 0.8)
        gaps = rng.choice([3, 10**6, 10**6, 10**6])
        how = form == "ranking", wanted, others, gaps, rng.random() < 0.5
        try:
            features, items = examples.decode(*batch, *how)
        except (examples.UnusualEncoding, examples.TooManyGaps):
            assert not (is_sound and not writer.oddness and gaps > 3)
            outcomes["examples", False] += 1
            continue
        outcomes["examples", True] += 1
        check_lists(items)
        for *_, skips, kinds, slots, steps, lists, values in features:
            if skips is not None:
                count = steps[0] if steps else slots
                assert skips.size == 4 * count and (np.diff(np.frombuffer(skips, "i4")) >= 0).all()
            assert steps is None or check_lists(steps) == slots
            if values is not None:
                count, buffers = values
                assert lists[0] == slots and check_lists(lists) == count
                if kinds == examples.BYTES:
                    assert check_offsets(buffers[0], np.int64, count) == buffers[1].size
                else:
                    assert buffers[0].size == count * (4 if kinds == examples.FLOATS else 8)


def check_lists(lists):
    """Return how many values the lists hold."""
    slots, nulls, validity, offsets = lists or (0, 0, None, None)
    if validity is not None:
        bits = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
        assert len(bits) >= slots and bits[:slots].sum() == slots - nulls
    return slots if offsets is None else check_offsets(offsets, np.int64, slots)


def fuzz_protos(seed):
    writer = random_tables.Writer(seed)
    rng, table = writer.random, protos.Table(random_tables.rows(writer.root))
    fields = random_tables.breadth_first(writer.root)
    records = [writer.record() for _ in range(rng.choice([1, 2, 3, 9]))]
    for batch, is_sound in batches(rng, records):
        budget = 2**30 if is_sound or rng.random() < 0.9 else rng.randrange(3000)
        try:
            columns, noted = (
                table.survey(*batch, budget) if seed % 2 else (table.decode(*batch, budget), b"")
            )
        except protos.Refusal as refusal:
            assert not is_sound and 0 <= refusal.args[1] < len(batch[1]) - 1
            outcomes["protos", False] += 1
            continue
        outcomes["protos", True] += 1
        keys, rows = np.frombuffer(noted, np.uint64).reshape(-1, 2).T
        assert (keys >> 32 < len(fields)).all() and (rows < len(batch[1]) - 1).all()
        check_columns(writer.root, len(batch[1]) - 1, {fields[r]: c for r, c in columns.items()})


def check_columns(parent, slots, columns):
    for field in filter(columns.__contains__, parent.children):
        count, marks, values, text = columns[field]
        if field.is_repeated:
            assert check_offsets(marks, np.int32, slots) == count
        else:
            assert count == slots and (marks is None or marks.size == slots)
        if field.kind in (Kind.MESSAGE, Kind.GROUP):
            check_columns(field, count, columns)
        elif field.kind in (Kind.BYTES, Kind.TEXT):
            assert check_offsets(values, np.int32, count) == text.size
            if field.kind == Kind.TEXT:
                text.to_pybytes().decode()
        else:
            assert values.size == count * WIDTHS.get(field.kind, 4)


def fuzz_arrays(seed):
    """Typed and flat columns are valid, and the same however small a budget cuts the batch."""
    from tfx_dataview.errors import DecoderError
    from tfx_dataview.protos import table
    from tfx_dataview.protos.descriptors import types_of
    from tfx_dataview.protos.flat import FlatDecoder
    from tfx_dataview.protos.paths import path_of
    from tfx_dataview.protos.plan import Plan
    from tfx_dataview.protos.typed import Selection, TypedDecoder
    from tfx_dataview.records.batches import RawBatch
    from tfx_dataview.records.source import Source

    if seed % 16:  # Each takes as long as that many of the others.
        return
    rng = random.Random(seed)
    cls = random_protos.random_type(rng, rng.choice(["proto2", "proto3"]))
    types = types_of(cls)
    paths = [steps[: n + 1] for steps in Plan.of(types).paths for n in range(len(steps))]
    rows = rng.choice([None, *(path_of(steps) for steps in paths if steps[-1].repeated)])
    plan = Plan.of(types, rows=rows, enum_names=True)
    records = [random_protos.odd_record(rng, cls.DESCRIPTOR, False) for _ in range(6)]
    batch = RawBatch.of(records + [mutated(rng, record) for record in records])
    for decoder in (TypedDecoder(Selection(types, rows=rows)), FlatDecoder(plan)):
        source, results = Source([], decoder, "skip"), []
        try:
            for table._BATCH_BYTES, table._GROWTH in (40 << 20, 8), (rng.randrange(20_000), 0):
                parts = list(source.numbered(source.decode(batch, losses := [])))
                whole = pa.Table.from_batches(parts, decoder.schema)
                whole.validate(full=True)
                results.append((repr(whole.to_pylist()), [loss.index for loss in losses]))
        except DecoderError as error:
            assert "is not UTF-8" in str(error)
            continue
        assert results[0] == results[1] and min(results[0][1], default=6) >= 6
        outcomes["arrays", True] += len(batch) - len(losses)
        outcomes["arrays", False] += len(losses)


def fuzz_summaries(seed):
    if seed % 8 == 0:  # Each takes as long as that many of the others.
        random_summaries.check(seed)
        outcomes["summaries", True] += 1


PARSERS = {
    "framing": fuzz_framing,
    "examples": fuzz_examples,
    "protos": fuzz_protos,
    "arrays": fuzz_arrays,
    "summaries": fuzz_summaries,
}


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz")
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=PARSERS)
    parser.add_argument("--trail", required=True, help="a file that names the case under way")
    args = parser.parse_args()
    assert hasattr(ctypes.CDLL(protos.__file__), "__asan_init"), "This kernel has no sanitizer."
    names = [args.only] if args.only else list(PARSERS)
    deadline = time.monotonic() + args.seconds
    with open(args.trail, "wb", buffering=0) as trail:  # A sanitizer ends the process at once.
        for seed in itertools.count(args.seed):
            for name in names:
                case = f"--only {name} --seed {seed} --seconds 0".ljust(60)
                os.pwrite(trail.fileno(), case.encode(), 0)
                PARSERS[name](seed)
            if time.monotonic() > deadline:
                break
    assert "tensorflow" not in sys.modules
    print(f"No fault in seeds {args.seed} to {seed}.")
    for name in names:
        print(f"{name}: {outcomes[name, True]:,} inputs taken, {outcomes[name, False]:,} refused")


if __name__ == "__main__":
    main()
