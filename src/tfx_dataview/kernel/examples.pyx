# cython: language_level=3, auto_pickle=False
"""Examples, SequenceExamples and ranking lists to Arrow's buffers, in one pass.

It takes what protobuf's writers produce. At anything else, legal or not, it stops and says where,
so it never has to judge a record.
"""

from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from tfx_dataview.kernel.memory cimport Borrowed, hand_over
from tfx_dataview.kernel.primitives cimport (
    Block, Span, compare, first_word, hash_of, prefetch, rarely, read_delimited, read_fixed,
    read_number, read_record, read_span, read_varint, room, size_of, write_fixed, write_span,
    written,
)

cpdef enum:  # Bits, so that a feature can gather all the kinds that it was given.
    BYTES = 1
    FLOATS = 2
    INTS = 4

cdef enum:
    FIELD_1 = 0x0A  # The tags of fields that have a length.
    FIELD_2 = 0x12
    FIELD_3 = 0x1A
    BARE_INT = 0x08  # The tags of values that are not packed.
    BARE_FLOAT = 0x0D
    CACHED_FEATURES = 1000  # With more, most values would wait for memory.
    AHEAD = 32


class UnusualEncoding(Exception):
    pass


class TooManyGaps(Exception):
    pass


class TooManyFeatures(Exception):
    pass


# A list, or a null, in each slot. The blocks stay empty while every slot has a list of one.
cdef struct Lists:
    Block offsets
    Block validity
    size_t slots
    size_t present
    size_t total


cdef struct Feature:
    Span name
    uint64_t head  # The name's first word.
    bint is_nested
    bint is_wanted
    int kinds
    size_t next_slot  # After the last slot that named the feature, with a kind or without.
    Lists steps  # Of a feature list.
    Lists lists
    Block skips  # If it is scattered: for each of its slots, how many were left out before it.
    Block values  # Numbers, or the offsets of strings.
    Block text
    size_t text_size


cdef struct Batch:
    Block features
    size_t count
    Block index  # A hash table of names, which holds the number of each feature, plus 1.
    size_t places
    bint wants_others[2]
    bint is_ranking
    bint scatters
    Lists items
    int64_t gaps_left
    int64_t names_left[2]  # How many more to remember: of the unwanted names, and of the wanted.
    Feature passing  # Stands for each unwanted name after those.
    int64_t budget
    bint is_out_of_memory


def decode(
    data, offsets, bint is_ranking, wanted, wants_others, int64_t max_gaps, bint scatters=False,
    int64_t max_features=INT64_MAX,
):
    cdef Borrowed records = Borrowed(data), bounds = Borrowed(offsets), name
    cdef _Decoding decoding = _Decoding()
    cdef Batch* batch = &decoding.batch
    cdef Span record, rest = bounds.span
    cdef size_t row = 0, rows = len(offsets) - 1
    batch.gaps_left, batch.budget = max_gaps, INT64_MAX
    batch.is_ranking, batch.scatters = is_ranking, scatters
    batch.wants_others = [True, True]
    batch.names_left = [INT64_MAX, INT64_MAX]
    names = [(Borrowed(text), is_nested) for text, is_nested in wanted]
    for name, is_nested in names:
        _find(batch, name.span, is_nested)
    batch.wants_others = wants_others
    batch.names_left = [max_features, max_features]
    with nogil:
        while row < rows and read_record(records.span, &rest, &record):
            if not (_ranking(batch, record, row) if is_ranking else _sequence(batch, record, row)):
                break
            row += 1
    decoding.check()
    if row < rows:
        raise UnusualEncoding(row)
    return decoding.result(rows, is_ranking)


