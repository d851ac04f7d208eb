"""Arguments that point outside a buffer never lead to a read there."""

import random

import google_crc32c
import numpy as np
import pytest

from tfrecords import example
from tfx_dataview.kernel import examples, framing, protos

RECORD = np.frombuffer(example({"n": 1}), np.uint8)
OUTSIDE = [[0, len(RECORD) + 2], [-(2**40), 0], [2**40, 2**41], [4, 2]]


@pytest.mark.parametrize("offsets", OUTSIDE)
def test_offsets_outside_the_data_are_refused(offsets):
    with pytest.raises(examples.UnusualEncoding):
        examples.decode(RECORD, np.array(offsets), False, [], (True, True), 100)
    with pytest.raises(protos.Refusal):
        table = protos.Table([(0, protos.Kind.MESSAGE, False, False, 0, 0, (), None, None)])
        table.decode(RECORD, np.array(offsets), 1000)


def test_an_array_of_another_layout_never_reaches_the_code():
    with pytest.raises(ValueError, match="contiguous"):
        framing.unframe(np.zeros(32, np.uint8)[::2])
    with pytest.raises(ValueError, match="read-only"):
        framing.unframe(RECORD)


@pytest.mark.parametrize("portable", [False, True])
def test_checksums_are_crc32c_on_any_processor(portable):
    data = random.Random(0).randbytes(100)
    for cut in range(len(data)):
        first = framing.crc32c(data[:cut], portable=portable)
        assert first == google_crc32c.value(data[:cut])
        assert framing.crc32c(data[cut:], first, portable=portable) == google_crc32c.value(data)
