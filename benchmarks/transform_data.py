"""Seeded Examples for the benchmark of Transform, written once under data/, and their function."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.public.tfxio import RecordBatchToExamplesEncoder

from flights_data import DATA

# How many tokens a text feature draws from, by Zipf's law. The features take these in turn.
DISTINCT = (3, 12, 30, 100, 300, 1_000, 3_000, 10_000, 50_000)
NUMBERS = 6
_AT_ONCE = 50_000


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, Any]:
    """A vocabulary of each text, a z-score of each number, and one range and one set of buckets."""
    outputs = {
        "range": tft.scale_to_0_1(inputs["number0"]),
        "bucket": tft.bucketize(inputs["number1"], 10),
    }
    for name, values in sorted(inputs.items()):
        if name.startswith("text"):
            outputs[name] = tft.compute_and_apply_vocabulary(
                values, num_oov_buckets=1, vocab_filename=name
            )
        else:
            outputs[name] = tft.scale_to_z_score(values)
    return outputs


def folder(records: int, texts: int) -> Path:
    """Return a folder with `schema` and `examples`: so many to train on, and 1,000 more."""
    done = DATA / f"transform-{records}-{texts}"
    if not done.exists():
        partial = DATA / ".transform"
        shutil.rmtree(partial, ignore_errors=True)
        random = np.random.default_rng(0)
        for split, count in (("train", records), ("eval", 1000)):
            _write(partial / "examples" / f"Split-{split}" / "part.gz", count, texts, random)
        _describe(partial, texts)
        partial.rename(done)
    return done


def _write(path: Path, count: int, texts: int, random: np.random.Generator) -> None:
    path.parent.mkdir(parents=True)
    with tf.io.TFRecordWriter(str(path), "GZIP") as writer:
        for start in range(0, count, _AT_ONCE):
            rows, columns = min(_AT_ONCE, count - start), {}
            for number in range(texts):
                distinct = DISTINCT[number % len(DISTINCT)]
                shares = 1 / np.arange(1, distinct + 1)
                tokens = pa.array([b"token-%d" % n for n in range(distinct)])
                chosen = random.choice(distinct, rows, p=shares / shares.sum())
                columns[f"text{number}"] = tokens.take(chosen)
            for number in range(NUMBERS):
                values = random.lognormal(number, 1, rows)
                columns[f"number{number}"] = pa.array(values.astype("i8" if number > 3 else "f4"))
            edges = np.arange(rows + 1)
            lists = {n: pa.LargeListArray.from_arrays(edges, each) for n, each in columns.items()}
            for record in RecordBatchToExamplesEncoder().encode(pa.RecordBatch.from_pydict(lists)):
                writer.write(record)


def _describe(path: Path, texts: int) -> None:
    spec = {f"text{n}": tf.io.FixedLenFeature([1], tf.string) for n in range(texts)}
    for number in range(NUMBERS):
        spec[f"number{number}"] = tf.io.FixedLenFeature([1], tf.int64 if number > 3 else tf.float32)
    (path / "schema").mkdir()
    (path / "schema/schema.pbtxt").write_text(
        str(tft.DatasetMetadata.from_feature_spec(spec).schema)
    )