cdef class _Decoding:
    """Owns the memory of a batch."""

    cdef Batch batch

    def __dealloc__(self):
        cdef Feature* feature
        cdef size_t number
        for number in range(self.batch.count):
            feature = _feature(&self.batch, number)
            _free(&feature.steps)
            _free(&feature.lists)
            free(feature.skips.data)
            free(feature.values.data)
            free(feature.text.data)
        _free(&self.batch.items)
        free(self.batch.features.data)
        free(self.batch.index.data)

    cdef check(self):
        if self.batch.gaps_left < 0:
            raise TooManyGaps
        if self.batch.names_left[True] < 0:
            raise TooManyFeatures
        if self.batch.is_out_of_memory:
            raise MemoryError

    cdef result(self, size_t rows, bint is_ranking):
        cdef Feature* feature
        cdef size_t number, slots
        found = []
        for number in range(self.batch.count):
            feature = _feature(&self.batch, number)
            if not feature.next_slot:
                continue
            name = (<const char*>feature.name.at)[:size_of(feature.name)]
            steps = lists = values = skips = None
            has_steps = feature.is_nested and not is_ranking
            slots = self.batch.items.total if feature.is_nested and is_ranking else rows
            if self.batch.scatters:
                slots = feature.steps.slots if has_steps else feature.lists.slots
            if feature.skips.size:
                skips = hand_over(&feature.skips, 4 * slots)
            if feature.is_wanted and has_steps:
                steps, slots = self.lists(&feature.steps, slots), feature.steps.total
            if feature.is_wanted and feature.kinds in (BYTES, FLOATS, INTS):
                lists, values = self.lists(&feature.lists, slots), self.values(feature)
            flags = feature.is_nested, feature.is_wanted
            found.append((name, *flags, skips, feature.kinds, slots, steps, lists, values))
        return found, self.lists(&self.batch.items, rows) if is_ranking else None

    cdef lists(self, Lists* lists, size_t slots):
        if lists.slots == slots and not lists.offsets.size:
            return slots, 0, None, None
        _reach(&self.batch, lists, slots)
        self.check()
        validity = hand_over(&lists.validity, (slots + 7) >> 3) if lists.present < slots else None
        return slots, slots - lists.present, validity, hand_over(&lists.offsets, 8 * (slots + 1))

    cdef values(self, Feature* feature):
        cdef size_t count = feature.lists.total
        if feature.kinds != BYTES:
            return count, [hand_over(&feature.values, count * (4 if feature.kinds == FLOATS else 8))]
        if not room(&feature.values, 0, 8, &self.batch.budget):
            raise MemoryError
        offsets = hand_over(&feature.values, 8 * (count + 1))
        return count, [offsets, hand_over(&feature.text, feature.text_size)]


cdef void _free(Lists* lists) noexcept nogil:
    free(lists.offsets.data)
    free(lists.validity.data)


cdef inline bint _stored(Batch* batch, bint succeeded) noexcept nogil:
    if rarely(not succeeded):
        batch.is_out_of_memory = True
    return succeeded


# Records


cdef inline bint _field(Span* message, uint64_t tag, Span* payload) noexcept nogil:
    cdef uint64_t found = 0
    return read_fixed(message, 1, &found) and found == tag and read_delimited(message, payload)


cdef bint _sequence(Batch* batch, Span record, size_t row) noexcept nogil:
    """Read a SequenceExample, which an Example is too."""
    cdef Span part
    cdef uint64_t tag = 0
    while read_fixed(&record, 1, &tag):
        if not read_delimited(&record, &part):
            return False
        if tag == FIELD_1:
            if not _features(batch, part, False, row):
                return False
        elif tag != FIELD_2 or not _feature_lists(batch, part, row):
            return False
    return True


cdef bint _ranking(Batch* batch, Span record, size_t row) noexcept nogil:
    cdef Span example, part
    cdef uint64_t tag = 0
    cdef size_t item = batch.items.total
    cdef bint is_item
    while read_fixed(&record, 1, &tag):
        if tag not in (FIELD_1, FIELD_2) or not read_delimited(&record, &example):
            return False
        is_item = tag == FIELD_1
        while size_of(example):
            if not _field(&example, FIELD_1, &part):
                return False
            if not _features(batch, part, is_item, item if is_item else row):
                return False
        item += is_item
    return _add_list(batch, &batch.items, row, item - batch.items.total)


cdef bint _features(Batch* batch, Span entries, bint is_nested, size_t slot) noexcept nogil:
    cdef Span value
    cdef Feature* feature
    cdef size_t ahead = 0
    while size_of(entries):
        if rarely(batch.count > CACHED_FEATURES):
            ahead = (ahead or _look_ahead(batch, entries)) - 1
        feature = _entry(batch, &entries, is_nested, slot, &value)
        if feature == NULL or not _values(batch, feature, value, slot):
            return False
    return True


