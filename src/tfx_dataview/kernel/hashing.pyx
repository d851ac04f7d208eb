# cython: language_level=3
"""Hashes of strings, even enough in all 64 bits to count distinct values by."""

from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free

from tfx_dataview.kernel.memory cimport Borrowed, hand_over
from tfx_dataview.kernel.primitives cimport (
    Block,
    Span,
    first_word,
    read_fixed,
    read_record,
    room,
    size_of,
    write_fixed,
)

import numpy as np


cdef extern from *:
    ctypedef unsigned long long Product "unsigned __int128"


def hashes(data, offsets, uint64_t most):
    cdef Borrowed strings = Borrowed(data), edges = Borrowed(offsets)
    cdef Span rest = edges.span, string = strings.span
    cdef Block found = Block(NULL, 0, 0)
    cdef uint64_t code, count = 0
    cdef int64_t budget = INT64_MAX
    cdef bint has_room = room(&found, 0, 1, &budget) != NULL
    try:
        with nogil:
            while has_room and read_record(strings.span, &rest, &string):
                code = _hash(string)
                if code <= most:
                    has_room = write_fixed(&found, count, 8, code, &budget)
                    count += 1
        if not has_room:
            raise MemoryError
        return np.frombuffer(hand_over(&found, 8 * count), np.uint64)
    finally:
        free(found.data)


cdef inline uint64_t _hash(Span span) noexcept nogil:
    cdef uint64_t first = 0, second = 0, code = _mix(size_of(span) + 1)
    cdef Product product
    while size_of(span) >= 16 and read_fixed(&span, 8, &first) and read_fixed(&span, 8, &second):
        product = <Product>(first ^ 0x9E3779B97F4A7C15ULL) * (second ^ code)
        code = <uint64_t>product ^ <uint64_t>(product >> 64)
    if read_fixed(&span, 8, &first):
        code = _mix(code ^ first)
    return _mix(_mix(code ^ first_word(span)))


cdef inline uint64_t _mix(uint64_t word) noexcept nogil:
    # The last step of SplitMix64.
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ word >> 27) * 0x94D049BB133111EBULL
    return word ^ word >> 31
