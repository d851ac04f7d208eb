"""PredictionLogs are written by TensorFlow's own classes, and read back as rows."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import tfx_dataview as dv
from tfrecords import example, write_records
from tfx_dataview import module_files
from tfx_dataview.cli import main
from tfx_dataview.module_files.flights_pb2 import AircraftDay

DAYS = [
    AircraftDay(tailnum="N1", legs=[{"dest": "ORD"}, {"dest": "EWR"}]),
    AircraftDay(tailnum="N2"),
    AircraftDay(tailnum="N3", legs=[{"dest": "MIA"}]),
]


def log(record, signature="serving_default", **outputs):
    made = PredictionLog()
    request, response = made.predict_log.request, made.predict_log.response
    request.model_spec.signature_name = signature
    raw = record if isinstance(record, bytes) else record.SerializeToString()
    request.inputs["examples"].CopyFrom(tf.make_tensor_proto([raw]))
    for name, values in outputs.items():
        is_proto = hasattr(values, "tensor_shape")
        response.outputs[name].CopyFrom(values if is_proto else tf.make_tensor_proto(values))
    return made


@pytest.fixture
def logs(tmp_path):
    scores = ([0.25, 0.5], [], [0.75])
    made = (log(day, p=np.float32(p).reshape(-1, 1)) for day, p in zip(DAYS, scores, strict=True))
    return write_records(tmp_path / "prediction_logs-00000-of-00001.gz", made, "gzip")


def test_a_row_for_each_prediction_with_no_type_given(logs):
    assert dv.read(logs).to_arrow().to_pydict() == {
        "prediction.p": [0.25, 0.5, 0.75],
        "_signature": ["serving_default"] * 3,
        "record_index": [0, 0, 2],
    }


def test_each_prediction_stands_beside_its_own_row_and_its_records_fields(logs):
    table = dv.read(logs, AircraftDay, columns=["tailnum", "legs.dest"], rows="legs").to_pandas()
    assert table[["tailnum", "legs.dest", "prediction.p"]].to_numpy().tolist() == [
        ["N1", "ORD", 0.25],
        ["N1", "EWR", 0.5],
        ["N3", "MIA", 0.75],
    ]
    for decoder, options in [
        (AircraftDay, {"columns": ["tailnum"]}),
        (dv.ProtoDecoder(AircraftDay, ["tailnum"]), {}),
    ]:
        table = dv.read(logs, decoder, **options).to_arrow()
        assert table["tailnum"].to_pylist() == ["N1", "N1", "N3"]


def test_rows_that_are_not_the_models_are_refused(tmp_path):
    path = write_records(tmp_path / "logs", [log(DAYS[2], p=[0.5]), log(DAYS[0], p=[0.5])])
    with pytest.raises(
        dv.DataViewError, match="record 1: its rows number 2, and its predictions 1"
    ):
        dv.read(path, AircraftDay, rows="legs").to_arrow()
    assert dv.read(path, AircraftDay).to_arrow().num_rows == 2


def test_examples_inside_need_no_type(tmp_path):
    made = [log(example({"x": n, "y": "a"}), p=[n / 4]) for n in range(3)]
    records = dv.read(write_records(tmp_path / "logs", made), columns=["x"])
    table = records.to_arrow()
    assert table.column_names == ["prediction.p", "x", "_signature", "record_index"]
    assert table["x"].to_pylist() == [0, 1, 2]
    assert [batch["record_index"][0].as_py() for batch in records.batches(1)] == [0, 1, 2]
    features = {f.path.step[0]: f for f in records.statistics().datasets[0].features}
    assert features["prediction.p"].num_stats.mean == 0.25


@pytest.mark.parametrize(
    "rows", [1, 3]
)  # TensorFlow writes one value to a list, and more as bytes.
@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "S"]
)
def test_outputs_have_tensorflows_values(tmp_path, dtype, rows):
    values = np.arange(1, rows + 1).astype(dtype)
    wide = np.stack([values, values], 1)
    path = write_records(tmp_path / "logs", [log(b"", one=values, two=wide)] * 2)
    table = dv.read(path).to_arrow()
    expected = values.astype(str) if dtype == "S" else values
    assert table["prediction.one"].to_pylist() == expected.tolist() * 2
    assert table["prediction.two"].to_pylist() == [[each] * 2 for each in expected.tolist()] * 2


def test_a_last_value_stands_for_the_rest_and_a_huge_shape_is_damage(tmp_path):
    short, huge = (tf.make_tensor_proto([1.0, 2.0], shape=[size]) for size in (4, 2**40))
    path = write_records(tmp_path / "logs", [log(b"", p=short), log(b"", p=huge)])
    with pytest.raises(dv.RecordError, match="record 1"):
        dv.read(path).to_arrow()
    with pytest.warns(dv.DataViewWarning, match="record 1"):
        table = dv.read(path, on_damage="skip").to_arrow()
    assert table["prediction.p"].to_pylist() == tf.make_ndarray(short).tolist()


def test_signatures_with_different_outputs_share_a_table(tmp_path):
    path = write_records(tmp_path / "logs", [log(b"", "a", x=[1]), log(b"", "b", y=["yes"])])
    table = dv.read(path).to_arrow().select(["_signature", "prediction.x", "prediction.y"])
    assert [list(row.values()) for row in table.to_pylist()] == [["a", 1, None], ["b", None, "yes"]]


def test_the_logs_themselves_open_by_their_own_type(logs):
    name = "predict_log.request.model_spec.signature_name"
    table = dv.read(logs, PredictionLog, columns=[name]).to_arrow()
    assert table.to_pydict() == {name: ["serving_default"] * len(DAYS)}


def test_head_shows_them(logs, capsys):
    proto = module_files.__file__.replace("__init__.py", "flights.proto")
    flags = ["--descriptor-set", proto, "--message", "AircraftDay", "--rows", "legs"]
    assert main(["head", logs, "--json", *flags, "--field", "legs.dest"]) == 0
    first = capsys.readouterr().out.splitlines()[0]
    assert '"prediction.p": [0.25]' in first
    assert "ORD" in first
    assert main(["head", logs]) == 0
    assert "prediction.p: 0.75" in capsys.readouterr().out