cdef bint _feature_lists(Batch* batch, Span entries, size_t row) noexcept nogil:
    cdef Span steps, value
    cdef Feature* feature
    cdef size_t slot
    while size_of(entries):
        feature = _entry(batch, &entries, True, row, &steps)
        if feature == NULL:
            return False
        slot = feature.steps.total
        while size_of(steps):
            if not (_field(&steps, FIELD_1, &value) and _values(batch, feature, value, slot)):
                return False
            slot += 1
        slot -= feature.steps.total
        if feature.is_wanted and not _add_outermost(batch, feature, &feature.steps, row, slot):
            return False
    return True


cdef inline Feature* _entry(
    Batch* batch, Span* entries, bint is_nested, size_t slot, Span* value
) noexcept nogil:
    """Read an entry of a map, and return the feature that it names."""
    cdef Span entry, name
    if not (_field(entries, FIELD_1, &entry) and _field(&entry, FIELD_1, &name)):
        return NULL
    value[0] = entry
    if size_of(entry) and (not _field(&entry, FIELD_2, value) or size_of(entry)):
        return NULL
    cdef Feature* feature = _find(batch, name, is_nested)
    if feature == NULL or feature.next_slot > slot:  # Of two with one name, the first is void.
        return NULL
    feature.next_slot = slot + 1
    return feature


cdef inline bint _values(Batch* batch, Feature* feature, Span message, size_t slot) noexcept nogil:
    """Read a tf.train.Feature. That of an unwanted name is checked, and not kept."""
    cdef Span values, run
    cdef uint64_t tag = 0, number = 0
    cdef size_t count = feature.lists.total
    cdef int kind
    if not read_fixed(&message, 1, &tag):
        return True
    if tag not in (FIELD_1, FIELD_2, FIELD_3):
        return False
    if not read_delimited(&message, &values) or size_of(message):
        return False
    kind = 1 << (tag >> 3) - 1
    feature.kinds |= kind
    while read_fixed(&values, 1, &tag):
        run = values
        if tag == FIELD_1:
            if not read_delimited(&values, &run):
                return False
        elif tag == BARE_INT and kind == INTS and read_varint(&values, &number):
            run.end = values.at
        elif not (tag == BARE_FLOAT and kind == FLOATS and read_span(&values, 4, &run)):
            return False
        if not _add_run(batch, feature, kind, run, &count):
            return False
    if not feature.is_wanted:
        return True
    count -= feature.lists.total
    if feature.is_nested and not batch.is_ranking:
        return _add_list(batch, &feature.lists, slot, count)
    return _add_outermost(batch, feature, &feature.lists, slot, count)


# Columns


cdef inline bint _add_run(
    Batch* batch, Feature* feature, int kind, Span run, size_t* count
) noexcept nogil:
    """Add values that lie side by side: one string, or numbers."""
    cdef uint64_t number = 0
    cdef int64_t* budget = &batch.budget
    if kind == INTS:
        while size_of(run):
            if not read_number(&run, &number):
                return False
            if feature.is_wanted:
                if not _stored(batch, write_fixed(&feature.values, count[0], 8, number, budget)):
                    return False
                count[0] += 1
        return True
    if kind == FLOATS and size_of(run) & 3:
        return False
    if not feature.is_wanted:
        return True
    if kind == FLOATS:
        count[0] += size_of(run) >> 2
        return _stored(batch, write_span(&feature.values, 4 * count[0] - size_of(run), run, budget))
    count[0] += 1
    feature.text_size += size_of(run)
    return _stored(
        batch,
        write_span(&feature.text, feature.text_size - size_of(run), run, budget)
        and write_fixed(&feature.values, count[0], 8, feature.text_size, budget),
    )


cdef inline bint _add_outermost(
    Batch* batch, Feature* feature, Lists* lists, size_t slot, size_t length
) noexcept nogil:
    """Add the list of a record, or of an item. A scattered feature keeps no gap before it."""
    if batch.scatters and slot != lists.slots:
        if not _stored(
            batch, write_fixed(&feature.skips, lists.slots, 4, slot - lists.slots, &batch.budget)
        ):
            return False
        slot = lists.slots
    return _add_list(batch, lists, slot, length)


cdef inline bint _add_list(Batch* batch, Lists* lists, size_t slot, size_t length) noexcept nogil:
    cdef uint8_t* bits
    if lists.offsets.size or slot != lists.slots or length != 1:
        if (slot != lists.slots or not lists.offsets.size) and not _reach(batch, lists, slot):
            return False
        bits = room(&lists.validity, slot >> 3, 1, &batch.budget)
        if not _stored(
            batch,
            bits != NULL
            and write_fixed(&lists.offsets, slot + 1, 8, lists.total + length, &batch.budget),
        ):
            return False
        bits[0] |= 1 << (slot & 7)
    lists.slots = slot + 1
    lists.present += 1
    lists.total += length
    return True


