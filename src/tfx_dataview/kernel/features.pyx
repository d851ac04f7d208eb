# cython: language_level=3, auto_pickle=False, cdivision=True, boundscheck=False, wraparound=False
"""Summarises all the columns of a batch in one call, which lets go of the GIL."""

from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from tfx_dataview.kernel.arrow cimport (
    ArrowArray, bit_at, gather_keys, gather_texts, offset_at, row_at, rows_inside, text_at,
    validity_of,
)
from tfx_dataview.kernel.hashing cimport mix
from tfx_dataview.kernel.memory cimport Borrowed
from tfx_dataview.kernel.numbers cimport Distribution, NumberSummary
from tfx_dataview.kernel.primitives cimport Span, size_of
from tfx_dataview.kernel.strings cimport StringSummary
from tfx_dataview.kernel.tallies cimport (
    REAL, SIGNED, UNSIGNED, Counter, Domain, Vector, add_tally, arrays_of, clear, grown,
    key_of, pairs_of, push, release, set_tally, settle, value_of,
)

import numpy as np

# The values that lie inside the lists of a column. CODED ones are indices into a dictionary.
cpdef enum Leaf:
    NULLS, STRUCTS, INT64, UINT64, FLOAT32, FLOAT64, TEXT, LARGE_TEXT, CODED_TEXT

cpdef enum:
    MAX_DEPTH = 63
    # Rows that have a value; values; zeros; and the sum of log2 of the other values' sizes.
    SLICE_FIGURES = 4

cdef enum:
    RUN = 2048  # Values are gathered this many at a time, so that they stay in the cache.
    MOST_WAITING_LENGTHS = 1 << 14


cdef class Lengths:
    """The lengths of the lists that are present at one level. N values allow about sqrt(2N)."""

    cdef Counter counter
    cdef readonly size_t present, total
    cdef public double weighted_present, weighted_total

    def __dealloc__(self):
        clear(&self.counter)

    cdef int note(self, size_t length, size_t times) except -1 nogil:
        if times == 1:
            (<uint64_t*>grown(&self.counter.bare, 1, 8))[0] = length
            self.counter.bare.size += 1
        elif times:
            push(&self.counter.weighted, length, times)
        self.present, self.total = self.present + times, self.total + length * times
        if self.counter.bare.size + self.counter.weighted.size > MOST_WAITING_LENGTHS:
            settle(&self.counter)
        return 0

    cdef int absorb(self, Lengths other) except -1 nogil:
        settle(&other.counter)
        add_tally(&self.counter.tally, &other.counter.tally)
        self.present, self.total = self.present + other.present, self.total + other.total
        self.weighted_present += other.weighted_present
        self.weighted_total += other.weighted_total
        return 0

    def add(self, size_t length, size_t times):
        self.note(length, times)

    def merge(self, Lengths other not None):
        self.absorb(other)

    def result(self):
        """Return the lengths as a distribution."""
        cdef Distribution found = Distribution.__new__(Distribution)
        settle(&self.counter)
        found.set(&self.counter.tally, UNSIGNED)
        if self.counter.tally.size and not pairs_of(&self.counter.tally).key:
            found.zeros = pairs_of(&self.counter.tally).count
        return found

    def state(self):
        """Return all that it holds, as plain values and arrays."""
        settle(&self.counter)
        lengths, counts = arrays_of(&self.counter.tally)
        return {
            "lengths": lengths,
            "counts": counts,
            "totals": [self.present, self.total],
            "weighted": [self.weighted_present, self.weighted_total],
        }

    @staticmethod
    def restored(state):
        """Undo `state`."""
        cdef Lengths lengths = Lengths()
        set_tally(&lengths.counter.tally, state["lengths"], state["counts"])
        lengths.present, lengths.total = state["totals"]
        lengths.weighted_present, lengths.weighted_total = state["weighted"]
        return lengths

    def __reduce__(self):
        return _restored, (self.state(),)


def _restored(state):
    return Lengths.restored(state)


cdef class Counts:
    """What is counted of one feature. A subclass makes the summaries once it knows the type."""

    cdef public list levels  # The Lengths of each level, from the outside in.
    cdef public Lengths innermost  # Of nested lists: how many values each outermost one holds.
    cdef public NumberSummary numbers, weighted_numbers
    cdef public StringSummary strings, weighted_strings
    cdef public object by_slice  # Of doubles: `SLICE_FIGURES` for each slice. It may be too short.
    cdef public uint64_t salt  # Tells its values from those of other features, in a row's hash.
    # How the columns that it is given are laid out.
    cdef public Leaf leaf
    cdef public int depth
    cdef public uint64_t large  # A bit for each level of lists that has offsets of 64 bits.

    def __cinit__(self):
        self.levels, self.innermost = [], Lengths()


