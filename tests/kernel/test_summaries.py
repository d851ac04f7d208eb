import zlib

import google_crc32c
import pytest

import random_summaries
from tfx_dataview.kernel.strings import label


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_random_columns_equal_numpy(first):
    for seed in range(first, first + 40):
        random_summaries.check(seed)


def test_a_long_value_becomes_its_start_size_and_checksums():
    for size in range(1025, 1045):
        value = ("a" + "é" * size).encode()[: size | 1]
        checksums = f"{google_crc32c.value(value):08x}{zlib.crc32(value):08x}"
        assert label(value).decode() == f"a{'é' * 31}... ({len(value)} bytes, checksum {checksums})"
    assert label(b"x" * 1024) == b"x" * 1024
    assert label(b"x" * 1024 + b"\xff").startswith(b"\xff... (1025 bytes")
