"""What the values of a feature suggest that it is."""

from __future__ import annotations

# Fewer values than this are often all different by chance, and a few ids repeat in any log.
_LEAST_IDS, _UNIQUE = 50, 0.95


def ticks_per_second(low: float, high: float) -> int | None:
    """If these can be times from 2001 to 2096, counted from 1970, return their unit."""
    return next((t for t in (1, 10**3, 10**6, 10**9) if 1e9 * t <= low <= high <= 4e9 * t), None)


def are_unique(distinct: float, count: float) -> bool:
    """Tell whether so few values repeat that each names one thing."""
    return count >= _LEAST_IDS and distinct >= _UNIQUE * count