# One column, with all that is needed of Python's objects.
cdef struct Task:
    ArrowArray array
    void* counts
    size_t first_level  # In the batch's `levels`.
    const int64_t* rows
    double* by_slice


cdef class Batch:
    """Takes the columns of one batch, and then counts them all.

    Args:
        weights: One double for each row.
        groups, slices: Each row is in one group, and a group in the slices of its row of `slices`,
            where -1 is none. Both are of 32 bits, and `num_slices` is above all slices.
        hashes: One for each row, to which a hash of each of its values is added.
    """

    cdef Vector tasks, levels
    cdef Vector owners[2]
    cdef Vector by_code
    cdef list kept
    cdef bint empty_is_missing, needs_rows
    cdef size_t num_rows, num_groups, num_slicers, num_slices
    cdef const double* weights
    cdef const int32_t* groups
    cdef const int32_t* slices
    cdef uint64_t* hashes
    cdef double* by_group
    cdef readonly size_t waiting  # About how many bytes the summaries have gained until `flush`.
    # A run of values.
    cdef Span texts[RUN]
    cdef uint64_t keys[RUN]
    cdef double run_weights[RUN]
    cdef int64_t run_rows[RUN]
    cdef double sizes[RUN]
    cdef int64_t last_row

    def __init__(
        self, size_t num_rows, bint empty_is_missing, weights=None, groups=None, slices=None,
        size_t num_slices=0, hashes=None,
    ):
        self.kept, self.num_rows, self.empty_is_missing = [], num_rows, empty_is_missing
        self.weights = <const double*>self._borrow(weights, 8 * num_rows)
        self.hashes = <uint64_t*>self._borrow(hashes, 8 * num_rows, True)
        self.groups = <const int32_t*>self._borrow(groups, 4 * num_rows)
        if groups is not None:
            self.num_groups, self.num_slicers = slices.shape
            self.slices = <const int32_t*>self._borrow(slices, 4 * slices.size)
            self.num_slices = num_slices
            self.by_group = <double*>calloc(self.num_groups * SLICE_FIGURES + 1, 8)
            if self.by_group == NULL:
                raise MemoryError
        self.needs_rows = self.weights != NULL or self.hashes != NULL or self.groups != NULL

    def __dealloc__(self):
        cdef size_t at
        cdef ArrowArray* array
        for at in range(self.tasks.size):
            array = &(<Task*>self.tasks.data)[at].array
            array.release(array)
        release(&self.tasks)
        release(&self.levels)
        release(&self.owners[0])
        release(&self.owners[1])
        release(&self.by_code)
        free(self.by_group)

    cdef const uint8_t* _borrow(self, array, size_t size, bint writable=False) except? NULL:
        if array is None:
            return NULL
        cdef Borrowed borrowed = Borrowed(array, writable)
        if size_of(borrowed.span) < size:
            raise ValueError("An array is shorter than the batch.")
        self.kept.append(borrowed)
        return borrowed.span.at

    def add(self, Counts counts not None, array, rows):
        """Take a column in the layout that `counts` says. `rows` has the row of each entry."""
        cdef Task* task = <Task*>grown(&self.tasks, 1, sizeof(Task))
        cdef Lengths level
        if len(counts.levels) < counts.depth + (counts.leaf == NULLS or not counts.depth):
            raise ValueError("A summary lacks a level of its column.")
        if rows is None and len(array) > self.num_rows:
            raise ValueError("A column is longer than the batch.")
        task.counts, task.first_level, task.by_slice = <void*>counts, self.levels.size, NULL
        task.rows = <const int64_t*>self._borrow(rows if self.needs_rows else None, 8 * len(array))
        for level in counts.levels:
            (<void**>grown(&self.levels, 1, sizeof(void*)))[0] = <void*>level
            self.levels.size += 1
        if self.groups != NULL and counts.leaf not in (NULLS, STRUCTS):
            if counts.by_slice is None or len(counts.by_slice) < self.num_slices:
                counts.by_slice = padded(counts.by_slice, self.num_slices)
            task.by_slice = <double*>self._borrow(counts.by_slice, 8 * self.num_slices, True)
        self.kept.append(counts)
        array._export_to_c(<uintptr_t>&task.array)
        self.tasks.size += 1

    def count(self):
        """Add the columns to their summaries."""
        cdef size_t at
        cdef Task* task
        with nogil:
            for at in range(self.tasks.size):
                task = <Task*>self.tasks.data + at
                self._column(task, <Counts>task.counts, <void**>self.levels.data + task.first_level)

    cdef int _column(self, Task* task, Counts counts, void** levels) except -1 nogil:
        cdef ArrowArray* array = &task.array
        cdef size_t start = 0, stop = array.length
        cdef const int64_t* rows = task.rows  # Of the entries from `start` on. NULL counts from 0.
        cdef int depth
        cdef bint large
        for depth in range(counts.depth):
            large = counts.large >> depth & 1
            self._lists(array, large, start, stop, rows, <Lengths>levels[depth])
            if self.needs_rows:
                rows = rows_inside(array, large, start, stop, rows, &self.owners[depth & 1])
            if start < stop:
                start, stop = offset_at(array, large, start), offset_at(array, large, stop)
            else:
                start = stop = 0
            array = array.children[0]
        if counts.depth + (counts.leaf == NULLS) > 1:
            self._innermost(&task.array, counts)
        if counts.leaf == NULLS:  # Lists of an unknown type, all of them missing.
            return 0
        if not counts.depth:
            self._bare(array, rows, <Lengths>levels[0])
        if counts.leaf == STRUCTS or start == stop:
            return 0
        cdef bint by_code = counts.leaf == CODED_TEXT
        by_code = by_code and <size_t>array.dictionary.length <= 4 * (stop - start)
        if by_code:
            self._codes(array, start, stop, counts.strings)
        if self.needs_rows or not by_code:
            self._values(array, start, stop, rows, counts, by_code)
        if task.by_slice != NULL:
            self._spread(task)
        return 0

    cdef int _lists(
        self, ArrowArray* array, bint large, size_t start, size_t stop, const int64_t* rows,
        Lengths level,
    ) except -1 nogil:
        cdef const uint8_t* validity = validity_of(array)
        cdef size_t at, length, last = 1, times = 0, ones = 0
        cdef double weight
        for at in range(start, stop):
            length = offset_at(array, large, at + 1) - offset_at(array, large, at)
            if validity != NULL and not bit_at(validity, array.offset + at):
                if length:
                    raise ValueError("A null list covers values.")
                continue
            if not length and self.empty_is_missing:
                continue
            if self.weights != NULL:
                weight = self.weights[row_at(rows, at - start)]
                level.weighted_present += weight
                level.weighted_total += weight * length
            if length == 1:
                ones += 1
            elif length == last:
                times += 1
            else:
                level.note(last, times)
                last, times = length, 1
        level.note(last, times)
        return level.note(1, ones)

    cdef int _bare(self, ArrowArray* array, const int64_t* rows, Lengths level) except -1 nogil:
        """A bare value counts as a list of one."""
        cdef const uint8_t* validity = validity_of(array)
        cdef size_t at, present = array.length - array.null_count
        if self.weights != NULL or array.null_count < 0:
            present = 0
            for at in range(<size_t>array.length):
                if validity == NULL or bit_at(validity, array.offset + at):
                    present += 1
                    if self.weights != NULL:
                        level.weighted_present += self.weights[row_at(rows, at)]
                        level.weighted_total += self.weights[row_at(rows, at)]
        return level.note(1, present)

    cdef int _innermost(self, ArrowArray* outer, Counts counts) except -1 nogil:
        cdef const uint8_t* validity = validity_of(outer)
        cdef ArrowArray* array
        cdef size_t at, start, stop
        cdef int depth
        for at in range(<size_t>outer.length):
            if validity != NULL and not bit_at(validity, outer.offset + at):
                continue
            array, start, stop = outer, at, at + 1
            for depth in range(counts.depth):
                if start == stop:
                    break
                start = offset_at(array, counts.large >> depth & 1, start)
                stop = offset_at(array, counts.large >> depth & 1, stop)
                array = array.children[0]
                if start == stop and not depth and self.empty_is_missing:
                    stop = -1
                    break
            if stop != <size_t>-1:
                counts.innermost.note(0 if counts.leaf == NULLS else stop - start, 1)
        return 0

    cdef int _codes(
        self, ArrowArray* array, size_t start, size_t stop, StringSummary strings
    ) except -1 nogil:
        """Count the indices, and then each value once. Leave the values' hashes in `by_code`."""
        cdef const uint8_t* validity = validity_of(array)
        cdef const int32_t* codes = <const int32_t*>array.buffers[1] + array.offset
        cdef size_t at, size = array.dictionary.length, found = 0
        cdef uint64_t* times = <uint64_t*>grown(&self.by_code, size, 8)
        memset(times, 0, 8 * size)
        for at in range(start, stop):
            if validity == NULL or bit_at(validity, array.offset + at):
                times[codes[at]] += 1
        for at in range(size):
            if times[at]:
                self.texts[found] = text_at(array.dictionary, False, at)
                self.run_weights[found], self.run_rows[found] = times[at], at
                found += 1
            if found == RUN or at + 1 == size:
                strings.take(self.texts, self.run_weights, found, self.keys)
                while found:
                    found -= 1
                    times[self.run_rows[found]] = self.keys[found]
        return 0

    cdef int _values(
        self, ArrowArray* array, size_t start, size_t stop, const int64_t* rows, Counts counts,
        bint by_code,
    ) except -1 nogil:
        cdef const uint8_t* validity = validity_of(array)
        cdef bint is_text = counts.leaf >= TEXT
        cdef bint is_coded = counts.leaf == CODED_TEXT, is_large = counts.leaf == LARGE_TEXT
        cdef Domain domain = REAL
        if counts.leaf < FLOAT32:
            domain = SIGNED if counts.leaf == INT64 else UNSIGNED
        cdef uint64_t* keys = self.keys
        cdef size_t first = start, end, at, found
        self.last_row = -1
        if not is_text:
            counts.numbers.become(domain)
            if self.weights != NULL:
                counts.weighted_numbers.become(counts.numbers.domain)
            self.waiting += (stop - start) * (8 if self.weights == NULL else 24)
        while first < stop:
            end = min(first + RUN, stop)
            if is_text:
                found = gather_texts(array, is_coded, is_large, first, end, self.texts, keys)
                if not by_code:
                    counts.strings.take(self.texts, NULL, found, keys)
                for at in range(found if by_code and self.hashes != NULL else 0):
                    keys[at] = (<uint64_t*>self.by_code.data)[keys[at]]
            else:
                keys = counts.numbers.room(end - first)
                found = gather_keys(array, domain, counts.leaf == FLOAT32, first, end, keys)
                for at in range(found if counts.numbers.domain != domain else 0):
                    keys[at] = key_of(value_of(keys[at], domain))
            if self.needs_rows:
                found = 0
                for at in range(first, end):
                    self.run_rows[found] = row_at(rows, at - start)
                    found += validity == NULL or bit_at(validity, array.offset + at)
                self._by_row(counts, keys, found, is_text)
            if not is_text:
                counts.numbers.commit(found, NULL)
            first = end
        return 0

    cdef int _by_row(
        self, Counts counts, const uint64_t* keys, size_t found, bint is_text
    ) except -1 nogil:
        """Do with a run of values what depends on their rows."""
        cdef size_t at
        cdef uint64_t salt = counts.salt
        cdef uint64_t* hashes = self.hashes
        cdef const int64_t* rows = self.run_rows
        for at in range(found if hashes != NULL else 0):
            hashes[rows[at]] += mix(keys[at] ^ salt)
        if self.groups != NULL:
            if is_text:
                for at in range(found):
                    self.sizes[at] = <int64_t>size_of(self.texts[at])
            else:
                _sizes_of_keys(keys, found, counts.numbers.domain, self.sizes)
            self.last_row = _add_to_groups(
                self.sizes, rows, found, self.groups, self.by_group, self.last_row
            )
        if self.weights == NULL:
            return 0
        for at in range(found):
            self.run_weights[at] = self.weights[rows[at]]
        if is_text:
            return counts.weighted_strings.take(self.texts, self.run_weights, found, self.keys)
        memcpy(counts.weighted_numbers.room(found), keys, 8 * found)
        return counts.weighted_numbers.commit(found, self.run_weights)

    cdef void _spread(self, Task* task) noexcept nogil:
        """Move the figures of each group to its slices."""
        cdef bint by_entry = task.rows != NULL and <size_t>task.array.length < self.num_groups
        cdef size_t at, group, slicer
        cdef int32_t own
        cdef int figure
        cdef double* figures
        for at in range(<size_t>task.array.length if by_entry else self.num_groups):
            group = self.groups[task.rows[at]] if by_entry else at
            figures = self.by_group + SLICE_FIGURES * group
            for slicer in range(self.num_slicers if figures[1] else 0):
                own = self.slices[group * self.num_slicers + slicer]
                for figure in range(SLICE_FIGURES if own >= 0 else 0):
                    task.by_slice[SLICE_FIGURES * own + figure] += figures[figure]
            memset(figures, 0, 8 * SLICE_FIGURES)


