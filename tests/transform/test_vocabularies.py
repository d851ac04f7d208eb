"""Tallies alone. test_against_tft.py compares whole vocabularies with TFT's."""

import collections
import copy
import random
from pathlib import Path

import numpy as np
import pytest

from tfx_dataview.transform.analyzer import LeftToTFT
from tfx_dataview.transform.vocabularies import KeyCounts, Vocabulary, VocabularySettings

DEFAULTS = {
    "filename": "words",
    "file_format": "text",
    "top_k": None,
    "frequency_threshold": 0,
    "store_frequency": False,
    "fingerprint_shuffle": False,
    "reserved_tokens": (),
    "whole_weights": True,
    "only_lines": True,
    "stand_in": b"none",
}


def results(empty, batches, folder, parts=1):
    """Take each batch as a task of its own, and each part on a worker of its own."""
    workers, total = [copy.deepcopy(empty) for _ in range(parts)], copy.deepcopy(empty)
    for batch in batches:
        task = copy.deepcopy(empty)
        task.add(*(np.array(v, object if v and isinstance(v[0], bytes) else None) for v in batch))
        for part, state in task.split(parts):
            workers[part].merge(state)
    for worker in workers:
        worker.prune()
        total.merge(worker.state())
    return total.results(str(folder))


def vocabulary(folder, *batches, parts=1, **settings):
    empty = Vocabulary(VocabularySettings(**DEFAULTS | settings))
    path, *sizes = results(empty, batches, folder, parts)
    return Path(path).read_bytes().split(b"\n")[:-1], *sizes


@pytest.mark.parametrize("parts", [1, 7])
@pytest.mark.parametrize(("top_k", "least"), [(None, 0), (40, 0), (900, 3), (10**6, 0)])
def test_the_most_frequent_come_first_and_then_the_last_in_the_alphabet(
    tmp_path, parts, top_k, least
):
    draw = random.Random(0)
    tokens = [b"%c%d" % (draw.choice(b"a\0\xff"), draw.paretovariate(0.4)) for _ in range(20_000)]
    counts = collections.Counter(tokens)
    ranked = sorted(((n, token) for token, n in counts.items() if n >= least), reverse=True)[:top_k]
    batches = [[tokens[start::5]] for start in range(5)]
    settings = {"top_k": top_k, "frequency_threshold": least, "store_frequency": True}
    found = vocabulary(tmp_path, *batches, parts=parts, **settings)
    assert found == ([b"%d %b" % pair for pair in ranked], len(counts), len(ranked))


def test_numbers_tie_by_their_digits(tmp_path):
    lines, _, _ = vocabulary(tmp_path, [[10, 9, -(2**63)]], [[100, 5, 5]], only_lines=False)
    assert lines == [b"5", b"9", b"100", b"10", b"-9223372036854775808"]


def test_a_text_file_has_no_empty_token_and_none_with_a_line_break(tmp_path):
    long = b"x" * 5000
    tokens = [b"", b"\n", b"a", b"", b"b\r", b"\rc", long + b"1", long + b"2", b"d\n"]
    assert vocabulary(tmp_path, [tokens]) == ([long + b"2", long + b"1", b"a"], 3, 3)


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        ({}, [b"none"]),
        ({"store_frequency": True, "whole_weights": False}, [b"1 none"]),
        ({"reserved_tokens": [b"pad"]}, [b"pad"]),
        ({"reserved_tokens": [b"pad"], "top_k": 3}, [b"pad", b"none"]),
    ],
)
def test_an_empty_vocabulary_gets_tfts_stand_in(tmp_path, settings, lines):
    assert vocabulary(tmp_path, **settings) == (lines, 1, 1)


def test_reserved_tokens_come_first_and_once(tmp_path):
    settings = {"reserved_tokens": [b"pad", b"b"], "store_frequency": True}
    lines, _, _ = vocabulary(tmp_path, [[b"a", b"b", b"b"]], **settings)
    assert lines == [b"-1 pad", b"-1 b", b"1 a"]


def test_negative_weights_stay_unless_there_is_a_threshold(tmp_path):
    batch = [b"a", b"b", b"a", b"c"], [0.5, -1.0, 0.25, 0.0]
    settings = {"whole_weights": False, "store_frequency": True}
    assert vocabulary(tmp_path, batch, **settings)[0] == [b"0.75 a", b"0.0 c", b"-1.0 b"]
    assert vocabulary(tmp_path, batch, frequency_threshold=0.75, **settings)[0] == [b"0.75 a"]


@pytest.mark.parametrize("weight", [float("nan"), 2**53])
def test_weights_that_cannot_be_ranked_exactly_are_left_to_tft(tmp_path, weight):
    settings = {"top_k": 1, "whole_weights": isinstance(weight, int), "parts": 2}
    with pytest.raises(LeftToTFT, match="the weights of words"):
        vocabulary(tmp_path, ([b"a", b"b", b"c"], [1, weight, 2]), **settings)


def test_memory_follows_the_distinct_tokens():
    tally, most = KeyCounts(), 0
    for _ in range(200):
        tally.add(np.arange(5000) % 1000)
        most = max(most, tally.nbytes)
    assert most < 1 << 20
    assert set(tally.results("")[1]) == {1000}


def test_counts_per_key_are_in_the_order_of_the_keys(tmp_path):
    keys, counts = results(KeyCounts(), [[[b"b", b""]], [[b"a\n", b"b"]]], tmp_path, parts=3)
    assert (keys.tolist(), counts.tolist()) == ([b"", b"a\n", b"b"], [1, 1, 2])
