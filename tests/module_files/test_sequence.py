import numpy as np
import pytest
import tensorflow as tf

from pipelines import features
from tfx_dataview.demo import flights


@pytest.mark.one_line("1.16")
@pytest.mark.slow
def test_sequence_examples_from_statistics_to_a_served_model(train, few_flights):
    trained = train(flights.aircraft_sequences(few_flights), ["sequence.py"] * 3)
    days = [tf.train.SequenceExample.FromString(record) for record in trained.records]
    steps = [step for day in days for step in day.feature_lists.feature_list["arr_delay"].feature]
    delays = [value for step in steps for value in step.float_list.value]

    statistics = trained.workspace.statistics("DataViewStatisticsGen", "eval")
    assert statistics.num_examples == len(days)
    assert features(statistics)["arr_delay"].num_stats.mean == pytest.approx(np.mean(delays))

    served = trained.pushed.signatures["serving_default"](tf.constant(trained.records))
    assert served["outputs"].shape == (len(days), 1)
    assert np.ptp(trained.in_training) > 0
    np.testing.assert_allclose(served["outputs"], trained.in_training, atol=1e-5)
