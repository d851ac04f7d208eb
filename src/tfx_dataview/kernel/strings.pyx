# cython: language_level=3, auto_pickle=False, cdivision=True, boundscheck=False, wraparound=False
"""A mergeable summary of a feature's strings."""

from libc.math cimport INFINITY, log2
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy, memmove, memset

from tfx_dataview.kernel.hashing cimport full_hash
from tfx_dataview.kernel.memory cimport Borrowed
from tfx_dataview.kernel.primitives cimport is_utf8, rarely, read_record, size_of
from tfx_dataview.kernel.tallies cimport (
    REAL, Counter, clear, grown, key_of, pairs_of, release, settle, value_of,
)

import numpy as np


cdef extern from "machine.h" nogil:
    void dv_prepare_crc()
    void dv_prepare_zlib_crc()
    uint32_t dv_crc(uint32_t crc, const uint8_t* at, size_t size)
    uint32_t dv_zlib_crc(const uint8_t* at, size_t size)


cdef extern from "<stdio.h>" nogil:
    int sprintf(char* out, const char* format, ...)


dv_prepare_crc()
dv_prepare_zlib_crc()

cpdef enum:
    LONGEST_KEPT = 1024
    HASHES_KEPT = 16384

cdef enum:
    PREFIX = 64
    LABEL_BYTES = 160

# What a value may have in it. `shapes` counts the values that have each.
TRAITS = ("digit", "upper", "lower", "space", "mark", "foreign", "garbled", "padded")

cdef enum:
    DIGIT, UPPER, LOWER, SPACE, MARK, FOREIGN, GARBLED, PADDED, NUM_TRAITS


cdef struct Ranked:
    double count
    const uint8_t* at
    uint32_t size
    bint is_invalid


