# cython: language_level=3
"""The checked reads and writes. The parsers touch their input and output through these alone.

A read gives False, and a write NULL, where it would leave its bounds.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport realloc
from libc.string cimport memcmp, memcpy, memset


cdef extern from "machine.h" nogil:
    bint rarely "dv_rarely"(bint condition)
    int low_zeros "dv_low_zeros"(uint64_t word)
    void prefetch "__builtin_prefetch"(const void* at)
    void dv_advise(uint8_t* data, size_t size)


cdef extern from *:
    const uint64_t HIGH_BITS "0x8080808080808080ULL"


cdef enum:  # Protobuf's wire types.
    WIRE_VARINT, WIRE_FIXED64, WIRE_DELIMITED, WIRE_GROUP, WIRE_END_GROUP, WIRE_FIXED32


# The bytes from `at` up to `end`. Memory is readable up to `limit`, so whole words can be loaded.
cdef struct Span:
    const uint8_t* at
    const uint8_t* end
    const uint8_t* limit


# Memory that grows, and is zero until written. Only `size` bytes of it are set.
cdef struct Block:
    uint8_t* data
    size_t size
    size_t capacity


cdef inline size_t size_of(Span span) noexcept nogil:
    return span.end - span.at


cdef inline bint read_span(Span* span, uint64_t size, Span* part) noexcept nogil:
    if rarely(size > size_of(span[0])):
        return False
    part[0] = Span(span.at, span.at + size, span.limit)
    span.at += size
    return True


cdef inline bint read_fixed(Span* span, size_t size, uint64_t* value) noexcept nogil:
    if rarely(size > 8 or size > size_of(span[0])):
        return False
    value[0] = 0
    memcpy(value, span.at, size)
    span.at += size
    return True


cdef inline uint64_t first_word(Span span) noexcept nogil:
    """Return the first eight bytes, with zeros for those that the span lacks."""
    cdef uint64_t word = 0
    cdef size_t size = size_of(span)
    if rarely(span.limit - span.at < 8):
        while size:
            size -= 1
            word = word << 8 | span.at[size]
        return word
    memcpy(&word, span.at, 8)
    return word if size >= 8 else word & ((<uint64_t>1 << 8 * size) - 1)


cdef inline bint read_varint(Span* span, uint64_t* value) noexcept nogil:
    cdef uint64_t byte, total = 0
    cdef int shift = 0
    if span.at < span.end and span.at[0] < 128:
        value[0] = span.at[0]
        span.at += 1
        return True
    while span.at < span.end and shift < 70:
        byte = span.at[0]
        span.at += 1
        total |= (byte & 127) << shift
        if byte < 128:
            value[0] = total
            return True
        shift += 7
    return False


cdef inline bint read_number(Span* span, uint64_t* value) noexcept nogil:
    """As `read_varint`, with no branch on the length: that of a value varies at random."""
    cdef uint64_t word, last_bits
    cdef size_t size
    if rarely(span.limit - span.at < 8):
        return read_varint(span, value)
    memcpy(&word, span.at, 8)
    last_bits = ~word & HIGH_BITS
    if rarely(last_bits == 0):
        return read_varint(span, value)
    size = (low_zeros(last_bits) >> 3) + 1
    if rarely(size > size_of(span[0])):
        return False
    span.at += size
    word &= last_bits ^ (last_bits - 1)
    word = (word & 0x007F007F007F007FULL) | (word & 0x7F007F007F007F00ULL) >> 1
    word = (word & 0x00003FFF00003FFFULL) | (word & 0x3FFF00003FFF0000ULL) >> 2
    value[0] = (word & 0x000000000FFFFFFFULL) | (word & 0x0FFFFFFF00000000ULL) >> 4
    return True


cdef inline bint read_delimited(Span* span, Span* part) noexcept nogil:
    cdef uint64_t size = 0
    return read_varint(span, &size) and read_span(span, size, part)


cdef inline bint read_record(Span data, Span* offsets, Span* record) noexcept nogil:
    """Take the next record of a batch. `offsets` holds where each starts, and the last one ends."""
    cdef uint64_t start = 0
    return (
        size_of(offsets[0]) >= 16
        and read_fixed(offsets, 8, &start)
        and read_span(&data, start, record)
        and read_span(&data, first_word(offsets[0]) - start, record)
    )


cdef inline int compare(Span left, Span right) noexcept nogil:
    """Order spans by size, and then by their bytes."""
    if size_of(left) != size_of(right):
        return -1 if size_of(left) < size_of(right) else 1
    return memcmp(left.at, right.at, size_of(left)) if size_of(left) else 0


cdef inline uint64_t hash_of(Span span) noexcept nogil:
    cdef uint64_t code = size_of(span)
    while True:
        code = (code ^ first_word(span)) * 0x9E3779B97F4A7C15ULL
        code ^= code >> 32
        if size_of(span) <= 8:
            return code * 0x9E3779B97F4A7C15ULL >> 32
        span.at += 8


cdef inline bint is_utf8(Span text) noexcept nogil:
    cdef Span rest = text
    cdef uint64_t word = 0
    while size_of(rest) > 8 and not first_word(rest) & HIGH_BITS:
        read_fixed(&rest, 8, &word)
    return not first_word(rest) & HIGH_BITS or _has_only_code_points(rest)


cdef inline bint _has_only_code_points(Span text) noexcept nogil:
    cdef uint64_t byte = 0, code, least, high_bits
    cdef int following
    cdef Span passed
    while size_of(text):
        high_bits = first_word(text) & HIGH_BITS
        if not high_bits:
            read_span(&text, min(size_of(text), <size_t>8), &passed)
            continue
        read_span(&text, low_zeros(high_bits) >> 3, &passed)
        read_fixed(&text, 1, &byte)
        if byte < 0xC2 or byte > 0xF4:
            return False
        following = 1 + (byte >= 0xE0) + (byte >= 0xF0)
        code, least = byte & (0x3F >> following), 1 << 5 * following + 1
        while following:
            if not read_fixed(&text, 1, &byte) or byte >> 6 != 2:
                return False
            code, following = code << 6 | byte & 0x3F, following - 1
        if code < least or code > 0x10FFFF or code >> 11 == 0xD800 >> 11:
            return False
    return True


cdef inline uint8_t* room(Block* block, size_t start, size_t size, int64_t* budget) noexcept nogil:
    """Point at `size` bytes from `start` on. What the block grows by is taken from `budget`."""
    if rarely(start + size > block.size) and not _grow(block, start + size, budget):
        return NULL
    return block.data + start


cdef inline bint write_fixed(
    Block* block, size_t index, size_t size, uint64_t value, int64_t* budget
) noexcept nogil:
    """Set one element of an array whose elements have `size` bytes, up to eight."""
    cdef uint8_t* target = room(block, index * size, size, budget)
    if rarely(target == NULL):
        return False
    memcpy(target, &value, size)
    return True


cdef inline uint64_t written(Block* block, size_t index, size_t size) noexcept nogil:
    """Return what `write_fixed` has set, or 0."""
    cdef uint64_t value = 0
    if (index + 1) * size <= block.size:
        memcpy(&value, block.data + index * size, size)
    return value


cdef inline bint write_span(Block* block, size_t start, Span span, int64_t* budget) noexcept nogil:
    """Copy a span. The 16 bytes after it may be overwritten, which spares short ones a call."""
    cdef uint8_t* target = room(block, start, size_of(span) + 16, budget)
    if rarely(target == NULL):
        return False
    if size_of(span) <= 16 and span.limit - span.at >= 16:
        memcpy(target, span.at, 16)
    else:
        memcpy(target, span.at, size_of(span))
    return True


cdef inline bint _grow(Block* block, size_t size, int64_t* budget) noexcept nogil:
    # Zeroed just ahead of the writes, so that what is never used is never touched.
    cdef uint8_t* data
    cdef size_t capacity
    size += min(size, <size_t>2048) + 16
    budget[0] -= size - block.size
    if budget[0] < 0:
        return False
    if size > block.capacity:
        capacity = max(2 * size, <size_t>640) if size < 1 << 20 else max(2 * size, <size_t>20 << 20)
        data = <uint8_t*>realloc(block.data, capacity)
        if data == NULL:
            return False
        block.data, block.capacity = data, capacity
        dv_advise(data, capacity)
    memset(block.data + block.size, 0, size - block.size)
    block.size = size
    return True
