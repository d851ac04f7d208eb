# cython: language_level=3

from libc.stdint cimport uint32_t, uint64_t

from tfx_dataview.kernel.primitives cimport Span
from tfx_dataview.kernel.tallies cimport LeastHashes, Vector


cdef struct Entry:
    uint64_t hash
    double count  # Since the value was last dropped.
    double debt  # What pruning has taken from the count, to give its Misra-Gries counter.
    size_t start
    uint32_t size
    bint is_invalid


cdef class StringSummary:
    cdef size_t capacity
    cdef Vector entries
    cdef Vector text
    cdef Vector index
    cdef LeastHashes dropped
    cdef readonly bint is_estimate
    cdef readonly double error
    cdef readonly double count, num_invalid, total_bytes, least_bytes, most_bytes

    cdef int take(
        self, const Span* values, const double* weights, size_t count, uint64_t* hashes
    ) except -1 nogil
    cdef int absorb(self, StringSummary other) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef Entry* _entry(self, Span value, uint64_t code) except NULL nogil
    cdef int _reindex(self) except -1 nogil
    cdef int _prune(self) except -1 nogil
    cdef list _ranked(self, size_t limit)
