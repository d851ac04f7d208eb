# cython: language_level=3

from libc.stdint cimport uint64_t

from tfx_dataview.kernel.primitives cimport Span, first_word, read_fixed, size_of


cdef extern from *:
    ctypedef unsigned long long Product "unsigned __int128"


cdef inline uint64_t full_hash(Span span) noexcept nogil:
    """Strings of one size, up to eight bytes, never share it. Profiles store it: it must stay."""
    cdef uint64_t first = 0, second = 0, code = mix(size_of(span) + 1)
    cdef Product product
    while size_of(span) >= 16 and read_fixed(&span, 8, &first) and read_fixed(&span, 8, &second):
        product = <Product>(first ^ 0x9E3779B97F4A7C15ULL) * (second ^ code)
        code = <uint64_t>product ^ <uint64_t>(product >> 64)
    if read_fixed(&span, 8, &first):
        code = mix(code ^ first)
    return mix(mix(code ^ first_word(span)))


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    # The last step of SplitMix64.
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ word >> 27) * 0x94D049BB133111EBULL
    return word ^ word >> 31
