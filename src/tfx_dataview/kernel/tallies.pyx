# cython: language_level=3, auto_pickle=False, cdivision=True, boundscheck=False
"""Tallies: the distinct keys of some data in order, each with how often it occurs."""

from libc.stdint cimport UINT64_MAX, uint32_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memset

from tfx_dataview.kernel.memory cimport Borrowed

import numpy as np


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t word)


ctypedef fused Item:
    uint64_t
    Pair

cdef enum:
    FEW = 24  # Up to this many keys, insertion is the quickest sort.
    DIGIT_BITS = 11
    SLOT_BITS = 13  # A table of this many slots stays in the processor's cache.
    PROBE = 512
    FEW_TO_HASH = 256


cdef int _no_memory() except -1 with gil:
    raise MemoryError


cdef void* grown(Vector* vector, size_t count, size_t width) except NULL nogil:
    """Make room for `count` more elements, and point at the first. `size` stays as it is."""
    cdef size_t needed = (vector.size + count) * width + 8
    cdef void* data
    if needed > vector.capacity:
        needed = max(needed, 2 * vector.capacity)
        data = realloc(vector.data, needed)
        if data == NULL:
            _no_memory()
        vector.data, vector.capacity = data, needed
    return <char*>vector.data + vector.size * width


cdef void release(Vector* vector) noexcept nogil:
    free(vector.data)
    vector[0] = Vector(NULL, 0, 0)


cdef int push(Vector* vector, uint64_t key, double count) except -1 nogil:
    (<Pair*>grown(vector, 1, sizeof(Pair)))[0] = Pair(key, count)
    vector.size += 1
    return 0


cdef void clear(Counter* counter) noexcept nogil:
    release(&counter.bare)
    release(&counter.weighted)
    release(&counter.tally)


cdef double total_of(Vector* tally) noexcept nogil:
    cdef double totals[4]
    cdef size_t at
    totals[:] = [0, 0, 0, 0]
    for at in range(tally.size):  # Four sums, so that no addition waits for the one before.
        totals[at & 3] += pairs_of(tally)[at].count
    return totals[0] + totals[1] + totals[2] + totals[3]


cdef int add_tally(Vector* tally, Vector* other) except -1 nogil:
    """Merge `other` into `tally`."""
    if not other.size:
        return 0
    cdef Vector both = Vector(NULL, 0, 0)
    cdef Pair* out = <Pair*>grown(&both, tally.size + other.size, sizeof(Pair))
    cdef Pair* sides[2]
    cdef size_t i = 0, j = 0, size = 0, lefts = tally.size, rights = other.size
    cdef Pair* left = pairs_of(tally)
    cdef Pair* right = pairs_of(other)
    cdef bint is_right
    while i < lefts and j < rights:
        if left[i].key == right[j].key:
            out[size] = Pair(left[i].key, left[i].count + right[j].count)
            i, j = i + 1, j + 1
        else:  # With no branch, since the order is as good as random.
            sides[0], sides[1], is_right = left + i, right + j, right[j].key < left[i].key
            out[size] = sides[is_right][0]
            i, j = i + 1 - is_right, j + is_right
        size += 1
    if i < lefts:
        memcpy(out + size, left + i, (lefts - i) * sizeof(Pair))
    memcpy(out + size + lefts - i, right + j, (rights - j) * sizeof(Pair))
    both.size = size + lefts - i + rights - j
    release(tally)
    tally[0] = both
    return 0


cdef int settle(Counter* counter) except -1 nogil:
    """Add the keys that wait to the tally, and let go of them."""
    count_repeats(counter)
    sort_bare(counter)
    return tally_bare(counter)


cdef int count_repeats(Counter* counter) except -1 nogil:
    """Add the weighted keys to the tally, and the bare ones as far as they repeat much."""
    cdef Vector spare = Vector(NULL, 0, 0)
    if counter.bare.size >= FEW_TO_HASH:
        _count_by_hashing(&counter.bare, &counter.weighted)
    cdef size_t count = counter.weighted.size
    if count:
        _sort(pairs_of(&counter.weighted), <Pair*>grown(&spare, count, sizeof(Pair)), count)
        release(&spare)
        _add_runs(pairs_of(&counter.weighted), count, &counter.tally)
    release(&counter.weighted)
    return 0