cdef class StringSummary:
    """Exact counts of up to `capacity` values, and past that a Misra-Gries sketch.

    A count is then too low by at most `error`, which is at most the total / (capacity + 1). The
    sketch stays full even if no value repeats: from a short list of values, SchemaGen would infer
    that there are no others. With no capacity, only the sizes are kept.
    """

    def __init__(self, size_t capacity):
        self.capacity, self.least_bytes = capacity, INFINITY
        self.dropped = LeastHashes(HASHES_KEPT)

    def __dealloc__(self):
        release(&self.entries)
        release(&self.text)
        release(&self.index)

    cdef int take(
        self, const Span* values, const double* weights, size_t count, uint64_t* hashes
    ) except -1 nogil:
        """Count values, each once or by its weight, and write their hashes."""
        cdef size_t at, size, least = -1, most = 0
        cdef double weight = 1, weights_total = 0, total_bytes = 0, invalid = 0
        cdef uint8_t label[LABEL_BYTES]
        cdef Span value
        cdef Entry* entry
        if self.capacity and not self.index.size:
            self._reindex()
        for at in range(count):
            value, size = values[at], size_of(values[at])
            if weights != NULL:
                weight = weights[at]
            least, most = min(least, size), max(most, size)
            weights_total, total_bytes = weights_total + weight, total_bytes + weight * size
            if not self.capacity:
                hashes[at] = size
                continue
            if rarely(size > LONGEST_KEPT):
                value = _label(value, label)
            hashes[at] = full_hash(value)
            entry = self._entry(value, hashes[at])
            entry.count += weight
            invalid += weight * entry.is_invalid
        if count:
            self.least_bytes = min(self.least_bytes, least)
            self.most_bytes = max(self.most_bytes, most)
        self.count += weights_total
        self.total_bytes += total_bytes
        self.num_invalid += invalid
        return 0

    cdef inline Entry* _entry(self, Span value, uint64_t code) except NULL nogil:
        """Find a value, and add it if it is new."""
        cdef uint32_t* index = <uint32_t*>self.index.data
        cdef size_t size = size_of(value), mask = self.index.size - 1, place = code & mask
        cdef Entry* entry
        while index[place]:
            entry = <Entry*>self.entries.data + index[place] - 1
            if entry.hash == code and entry.size == size:
                if size <= 8 or not memcmp(<uint8_t*>self.text.data + entry.start, value.at, size):
                    return entry
            place = (place + 1) & mask
        if rarely(self.entries.size >= 2 * self.capacity or 4 * self.entries.size > mask):
            if self.entries.size >= 2 * self.capacity:
                self._prune()
            self._reindex()
            return self._entry(value, code)
        entry = <Entry*>grown(&self.entries, 1, sizeof(Entry))
        entry[0] = Entry(code, 0, 0, self.text.size, size, not is_utf8(value))
        memcpy(grown(&self.text, size, 1), value.at, size)
        self.text.size += size
        self.entries.size += 1
        index[place] = self.entries.size
        return entry

    cdef int _reindex(self) except -1 nogil:
        cdef size_t slots = 16, number, place
        while slots <= 8 * self.entries.size:
            slots *= 2
        self.index.size = 0
        cdef uint32_t* index = <uint32_t*>grown(&self.index, slots, 4)
        memset(index, 0, 4 * slots)
        for number in range(self.entries.size):
            place = (<Entry*>self.entries.data)[number].hash & (slots - 1)
            while index[place]:
                place = (place + 1) & (slots - 1)
            index[place] = number + 1
        self.index.size = slots
        return 0

    cdef int _prune(self) except -1 nogil:
        """Keep the `capacity` values with the highest counters. Of equals, the oldest stay."""
        cdef Entry* entries = <Entry*>self.entries.data
        cdef size_t at, kept = 0, size = 0, ties = 0
        cdef double counter, floor = _least_of_top(&self.entries, self.capacity + 1, True, &ties)
        for at in range(self.entries.size):
            counter = entries[at].count - entries[at].debt
            if counter < floor or (counter == floor and ties <= 1):
                self.dropped.take(entries[at].hash)
                continue
            ties -= counter == floor
            memmove(
                <uint8_t*>self.text.data + size,
                <uint8_t*>self.text.data + entries[at].start,
                entries[at].size,
            )
            entries[kept] = entries[at]
            entries[kept].start, entries[kept].debt = size, entries[at].debt + floor
            kept, size = kept + 1, size + entries[kept].size
        self.entries.size, self.text.size, self.index.size = kept, size, 0
        self.error += floor
        self.is_estimate = True
        return 0

    cdef int absorb(self, StringSummary other) except -1 nogil:
        cdef size_t at
        cdef Entry* mine
        cdef Entry* theirs
        self.count += other.count
        self.total_bytes += other.total_bytes
        self.num_invalid += other.num_invalid
        self.least_bytes = min(self.least_bytes, other.least_bytes)
        self.most_bytes = max(self.most_bytes, other.most_bytes)
        self.error += other.error
        if other.is_estimate:
            self.is_estimate = True
            self.dropped.absorb(other.dropped)
        if other.entries.size and not self.index.size:
            self._reindex()
        for at in range(other.entries.size):
            theirs = <Entry*>other.entries.data + at
            mine = self._entry(_value(other, theirs), theirs.hash)
            mine.count, mine.debt = mine.count + theirs.count, mine.debt + theirs.debt
        return 0

    cdef int finish(self) except -1 nogil:
        """Come down to `capacity` values, and let go of what only counting needs."""
        if self.entries.size > self.capacity:
            self._prune()
        release(&self.index)
        return 0

    @property
    def mean_bytes(self):
        return self.total_bytes / (self.count or 1)

    def num_distinct(self):
        cdef size_t at
        self.finish()
        if not self.is_estimate:
            return self.entries.size
        cdef LeastHashes seen = LeastHashes(HASHES_KEPT)
        seen.absorb(self.dropped)
        for at in range(self.entries.size):
            seen.take((<Entry*>self.entries.data)[at].hash)
        return min(max(seen.estimate(), self.entries.size + 1), int(self.count))

    def top(self, size_t limit):
        """Return the most frequent values with their counts. Of equals, the greater is first."""
        return [(value, count) for value, count, _ in self._ranked(limit)]

    def top_labels(self, size_t limit, bytes not_utf8):
        """As `top`, with `not_utf8` in the place of each value that is not."""
        return [(not_utf8 if bad else value, count) for value, count, bad in self._ranked(limit)]

    cdef list _ranked(self, size_t limit):
        cdef Vector chosen = Vector(NULL, 0, 0)
        cdef Ranked* ranked
        cdef Entry* entry
        cdef size_t at, count = 0, ties = 0
        cdef double floor = 0
        try:
            with nogil:
                self.finish()
                ranked = <Ranked*>grown(&chosen, self.entries.size, sizeof(Ranked))
                if 0 < limit < self.entries.size:
                    floor = _least_of_top(&self.entries, limit, False, &ties)
                for at in range(self.entries.size if limit else 0):
                    entry = <Entry*>self.entries.data + at
                    if entry.count >= floor and entry.count:
                        ranked[count] = Ranked(
                            entry.count, _value(self, entry).at, entry.size, entry.is_invalid
                        )
                        count += 1
                count = _keep_first(ranked, count, limit)
                qsort(ranked, count, sizeof(Ranked), _by_rank)
            return [
                ((<char*>ranked[at].at)[:ranked[at].size], ranked[at].count, ranked[at].is_invalid)
                for at in range(count)
            ]
        finally:
            release(&chosen)

    def shapes(self):
        """Return the share of the values that have each of `TRAITS`, and their mean log2(1 + size).

        Of a sketch, these describe the values that it has kept.
        """
        cdef double found[NUM_TRAITS + 1]
        cdef double total = 0
        cdef Entry* entry
        cdef size_t at
        cdef int trait, traits
        memset(found, 0, sizeof(found))
        for at in range(self.entries.size):
            entry = <Entry*>self.entries.data + at
            traits = _traits(_value(self, entry)) if not entry.is_invalid else 1 << GARBLED
            for trait in range(NUM_TRAITS):
                found[trait] += (traits >> trait & 1) * entry.count
            found[<int>NUM_TRAITS] += log2(1.0 + entry.size) * entry.count
            total += entry.count
        return [found[at] / (total or 1) for at in range(NUM_TRAITS + 1)]

    def state(self):
        """Return all that it holds, as plain values and arrays."""
        self.finish()
        cdef size_t at, count = self.entries.size
        cdef Entry* entries = <Entry*>self.entries.data
        offsets, figures = np.zeros(count + 1, np.int64), np.empty((2, count))
        cdef int64_t[::1] ends = offsets
        cdef double[:, ::1] out = figures
        for at in range(count):
            ends[at + 1] = entries[at].start + entries[at].size
            out[0, at], out[1, at] = entries[at].count, entries[at].debt
        return {
            "text": (<char*>self.text.data)[:self.text.size],
            "offsets": offsets,
            "counts": figures[0],
            "debts": figures[1],
            "sizes": [
                self.count, self.num_invalid, self.total_bytes, self.least_bytes, self.most_bytes
            ],
            "error": self.error if self.is_estimate else None,
            "dropped": self.dropped.arrays()[0],
        }

    @staticmethod
    def restored(state, size_t capacity):
        """Undo `state`."""
        cdef StringSummary summary = StringSummary(capacity)
        cdef Borrowed text = Borrowed(state["text"])
        cdef Borrowed offsets = Borrowed(np.ascontiguousarray(state["offsets"], np.int64))
        cdef const double[:] counts = state["counts"], debts = state["debts"]
        cdef Span rest = offsets.span, value = text.span
        cdef size_t at, count = counts.shape[0]
        cdef Entry* entries = <Entry*>grown(&summary.entries, count, sizeof(Entry))
        if debts.shape[0] != counts.shape[0] or (count and not capacity):
            raise ValueError("its values and counts do not match")
        for at in range(count):
            if not read_record(text.span, &rest, &value):
                raise ValueError("its values and counts do not match")
            entries[at] = Entry(
                full_hash(value), counts[at], debts[at], summary.text.size, size_of(value),
                not is_utf8(value),
            )
            memcpy(grown(&summary.text, size_of(value), 1), value.at, size_of(value))
            summary.text.size += size_of(value)
        summary.entries.size = count
        summary.count, summary.num_invalid, summary.total_bytes = state["sizes"][:3]
        summary.least_bytes, summary.most_bytes = state["sizes"][3:]
        summary.is_estimate, summary.error = state["error"] is not None, state["error"] or 0
        summary.dropped = LeastHashes(HASHES_KEPT, state["dropped"], np.ones(len(state["dropped"])))
        return summary

    def __reduce__(self):
        return _restored, (self.state(), self.capacity)


