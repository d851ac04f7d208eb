# cython: language_level=3

from libc.stdint cimport uint64_t

from tfx_dataview.kernel.tallies cimport Counter, Domain, Vector


# Of finite values. They are taken from a value among them, so that they never cancel.
cdef struct Moments:
    double count
    double zeros
    uint64_t pivot
    long double shift  # How far the mean is from the pivot.
    long double squares  # Of the distances from the mean.


# Evenly spaced quantiles, as a tally, and the most that the count below any value is off by.
cdef struct Layer:
    Vector points
    double error


cdef class NumberSummary:
    cdef readonly Domain domain
    cdef size_t max_distinct
    cdef Counter counter
    cdef Moments spilled
    cdef Vector layers
    cdef double not_finite[3]

    cdef uint64_t* room(self, size_t count) except NULL nogil
    cdef int commit(self, size_t count, const double* weights) except -1 nogil
    cdef int flush(self, bint is_all=*) except -1 nogil
    cdef int absorb(self, NumberSummary other) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef int become(self, Domain domain) except -1 nogil
    cdef int _spill_waiting(self) except -1 nogil
    cdef int _spill(self, size_t limit) except -1 nogil
    cdef int _carry(self, size_t level, Vector* tally, double error) except -1 nogil


cdef class Distribution:
    cdef Vector tally
    cdef Domain domain
    cdef readonly double count, zeros, mean, deviation, rank_error
    cdef readonly double negative_infinities, positive_infinities, nans

    cdef int set(self, Vector* tally, Domain domain) except -1
    cdef size_t place_of(self, double share) noexcept
    cdef double value(self, size_t place) noexcept
    cdef double below(self, size_t place) noexcept
    cdef bytes between(self, double* edges, size_t buckets)
