import itertools
import warnings

import apache_beam as beam
import pyarrow as pa
import pytest
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions
from tfx_bsl.coders import tf_graph_record_decoder
from tfx_bsl.public import tfxio
from tfx_bsl.tfxio.record_to_tensor_tfxio import TFRecordToTensorTFXIO

import file_cases
import tfx_dataview as dv
from events import events, types
from graph_decoders import Decoder, every_kind, row_per_word, text_and_number
from tfrecords import example, write_records
from tfx_dataview.errors import DataViewError, DataViewWarning, RecordError
from tfx_dataview.views.store import save_view

WORDS = [b"a bc", b"", b"d", b"e f g", b"h"]
ONCE = {"num_epochs": 1, "shuffle": False}


def pipeline():
    return beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner"]))


def collect(*transforms):
    """Run transforms in this process, and return the elements of the last."""
    beam.collected_by_test = elements = []
    with pipeline() as result:
        for number, transform in enumerate(transforms):
            result |= f"Step {number}" >> transform
        result | beam.Map(lambda element: beam.collected_by_test.append(element))
    del beam.collected_by_test
    return elements


def table(batches):
    return pa.Table.from_batches(batches)


def arrow_batches(io, size=2, **options):
    return list(io.RecordBatches(tfxio.RecordBatchesOptions(size, **ONCE | options)))


def dataset(io, size=2, **options):
    return io.TensorFlowDataset(tfxio.TensorFlowDatasetOptions(size, **ONCE | options))


def parts(tensors):
    return [t.numpy().tolist() for t in tf.nest.flatten(tensors, expand_composites=True)]


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    save_view(Decoder(every_kind), folder / "every kind")
    Decoder(row_per_word, "index").save(str(folder / "by word"))
    write_records(folder / "data", WORDS)
    return folder


@pytest.mark.parametrize("view", ["every kind", "by word"])
def test_it_agrees_with_the_stock_tfxio(words, view):
    ours = dv.read(words / "data", words / view).tfxio("raw")
    stock = TFRecordToTensorTFXIO(str(words / "data"), str(words / view), ["test"], "raw")
    expected = table(collect(stock.BeamSource(2)))

    assert isinstance(ours, tfxio.TFXIO)
    assert ours.TensorRepresentations() == stock.TensorRepresentations()
    assert ours.ArrowSchema() == expected.schema
    assert table(collect(ours.BeamSource(2))) == expected
    assert table(collect(ours.RawRecordBeamSource(), ours.RawRecordToRecordBatch(2))) == expected
    assert table(arrow_batches(ours)) == expected
    assert parts(list(dataset(ours))) == parts(list(dataset(stock)))
    assert parts(ours.DecodeFunction()(WORDS)) == parts(stock.DecodeFunction()(tf.constant(WORDS)))


@pytest.mark.parametrize("view", ["every kind", "by word"])
def test_the_adapter_gives_back_the_tensors_of_the_dataset(words, view):
    io = dv.read(words / "data", words / view).tfxio()
    (batch,), (tensors,) = arrow_batches(io, 5), dataset(io, 5)
    adapted = io.TensorAdapter().ToBatchTensors(batch)

    assert parts(adapted) == parts(tensors)
    assert {n: t.dtype for n, t in adapted.items()} == {n: t.dtype for n, t in tensors.items()}


def test_the_raw_column_follows_the_record_index_through_a_projection(words):
    io = dv.read(words / "data", Decoder(row_per_word, "index")).tfxio("raw").Project(["word"])

    raw = table(collect(io.BeamSource()))["raw"].to_pylist()
    assert raw == [[WORDS[0]]] * 2 + [[WORDS[2]]] + [[WORDS[3]]] * 3 + [[WORDS[4]]]
    assert list(io.TensorRepresentations()) == list(dataset(io).element_spec) == ["word"]
    assert set(io.TensorAdapter().OriginalTypeSpecs()) == {"word", "index"}