def _restored(state, capacity):
    return StringSummary.restored(state, capacity)


def label(value):
    """Return a value as summaries keep it."""
    cdef Borrowed given = Borrowed(value)
    cdef uint8_t room[LABEL_BYTES]
    cdef Span kept = _label(given.span, room) if size_of(given.span) > LONGEST_KEPT else given.span
    return (<char*>kept.at)[:size_of(kept)]


def rank_buckets(list top):
    """Return the bytes of a `RankHistogram`, from what `top_labels` gives."""
    cdef Vector wire = Vector(NULL, 0, 0)
    cdef uint8_t* at
    cdef uint8_t head[32]
    cdef size_t rank, size
    cdef bytes value
    cdef double count
    try:
        for rank, (value, count) in enumerate(top):
            size = _field(_field(_field(head, 0x08, rank), 0x10, rank), 0x22, len(value)) - head
            at = _field(<uint8_t*>grown(&wire, len(value) + 64, 1), 0x0A, size + len(value) + 9)
            memcpy(at, head, size)
            memcpy(at + size, <char*>value, len(value))
            at += size + len(value)
            at[0] = 0x29
            memcpy(at + 1, &count, 8)
            wire.size = at + 9 - <uint8_t*>wire.data
        return (<char*>wire.data)[:wire.size]
    finally:
        release(&wire)


