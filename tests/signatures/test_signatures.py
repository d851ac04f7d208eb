"""Signatures under TensorFlow Serving's batching, and models in a Beam worker."""

import base64
import json
import pickle
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import tfx_dataview as dv
from graph_decoders import Decoder, one_per_row
from tfx_dataview.errors import DataViewWarning

DOCS = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text()


def batched(signature, requests, allowed_batch_size=None):
    """Answer requests in one batch, as `MergeInputTensors` and `SplitOutputTensors` do.

    They are in tensorflow_serving/batching/batching_session.cc.
    """
    records = [record for request in requests for record in request]
    records += requests[-1][:1] * ((allowed_batch_size or len(records)) - len(records))
    ends = np.cumsum([len(request) for request in requests])
    answers = [{} for _ in requests]
    for name, tensor in signature(examples=tf.constant(records)).items():
        if tensor.shape[:1] != [len(records)]:
            raise RuntimeError("Batched output tensor's 0th dimension does not equal the sum")
        for answer, part in zip(answers, np.split(tensor.numpy(), ends), strict=False):
            answer[name] = part.tolist()
    return answers


def last_word_first(records):
    """A view need not keep its rows in the order of the records."""
    words = tf.strings.split(records)
    return {"word": words.values[::-1], "index": one_per_row(words.value_rowids()[::-1])}


def predict(features):
    length = tf.strings.length(features["word"])
    return {"word": features["word"], "pair": tf.stack([length, -length], 1), "long": length > 1}


def signatures_of(view, predict=predict, model=None):
    fn_args = SimpleNamespace(transform_graph_path=None)
    return dv.serving_signatures(model or tf.Module(), fn_args, predict=predict, data_view=view)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    Decoder(last_word_first, "index").save(str(folder / "view"))
    model = tf.Module()
    signatures = signatures_of(str(folder / "view"), model=model)
    tf.saved_model.save(model, str(folder / "model"), signatures=signatures)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return tf.saved_model.load(str(folder / "model"))


def test_batching_mixes_up_or_refuses_the_rows_of_serving_default(model):
    _, second = batched(model.signatures["serving_default"], [["a bb"], [""]])
    assert second["word"] == [b"a"]
    with pytest.raises(RuntimeError, match="0th dimension"):
        batched(model.signatures["serving_default"], [["a bb"], ["c"]])


@pytest.mark.parametrize("allowed_batch_size", [None, 8])
@pytest.mark.parametrize(
    "requests",
    [[["a bb"], [""]], [[""], ["", ""]], [["a", "", "b cc ddd"], ["ee f"], ["g"]], [["a b " * 50]]],
)
def test_each_caller_gets_its_own_rows_by_record(model, requests, allowed_batch_size):
    answers = batched(model.signatures["by_record"], requests, allowed_batch_size)
    for request, answer in zip(requests, answers, strict=True):
        counts = answer.pop("row_count")
        found = {
            name: [rows[:count] for rows, count in zip(records, counts, strict=True)]
            for name, records in answer.items()
        }
        words = [record.encode().split()[::-1] for record in request]
        assert found == {
            "word": words,
            "pair": [[[len(word), -len(word)] for word in each] for each in words],
            "long": [[len(word) > 1 for word in each] for each in words],
        }


def test_the_documented_request_names_a_signature_and_its_input(model):
    (text,) = re.findall(r"-d '(.*?)'", DOCS, re.DOTALL)
    request = json.loads(text)
    records = [base64.b64decode(each["b64"]) for each in request["instances"]]
    (answer,) = batched(model.signatures[request["signature_name"]], [records])
    assert len(answer["row_count"]) == len(records)


def test_a_view_without_an_index_has_one_row_for_each_record(tmp_path):
    Decoder(lambda records: {"word": records}).save(str(tmp_path))
    (answer,) = batched(signatures_of(str(tmp_path))["by_record"], [["a b", ""]])
    assert (answer["word"], answer["row_count"]) == ([[b"a b"], [b""]], [1, 1])


@pytest.mark.parametrize("outputs", [{"version": 3}, {"row_count": [3]}])
def test_a_model_that_cannot_be_cut_by_record_keeps_its_other_signatures(folder, outputs):
    with pytest.warns(DataViewWarning, match="no `by_record` signature"):
        signatures = signatures_of(
            str(folder / "view"), lambda features: {k: tf.constant(v) for k, v in outputs.items()}
        )
    assert set(signatures) == {"serving_default", "transform_features"}


def test_an_output_with_too_many_entries_fails_by_record(folder):
    signatures = signatures_of(str(folder / "view"), lambda row: tf.tile(row["word"], [2]))
    with pytest.raises(tf.errors.InvalidArgumentError):
        batched(signatures["by_record"], [["a b"]])


def bulk_inferrer(folder):
    from tfx_dataview.executors.bulk_inferrer import _Predict

    return _Predict(str(folder / "model"), None, ["serving_default"]), lambda copy: copy.setup()


def evaluator(folder):
    import tensorflow_model_analysis as tfma

    from tfx_dataview.metrics.predictions import PredictRows

    step = PredictRows([str(folder / "model")], tfma.EvalConfig(model_specs=[{}]))
    return step, lambda copy: copy.setup()


def statistics(folder):
    from tfx_dataview.views.view_decoder import ViewDecoder

    view = shutil.copytree(folder / "view", folder / "new to this process")
    return ViewDecoder(view), lambda copy: copy.schema


@pytest.mark.parametrize("make", [bulk_inferrer, evaluator, statistics])
def test_the_threads_of_a_worker_load_once(folder, monkeypatch, make):
    load, loaded = tf.saved_model.load, []
    monkeypatch.setattr(tf.saved_model, "load", lambda *a: loaded.append(a[0]) or load(*a))
    step, start = make(folder)
    # Beam unpickles a step for each thread.
    copies = [pickle.loads(pickle.dumps(step)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, copies))
    assert len(loaded) == 1
