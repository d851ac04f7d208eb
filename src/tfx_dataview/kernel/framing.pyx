# cython: language_level=3
"""The frames around records.

TFRecord: a length of 8 bytes, its checksum, the record, and its checksum.
Delimited: the length as a varint, and the record.
"""

from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from tfx_dataview.kernel.memory cimport Borrowed, hand_over
from tfx_dataview.kernel.primitives cimport (
    Block,
    Span,
    read_fixed,
    read_record,
    read_span,
    read_varint,
    room,
    size_of,
    write_fixed,
    write_span,
)

import numpy as np


cdef extern from "machine.h" nogil:
    void dv_prepare_crc()
    uint32_t dv_crc(uint32_t crc, const uint8_t* at, size_t size)
    uint32_t dv_crc_by_table(uint32_t crc, const uint8_t* at, size_t size)


dv_prepare_crc()

cdef uint32_t _CRC_MASK = 0xA282EAD8U

HEADER, FOOTER = 12, 4
OVERHEAD = HEADER + FOOTER
CRC_MASK = _CRC_MASK
MAX_RECORD_BYTES = 512 << 20


def crc32c(data, uint32_t crc=0, *, bint portable=False):
    cdef Borrowed borrowed = Borrowed(data)
    cdef Span span = borrowed.span
    if portable:
        return dv_crc_by_table(crc, span.at, size_of(span))
    return dv_crc(crc, span.at, size_of(span))


cpdef uint32_t mask(uint32_t crc) noexcept nogil:
    return (crc >> 15 | crc << 17) + _CRC_MASK


def checked_length(header):
    cdef Borrowed borrowed = Borrowed(header)
    cdef uint64_t length = 0
    return length if _read_header(&borrowed.span, &length) else None


def unframe(data, bint delimited=False):
    cdef Borrowed borrowed = Borrowed(data, True)
    cdef Span rest = borrowed.span, record = rest
    cdef uint8_t* start = <uint8_t*>rest.at
    cdef Block offsets = Block(NULL, 0, 0)
    cdef uint64_t length = 0, packed = 0, used = 0, count = 0, limit = MAX_RECORD_BYTES
    cdef int64_t budget = INT64_MAX
    try:
        with nogil:
            while write_fixed(&offsets, count, 8, packed, &budget):
                if not _read_length(&rest, delimited, &length) or length > limit:
                    break
                if delimited:
                    if not read_span(&rest, length, &record):
                        break
                elif not _read_checked(&rest, length, &record):
                    break
                used = rest.at - start
                memmove(start + packed, record.at, length)  # Always to before the record's end.
                packed += length
                count += 1
            else:
                with gil:
                    raise MemoryError
        return np.frombuffer(hand_over(&offsets, 8 * (count + 1)), np.int64), used
    finally:
        free(offsets.data)


def walk(data, uint64_t goal, bint delimited=False):
    cdef Borrowed borrowed = Borrowed(data)
    cdef Span rest = borrowed.span, passed
    cdef uint64_t length = 0, position = 0, count = 0, limit = MAX_RECORD_BYTES
    with nogil:
        while position < goal and _read_length(&rest, delimited, &length) and length <= limit:
            length += 0 if delimited else 4
            position = (rest.at - borrowed.span.at) + length
            count += 1
            if not read_span(&rest, length, &passed):
                break
    return position, count


def frame(data, offsets):
    cdef Borrowed records = Borrowed(data), edges = Borrowed(offsets)
    cdef Span rest = edges.span, record = records.span
    cdef Block framed = Block(NULL, 0, 0)
    cdef uint64_t size = 0
    cdef int64_t budget = INT64_MAX
    cdef bint has_room = room(&framed, 0, 1, &budget) != NULL
    try:
        with nogil:
            while has_room and read_record(records.span, &rest, &record):
                has_room = _write_frame(&framed, size, record, &budget)
                size += size_of(record) + 16
        if not has_room:
            raise MemoryError
        return hand_over(&framed, size)
    finally:
        free(framed.data)


cdef inline bint _write_frame(
    Block* block, size_t start, Span record, int64_t* budget
) noexcept nogil:
    cdef uint64_t length = size_of(record)
    cdef uint32_t of_length = mask(dv_crc(0, <const uint8_t*>&length, 8))
    cdef uint32_t of_record = mask(dv_crc(0, record.at, length))
    cdef uint8_t* target
    if not write_span(block, start + 12, record, budget):
        return False
    target = room(block, start, length + 16, budget)
    if target == NULL:
        return False
    memcpy(target, &length, 8)
    memcpy(target + 8, &of_length, 4)
    memcpy(target + 12 + length, &of_record, 4)
    return True


cdef inline bint _read_length(Span* rest, bint delimited, uint64_t* length) noexcept nogil:
    # A length of more than five bytes is past the limit, or else no writer's.
    cdef const uint8_t* start = rest.at
    if delimited:
        return read_varint(rest, length) and rest.at - start <= 5
    return _read_header(rest, length)


cdef inline bint _read_checked(Span* rest, uint64_t size, Span* part) noexcept nogil:
    cdef uint64_t stored = 0
    return (
        read_span(rest, size, part)
        and read_fixed(rest, 4, &stored)
        and stored == mask(dv_crc(0, part.at, size))
    )


cdef inline bint _read_header(Span* rest, uint64_t* length) noexcept nogil:
    cdef Span part
    return _read_checked(rest, 8, &part) and read_fixed(&part, 8, length)