cdef inline uint8_t* _field(uint8_t* at, uint8_t tag, size_t number) noexcept:
    at[0] = tag
    while True:
        at += 1
        at[0] = number & 127 | (128 if number > 127 else 0)
        number >>= 7
        if not number:
            return at + 1


cdef inline Span _value(StringSummary summary, Entry* entry) noexcept nogil:
    cdef uint8_t* text = <uint8_t*>summary.text.data
    return Span(text + entry.start, text + entry.start + entry.size, text + summary.text.size)


cdef Span _label(Span value, uint8_t* room) noexcept nogil:
    """Write the start, size and checksum of a long value. That is UTF-8 only if the value is."""
    cdef size_t size = 1, whole = size_of(value)
    room[0] = 0xFF
    if is_utf8(value):
        size = PREFIX
        while value.at[size] >> 6 == 2:  # Within a character.
            size -= 1
        memcpy(room, value.at, size)
    size += sprintf(
        <char*>room + size, b"... (%zu bytes, checksum %08x%08x)",
        whole, dv_crc(0, value.at, whole), dv_zlib_crc(value.at, whole),
    )
    return Span(room, room + size, room + LABEL_BYTES)


cdef double _least_of_top(Vector* entries, size_t top, bint net, size_t* ties) except -1 nogil:
    """Return the least of the `top` highest counts, and set how many of those have it."""
    cdef Counter counts = Counter(Vector(NULL, 0, 0), Vector(NULL, 0, 0), Vector(NULL, 0, 0))
    cdef Entry* entry = <Entry*>entries.data
    cdef uint64_t* keys
    cdef size_t at
    try:
        keys = <uint64_t*>grown(&counts.bare, entries.size, 8)
        for at in range(entries.size):
            keys[at] = key_of(entry[at].count - net * entry[at].debt)
        counts.bare.size = entries.size
        settle(&counts)
        at = counts.tally.size - 1
        while top > pairs_of(&counts.tally)[at].count:
            top -= <size_t>pairs_of(&counts.tally)[at].count
            at -= 1
        ties[0] = top
        return value_of(pairs_of(&counts.tally)[at].key, REAL)
    finally:
        clear(&counts)


cdef int _by_rank(const void* left, const void* right) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>left
    cdef const Ranked* b = <const Ranked*>right
    if a.count != b.count:
        return -1 if a.count > b.count else 1
    return memcmp(b.at, a.at, min(a.size, b.size)) or (a.size < b.size) - (a.size > b.size)


cdef size_t _keep_first(Ranked* ranked, size_t count, size_t limit) noexcept nogil:
    """Bring the first `limit` by rank to the front, in any order, as quickselect does."""
    cdef size_t low = 0, high = count, at, kept
    cdef uint64_t draw = 1
    while low < limit < high:
        draw = draw * 6364136223846793005ULL + 1442695040888963407ULL
        at, kept = low + (draw >> 33) % (high - low), low
        ranked[at], ranked[high - 1] = ranked[high - 1], ranked[at]
        for at in range(low, high):
            if _by_rank(&ranked[at], &ranked[high - 1]) <= 0:
                ranked[at], ranked[kept] = ranked[kept], ranked[at]
                kept += 1
        low, high = (kept, high) if kept <= limit else (low, kept - 1)
    return min(count, limit)


cdef int _traits(Span value) noexcept nogil:
    cdef size_t at, size = size_of(value)
    cdef const uint8_t* text = value.at
    cdef int traits = 0
    cdef uint8_t byte
    if not size:
        return 0
    for at in range(size):
        byte = text[at]
        traits |= 1 << (
            FOREIGN if byte > 127
            else DIGIT if 48 <= byte <= 57
            else UPPER if 65 <= byte <= 90
            else LOWER if 97 <= byte <= 122
            else SPACE if byte <= 32
            else MARK
        )
        # U+FFFD stands for bytes that did not decode. A Latin-1 letter for a byte that starts a
        # character, and then one for a byte that continues it, is UTF-8 that was read as Latin-1.
        if byte == 0xEF and text[at + 1] == 0xBF and text[at + 2] == 0xBD:
            traits |= 1 << GARBLED
        elif byte == 0xC3 and at + 2 < size and text[at + 2] in (0xC2, 0xE2):
            if text[at + 1] in (0x82, 0x83, 0x90, 0x91, 0xA2):
                traits |= 1 << GARBLED
        elif byte == 0:
            traits |= 1 << GARBLED
    return traits | (text[0] <= 32 or text[size - 1] <= 32) << PADDED
