"""How often the judgement of the newest day refuses a model, on seeded draws of records."""

import functools

import numpy as np
import pytest

from tfx_dataview.metrics.judgement import Scores, Tally, judge, tally

DRAWS = 200


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def judged(labels, new, served=None, rows=1, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    served = None if served is None else Scores(served)
    found = tally(np.arange(len(labels)) // rows, labels, weights, Scores(new), served)
    return judge(found, has_prediction=True, has_loss=False, has_served=served is not None)


def clicks(rng, records, rate, rows=1, shift=0.0, noise=0.2):
    """The rows of a record share a taste that no model sees. Each model has its own errors."""
    size = records * rows
    logits = np.log(rate / (1 - rate)) + rng.normal(0, 0.7, size)
    taste = np.repeat(rng.normal(0, 1.0 * (rows > 1), records), rows)
    labels = (rng.random(size) < sigmoid(logits + taste)).astype(float)
    logits += 0.3 * (rows > 1)
    new = sigmoid(logits + shift + rng.normal(0, noise, size))
    return judged(labels, new, sigmoid(logits + rng.normal(0, 0.2, size)), rows)


def prices(rng, records, shift=0.0, noise=1.0):
    truth = 1e6 + rng.normal(0, 10, records)
    labels = truth + 10 * (rng.lognormal(0, 0.8, records) - np.exp(0.32))
    new, served = (truth + rng.normal(0, each, records) for each in (noise, 1.0))
    return judged(labels, new + shift, served)


def refused(draw, *arguments, **options):
    rng = np.random.default_rng(0)
    return np.mean([bool(draw(rng, *arguments, **options).faults) for _ in range(DRAWS)])


@pytest.mark.parametrize("records", [50, 300, 3000])
def test_healthy_models_are_not_refused_by_chance(records):
    for rate in (0.002, 0.11, 0.5, 0.98):
        assert refused(clicks, records, rate) <= 0.02, rate
    assert refused(clicks, records // 10, 0.11, rows=10) <= 0.03
    assert refused(prices, records) <= 0.02


@pytest.mark.parametrize("records", [100, 300, 3000])
def test_a_model_that_predicts_57_where_the_rate_is_11_is_refused_with_none_served(records):
    def draw(rng):
        return judged((rng.random(records) < 0.11) * 1.0, rng.uniform(0.47, 0.67, records))

    assert refused(draw) == 1


def test_models_that_are_really_worse_are_refused():
    assert refused(clicks, 3000, 0.11, noise=1.0) > 0.95
    assert refused(clicks, 300, 0.11, shift=2.0) > 0.95
    assert refused(prices, 300, shift=20) > 0.95
    assert refused(prices, 300, noise=15) > 0.95


def test_a_small_fault_passes_however_sure_it_is():
    rng = np.random.default_rng(0)
    labels = (rng.random(500_000) < 0.11) * 1.0
    assert not judged(labels, np.full(len(labels), 0.125), np.full(len(labels), 0.11)).faults


def test_the_figures_and_errors_are_those_of_numpy_in_any_number_of_parts():
    rng = np.random.default_rng(1)
    records = np.sort(rng.integers(0, 60, 400))
    labels, weights = rng.normal(5, 2, 400), rng.choice([0, 1, 2.5], 400)
    new, served = labels + rng.normal(0.1, 1, (2, 400))
    labels[7], new[weights == 0] = np.nan, np.nan  # Neither counts.
    found = functools.reduce(
        Tally.merged,
        (
            tally(records[p], labels[p], weights[p], Scores(new[p]), Scores(served[p]))
            for p in (records % 3 == part for part in range(3))
        ),
    )
    figures, _ = judge(found, has_prediction=True, has_loss=False, has_served=True)

    kept = (weights > 0) & np.isfinite(labels)
    records, y, w, new, served = (each[kept] for each in (records, labels, weights, new, served))
    assert figures == pytest.approx(
        {
            "records": len(set(records)),
            "mean_label": np.average(y, weights=w),
            "mean_prediction": np.average(new, weights=w),
            "loss": np.average((new - y) ** 2, weights=w),
            "served_loss": np.average((served - y) ** 2, weights=w),
        }
    )
    gaps = [np.average((new - y)[records != r], weights=w[records != r]) for r in set(records)]
    jackknife = np.std(gaps) * (len(gaps) - 1) ** 0.5
    assert found.error("gap") == pytest.approx(jackknife, rel=0.03)


def test_no_label_and_outputs_that_are_not_finite():
    labels = np.array([0.0, 1.0])
    assert judged(labels, labels, weights=np.zeros(2)).faults == ["no held-out record has a label"]
    for bad in (np.nan, np.inf):
        assert judged(labels, np.array([0.5, bad])).faults == ["some of its outputs are not finite"]
