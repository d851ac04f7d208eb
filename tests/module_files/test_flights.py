"""Nested protos, with a row for each leg, through every component."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tfx import v1 as tfx

import tfx_dataview as dv
from pipelines import features, records_in
from tfx_dataview.demo import flights, pipeline, results
from tfx_dataview.module_files.flights_pb2 import AircraftDay

pytestmark = [pytest.mark.slow, pytest.mark.one_line("1.16")]  # The demo has them on 1.21.


@pytest.fixture(scope="module")
def trained(train, few_flights):
    def bulk_inferrer(nodes):
        examples = nodes["DataViewBinder"].outputs["output_examples"]
        held_out = tfx.proto.DataSpec(example_splits=["eval"])
        return [
            dv.DataViewBulkInferrer(examples, nodes["Trainer"].outputs["model"], None, held_out)
        ]

    config = pipeline.eval_config()
    config.metrics_specs[0].metrics[0].ClearField("threshold")  # 20 steps need not beat chance.
    config.metrics_specs[0].metrics.append(
        tfma.MetricConfig(
            class_name="MeanPrediction",
            threshold={"value_threshold": {"lower_bound": {"value": 0}}},
        )
    )
    modules = ["flights_decoder.py", "flights_transform.py", "flights_trainer.py"]
    return train(flights.aircraft_days(few_flights), modules, bulk_inferrer, eval_config=config)


@pytest.fixture(scope="module")
def days(trained):
    return [AircraftDay.FromString(record) for record in trained.records]


@pytest.fixture(scope="module")
def served(trained):
    return trained.pushed.signatures["serving_default"](tf.constant(trained.records))


def test_statistics_equal_numpy_on_the_parsed_protos(trained, days):
    legs = [leg for day in days for leg in day.legs]
    delays = np.array([leg.arr_delay for leg in legs if leg.HasField("arr_delay")])
    statistics = trained.workspace.statistics("DataViewStatisticsGen", "eval")
    delay = features(statistics)["legs.arr_delay"].num_stats
    assert statistics.num_examples == len(legs) > len(days)
    assert delay.common_stats.num_missing == len(legs) - len(delays) > 0
    assert (delay.mean, delay.std_dev) == pytest.approx((delays.mean(), delays.std()))


def test_transform_saw_the_training_rows(trained):
    uri = trained.workspace.output("DataViewBinder", "output_examples").uri
    train = map(AircraftDay.FromString, records_in(f"{uri}/Split-train/*"))
    miles = np.array([leg.distance for day in train for leg in day.legs])
    record = AircraftDay(legs=[{"distance": 1000}]).SerializeToString()
    numbers = trained.pushed.signatures["transform_features"](tf.constant([record]))["numbers"]
    assert numbers[0, 1].numpy() == pytest.approx((1000 - miles.mean()) / miles.std(), abs=1e-4)


def test_no_second_copy_of_the_records_is_written(trained):
    written = {path.parts[-5] for path in trained.workspace.folder.glob("root/*/*/*/Split-*/*.gz")}
    assert written == {"ImportExampleGen"}


def test_the_served_result_is_the_training_time_result(trained, days, served):
    np.testing.assert_allclose(served["outputs"], trained.in_training, rtol=1e-5)
    assert served["record_index"].numpy().tolist() == [
        number for number, day in enumerate(days) for _ in day.legs
    ]


def test_the_prediction_does_not_use_the_outcome(trained, days, served):
    before_departure = [AircraftDay.FromString(record) for record in trained.records]
    for leg in (leg for day in before_departure for leg in day.legs):
        leg.ClearField("dep_delay")
        leg.ClearField("arr_delay")
    records = tf.constant([day.SerializeToString() for day in before_departure])
    again = trained.pushed.signatures["serving_default"](records)
    np.testing.assert_array_equal(again["outputs"], served["outputs"])


def test_evaluator_equals_numpy_on_each_slice(trained, days):
    legs = [leg for day in days for leg in day.legs]
    origin = np.array([leg.origin for leg in legs])
    arrived = np.array([leg.HasField("arr_delay") for leg in legs])
    late = np.array([leg.arr_delay >= 15 for leg in legs])
    chance = trained.in_training[:, 0]
    loss = -np.log(np.where(late, chance, 1 - chance))

    scores = results.scores(trained.workspace.output("DataViewEvaluator", "evaluation").uri)
    assert [score.name for score in scores] == ["", "EWR", "JFK", "LGA"]
    for score in scores:
        chosen = arrived & np.char.startswith(origin, score.name)
        assert score.flights == chosen.sum()
        assert score.late_rate == pytest.approx(late[chosen].mean())
        assert score.log_loss == pytest.approx(loss[chosen].mean(), rel=1e-4)


def test_bulk_inferrer_logs_each_record_with_all_of_its_rows(trained, served):
    uri = trained.workspace.output("DataViewBulkInferrer", "inference_result").uri
    logs = [PredictionLog.FromString(log).predict_log for log in records_in(f"{uri}/*.gz")]
    assert [log.request.inputs["examples"].string_val[0] for log in logs] == trained.records
    outputs = [tf.make_ndarray(log.response.outputs["outputs"]) for log in logs]
    assert list(map(len, outputs)) == np.bincount(served["record_index"]).tolist()
    np.testing.assert_allclose(np.concatenate(outputs), trained.in_training, rtol=1e-5)
    table = dv.read(uri, AircraftDay, columns=["legs.dest"], rows="legs").to_numpy()
    legs = [leg for record in trained.records for leg in AircraftDay.FromString(record).legs]
    assert table["legs.dest"].tolist() == [leg.dest for leg in legs]
    np.testing.assert_allclose(table["prediction.outputs"], trained.in_training.ravel(), rtol=1e-5)
