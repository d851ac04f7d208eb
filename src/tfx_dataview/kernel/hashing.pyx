# cython: language_level=3
"""Hashes of strings, even enough in all 64 bits to count distinct values by."""

from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free

from tfx_dataview.kernel.memory cimport Borrowed, hand_over
from tfx_dataview.kernel.primitives cimport Block, Span, read_record, room, write_fixed

import numpy as np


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
                code = full_hash(string)
                if code <= most:
                    has_room = write_fixed(&found, count, 8, code, &budget)
                    count += 1
        if not has_room:
            raise MemoryError
        return np.frombuffer(hand_over(&found, 8 * count), np.uint64)
    finally:
        free(found.data)
