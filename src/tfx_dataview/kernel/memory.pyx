# cython: language_level=3, auto_pickle=False
"""Memory on its way between Python and the parsers, with no copy."""

from cpython.buffer cimport (
    PyBUF_SIMPLE,
    PyBUF_WRITABLE,
    PyBuffer_FillInfo,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stdint cimport uint8_t
from libc.stdlib cimport free, realloc

import pyarrow as pa


cdef class Borrowed:
    """The bytes of a contiguous buffer, which stay in place while this object lives."""

    def __cinit__(self, buffer, bint writable=False):
        PyObject_GetBuffer(buffer, &self.view, PyBUF_WRITABLE if writable else PyBUF_SIMPLE)
        cdef const uint8_t* start = <const uint8_t*>self.view.buf
        self.span = Span(start, start + self.view.len, start + self.view.len)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)


cdef class _Owned:
    cdef void* data
    cdef size_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)

    def __dealloc__(self):
        free(self.data)


cdef object hand_over(Block* block, size_t size):
    """Return the first `size` bytes as an Arrow buffer, which takes the block's memory."""
    if size > block.size:
        raise IndexError("The kernel has written less than it hands over.")
    cdef _Owned owned = _Owned()
    owned.data, owned.size = realloc(block.data, size + 1), size
    if owned.data == NULL:
        raise MemoryError
    block[0] = Block(NULL, 0, 0)
    return pa.py_buffer(owned)
