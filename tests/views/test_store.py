import gc
import json
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

from graph_decoders import Decoder, every_kind, row_per_word
from tfx_dataview.errors import DecoderError, FileError
from tfx_dataview.files import filesystem
from tfx_dataview.views.manifest import OutputSpec, read_manifest, view_fingerprint
from tfx_dataview.views.store import load_view, save_view
from tfx_dataview.views.tracing import state_of

STORED = Path(__file__).parents[1] / "stored" / "view-v1"


def scaled(factor):
    def decode(records):
        length = tf.strings.length(records)
        return {"x": tf.cond(tf.size(length) > 0, lambda: length * factor, lambda: length)}

    return Decoder(decode)


def with_vocabulary(path, words):
    path.write_text("\n".join(words))
    lines = tf.lookup.TextFileIndex
    initializer = tf.lookup.TextFileInitializer(
        str(path), tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER
    )
    table = tf.lookup.StaticHashTable(initializer, -1)
    return Decoder(lambda records: {"x": table.lookup(records)})


def with_table(value):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [value]), -1)
    return Decoder(lambda records: {"x": table.lookup(records)})


def with_variable(value):
    variable = tf.Variable(value)
    return Decoder(lambda records: {"x": tf.strings.length(records) * variable})


def with_constant(value):
    constant = tf.fill([1000], value)
    return Decoder(lambda records: {"x": tf.gather(constant, tf.strings.length(records))})


def with_asset(path, text):
    path.write_text(text)
    asset = tf.saved_model.Asset(str(path))
    return Decoder(
        lambda records: {"x": tf.strings.length(records + tf.io.read_file(asset))}, asset=asset
    )


def test_every_kind_of_output_is_saved_and_described(tmp_path):
    manifest = save_view(Decoder(every_kind), tmp_path)

    assert manifest == read_manifest(tmp_path)
    assert manifest.record_index_tensor_name is None
    assert manifest.outputs["dense"] == OutputSpec("dense", "string", (None,))
    assert manifest.outputs["sparse"] == OutputSpec("sparse", "string", (None, None))
    assert manifest.outputs["pairs"] == OutputSpec("ragged", "int32", (None, None, 2))
    tensors = load_decoder(str(tmp_path)).decode_record(tf.constant(["a bc", "d"]))
    assert tensors["ragged"].to_list() == [[b"a", b"bc"], [b"d"]]
    assert tensors["sparse"].indices.numpy().tolist() == [[0, 0], [0, 1], [1, 0]]


def test_saving_and_loading_work_in_graph_mode(tmp_path):
    with tf.Graph().as_default():
        save_view(Decoder(row_per_word, "index"), tmp_path)
        loaded = load_view(tmp_path)
        words = loaded.decode_record(tf.constant(["a b"]))["word"]
        with tf.compat.v1.Session() as session:
            assert session.run(words).tolist() == [b"a", b"b"]
    assert loaded.record_index_tensor_name == "index"
    assert load_view(tmp_path).decode_record(tf.constant(["c"]))["word"].numpy() == [b"c"]


def test_a_view_decodes_in_a_process_without_this_package(tmp_path):
    save_view(with_vocabulary(tmp_path / "words.txt", ["x", "y"]), tmp_path / "view")
    (tmp_path / "words.txt").unlink()
    program = """
import gc, sys
sys.modules["tfx_dataview"] = None
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder
decoder = load_decoder(sys.argv[1])
gc.collect()
print(decoder.decode_record(tf.constant(["y", "?"]))["x"].numpy().tolist())
"""
    command = [sys.executable, "-c", program, tmp_path / "view"]
    assert subprocess.check_output(command, text=True).strip() == "[1, -1]"


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda folder, n: scaled(n), 2),
        (lambda folder, n: with_table(n), 2),
        (lambda folder, n: with_variable(n), 2),
        (lambda folder, n: with_constant(n), 2),
        (lambda folder, n: with_vocabulary(folder / "words.txt", [*"xyz"[:n], "a"]), 2),
        (lambda folder, n: with_asset(folder / "suffix.txt", "x" * n), 3),
    ],
    ids=["inner function", "table", "variable", "constant", "vocabulary", "asset"],
)
def test_the_fingerprint_follows_behaviour(tmp_path, build, expected):
    first, again, edited = (
        save_view(build(tmp_path, n), tmp_path / name).fingerprint
        for name, n in [("first", 1), ("again", 1), ("edited", 2)]
    )

    assert first == again != edited
    assert view_fingerprint(tmp_path / "edited") == edited
    loaded = load_decoder(str(tmp_path / "edited"))
    gc.collect()
    assert loaded.decode_record(tf.constant(["a"]))["x"].numpy().tolist() == [expected]