def padded(figures, size_t num_slices):
    """Return the figures of some slices, or None, with zeros for the later ones."""
    result = np.zeros((num_slices, SLICE_FIGURES))
    if figures is not None:
        result[:len(figures)] = figures
    return result


# How many of the values that wait to count. LAST also brings each summary to its stored size.
cpdef enum Extent:
    SOME, ALL, LAST


def flush(list features, Extent extent):
    """Count values that wait."""
    cdef bint finishes = extent == LAST
    cdef Counts counts
    cdef _Pointers numbers = _Pointers(), strings = _Pointers()
    cdef size_t at
    for counts in features:
        numbers.add(counts.numbers)
        numbers.add(counts.weighted_numbers)
        strings.add(counts.strings if finishes else None)
        strings.add(counts.weighted_strings if finishes else None)
    with nogil:
        for at in range(numbers.vector.size):
            if finishes:
                (<NumberSummary>numbers.at(at)).finish()
            else:
                (<NumberSummary>numbers.at(at)).flush(extent == ALL)
        for at in range(strings.vector.size):
            (<StringSummary>strings.at(at)).finish()


def merge(list pairs):
    """Add the second `Counts` of each pair to the first, which has summaries of the same kinds."""
    cdef Counts mine, theirs
    cdef _Pointers numbers = _Pointers(), strings = _Pointers()
    cdef size_t at
    for mine, theirs in pairs:
        for level, other in zip(mine.levels, theirs.levels):
            (<Lengths?>level).absorb(other)
        mine.innermost.absorb(theirs.innermost)
        _pair_numbers(numbers, mine.numbers, theirs.numbers)
        _pair_numbers(numbers, mine.weighted_numbers, theirs.weighted_numbers)
        strings.add_pair(mine.strings, theirs.strings)
        strings.add_pair(mine.weighted_strings, theirs.weighted_strings)
    with nogil:
        for at in range(0, numbers.vector.size, 2):
            (<NumberSummary>numbers.at(at)).absorb(<NumberSummary>numbers.at(at + 1))
        for at in range(0, strings.vector.size, 2):
            (<StringSummary>strings.at(at)).absorb(<StringSummary>strings.at(at + 1))


