import numpy as np
import pyarrow as pa
import pytest

from tfx_dataview.buffers import bytes_of, offsets_of
from tfx_dataview.kernel.hashing import hashes
from tfx_dataview.kernel.strings import HASHES_KEPT
from tfx_dataview.kernel.tallies import LeastHashes


def sketch(*parts):
    distinct = LeastHashes(HASHES_KEPT)
    for part in parts:
        strings = pa.array(part, pa.large_binary())
        distinct.add(hashes(bytes_of(strings), offsets_of(strings), 2**64 - 1))
    return distinct


def test_few_strings_are_counted_exactly_even_if_only_their_zeros_differ():
    assert sketch([]).estimate() == 0
    assert sketch([bytes(size) for size in range(40)] * 2, [b"", b"a"]).estimate() == 41


def test_the_standard_error_is_as_documented_on_strings_that_are_much_alike():
    errors = []
    for run, form in enumerate([b"%d", b"%016x", b"https://a.example/%d/page", b"%-24d"] * 6):
        count = 30_000 + 1_000 * run
        values = [form % number for number in range(run * 10**6, run * 10**6 + count)]
        errors.append(sketch(values).estimate() / count - 1)
    assert np.sqrt(np.mean(np.square(errors))) < 0.008
    assert np.mean(errors) == pytest.approx(0, abs=0.004)


def test_order_repeats_and_merging_change_nothing():
    values = [b"%d" % number for number in range(60_000)]
    merged = sketch(values[30_000:], values[40_000:])
    merged.merge(sketch(values[35_000::-1]))
    assert merged.estimate() == sketch(values).estimate()
