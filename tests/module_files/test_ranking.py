import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

from pipelines import features
from tfx_dataview.demo import flights


@pytest.mark.one_line("1.21")
@pytest.mark.slow
def test_ranking_lists_from_statistics_to_a_served_model(train, few_flights):
    trained = train(flights.departure_lists(few_flights), ["ranking.py"] * 3)
    lists = [ExampleListWithContext.FromString(record) for record in trained.records]
    miles = [i.features.feature["distance"].int64_list.value[0] for r in lists for i in r.examples]

    statistics = trained.workspace.statistics("DataViewStatisticsGen", "eval")
    assert statistics.num_examples == len(miles)
    assert features(statistics)["distance"].num_stats.mean == pytest.approx(np.mean(miles))

    served = trained.pushed.signatures["serving_default"](tf.constant(trained.records))
    assert np.bincount(served["record_index"]).tolist() == [len(r.examples) for r in lists]
    assert np.ptp(trained.in_training) > 0
    np.testing.assert_allclose(served["outputs"], trained.in_training, atol=1e-5)
