# cython: language_level=3, auto_pickle=False, cdivision=True, boundscheck=False, wraparound=False
"""A mergeable summary of a feature's numbers, and the figures and histograms that it gives."""

from libc.math cimport INFINITY, NAN, fabs, floor, isfinite, log2, sqrtl
from libc.stdint cimport UINT64_MAX, int64_t
from libc.string cimport memcpy, memmove, memset

from tfx_dataview.kernel.tallies cimport (
    REAL, SIGN, SIGNED, UNSIGNED, Pair, add_tally, arrays_of, clear, count_repeats, grown, key_of,
    pairs_of, push, release, set_tally, sort_bare, tally_bare, total_of, value_of,
)

import numpy as np

cdef enum:
    POINTS = 4096
    TAIL = 64
    AT_ONCE = 1 << 16  # So many keys are sorted within the processor's cache.
    BUCKET_BYTES = 29

cpdef enum:
    FINE_BUCKETS = 32


cdef class NumberSummary:
    """An exact tally, whose middle spills into a sketch whenever it has over `max_distinct` keys.

    The sketch's layers carry over like the digits of a binary counter. After n spills a value has
    been through at most 1 + log2(n) of them, and each moves its rank by at most 1 / 8192 of the
    layer's count. Nothing is random.
    """

    def __init__(self, Domain domain, size_t max_distinct):
        self.domain, self.max_distinct = domain, max_distinct

    def __dealloc__(self):
        cdef size_t level
        clear(&self.counter)
        for level in range(self.layers.size):
            release(&_layer(self, level).points)
        release(&self.layers)

    cdef uint64_t* room(self, size_t count) except NULL nogil:
        """Point at where to write up to `count` keys, which `commit` then takes in."""
        return <uint64_t*>grown(&self.counter.bare, count, 8)

    cdef int commit(self, size_t count, const double* weights) except -1 nogil:
        cdef size_t at
        if weights == NULL:
            self.counter.bare.size += count
        for at in range(count if weights != NULL else 0):
            if weights[at] > 0:
                push(&self.counter.weighted, (<uint64_t*>self.counter.bare.data)[at], weights[at])
        if self.counter.bare.size + self.counter.weighted.size >= AT_ONCE:
            self.flush()
        return 0

    cdef int flush(self, bint is_all=True) except -1 nogil:
        """Count the keys that wait. Some may wait on, if they would take more room in a tally."""
        cdef size_t before = self.counter.bare.size
        count_repeats(&self.counter)
        cdef size_t left = self.counter.bare.size
        if is_all or 2 * left <= before or left > self.max_distinct + 3:
            sort_bare(&self.counter)
            self._spill_waiting()
            tally_bare(&self.counter)
        cdef Vector* tally = &self.counter.tally
        cdef Pair* pairs = pairs_of(tally)
        cdef size_t start = 0
        if self.domain == REAL:
            while tally.size and not isfinite(value_of(pairs[tally.size - 1].key, REAL)):
                tally.size -= 1
                _count_not_finite(self.not_finite, pairs[tally.size])
            while start < tally.size and not isfinite(value_of(pairs[start].key, REAL)):
                _count_not_finite(self.not_finite, pairs[start])
                start += 1
            if start:
                tally.size -= start
                memmove(pairs, pairs + start, tally.size * sizeof(Pair))
        return self._spill(self.max_distinct)

    cdef int _spill_waiting(self) except -1 nogil:
        """A short cut for sorted keys that would spill anyway: only their ends reach the tally."""
        cdef uint64_t* keys = <uint64_t*>self.counter.bare.data
        cdef size_t at, distinct = 1, size = self.counter.bare.size, start = 0, stop = size
        if size <= 2 * POINTS:
            return 0
        for at in range(1, size):
            distinct += keys[at] != keys[at - 1]
        if distinct <= POINTS or (not self.spilled.count and distinct <= self.max_distinct + 3):
            return 0
        for at in range(TAIL + 2):  # At each end, an infinity and a NaN may stand first.
            start, stop = start + 1, stop - 1
            while keys[start] == keys[start - 1]:
                start += 1
            while keys[stop] == keys[stop - 1]:
                stop -= 1
        cdef Moments moments = _moments_of_keys(keys + start, stop - start, self.domain)
        if not moments.count:
            return 0
        cdef Vector points = Vector(NULL, 0, 0)
        cdef double step = <double>(stop - start) / POINTS
        grown(&points, POINTS, sizeof(Pair))
        for at in range(POINTS):
            _add_point(&points, keys[start + <size_t>((at + 0.5) * step)], step)
        try:
            self._carry(0, &points, step / 2)
        finally:
            release(&points)
        self.spilled = _joined(self.spilled, moments, self.domain)
        memmove(keys + start, keys + stop, 8 * (size - stop))
        self.counter.bare.size = start + size - stop
        return 0

    cdef int _spill(self, size_t limit) except -1 nogil:
        # Both ends stay exact: they hold the bounds, and outliers too rare for the sketch.
        cdef Vector* tally = &self.counter.tally
        cdef size_t tail = min(<size_t>TAIL, self.max_distinct // 4)
        if tally.size <= max(limit, 2 * tail):
            return 0
        cdef Vector middle = Vector(pairs_of(tally) + tail, tally.size - 2 * tail, 0)
        self.spilled = _joined(self.spilled, _moments(&middle, self.domain), self.domain)
        self._carry(0, &middle, 0)
        memmove(middle.data, pairs_of(&middle) + middle.size, tail * sizeof(Pair))
        tally.size = 2 * tail
        cdef Vector ends = Vector(NULL, 0, 0)
        add_tally(&ends, tally)  # A copy, which needs far less memory.
        release(tally)
        tally[0] = ends
        return 0

    cdef int _carry(self, size_t level, Vector* tally, double error) except -1 nogil:
        cdef Layer* layer
        cdef Layer carried = Layer(Vector(NULL, 0, 0), error)
        while self.layers.size <= level + 1:
            memset(grown(&self.layers, 1, sizeof(Layer)), 0, sizeof(Layer))
            self.layers.size += 1
        layer = _layer(self, level)
        try:
            _thin(tally, &carried)
            if not layer.points.size:
                layer[0], carried = carried, layer[0]
                return 0
            add_tally(&carried.points, &layer.points)
            carried.error += layer.error
            layer.points.size, layer.error = 0, 0
            return self._carry(level + 1, &carried.points, carried.error)
        finally:
            release(&carried.points)

    cdef int absorb(self, NumberSummary other) except -1 nogil:
        """Take in `other`, which is of the same domain."""
        cdef size_t at
        other.flush()
        for at in range(3):
            self.not_finite[at] += other.not_finite[at]
        self.spilled = _joined(self.spilled, other.spilled, self.domain)
        for at in range(other.layers.size):
            if _layer(other, at).points.size:
                self._carry(at, &_layer(other, at).points, _layer(other, at).error)
        add_tally(&self.counter.tally, &other.counter.tally)
        return self._spill(self.max_distinct)

    cdef int finish(self) except -1 nogil:
        """Put a sketch into one layer, so that its size does not depend on where the data ended."""
        cdef Layer every = Layer(Vector(NULL, 0, 0), 0)
        cdef size_t level
        self.flush()
        if not self.spilled.count:
            return 0
        self._spill(POINTS // 8)
        try:
            for level in range(self.layers.size):
                add_tally(&every.points, &_layer(self, level).points)
                every.error += _layer(self, level).error
                _layer(self, level).points.size, _layer(self, level).error = 0, 0
            self._carry(0, &every.points, every.error)
        finally:
            release(&every.points)
        return 0

    cdef int become(self, Domain domain) except -1 nogil:
        """Be able to take keys of `domain` too. Signed and unsigned integers meet as floats."""
        cdef size_t level
        if self.domain == domain or self.domain == REAL:
            return 0
        self.flush()
        if not (self.counter.tally.size or self.spilled.count):
            self.domain = domain
            return 0
        _to_real(&self.counter.tally, self.domain)
        for level in range(self.layers.size):
            _to_real(&_layer(self, level).points, self.domain)
        cdef double pivot = value_of(self.spilled.pivot, self.domain)
        self.spilled.shift += _exact(self.spilled.pivot, self.domain) - pivot
        self.spilled.pivot, self.domain = key_of(pivot), REAL
        return 0

    def state(self):
        """Return all that it holds, as plain values and arrays."""
        self.flush()
        cdef Moments spilled = self.spilled
        keys, counts = arrays_of(&self.counter.tally)
        layers = [arrays_of(&_layer(self, level).points) for level in range(self.layers.size)]
        return {
            "domain": <int>self.domain,
            "keys": keys,
            "counts": counts,
            "not_finite": list(self.not_finite),
            "pivot": spilled.pivot,
            # Halved, since the distance between two doubles need not be one.
            "spilled": [spilled.count, spilled.zeros, spilled.shift / 2, _deviation(spilled)],
            "layer_keys": [keys for keys, _ in layers],
            "layer_counts": [counts for _, counts in layers],
            "layer_errors": [_layer(self, level).error for level in range(self.layers.size)],
        }

    @staticmethod
    def restored(state, size_t max_distinct):
        """Undo `state`."""
        cdef NumberSummary summary = NumberSummary(state["domain"], max_distinct)
        cdef long double count, zeros, half_shift, deviation
        cdef Layer* layer
        set_tally(&summary.counter.tally, state["keys"], state["counts"])
        summary.not_finite = list(state["not_finite"])
        count, zeros, half_shift, deviation = state["spilled"]
        summary.spilled = Moments(
            count, zeros, state["pivot"], 2 * half_shift, deviation * deviation * count
        )
        layers = zip(state["layer_keys"], state["layer_counts"], state["layer_errors"], strict=True)
        for keys, counts, error in layers:
            layer = <Layer*>grown(&summary.layers, 1, sizeof(Layer))
            layer[0] = Layer(Vector(NULL, 0, 0), error)
            summary.layers.size += 1
            set_tally(&layer.points, keys, counts)
        return summary

    def __reduce__(self):
        return _restored, (self.state(), self.max_distinct)

    def result(self):
        """Return the figures. They come from what `state` keeps, so storing changes none."""
        cdef Distribution found = Distribution.__new__(Distribution)
        cdef Moments moments = self.spilled
        cdef long double deviation
        cdef size_t level
        with nogil:
            self.flush()
            moments, deviation = self.spilled, _deviation(self.spilled)
            moments.shift = 2 * <long double><double>(moments.shift / 2)
            moments.squares = deviation * deviation * moments.count
            moments = _joined(moments, _moments(&self.counter.tally, self.domain), self.domain)
            add_tally(&found.tally, &self.counter.tally)
            for level in range(self.layers.size):
                add_tally(&found.tally, &_layer(self, level).points)
                found.rank_error += _layer(self, level).error / (moments.count or 1)
        found.set(NULL, self.domain)
        found.count, found.zeros = moments.count, moments.zeros
        found.mean = _exact(moments.pivot, self.domain) + moments.shift if moments.count else NAN
        found.deviation = _deviation(moments) if moments.count else NAN
        found.negative_infinities, found.positive_infinities, found.nans = self.not_finite
        return found


def _restored(state, max_distinct):
    return NumberSummary.restored(state, max_distinct)


def keys_of(const double[:] values):
    """Return the keys of finite numbers, in the domain REAL."""
    return np.array([key_of(value) for value in values], np.uint64)


cdef inline Layer* _layer(NumberSummary summary, size_t level) noexcept nogil:
    return <Layer*>summary.layers.data + level


cdef inline void _count_not_finite(double* counts, Pair pair) noexcept nogil:
    cdef double value = value_of(pair.key, REAL)
    counts[0 if value == -INFINITY else 1 if value == INFINITY else 2] += pair.count


cdef void _to_real(Vector* tally, Domain domain) noexcept nogil:
    cdef Pair* pairs = pairs_of(tally)
    cdef size_t at, size = tally.size
    tally.size = 0
    for at in range(size):
        _add_point(tally, key_of(value_of(pairs[at].key, domain)), pairs[at].count)


cdef int _thin(Vector* tally, Layer* layer) except -1 nogil:
    """Fill an empty layer with quantiles of a tally, and add to its error."""
    if tally.size <= POINTS:
        add_tally(&layer.points, tally)
        layer.error = layer.error or total_of(tally) / (2 * POINTS)  # Only a tally has none.
        return 0
    cdef Pair* pairs = pairs_of(tally)
    cdef double step = total_of(tally) / POINTS, reached = pairs[0].count
    cdef size_t point, at = 0
    grown(&layer.points, POINTS, sizeof(Pair))
    for point in range(POINTS):
        while reached <= (point + 0.5) * step and at + 1 < tally.size:
            at += 1
            reached += pairs[at].count
        _add_point(&layer.points, pairs[at].key, step)
    layer.error += step / 2
    return 0


cdef inline void _add_point(Vector* points, uint64_t key, double count) noexcept nogil:
    """Append to a tally that has room, or add to its last key."""
    if points.size and pairs_of(points)[points.size - 1].key == key:
        pairs_of(points)[points.size - 1].count += count
    else:
        pairs_of(points)[points.size] = Pair(key, count)
        points.size += 1


# Moments. A long double holds any 64-bit integer, and the square of any double.


cdef inline long double _exact(uint64_t key, Domain domain) noexcept nogil:
    if domain == REAL:
        return value_of(key, REAL)
    return <long double>key if domain == UNSIGNED else <long double><int64_t>(key ^ SIGN)


cdef Moments _moments(Vector* tally, Domain domain) noexcept nogil:
    cdef Moments moments = Moments(total_of(tally), 0, 0, 0, 0)
    cdef Pair* pairs = pairs_of(tally)
    cdef size_t at = 0
    if not moments.count:
        return moments
    # The median is within one deviation of the mean, so the sums of distances from it round well.
    cdef double reached = pairs[0].count
    while 2 * reached < moments.count and at + 1 < tally.size:
        at += 1
        reached += pairs[at].count
    moments.pivot = pairs[at].key
    cdef long double pivot = _exact(moments.pivot, domain), distance, first = 0, second = 0
    cdef uint64_t zero = 0 if domain == UNSIGNED else SIGN
    for at in range(tally.size):
        distance = _exact(pairs[at].key, domain) - pivot
        first += distance * pairs[at].count
        second += distance * pairs[at].count * distance
        if pairs[at].key == zero:
            moments.zeros = pairs[at].count
    moments.shift = first / moments.count
    moments.squares = max(second - first * moments.shift, 0)
    return moments


cdef Moments _moments_of_keys(uint64_t* keys, size_t count, Domain domain) noexcept nogil:
    """As `_moments`, for sorted keys, and in doubles. If those do not suffice, the count is 0."""
    cdef Moments moments = Moments(0, 0, keys[count // 2], 0, 0)
    cdef double pivot = value_of(moments.pivot, domain), distance, first, second
    cdef uint64_t zero = 0 if domain == UNSIGNED else SIGN
    cdef size_t start = 0, at, zeros = 0
    cdef double width = value_of(keys[count - 1], domain) - value_of(keys[0], domain)
    if not 1e-100 < width < (1e100 if domain == REAL else 2.0**62):
        return moments
    while start < count:  # Short sums round little.
        first = second = 0
        for at in range(start, min(start + 128, count)):
            if domain == REAL:
                distance = value_of(keys[at], REAL) - pivot
            else:
                distance = <int64_t>(keys[at] - moments.pivot)
            first, second = first + distance, second + distance * distance
            zeros += keys[at] == zero
        moments.shift, moments.squares = moments.shift + first, moments.squares + second
        start += 128
    moments.count, moments.zeros = count, zeros
    moments.squares = max(moments.squares - moments.shift * moments.shift / count, 0)
    moments.shift /= count
    return moments


cdef Moments _joined(Moments a, Moments b, Domain domain) noexcept nogil:
    if a.count < b.count:
        a, b = b, a
    if not b.count:
        return a
    cdef long double gap = _exact(b.pivot, domain) - _exact(a.pivot, domain) + (b.shift - a.shift)
    cdef long double share = b.count / (<long double>a.count + b.count)
    a.squares += b.squares + gap * gap * share * a.count
    a.shift += gap * share
    a.count, a.zeros = a.count + b.count, a.zeros + b.zeros
    return a


cdef inline double _deviation(Moments moments) noexcept nogil:
    """The population's standard deviation."""
    return sqrtl(moments.squares / moments.count) if moments.count else 0


cdef class Distribution:
    """All that is known of some numbers. Its tally is an estimate if `rank_error` is not 0.

    The histograms are the bytes of the `buckets` of TensorFlow Metadata's `Histogram`. To add each
    as a message would take most of a wide table's time.
    """

    def __dealloc__(self):
        release(&self.tally)

    cdef int set(self, Vector* tally, Domain domain) except -1:
        """Add a tally. Here, a count is of the values up to its key."""
        cdef size_t at
        if tally != NULL:
            add_tally(&self.tally, tally)
        for at in range(1, self.tally.size):
            pairs_of(&self.tally)[at].count += pairs_of(&self.tally)[at - 1].count
        self.domain, self.count = domain, self.below(self.tally.size)
        return 0

    cdef double value(self, size_t place) noexcept:
        return value_of(pairs_of(&self.tally)[place].key, self.domain)

    cdef double below(self, size_t place) noexcept:
        return pairs_of(&self.tally)[place - 1].count if place else 0

    cdef size_t place_of(self, double share) noexcept:
        """Find the first value with more than this share at or below it."""
        # Without the nudge, rounding decides which side of a whole rank a share falls on.
        cdef double rank = share * (self.below(self.tally.size) * (1 + 1e-14))
        cdef size_t low = 0, high = self.tally.size - 1, middle
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.below(middle + 1) <= rank else (low, middle)
        return low

    cdef bytes between(self, double* edges, size_t buckets):
        """Count as NumPy does: a bucket holds its low edge, and the last one both edges."""
        cdef size_t bucket, start = 0, low, high, middle
        cdef double count
        cdef bytearray wire = bytearray(buckets * BUCKET_BYTES)
        for bucket in range(buckets):
            low, high = start if bucket + 1 < buckets else self.tally.size, self.tally.size
            while low < high:
                middle = (low + high) // 2
                low, high = (
                    (middle + 1, high) if self.value(middle) < edges[bucket + 1] else (low, middle)
                )
            count = self.below(low) - self.below(start)
            _bucket(wire, bucket, edges[bucket], edges[bucket + 1], count)
            start = low
        return bytes(wire)

    def __len__(self):
        """How many different finite values there are."""
        return self.tally.size

    @property
    def least(self):
        """The least finite value, or NaN."""
        return self.value(0) if self.tally.size else NAN

    @property
    def most(self):
        return self.value(self.tally.size - 1) if self.tally.size else NAN

    def bounds(self):
        """Return the least and the greatest value, infinities included; NaN if there is none."""
        ends = [self.least, self.most] if self.tally.size else []
        ends += [-INFINITY] if self.negative_infinities else []
        ends += [INFINITY] if self.positive_infinities else []
        return (min(ends), max(ends)) if ends else (NAN, NAN)

    def arrays(self):
        """Return the finite values in order, and their counts."""
        keys, reached = arrays_of(&self.tally)
        counts = reached.copy()
        counts[1:] -= reached[:len(reached) - 1]
        sign = np.uint64(SIGN)
        if self.domain == REAL:
            return np.where(keys >= sign, keys ^ sign, ~keys).view(np.float64), counts
        return (keys ^ sign).view(np.int64) if self.domain == SIGNED else keys, counts

    def quantile(self, double share):
        """Return the first value with more than this share at or below it, or NaN."""
        return self.value(self.place_of(share)) if self.tally.size else NAN

    def even_buckets(self, size_t buckets, low=None, high=None):
        """Return buckets of equal width, or a single one if all values are the same."""
        if not self.tally.size and low is None:
            return b""
        cdef double least = self.least if low is None else low
        cdef double most = self.most if high is None else high
        cdef double scale = 1 if isfinite(most - least) else 2
        cdef size_t at
        buckets = buckets if least < most or low is not None else 1
        cdef bytearray room = bytearray(8 * (buckets + 1))
        cdef double* edges = <double*><char*>room
        cdef double width = most / scale - least / scale, step = width / buckets
        for at in range(buckets):
            edges[at] = ((at * step if step else at * width / buckets) + least / scale) * scale
        edges[buckets] = most
        return self.between(edges, buckets)

    def quantile_buckets(self, size_t buckets):
        """Return buckets whose edges are values. As in TFDV, those that end alike share a count."""
        if not self.tally.size:
            return b""
        cdef bytearray wire = bytearray(buckets * BUCKET_BYTES)
        cdef size_t first = 0, after, bucket, place, start = 0
        cdef double low = self.value(0), count
        while first < buckets:
            place, after = self.place_of((first + 1.0) / buckets), first + 1
            while after < buckets and self.place_of((after + 1.0) / buckets) == place:
                after += 1
            count = (self.below(place + 1) - self.below(start)) / (after - first)
            for bucket in range(first, after):
                _bucket(wire, bucket, low, self.value(place), count)
                low = self.value(place)
            first, start = after, place + 1
        return bytes(wire)

    def fine_buckets(self):
        """Return a histogram for people, unless all values are alike or its edges would be inexact.

        Ten buckets from min to max show one bar for any long-tailed feature. Here the inner ones
        span the bulk of the values. Their width is a power of two and their edges are multiples of
        it, so those of two data sets line up. The first and the last bucket hold the tails.
        """
        if self.tally.size < 2:
            return b""
        cdef double least = self.least, most = self.most
        cdef double low = self.value(self.place_of(0.005)), high = self.value(self.place_of(0.995))
        cdef double spread = high - low, width
        cdef double edges[FINE_BUCKETS + 3]
        cdef size_t at, inner
        # A short tail is worth its buckets.
        low = least if low - least <= spread / 2 or not spread else low
        high = most if most - high <= spread / 2 or not spread else high
        if self.domain != REAL and most - least < FINE_BUCKETS:
            low, high = least, most  # Each integer can have its own bucket, however rare it is.
        if not 1e-290 < high - low < 1e290:
            return b""
        width = 2.0 ** floor(log2((high - low) / FINE_BUCKETS))
        if width < 1 and self.is_whole:
            width = 1
        while _steps(high, width) - _steps(low, width) >= FINE_BUCKETS:
            width *= 2
        if max(-low, high) / width >= 2.0**52:
            return b""
        inner = <size_t>(_steps(high, width) - _steps(low, width)) + 1
        for at in range(inner + 1):
            edges[at + 1] = (_steps(low, width) + at) * width
        edges[0], edges[inner + 2] = min(least, edges[1]), max(most, edges[inner + 1])
        return self.between(edges, inner + 2)

    @property
    def is_whole(self):
        """Whether no finite value has a fraction."""
        cdef size_t at
        for at in range(self.tally.size if self.domain == REAL else 0):
            if self.value(at) != floor(self.value(at)):
                return False
        return True


cdef inline double _steps(double value, double width) noexcept:
    """Divide and round down, also where the quotient is too small for a double."""
    return min(floor(value / width), -1) if value < 0 else floor(value / width)


cdef void _bucket(bytearray wire, size_t number, double low, double high, double count) noexcept:
    """Write the tag and length of a bucket, and three doubles with a tag each."""
    cdef char* at = <char*>wire + number * BUCKET_BYTES
    at[0], at[1], at[2], at[11], at[20] = 0x1A, BUCKET_BYTES - 2, 0x09, 0x11, 0x21
    memcpy(at + 3, &low, 8)
    memcpy(at + 12, &high, 8)
    memcpy(at + 21, &count, 8)