cdef int sort_bare(Counter* counter) except -1 nogil:
    cdef Vector spare = Vector(NULL, 0, 0)
    cdef size_t count = counter.bare.size
    if count > 1:
        _sort(<uint64_t*>counter.bare.data, <uint64_t*>grown(&spare, count, 8), count)
        release(&spare)
    return 0


cdef int tally_bare(Counter* counter) except -1 nogil:
    """Add the bare keys, which are sorted, to the tally."""
    _add_runs(<uint64_t*>counter.bare.data, counter.bare.size, &counter.tally)
    release(&counter.bare)
    return 0


cdef int _count_by_hashing(Vector* bare, Vector* pairs) except -1 nogil:
    """Move keys from the end of `bare` to `pairs`, for as long as they repeat."""
    cdef uint64_t* keys = <uint64_t*>bare.data
    cdef size_t left = bare.size, distinct = 0, place
    cdef int bits = min(<int>SLOT_BITS, 64 - leading_zeros(left))
    cdef size_t slots = 1 << bits, probed = left - min(left, <size_t>PROBE)
    cdef Pair* out = <Pair*>grown(pairs, slots // 2, sizeof(Pair))
    cdef uint64_t* known = <uint64_t*>calloc(slots, 16)
    if known == NULL:
        _no_memory()
    cdef uint64_t* counts = known + slots
    cdef uint64_t key
    while left:
        key = keys[left - 1]
        place = (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> 64 - bits
        while known[place] != key and counts[place]:
            place = (place + 1) & (slots - 1)
        if not counts[place]:
            if distinct == slots // 2 or (left > probed and distinct > 0.95 * PROBE):
                break
            known[place] = key
            distinct += 1
        counts[place] += 1
        left -= 1
    for place in range(slots):
        if counts[place]:
            out[0] = Pair(known[place], counts[place])
            out += 1
    bare.size, pairs.size = left, pairs.size + distinct
    free(known)
    return 0


cdef int _add_runs(Item* items, size_t count, Vector* tally) except -1 nogil:
    if not count:
        return 0
    cdef Vector runs = Vector(NULL, 0, 0)
    cdef Pair* out = <Pair*>grown(&runs, count, sizeof(Pair))
    cdef size_t at, last = 0
    cdef double weight = 1, total = 0
    cdef bint is_new
    for at in range(count):
        if Item is Pair:
            weight = items[at].count
        is_new = _key(items[at]) != _key(items[at - (at > 0)])
        last += is_new
        total = weight if is_new else total + weight
        out[last] = Pair(_key(items[at]), total)
    runs.size = last + 1
    if not tally.size and 2 * runs.size > count:
        release(tally)
        tally[0] = runs
        return 0
    try:
        add_tally(tally, &runs)
    finally:
        release(&runs)
    return 0


cdef inline uint64_t _key(Item item) noexcept nogil:
    if Item is Pair:
        return item.key
    else:
        return item


cdef void _sort(Item* items, Item* spare, size_t count) noexcept nogil:
    """A radix sort by the highest bits that vary. The few keys that those leave tied follow."""
    cdef size_t at, start = 0
    cdef uint64_t least = UINT64_MAX, most = 0
    if count <= FEW:
        _insertion_sort(items, count)
        return
    for at in range(count):
        least, most = min(least, _key(items[at])), max(most, _key(items[at]))
    if least == most:
        return
    cdef int bits = min(<int>DIGIT_BITS, 62 - leading_zeros(count))
    cdef int lowest = max(0, 64 - leading_zeros(most - least) - 3 * bits)
    _sort_by_digits(items, spare, count, least, lowest, bits)
    if not lowest:
        return
    for at in range(1, count + 1):
        if at == count or (_key(items[at]) - least ^ _key(items[start]) - least) >> lowest:
            if at - start > 1:
                _sort(items + start, spare, at - start)
            start = at


cdef void _sort_by_digits(
    Item* items, Item* spare, size_t count, uint64_t least, int lowest, int bits
) noexcept nogil:
    cdef uint32_t places[3][1 << DIGIT_BITS]
    cdef uint32_t* own
    cdef uint32_t below
    cdef size_t at
    cdef uint64_t key, mask = (1 << bits) - 1
    cdef int digit, shift
    cdef Item* source = items
    for digit in range(3):
        memset(places[digit], 0, sizeof(uint32_t) << bits)
    for at in range(count):
        key = _key(items[at]) - least >> lowest
        places[0][key & mask] += 1
        places[1][key >> bits & mask] += 1
        places[2][key >> 2 * bits] += 1
    for digit in range(3):
        own, shift, below = places[digit], lowest + digit * bits, 0
        if own[_key(source[0]) - least >> shift & mask] == count:
            continue
        for at in range(mask + 1):
            own[at], below = below, below + own[at]
        for at in range(count):
            key = _key(source[at]) - least >> shift & mask
            spare[own[key]] = source[at]
            own[key] += 1
        source, spare = spare, source
    if source != items:
        memcpy(items, source, count * sizeof(Item))


cdef inline void _insertion_sort(Item* items, size_t count) noexcept nogil:
    cdef size_t at, place
    cdef Item item
    for at in range(1, count):
        item, place = items[at], at
        while place and _key(items[place - 1]) > _key(item):
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


cdef tuple arrays_of(Vector* tally):
    """Return the keys and the counts, as NumPy arrays."""
    both = np.frombuffer((<char*>tally.data)[:tally.size * sizeof(Pair)], np.uint64)
    return both[::2], both[1::2].view(np.float64)


cdef int set_tally(Vector* tally, keys, counts) except -1:
    """Undo `arrays_of`."""
    both = np.empty(2 * len(keys), np.uint64)
    both[::2], both[1::2] = keys, np.asarray(counts, np.float64).view(np.uint64)
    cdef Borrowed pairs = Borrowed(both)
    tally.size = 0
    memcpy(grown(tally, len(keys), sizeof(Pair)), pairs.span.at, both.nbytes)
    tally.size = len(keys)
    return 0


cdef class LeastHashes:
    """The `kept` least of some hashes, each with its exact count: a sample of the distinct values.

    Order changes nothing, and merging is exact. An estimate's standard error is 1 / sqrt(kept).
    """

    def __init__(self, size_t kept, hashes=(), counts=()):
        self.kept, self.most = kept, UINT64_MAX
        if len(hashes):
            set_tally(&self.counter.tally, hashes, counts)
            self.cut()

    def __dealloc__(self):
        clear(&self.counter)

    def __reduce__(self):
        return LeastHashes, (self.kept, *self.arrays())

    cdef int take(self, uint64_t code) except -1 nogil:
        if code <= self.most:
            (<uint64_t*>grown(&self.counter.bare, 1, 8))[0] = code
            self.counter.bare.size += 1
            if self.counter.bare.size >= 2 * self.kept:
                self.cut()
        return 0

    cdef int cut(self) except -1 nogil:
        settle(&self.counter)
        if self.counter.tally.size >= self.kept:
            self.counter.tally.size = self.kept
            self.most = pairs_of(&self.counter.tally)[self.kept - 1].key
        return 0

    cdef int absorb(self, LeastHashes other) except -1 nogil:
        other.cut()
        add_tally(&self.counter.tally, &other.counter.tally)
        return self.cut()

    def add(self, const uint64_t[::1] hashes):
        cdef Py_ssize_t at
        with nogil:
            for at in range(hashes.shape[0]):
                self.take(hashes[at])

    def merge(self, LeastHashes other not None):
        self.absorb(other)

    def arrays(self):
        """Return the hashes in order, and their counts."""
        self.cut()
        return arrays_of(&self.counter.tally)

    def estimate(self):
        """Return about how many distinct hashes there were."""
        self.cut()
        if self.counter.tally.size < self.kept:
            return self.counter.tally.size
        return (<object>(self.kept - 1) << 64) // self.most
