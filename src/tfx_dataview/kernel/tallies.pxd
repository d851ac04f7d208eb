# cython: language_level=3

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy


cdef extern from *:
    const uint64_t SIGN "0x8000000000000000ULL"


# What a key stands for. Keys are in the order of their numbers.
cpdef enum Domain:
    SIGNED, UNSIGNED, REAL


# Memory that grows. `size` counts the elements in use, and `capacity` the bytes.
cdef struct Vector:
    void* data
    size_t size
    size_t capacity


# A count is a double, so that it can be a sum of weights.
cdef struct Pair:
    uint64_t key
    double count


# Keys wait, bare or with weights, until there are enough to be worth a sort.
cdef struct Counter:
    Vector bare
    Vector weighted
    Vector tally  # Pairs in order, each key once.


cdef inline Pair* pairs_of(Vector* tally) noexcept nogil:
    return <Pair*>tally.data


cdef inline uint64_t key_of(double value) noexcept nogil:
    cdef uint64_t bits
    value = value + 0.0 if value == value else NAN  # Minus zero is zero, and there is one NaN.
    memcpy(&bits, &value, 8)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | SIGN)


cdef inline double value_of(uint64_t key, Domain domain) noexcept nogil:
    cdef double value
    if domain != REAL:
        return <double>key if domain == UNSIGNED else <double><int64_t>(key ^ SIGN)
    key ^= <uint64_t>(<int64_t>~key >> 63) | SIGN
    memcpy(&value, &key, 8)
    return value


cdef void* grown(Vector* vector, size_t count, size_t width) except NULL nogil
cdef void release(Vector* vector) noexcept nogil
cdef int push(Vector* vector, uint64_t key, double count) except -1 nogil
cdef int add_tally(Vector* tally, Vector* other) except -1 nogil
cdef int settle(Counter* counter) except -1 nogil
cdef int count_repeats(Counter* counter) except -1 nogil
cdef int sort_bare(Counter* counter) except -1 nogil
cdef int tally_bare(Counter* counter) except -1 nogil
cdef void clear(Counter* counter) noexcept nogil
cdef double total_of(Vector* tally) noexcept nogil
cdef tuple arrays_of(Vector* tally)
cdef int set_tally(Vector* tally, keys, counts) except -1


cdef class LeastHashes:
    cdef Counter counter
    cdef size_t kept
    cdef uint64_t most

    cdef int take(self, uint64_t code) except -1 nogil
    cdef int cut(self) except -1 nogil
    cdef int absorb(self, LeastHashes other) except -1 nogil
