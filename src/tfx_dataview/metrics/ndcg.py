"""TFMA's NDCG for a batch of whole records, each of which is a query."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def ndcg_of_queries(
    queries: np.ndarray, gains: np.ndarray, scores: np.ndarray, cutoffs: Sequence[int]
) -> np.ndarray:
    """Return a [cutoff, query] table. `queries` numbers the rows' queries from 0, with no gaps.

    Of rows with equal scores the later comes first, as in TFMA. A query whose best order gains
    nothing has 0.
    """
    ranked = np.sort(queries)
    ranks = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)

    def dcg(keys: np.ndarray) -> np.ndarray:
        discounted = gains[np.lexsort([keys, -queries])[::-1]] / np.log2(ranks + 2)
        return np.stack([np.bincount(ranked, np.where(ranks < k, discounted, 0)) for k in cutoffs])

    best = dcg(gains)
    return np.divide(dcg(scores), best, out=np.zeros_like(best), where=best > 0)