def test_bad_arguments_are_refused(words):
    records = dv.read(words / "data", words / "every kind")
    for call, message in [
        (lambda: records.tfxio("dense"), "'dense' collided with an existing column"),
        (lambda: records.tfxio().Project(["raged"]), "did you mean ragged"),
        (lambda: records.tfxio().BeamSource(0), "at least 1"),
        (lambda: dataset(records.tfxio(), label_key="dens"), "did you mean dense"),
        (lambda: dataset(records.tfxio().Project(["ragged"]), label_key="dense"), "label_key"),
    ]:
        with pytest.raises(ValueError, match=message) as caught:
            call()
        assert isinstance(caught.value, DataViewError)
    with pytest.raises(DataViewError, match="options must be"):
        records.tfxio().RecordBatches(32)


def test_the_label_is_taken_out(words):
    io = dv.read(words / "data", words / "every kind").tfxio().Project(["dense", "ragged"])
    features, label = next(iter(dataset(io, label_key="dense")))
    assert (list(features), label.numpy().tolist()) == (["ragged"], WORDS[:2])


@pytest.mark.parametrize("saved", [False, True])
def test_projection_skips_the_decoding_of_other_outputs(tmp_path, saved):
    decoder = Decoder(text_and_number)
    if saved:
        save_view(decoder, tmp_path / "view")
    path = write_records(tmp_path / "data", [b"not a number"])
    io = dv.read(path, tmp_path / "view" if saved else decoder).tfxio().Project(["text"])

    expected = {"text": [[b"not a number"]]}
    assert table(arrow_batches(io)).to_pydict() == expected
    assert table(collect(io.BeamSource())).to_pydict() == expected
    assert parts(list(dataset(io))) == [[b"not a number"]]
    assert parts(io.projected.DecodeFunction()([b"x"])) == [[b"x"]]


def test_record_batches_shuffle_repeat_and_drop(tmp_path):
    for shard in range(2):
        write_records(tmp_path / f"part-{shard}", file_cases.records(range(shard, 50, 2)))
    io = dv.read(tmp_path).tfxio()

    def ids(batches):
        return [number for batch in batches for number in batch["id"].flatten().to_pylist()]

    options = {"shuffle": True, "shuffle_seed": 1, "num_epochs": 2}
    shuffled = ids(arrow_batches(io, 8, **options))
    assert shuffled == ids(arrow_batches(io, 8, **options))
    assert sorted(shuffled[:50]) == sorted(shuffled[50:]) == list(range(50))
    assert shuffled[:50] != shuffled[50:]
    assert [len(b) for b in arrow_batches(io, 20)] == [20, 20, 10]
    assert [len(b) for b in arrow_batches(io, 20, drop_final_batch=True)] == [20, 20]
    endless = io.RecordBatches(tfxio.RecordBatchesOptions(20))
    assert [len(batch) for batch in itertools.islice(endless, 9)] == [20] * 9


def test_raw_records_as_a_dataset(words):
    io = dv.read(words / "data", words / "by word").tfxio()
    nested = io.RawRecordTensorFlowDataset(tfxio.TensorFlowDatasetOptions(1))
    assert list(nested.flat_map(lambda each: each).as_numpy_iterator()) == WORDS


def test_one_decoder_is_loaded_per_process(tmp_path, monkeypatch):
    Decoder(every_kind).save(str(tmp_path / "view"))
    paths = [write_records(tmp_path / f"part-{shard}", WORDS) for shard in range(3)]
    loads, load = [], tf_graph_record_decoder.load_decoder
    monkeypatch.setattr(
        tf_graph_record_decoder, "load_decoder", lambda path: loads.append(path) or load(path)
    )
    io = dv.read(paths, tmp_path / "view").tfxio()
    for each in (io, io.Project(["dense"])):
        assert table(collect(each.BeamSource())).num_rows == 15
        assert len(arrow_batches(each, 5)) == len(list(dataset(each, 5))) == 3

    assert loads == [str(tmp_path / "view")]


def test_a_projection_in_any_order_gives_batches_of_its_own_schema(tmp_path):
    path = write_records(tmp_path / "events", events(5))
    decoder = dv.ProtoDecoder(types().Event, rows="items")
    io = dv.read(path, decoder).tfxio("raw").Project(["tags", "clicked", "items.price"])
    (batch,) = arrow_batches(io, 5)
    assert batch.schema.equals(io.ArrowSchema())
    assert set(io.TensorAdapter().ToBatchTensors(batch)) == {"tags", "clicked", "items.price"}


