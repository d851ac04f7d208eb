"""Gives the kernel's summaries random columns, and checks them against NumPy and Counter."""

import collections
import itertools
import pickle

import numpy as np
import pyarrow as pa

from tfx_dataview.kernel import features
from tfx_dataview.kernel.features import Batch, Counts, Extent, Leaf, Lengths
from tfx_dataview.kernel.numbers import NumberSummary
from tfx_dataview.kernel.strings import StringSummary, label
from tfx_dataview.kernel.tallies import Domain

EXTREMES = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, 1e150, -1e150]


def _numbers(rng, count):
    distinct = int(rng.choice([1, 3, 300, 6000, 10**9]))
    codes = rng.integers(distinct, size=count)
    if rng.random() < 0.4:
        # Far apart, or in clusters that the first digits of a sort do not part.
        step = int(rng.choice([1, 2**20, 2**32]))
        return codes * step + rng.choice([0, -(2**61), 2**61], count) * rng.integers(2), Leaf.INT64
    values = np.exp(np.sin(codes * 1e3) * rng.choice([0.001, 1, 30])) * rng.choice(
        [1, 1, -1], count
    )
    odd = rng.random(count) < rng.choice([0, 0.001, 0.3])
    return np.where(odd, rng.choice(EXTREMES, count), values), Leaf.FLOAT64


def _strings(rng, count):
    distinct = int(rng.choice([1, 5, 3000]))
    sizes = rng.choice(
        [0, 1, 7, 8, 9, 17, 1100], distinct, p=[0.01, 0.1, 0.2, 0.2, 0.2, 0.28, 0.01]
    )
    words = np.array([rng.bytes(size) for size in sizes], object)
    return words[rng.zipf(1.3, count) % distinct], Leaf(rng.choice([6, 7, 8]))


def _array(values, valid, leaf):
    kinds = {
        Leaf.TEXT: pa.binary(),
        Leaf.LARGE_TEXT: pa.large_binary(),
        Leaf.CODED_TEXT: pa.binary(),
    }
    array = pa.array(values, kinds.get(leaf), mask=~valid)
    return array.dictionary_encode() if leaf == Leaf.CODED_TEXT else array


def _new(leaf, depth, limit):
    counts = Counts()
    counts.leaf, counts.depth, counts.levels = leaf, depth, [Lengths()]
    if leaf >= Leaf.TEXT:
        counts.strings, counts.weighted_strings = StringSummary(limit), StringSummary(limit)
    else:
        domain = Domain.SIGNED if leaf == Leaf.INT64 else Domain.REAL
        counts.numbers, counts.weighted_numbers = (NumberSummary(domain, limit) for _ in "ab")
    return counts


def check(seed):
    rng = np.random.default_rng(seed)
    count, limit = (
        int(rng.choice([1, 30, 1500, 12_000, 90_000])),
        int(rng.choice([16, 1000, 20_000])),
    )
    values, leaf = (_numbers if rng.random() < 0.7 else _strings)(rng, count)
    valid = rng.random(count) >= rng.choice([0, 0.1])
    array, depth = _array(values, valid, leaf), int(rng.integers(2))
    if depth:
        offsets = np.sort([0, *rng.integers(count + 1, size=count // 3), count])
        array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array)
    rows = np.repeat(np.arange(len(array)), np.diff(offsets) if depth else 1)[valid]
    weights = rng.integers(3, size=len(array)).astype(float) if rng.random() < 0.4 else None
    groups = rng.integers(3, size=len(array), dtype=np.int32) if rng.random() < 0.4 else None

    parts = [_new(leaf, depth, limit) for _ in range(2)]
    cuts = np.sort([0, *rng.integers(len(array) + 1, size=rng.integers(4)), len(array)])
    for start, stop in itertools.pairwise(cuts):
        own = [None if each is None else each[start:stop] for each in (weights, groups)]
        slices, hashes = np.array([[0], [1], [-1]], np.int32), np.zeros(stop - start, np.uint64)
        batch = Batch(stop - start, False, *own, slices, 2, None if groups is None else hashes)
        batch.add(part := parts[rng.integers(2)], array[start:stop], None)
        batch.count()
        features.flush([part] * rng.integers(2), Extent(rng.integers(2)))
    features.merge([tuple(parts)])
    features.flush(parts[:1], Extent.LAST)

    total, values = parts[0], values[valid]
    if leaf >= Leaf.TEXT:
        _check_strings(pickle.loads(pickle.dumps(total.strings)), values, limit)
    else:
        _check_numbers(pickle.loads(pickle.dumps(total.numbers)).result(), values, limit)
    if weights is not None and leaf < Leaf.TEXT:
        _check_numbers(
            total.weighted_numbers.result(), values.repeat(weights[rows].astype(int)), limit
        )
    if groups is not None:
        counted = np.isfinite(values) if leaf < Leaf.TEXT else slice(None)
        found = sum(features.padded(part.by_slice, 2) for part in parts)
        assert found[:, 1].tolist() == np.bincount(groups[rows[counted]], minlength=3)[:2].tolist()


def _check_numbers(found, values, limit):
    finite = np.sort(values[np.isfinite(values)])
    assert (found.count, found.nans) == (len(finite), np.isnan(values).sum())
    assert found.zeros == (finite == 0).sum()
    if not len(finite):
        return
    assert (found.least, found.most) == (float(finite[0]), float(finite[-1]))
    distances = finite.astype(np.longdouble) - finite[len(finite) // 2]
    assert np.isclose(found.deviation, float(distances.std()), 1e-9, 1e-300)
    assert np.isclose(
        found.mean, float(finite.astype(np.longdouble).mean()), 1e-12, 1e-12 * found.deviation
    )
    distinct, counts = np.unique(finite, return_counts=True)
    assert (found.rank_error > 0) == (len(distinct) > limit) and found.rank_error < 0.002
    if not found.rank_error:
        assert [each.tolist() for each in found.arrays()] == [distinct.tolist(), counts.tolist()]
    kept, weights = found.arrays()
    below = finite.searchsorted(kept, "right") / len(finite)
    assert np.abs(weights.cumsum() / len(finite) - below).max() <= found.rank_error + 1e-9
    found.fine_buckets(), found.even_buckets(7), found.quantile_buckets(7)


def _check_strings(found, values, limit):
    truth = collections.Counter(map(label, values))
    assert (found.count, found.total_bytes) == (len(values), sum(map(len, values)))
    assert found.is_estimate == (len(truth) > limit) and found.error <= len(values) / (limit + 1)
    listed = dict(found.top(limit))
    assert all(n - found.error <= listed.get(value, 0) <= n for value, n in truth.items())
    assert found.num_distinct() == len(truth)
    ranked = sorted(listed.items(), key=lambda pair: pair[::-1], reverse=True)
    assert found.top(5) == ranked[:5] and len(found.shapes()) == 9