cdef bint _reach(Batch* batch, Lists* lists, size_t slots) noexcept nogil:
    """Write out the offsets, with nulls up to `slots`."""
    cdef size_t slot, known = lists.slots if lists.offsets.size else 0
    batch.gaps_left -= slots - lists.slots
    if batch.gaps_left < 0:
        return False
    cdef uint8_t* bits = room(&lists.validity, 0, (slots >> 3) + 1, &batch.budget)
    cdef uint64_t* offsets = <uint64_t*>room(&lists.offsets, 0, 8 * (slots + 1), &batch.budget)
    if not _stored(batch, bits != NULL and offsets != NULL):
        return False
    for slot in range(known, lists.slots):
        bits[slot >> 3] |= 1 << (slot & 7)
        offsets[slot + 1] = slot + 1
    for slot in range(lists.slots, slots):
        offsets[slot + 1] = lists.total
    lists.slots = slots
    return True


# Names


cdef inline Feature* _feature(Batch* batch, size_t number) noexcept nogil:
    return <Feature*>batch.features.data + number


cdef inline Feature* _find(Batch* batch, Span name, bint is_nested) noexcept nogil:
    """Return the feature of this name, and add it if it is new."""
    cdef uint64_t head = first_word(name), place = hash_of(name), number
    cdef Feature* feature
    while True:
        number = written(&batch.index, place & (batch.places - 1), 4) if batch.places else 0
        if rarely(number == 0):
            return _add_feature(batch, name, is_nested)
        feature = _feature(batch, number - 1)
        if feature.head == head and feature.is_nested == is_nested:
            if size_of(feature.name) == size_of(name):
                if size_of(name) <= 8 or compare(feature.name, name) == 0:
                    return feature
        place += 1


cdef size_t _look_ahead(Batch* batch, Span entries) noexcept nogil:
    """Have the processor fetch what the next entries will need, and return how many those are."""
    cdef uint64_t numbers[AHEAD]
    cdef size_t count = 0, at, line, width
    cdef Span entry, name
    cdef Feature* feature
    while count < AHEAD and _field(&entries, FIELD_1, &entry) and _field(&entry, FIELD_1, &name):
        numbers[count] = hash_of(name) & (batch.places - 1)
        prefetch(batch.index.data + 4 * numbers[count])
        count += 1
    for at in range(count):
        numbers[at] = max(written(&batch.index, numbers[at], 4), <uint64_t>1) - 1
        for line in range(sizeof(Feature) // 64 + 1):
            prefetch(<char*>_feature(batch, numbers[at]) + 64 * line)
    for at in range(count):
        feature = _feature(batch, numbers[at])
        width = 4 if feature.kinds == FLOATS else 8
        prefetch(<void*>(<size_t>feature.values.data + width * feature.lists.total))
        prefetch(<void*>(<size_t>feature.skips.data + 4 * feature.lists.slots))
    return max(count, <size_t>1)


cdef Feature* _add_feature(Batch* batch, Span name, bint is_nested) noexcept nogil:
    cdef size_t number, place, first = batch.count
    cdef bint is_wanted = batch.wants_others[is_nested]
    batch.names_left[is_wanted] -= 1
    if batch.names_left[is_wanted] < 0:
        memset(&batch.passing, 0, sizeof(Feature))
        return NULL if is_wanted else &batch.passing
    cdef Feature* feature = <Feature*>room(
        &batch.features, batch.count * sizeof(Feature), sizeof(Feature), &batch.budget
    )
    if not _stored(batch, feature != NULL):
        return NULL
    feature.name, feature.head, feature.is_nested = name, first_word(name), is_nested
    feature.is_wanted = is_wanted
    batch.count += 1
    if 8 * batch.count > batch.places:
        free(batch.index.data)
        batch.index, batch.places, first = Block(NULL, 0, 0), max(<size_t>512, 4 * batch.places), 0
    for number in range(first, batch.count):
        place = hash_of(_feature(batch, number).name) & (batch.places - 1)
        while written(&batch.index, place, 4):
            place = (place + 1) & (batch.places - 1)
        if not _stored(batch, write_fixed(&batch.index, place, 4, number + 1, &batch.budget)):
            return NULL
    return feature
