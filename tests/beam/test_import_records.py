"""How ExampleGen splits, counts what is lost, and sizes its files. Its steps run without Beam."""

import collections
import gzip
import random
import warnings

import numpy as np
import pytest
import tensorflow as tf
from tfx.components.example_gen import base_example_gen_executor as stock
from tfx.proto.example_gen_pb2 import SplitConfig

import tfx_dataview as dv
from containers import delimited
from file_cases import flipped
from tfrecords import example, frame, write_records
from tfx_dataview.beam import import_records
from tfx_dataview.beam.damage_list import read_damage
from tfx_dataview.beam.hash_splits import HashSplits
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.arrow_decoder import Undecoded
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.containers.unchecked import Delimited
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder
from tfx_dataview.records.source import Source


def named(*buckets):
    return {f"s{number}": count for number, count in enumerate(buckets)}


def stock_splits(records, buckets, **config):
    ends, config = np.cumsum(buckets).tolist(), SplitConfig(**config)
    return [stock._PartitionFn(record, len(ends), ends, config) for record in records]


def by_key(*buckets):
    return HashSplits(named(*buckets), "k", FeatureDecoder().project(["k"]))


@pytest.mark.parametrize(
    ("earlier", "kept", "buckets", "count"),
    [
        ((2, 1), 0, (4, 1, 1), 100),
        ((2, 1), 1, (2, 1), 100),
        ((4, 1, 1), 1, (1, 1), 300),
        ((9, 1), 0, (8, 1, 1), 500),
        ((1, 1), 0, (500, 300, 200), 300),
        ((99, 1), 0, (98, 1, 1), 5000),
    ],
)
def test_records_that_were_split_before_get_the_stated_shares(
    earlier, kept, buckets, count, tmp_path
):
    records = [b"record %d" % n for n in range(count * sum(earlier) // earlier[kept])]
    splits = stock_splits(records, earlier)
    records = [record for record, split in zip(records, splits, strict=True) if split == kept]
    for rounds in (1, 2):  # The second time, they are one of our own splits.
        if len(records) < 60:
            break
        source = Source([write_records(tmp_path / "part", records)])
        with pytest.warns(dv.DataViewWarning, match="split by ExampleGen's hash before"):
            fitted = HashSplits(named(*buckets)).fitted_to(source)
        found = fitted(RawBatch.of(records))
        expected = np.array(buckets) / sum(buckets) * len(records)
        assert (abs(np.bincount(found) - expected) < 4 * expected**0.5).all()
        assert fitted.rounds in (rounds, 1)
        records = [record for record, split in zip(records, found, strict=True) if split == 0]


def test_keys_that_were_split_before_get_them_too_over_many_small_files(tmp_path):
    records = [example({"k": n, "n": copy}) for n in range(150) for copy in range(2)]
    splits = by_key(2, 1)(RawBatch.of(records))
    train = [record for record, split in zip(records, splits, strict=True) if not split]
    paths = [
        write_records(tmp_path / f"{at}", train[at : at + 2]) for at in range(0, len(train), 2)
    ]
    with pytest.warns(dv.DataViewWarning):
        found = by_key(2, 1).fitted_to(Source(paths))(RawBatch.of(train))
    assert 0.2 < found.mean() < 0.5 and (found[::2] == found[1::2]).all()


def test_records_that_were_never_split_keep_the_splits_of_tfx(tmp_path):
    for seed in range(60):
        rng = random.Random(seed)
        buckets = rng.choice([(2, 1), (4, 1, 1), (98, 1, 1), (1, 1), (720, 279, 1)])
        distinct = [rng.randbytes(8) for _ in range(rng.choice([1, 3, 20, 300]))]
        records = distinct + distinct[:1] * 200  # One that repeats is no sign of anything.
        with warnings.catch_warnings():
            warnings.simplefilter("error", dv.DataViewWarning)
            source = Source([write_records(tmp_path / "part", records)])
            found = HashSplits(named(*buckets)).fitted_to(source)(RawBatch.of(records))
        assert found.tolist() == stock_splits(records, buckets)


@pytest.mark.parametrize("value", [lambda n: -n, lambda n: f"é{n}"])
def test_a_partition_feature_may_have_any_number_of_values(value):
    messages = [tf.train.Example() for _ in range(120)]
    for number, message in enumerate(messages):
        feature, values = (
            message.features.feature["k"],
            list(map(value, range(number, number + number % 4))),
        )
        if isinstance(value(0), int):
            feature.int64_list.CopyFrom(tf.train.Int64List(value=values))
        else:
            feature.bytes_list.CopyFrom(tf.train.BytesList(value=map(str.encode, values)))
    for part in (messages, messages[:1], messages[1:2]):
        found = by_key(*[1] * 50)(RawBatch.of([message.SerializeToString() for message in part]))
        assert found.tolist() == stock_splits(part, [1] * 50, partition_feature_name="k")


def imported(tmp_path, contents, max_damaged=0, **options):
    """Run the steps on one file, and return the output's folder."""
    (tmp_path / "part").write_bytes(contents)
    source = Source([tmp_path / "part"], on_damage="skip", **options)
    inputs = [import_records.InputSplit(source, Undecoded(), HashSplits({"all": 1}))]
    job = import_records._Import(inputs, str(tmp_path / "out"), max_damaged, None, 1 << 30)
    gathered = collections.defaultdict(list)
    for task in job.tasks:
        for key, value in job.deal(task):
            gathered[key].append(value)
    for key, values in gathered.items():
        job.write(key, values)
    return tmp_path / "out"


LARGE = random.Random(0).randbytes(400_000)
SMALL = [b"record %05d" % number for number in range(10_000)]
FRAMES = frame(LARGE) + b"".join(map(frame, SMALL))
HUNDREDTH = len(frame(LARGE)) + 100 * len(frame(SMALL[0]))


@pytest.mark.parametrize(
    "contents",
    [
        lambda: gzip.compress(FRAMES[:HUNDREDTH], 1) + b"\x1f\x8b\x08" + b"\xff" * 30_000,
        lambda: gzip.compress(FRAMES, 1)[:-30_000],
        lambda: gzip.compress(FRAMES, 1)[:-8],
        lambda: gzip.compress(FRAMES, 1)[:-5000] + gzip.compress(frame(b"next member"), 1),
        lambda: FRAMES[: HUNDREDTH + 20],
    ],
    ids=["broken gzip", "cut gzip", "no trailer", "lost member", "cut"],
)
def test_a_loss_of_unknown_size_is_under_no_limit(contents, tmp_path):
    with pytest.raises(dv.RecordError, match="Nothing shows how many records that is"):
        imported(tmp_path, contents(), 10**9)


def test_nor_is_the_rest_of_a_delimited_file(tmp_path):
    contents = delimited([LARGE]) + b"\xff" * 6 + delimited(SMALL)
    with pytest.raises(dv.RecordError, match=r"record 1: .* Nothing shows how many"):
        imported(tmp_path, contents, 10**9, container=Delimited())


@pytest.mark.parametrize(
    "pack", [bytes, lambda data: gzip.compress(data, 1)], ids=["plain", "gzip"]
)
def test_a_stretch_counts_as_the_records_that_could_fit_in_it(pack, tmp_path):
    size = len(frame(SMALL[0]))
    zeroed = FRAMES[:HUNDREDTH] + bytes(5000 * size) + FRAMES[HUNDREDTH + 5000 * size :]
    with pytest.raises(dv.RecordError, match="at least 5,000 damaged records"):
        imported(tmp_path, pack(zeroed), 4999)
    assert [each.records for each in read_damage(imported(tmp_path, pack(zeroed), 5000))] == [5000]
    one_header = pack(flipped(FRAMES, HUNDREDTH + 2))
    assert [each.records for each in read_damage(imported(tmp_path, one_header, 1))] == [1]


def test_files_keep_their_size_however_far_the_input_inflates(tmp_path, monkeypatch):
    monkeypatch.setattr(import_records, "_FILE_BYTES", 1 << 20)
    start = [random.Random(n).randbytes(1000) for n in range(1100)]  # It does not compress.
    records = start + [b"%1000d" % number for number in range(6000)]
    folder = imported(tmp_path, gzip.compress(b"".join(map(frame, records)), 1)) / "Split-all"
    sizes = [len(gzip.decompress(file.read_bytes())) for file in folder.glob("*.gz")]
    assert min(sizes) / (1 << 20) > 0.7 and max(sizes) / (1 << 20) < 1.25
    with warnings.catch_warnings():
        warnings.simplefilter("error", dv.DataViewWarning)
        source = Source(find_files(folder))
    assert sorted(r for batch in source.raw_batches() for r in batch.to_list()) == sorted(records)
