# cython: language_level=3
"""Reads of the arrays that come by Arrow's C data interface.

Their offsets and indices are trusted, as Arrow's own functions trust them.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from tfx_dataview.kernel.primitives cimport Span
from tfx_dataview.kernel.tallies cimport REAL, SIGN, SIGNED, Domain, Vector, grown, key_of


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data


cdef inline const uint8_t* validity_of(ArrowArray* array) noexcept nogil:
    return <const uint8_t*>array.buffers[0] if array.null_count else NULL


cdef inline bint bit_at(const uint8_t* bits, size_t at) noexcept nogil:
    return bits[at >> 3] >> (at & 7) & 1


cdef inline size_t offset_at(ArrowArray* array, bint large, size_t at) noexcept nogil:
    if large:
        return (<const int64_t*>array.buffers[1])[array.offset + at]
    return (<const int32_t*>array.buffers[1])[array.offset + at]


cdef inline int64_t row_at(const int64_t* rows, size_t at) noexcept nogil:
    return at if rows == NULL else rows[at]


cdef inline const int64_t* rows_inside(
    ArrowArray* array, bint large, size_t start, size_t stop, const int64_t* rows, Vector* room
) except NULL nogil:
    """Return the row of each element of these lists."""
    cdef size_t at, inner, first = offset_at(array, large, start) if start < stop else 0
    cdef size_t total = offset_at(array, large, stop) - first if start < stop else 0
    cdef int64_t* out = <int64_t*>grown(room, total, 8)
    for at in range(start, stop):
        for inner in range(offset_at(array, large, at), offset_at(array, large, at + 1)):
            out[inner - first] = row_at(rows, at - start)
    return out


cdef inline Span text_at(ArrowArray* array, bint large, size_t at) noexcept nogil:
    cdef const uint8_t* data = <const uint8_t*>array.buffers[2]
    if data == NULL:
        data = <const uint8_t*>b""
    return Span(
        data + offset_at(array, large, at),
        data + offset_at(array, large, at + 1),
        data + offset_at(array, large, array.length),
    )


cdef inline size_t gather_texts(
    ArrowArray* array, bint is_coded, bint large, size_t start, size_t stop, Span* out,
    uint64_t* places,
) noexcept nogil:
    """Write the strings that are not null, and their places in the array or in its dictionary."""
    cdef const uint8_t* validity = validity_of(array)
    cdef const int32_t* codes = <const int32_t*>array.buffers[1] + array.offset
    cdef ArrowArray strings = array.dictionary[0] if is_coded else array[0]
    cdef size_t at, found = 0
    for at in range(start, stop):
        places[found] = codes[at] if is_coded else at
        found += validity == NULL or bit_at(validity, array.offset + at)
    for at in range(found):
        out[at] = text_at(&strings, large, places[at])
    return found


cdef inline size_t gather_keys(
    ArrowArray* array, Domain domain, bint is_narrow, size_t start, size_t stop, uint64_t* out
) noexcept nogil:
    cdef const uint8_t* validity = validity_of(array)
    cdef size_t at, found = 0, first = array.offset + start, count = stop - start
    cdef uint64_t flip = SIGN if domain == SIGNED else 0
    if is_narrow:
        for at in range(count):
            out[at] = key_of((<const float*>array.buffers[1])[first + at])
    elif domain == REAL:
        for at in range(count):
            out[at] = key_of((<const double*>array.buffers[1])[first + at])
    else:
        for at in range(count):
            out[at] = (<const uint64_t*>array.buffers[1])[first + at] ^ flip
    if validity == NULL:
        return count
    for at in range(count):
        out[found] = out[at]
        found += bit_at(validity, first + at)
    return found
