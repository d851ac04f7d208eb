"""Random functions by both routes. TRANSFORM_SEEDS=40 tries that many more, in 30 seconds each."""

import os

import pytest

import random_preprocessing
from random_preprocessing import SCHEMA, rows
from transforms import EVERYTHING, assert_same, span, transform

pytestmark = pytest.mark.slow
# A seed, and how many steps, records and spans it has. TFT takes two seconds for each step.
CASES = [(1, 11, 120, 1, EVERYTHING[:1]), (3, 2, 0, 1, EVERYTHING)]
CASES += [
    (
        seed,
        11,
        (150, 40, 0, 300, 1)[seed % 5],
        1 + (seed % 4 == 0),
        EVERYTHING[: 1 if seed % 3 else 9],
    )
    for seed in range(100, 100 + int(os.environ.get("TRANSFORM_SEEDS", 0)))
]


@pytest.mark.parametrize(("seed", "steps", "records", "spans", "outputs"), CASES)
def test_both_routes_write_the_same(tmp_path, seed, steps, records, spans, outputs):
    function = random_preprocessing.function(seed, steps)
    data = [
        span(tmp_path / str(n), train=rows(seed + n, records), eval=rows(seed + 2, 8))
        for n in range(spans)
    ]
    ours = transform(tmp_path / "ours", function, data, SCHEMA, outputs=outputs)
    assert ours.left_to_tft is None
    assert_same(
        ours, transform(tmp_path / "tfx", function, data, SCHEMA, outputs=outputs, tfx=True)
    )
