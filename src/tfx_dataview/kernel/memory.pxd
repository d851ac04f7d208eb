# cython: language_level=3

from tfx_dataview.kernel.primitives cimport Block, Span


cdef class Borrowed:
    cdef Py_buffer view
    cdef Span span


cdef object hand_over(Block* block, size_t size)