def test_the_fingerprint_follows_names(tmp_path):
    decoders = [Decoder(lambda r, name=name: {name: r}) for name in "ab"]
    assert len({save_view(d, tmp_path / str(id(d))).fingerprint for d in decoders}) == 2


def test_a_stock_view_has_no_manifest_but_loads_and_has_a_fingerprint(tmp_path):
    scaled(1).save(str(tmp_path / "one"))
    scaled(2).save(str(tmp_path / "two"))

    assert read_manifest(tmp_path / "one") is None
    assert view_fingerprint(tmp_path / "one") != view_fingerprint(tmp_path / "two")
    assert load_view(tmp_path / "two").decode_record(tf.constant(["abc"]))["x"].numpy() == [6]


def test_a_view_is_loaded_once_until_it_is_replaced(tmp_path):
    folder = tmp_path / "a view [1] é"
    save_view(scaled(1), folder)
    assert load_view(folder) is load_view(str(folder))

    shutil.rmtree(folder)
    save_view(scaled(1000), folder)
    assert load_view(folder).decode_record(tf.constant(["a"]))["x"].numpy() == [1000]


def test_a_view_goes_to_a_url_and_back():
    url = f"memory://{uuid.uuid4()}/view"
    manifest = save_view(with_variable(7), url)

    assert read_manifest(url) == manifest
    assert load_view(url).decode_record(tf.constant(["ab"]))["x"].numpy() == [14]


def test_another_view_is_never_overwritten(tmp_path):
    first = save_view(scaled(1), tmp_path)

    assert save_view(scaled(1), tmp_path) == first
    with pytest.raises(FileError, match="is not empty"):
        save_view(scaled(2), tmp_path)
    assert read_manifest(tmp_path) == first


@pytest.mark.parametrize("exists", [True, False])
def test_a_failed_copy_leaves_the_folder_as_it_was(tmp_path, monkeypatch, exists):
    write = filesystem.write_atomically

    def fill_the_disk(path, data):
        if path.endswith("saved_model.pb"):
            raise FileError("No space left on device")
        write(path, data)

    monkeypatch.setattr(filesystem, "write_atomically", fill_the_disk)
    with pytest.raises(FileError, match="No space"):
        save_view(scaled(1), tmp_path if exists else tmp_path / "view")
    assert list(tmp_path.iterdir()) == []


def test_the_stored_view_of_format_1_still_opens():
    manifest = read_manifest(STORED)
    tensors = load_view(STORED).decode_record(tf.constant(["a b", "", "c"]))

    assert (manifest.format_version, manifest.record_index_tensor_name) == (1, "index")
    assert manifest.outputs["word"] == OutputSpec("dense", "string", (None,))
    assert tensors["word"].numpy().tolist() == [b"a", b"b", b"c"]
    assert tensors["index"].to_list() == [[0], [0], [2]]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("dataview.json", json.dumps({"format_version": 2}), "version 2.*Upgrade"),
        ("dataview.json", '{"format_version": 1', "dataview.json is damaged"),
        ("dataview.json", "[]", "dataview.json is damaged"),
        ("saved_model.pb", "not a graph", "cannot be loaded"),
    ],
)
def test_a_damaged_or_newer_view_is_refused(tmp_path, file, content, message):
    folder = shutil.copytree(STORED, tmp_path / "view")
    (folder / file).write_text(content)
    with pytest.raises(DecoderError, match=message):
        load_view(folder)


def test_a_folder_without_a_view_is_named(tmp_path):
    with pytest.raises(DecoderError, match=r"has no saved_model\.pb"):
        load_view(tmp_path)
    with pytest.raises(DecoderError, match="absent is not a saved view: it does not exist"):
        load_view(tmp_path / "absent")


@pytest.mark.parametrize(
    "build",
    [
        lambda folder: with_variable(2),
        lambda folder: with_vocabulary(folder / "words.txt", "xya"),
        lambda folder: with_asset(folder / "suffix.txt", "x"),
    ],
    ids=["variable", "vocabulary", "asset"],
)
def test_a_loaded_view_is_saved_again_with_its_state(tmp_path, build):
    save_view(build(tmp_path), tmp_path / "view")
    loaded = load_decoder(str(tmp_path / "view"))
    model = tf.Module()
    model.state = state_of(loaded)
    model.serve = tf.function(loaded.decode_record, [tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(model, str(tmp_path / "model"))
    save_view(loaded, tmp_path / "again")
    shutil.rmtree(tmp_path / "view")

    records = tf.constant(["a"])
    served = tf.saved_model.load(str(tmp_path / "model"))
    assert served.serve(records)["x"].numpy() == [2]
    assert load_view(tmp_path / "again").decode_record(records)["x"].numpy() == [2]