@pytest.mark.slow
def test_transform_analyzes_a_projection(tmp_path):
    import tensorflow_transform as tft
    import tensorflow_transform.beam as tft_beam

    records = [example({"x": [1.0, 5.0], "y": 1}), example({"y": 2}), example({"x": 3.0, "y": 3})]
    io = dv.read(write_records(tmp_path / "data", records)).tfxio()

    def preprocess(inputs):
        return {"y": tf.cast(inputs["y"], tf.float32) * tft.max(inputs["x"])}

    only_x = io.Project(["x"])
    with pipeline() as root, tft_beam.Context(str(tmp_path / "scratch")):
        data = root | only_x.BeamSource(), only_x.TensorAdapterConfig()
        data | tft_beam.AnalyzeDataset(preprocess) | tft_beam.WriteTransformFn(str(tmp_path / "fn"))
    (tensors,) = dataset(io, 3)
    transformed = tft.TFTransformOutput(str(tmp_path / "fn")).transform_raw_features(tensors)

    assert transformed["y"].numpy().tolist() == [5, 10, 15]
    assert io.Project([]).TensorRepresentations() == {}
    assert table(arrow_batches(io.Project([]))).num_rows == 3


@pytest.fixture(scope="module")
def id_view(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    save_view(dv.ExampleDecoder({"id": tf.io.RaggedFeature(tf.int64)}), folder)
    return folder


def ids_of(batches):
    return sorted(number for batch in batches for number in batch["id"].flatten().to_pylist())


WAYS = {
    "arrow": lambda io: ids_of(arrow_batches(io, 500)),
    "beam": lambda io: ids_of(collect(io.BeamSource())),
    "tf.data": lambda io: sorted(int(n) for b in dataset(io, 500) for n in b["id"].values.numpy()),
}


def each_way(cases, *everywhere):
    """Every case as Arrow. The other ways are slow to start, and share the reader."""
    return [
        pytest.param(case, WAYS[way], id=f"{case}-{way}")
        for case in cases
        for way in WAYS
        if way == "arrow" or case.name in everywhere
    ]


@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize(
    ("case", "read"),
    each_way(file_cases.READABLE, "mixed_compression", "side_files", "pattern_in_odd_folder"),
)
def test_files_as_they_come(tmp_path, id_view, case, read):
    assert read(dv.read(case.build(tmp_path), id_view).tfxio()) == case.ids


@pytest.mark.parametrize(
    ("case", "read"),
    each_way(
        file_cases.DAMAGED, "cut_in_header", "gzip_cut_at_flush_point", "record_does_not_decode"
    ),
)
def test_damage_is_named_or_skipped_and_reported(tmp_path, id_view, case, read):
    path = case.build(tmp_path)
    # Older versions of Beam wrap an error that they cannot build again from its text alone.
    with pytest.raises(
        (RecordError, RuntimeError) if read is WAYS["beam"] else RecordError
    ) as caught:
        read(dv.read(path, id_view).tfxio())
    with warnings.catch_warnings(record=True) as reports:
        warnings.simplefilter("always", DataViewWarning)
        assert read(dv.read(path, id_view, on_damage="skip").tfxio()) == case.ids

    assert "Detected at node" not in str(caught.value)
    for word in case.error:
        assert word in str(caught.value)
        assert word in " ".join(str(report.message) for report in reports)


def test_a_bad_record_is_named_after_shuffling(tmp_path):
    write_records(tmp_path / "part-0", [b"1"] * 30)
    write_records(tmp_path / "part-1", [b"2"] * 17 + [b"oops"] + [b"2"] * 9)
    io = dv.read(tmp_path, Decoder(text_and_number)).tfxio()
    with pytest.raises(RecordError, match=r"part-1, record 17: .*oops"):
        arrow_batches(io, 57, shuffle=True, shuffle_seed=3)