cdef _pair_numbers(_Pointers pointers, NumberSummary mine, NumberSummary theirs):
    cdef NumberSummary copy
    if mine is not None and theirs is not None and mine.domain != theirs.domain:
        copy = NumberSummary.restored(theirs.state(), theirs.max_distinct)
        if len(copy.result()):
            mine.become(copy.domain)
        copy.become(mine.domain)
        theirs = copy
    pointers.add_pair(mine, theirs)


cdef class _Pointers:
    """Objects, to be reached without the GIL."""

    cdef Vector vector
    cdef list kept

    def __cinit__(self):
        self.kept = []

    def __dealloc__(self):
        release(&self.vector)

    cdef add(self, thing):
        if thing is not None:
            (<void**>grown(&self.vector, 1, sizeof(void*)))[0] = <void*>thing
            self.vector.size += 1
            self.kept.append(thing)

    cdef add_pair(self, first, second):
        if first is not None and second is not None:
            self.add(first)
            self.add(second)

    cdef inline void* at(self, size_t place) noexcept nogil:
        return (<void**>self.vector.data)[place]


# The figures of slices


cdef void _sizes_of_keys(
    const uint64_t* keys, size_t count, Domain domain, double* out
) noexcept nogil:
    cdef size_t at
    for at in range(count):
        out[at] = fabs(value_of(keys[at], domain))


cdef int64_t _add_to_groups(
    const double* sizes, const int64_t* rows, size_t count, const int32_t* groups, double* by_group,
    int64_t last_row,
) noexcept nogil:
    """Add finite sizes to the figures of their rows' groups. Return the last row that had one."""
    cdef size_t at
    cdef double* figures
    cdef double is_zero
    for at in range(count):
        if isfinite(sizes[at]):
            figures, is_zero = by_group + SLICE_FIGURES * groups[rows[at]], sizes[at] == 0
            figures[0] += rows[at] != last_row
            figures[1] += 1
            figures[2] += is_zero
            figures[3] += _log2(sizes[at] + is_zero)
            last_row = rows[at]
    return last_row


cdef inline double _log2(double size) noexcept nogil:
    """To within 0.01, from the exponent and a parabola through the mantissa."""
    cdef uint64_t bits
    memcpy(&bits, &size, 8)
    cdef double part = <int64_t>(bits & 0xFFFFFFFFFFFFFULL) * 2.0**-52
    return <int64_t>(bits >> 52) - 1023 + part + 0.346 * part * (1 - part)
