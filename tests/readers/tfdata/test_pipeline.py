import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfx_dataview as dv
from tfrecords import example, write_records
from tfx_dataview.readers.opening import open_source
from tfx_dataview.readers.tfdata import pipeline, shuffling
from tfx_dataview.readers.tfdata.epochs import Epochs
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.records.batches import RawBatch

DECODER = dv.ExampleDecoder({"id": tf.io.FixedLenFeature([], tf.int64)})


def ids(dataset):
    return [batch["id"].numpy().tolist() for batch in dataset]


@pytest.fixture
def folder(tmp_path):
    for shard in range(3):
        write_records(
            tmp_path / f"part-{shard}", [example({"id": 10 * shard + n}) for n in range(10)]
        )
    return tmp_path


def test_serialized_records_are_those_of_tensorflows_reader(folder):
    source = open_source(folder)
    options = DatasetOptions(batch_size=7, num_epochs=2, drop_final_batch=True)
    ours = pipeline.record_dataset(source, options)
    stock = tf.data.TFRecordDataset(list(source.paths)).repeat(2).batch(7, drop_remainder=True)
    assert ours.element_spec == stock.element_spec
    np.testing.assert_array_equal(list(ours), list(stock))


def test_a_seed_gives_the_same_run_with_a_new_order_in_each_epoch(folder):
    def two_epochs():
        dataset = dv.read(folder, DECODER).to_tf_dataset(30, shuffle=True, shuffle_seed=1)
        return ids(dataset) + ids(dataset)

    first, second = epochs = two_epochs()
    assert epochs == two_epochs()
    assert first != second
    assert sorted(first) == sorted(second) == list(range(30))


@pytest.mark.parametrize("bad", [0, 9, 19])
def test_the_batches_stop_at_a_record_that_does_not_decode(tmp_path, bad):
    records = [example({"other" if number == bad else "id": number}) for number in range(20)]
    dataset = dv.read(write_records(tmp_path / "data", records), DECODER).to_tf_dataset(4)
    seen = []
    with pytest.raises(dv.RecordError, match=rf"data, record {bad}: .*id.* is required"):
        for batch in dataset:
            seen += batch["id"].numpy().tolist()
    assert seen == list(range(bad - bad % 4))


def test_the_record_is_named_after_a_shuffle_and_inside_a_graph(folder):
    write_records(folder / "part-1", [example({"id": 1})] * 6 + [example({"id": "text"})])
    dataset = dv.read(folder, DECODER).to_tf_dataset(4, shuffle=True, reader_num_threads=2)
    count = tf.function(lambda: dataset.map(dict).reduce(0, lambda n, _: n + 1), autograph=False)
    with pytest.raises(tf.errors.OpError, match="part-1, record 6"):
        count()


def test_skipping_leaves_the_batches_full(tmp_path):
    records = [example({"other" if number == 1 else "id": number}) for number in range(7)]
    records = dv.read(write_records(tmp_path / "data", records), DECODER, on_damage="skip")
    with pytest.warns(dv.DataViewWarning, match="record 1"):
        assert ids(records.to_tf_dataset(3)) == [[0, 2, 3], [4, 5, 6]]


def test_a_batch_that_fails_only_as_a_whole_is_not_lost(folder):
    def decode(records):
        tf.debugging.assert_less(tf.size(records), 2)
        return {"records": records}

    dataset = pipeline.record_dataset(open_source(folder), DatasetOptions(batch_size=2), decode)
    with pytest.raises(dv.DataViewError, match="decode apart, but not in one batch"):
        list(dataset)


@pytest.mark.slow  # Keras takes long to trace its first training step.
def test_keras_trains_on_it(tmp_path):
    import tf_keras

    records = [example({"x": x, "y": 3 * x}) for x in np.linspace(-1, 1, 64).tolist()]
    dataset = dv.read(write_records(tmp_path / "data", records)).to_tf_dataset(16, "y", True)
    x = tf_keras.Input([1], name="x")
    model = tf_keras.Model({"x": x}, tf_keras.layers.Dense(1)(x))
    model.compile(tf_keras.optimizers.legacy.SGD(0.5), "mse")
    # AutoGraph would spend many seconds on rewriting Keras.
    model.train_step = tf.autograph.experimental.do_not_convert(model.train_step)
    model.fit(dataset, epochs=5, verbose=0)
    assert model.get_weights()[0][0, 0] == pytest.approx(3, abs=0.05)


@given(
    st.lists(st.lists(st.integers(1, 5), max_size=3), min_size=1, max_size=4),
    st.fixed_dictionaries(
        {
            "batch_size": st.integers(1, 7),
            "shuffle": st.booleans(),
            "shuffle_buffer_size": st.none() | st.integers(1, 9),
            "num_epochs": st.integers(0, 2),
            "reader_num_threads": st.integers(1, 3),
            "cache": st.booleans(),
        }
    ),
)
def test_every_record_comes_once_in_an_epoch_and_knows_its_origin(files, options):
    def read_file(path):
        start = 0
        for size in files[int(path)]:
            records = RawBatch.of([f"{path} {start + n}".encode() for n in range(size)]).records
            yield RawBatch(records, path, np.arange(start, start + size))
            start += size

    paths = [str(number) for number in range(len(files))]
    epochs = Epochs(paths, read_file, DatasetOptions(shuffle_seed=0, **options))
    written = [record for path in paths for raw in read_file(path) for record in raw.to_list()]
    chunks = list(epochs)
    assert not any(len(chunk) % options["batch_size"] for chunk in chunks[:-1])
    found = [record for chunk in chunks for record in chunk.records]
    assert len(found) == len(written) * options["num_epochs"]
    for start in range(0, len(found), len(written) or 1):
        assert sorted(found[start : start + len(written)]) == sorted(written)
    places = [epochs.locate(origin) for chunk in chunks for origin in chunk.origins]
    assert [f"{path} {index}".encode() for path, index in places] == found


def test_the_shuffle_mixes_as_much_as_tensorflows():
    numbers = np.arange(20_000)
    chunks = (shuffling.Chunk(part.astype(object), part) for part in np.split(numbers, 4))
    mixed = shuffling.shuffle(chunks, 500, np.random.default_rng(0))
    ours = np.concatenate([chunk.origins for chunk in mixed])
    stock = next(iter(tf.data.Dataset.range(20_000).shuffle(500, seed=0).batch(20_000))).numpy()
    assert np.abs(ours - numbers).mean() == pytest.approx(np.abs(stock - numbers).mean(), rel=0.05)
    assert (ours - numbers).max() <= 500
