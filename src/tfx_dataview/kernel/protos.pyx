# cython: language_level=3, auto_pickle=False, cdivision=True
"""Protos to Arrow's buffers, in one pass over a table of the wanted fields.

The table is a tree, with a field for each path. A slot is a record, or an element of a repeated
field. A singular field writes to the slot of the message around it, so a message that occurs
twice merges by itself. Slots only rise, so what must be undone is always at a column's end.
A field that no record has is never touched, and takes no memory.
"""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from tfx_dataview.kernel.memory cimport Borrowed, hand_over
from tfx_dataview.kernel.primitives cimport (
    WIRE_DELIMITED, WIRE_END_GROUP, WIRE_FIXED32, WIRE_FIXED64, WIRE_GROUP, WIRE_VARINT,
    Block, Span, compare, first_word, hash_of, is_utf8, rarely, read_delimited, read_fixed,
    read_number, read_record, read_span, read_varint, room, size_of, write_fixed, write_span, written,
)

from array import array

cpdef enum Kind:
    VARINT32, VARINT64, ZIGZAG32, ZIGZAG64, BOOL, FIXED32, FIXED64, BYTES, TEXT, MESSAGE, GROUP

cpdef enum Fault:
    MALFORMED, NOT_UTF8, TOO_DEEP, TOO_LARGE, OTHER_TYPE, OTHER_KEY_TYPE, OTHER_CONTENTS

cpdef enum:
    MAX_DEPTH = 100  # Protobuf's own limit.

cdef int[11] _WIRE_TYPES = [
    WIRE_VARINT, WIRE_VARINT, WIRE_VARINT, WIRE_VARINT, WIRE_VARINT, WIRE_FIXED32, WIRE_FIXED64,
    WIRE_DELIMITED, WIRE_DELIMITED, WIRE_DELIMITED, WIRE_GROUP,
]
# Of a value in its column. A string has its length there.
cdef size_t[11] _WIDTHS = [4, 8, 4, 8, 1, 4, 8, 4, 4, 0, 0]


class Refusal(Exception):
    pass


cdef struct Field:
    uint32_t number
    uint32_t tag
    Kind kind
    bint is_plain  # Singular, in no oneof, and neither a closed enum nor a map's key.
    bint is_repeated
    bint has_presence
    bint is_lenient  # A value of another wire type is passed over, as protobuf does.
    size_t index
    Field* children  # By rising number. The keys of a map come before the whole map.
    size_t child_count
    Field** by_number  # The first child of each low number.
    size_t low_numbers
    Field* oneof  # The sibling that holds the number of the member that is set.
    Span listed  # The numbers of a closed enum, as rising int32s. In a map, of its values.
    int key_kind  # Of a map; otherwise -1.
    Span key  # The one key that this field stands for.
    size_t keys_ahead  # How many such fields of one map start here.


cdef struct Column:
    Block marks  # For each slot: a byte for presence, or else the length of a list, from 1 on.
    Block values
    Block text
    Block entries  # Of a map: for each entry its key, and then the key's hash and its start.
    size_t count  # The elements of a repeated field.
    size_t text_size


cdef struct Run:
    Column* columns
    Span data
    const uint8_t* after_group  # Where the last group ended.
    Block stale  # A bit for each byte of the data at which an overridden entry of a map starts.
    int64_t budget
    Fault fault
    size_t culprit
    int wire_type  # What the culprit was written as.
    size_t row
    bint notes_unknown
    Block unknown  # For each unknown field: its message's index and its number, and then its row.
    size_t unknown_count
    uint64_t[64][2] noted  # Some of the latest, which need not be noted again for their record.


cdef Field _NO_FIELDS


cdef class Table:
    cdef Field* fields
    cdef size_t count
    cdef list borrowed

    def __cinit__(self, rows, lenient=()):
        cdef Field* field
        cdef size_t index, first, count, oneof, parent_end = 1
        self.borrowed = []
        self.fields = <Field*>calloc(len(rows), sizeof(Field))
        if self.fields == NULL:
            raise MemoryError
        self.count = len(rows)
        for index, row in enumerate(rows):
            field = &self.fields[index]
            field.number, kind, field.is_repeated, field.has_presence, count, oneof = row[:6]
            listed, key_kind, key = row[6:]
            first, parent_end = parent_end, parent_end + count
            if parent_end > self.count or (count and first <= index) or oneof >= self.count:
                raise ValueError("The table's fields do not form a tree.")
            field.index, field.kind = index, Kind(kind)
            field.tag = field.number << 3 | _WIRE_TYPES[<int>field.kind]
            field.children, field.child_count = self.fields + first, count
            field.oneof = self.fields + oneof if oneof else NULL
            field.key_kind = -1 if key_kind is None else Kind(key_kind)
            if listed:
                field.listed = self.borrow(array("i", sorted(listed)))
            if key is not None:
                field.key, field.keys_ahead = self.borrow(key), 1
            field.is_lenient = index in lenient
            field.is_plain = not (field.is_repeated or oneof or listed or key is not None)
        for index in range(self.count):
            _index_children(&self.fields[index])

    cdef Span borrow(self, buffer) except *:
        self.borrowed.append(Borrowed(buffer))
        return (<Borrowed>self.borrowed[-1]).span

    def __dealloc__(self):
        cdef size_t index
        for index in range(self.count):
            free(self.fields[index].by_number)
        free(self.fields)

    def decode(self, data, offsets, int64_t budget):
        return self.parsed(data, offsets, budget, False).columns(len(offsets) - 1)

    def survey(self, data, offsets, int64_t budget):
        cdef _Decoding decoding = self.parsed(data, offsets, budget, True)
        unknown = hand_over(&decoding.run.unknown, 16 * decoding.run.unknown_count)
        return decoding.columns(len(offsets) - 1), unknown

    cdef _Decoding parsed(self, data, offsets, int64_t budget, bint notes_unknown):
        cdef Borrowed records = Borrowed(data), bounds = Borrowed(offsets)
        cdef size_t rows = len(offsets) - 1
        if size_of(records.span) > INT32_MAX:
            raise Refusal(TOO_LARGE, 0, 0, 0)
        budget = min(budget, INT32_MAX)
        cdef _Decoding decoding = _Decoding(self, records, budget, notes_unknown)
        decoding.parse(bounds.span, rows)
        if decoding.run.stale.size:
            # Only a whole map shows which entries later ones override. Few batches have any.
            first, decoding = decoding, _Decoding(self, records, budget, notes_unknown)
            decoding.run.stale = (<_Decoding>first).run.stale
            (<_Decoding>first).run.stale.data = NULL
            del first
            decoding.parse(bounds.span, rows)
        return decoding


cdef _index_children(Field* parent):
    cdef Field* child
    cdef size_t position
    if not parent.child_count:
        return
    highest = parent.children[parent.child_count - 1].number
    parent.low_numbers = min(highest + 1, 64 + 8 * parent.child_count)
    parent.by_number = <Field**>calloc(parent.low_numbers, sizeof(Field*))
    if parent.by_number == NULL:
        raise MemoryError
    for position in reversed(range(parent.child_count)):
        child = parent.children + position
        if 0 < child.number < parent.low_numbers:
            parent.by_number[child.number] = child
        if child.keys_ahead and position + 1 < parent.child_count and child[1].number == child.number:
            child.keys_ahead += child[1].keys_ahead


cdef class _Decoding:
    """Owns the memory of a batch."""

    cdef Run run
    cdef Table table
    cdef size_t count

    def __cinit__(self, Table table, Borrowed records, int64_t budget, bint notes_unknown):
        self.run.columns = <Column*>calloc(table.count, sizeof(Column))
        if self.run.columns == NULL:
            raise MemoryError
        self.table, self.count = table, table.count
        self.run.data, self.run.budget = records.span, budget
        self.run.notes_unknown = notes_unknown

    def __dealloc__(self):
        cdef Column* column
        cdef size_t index
        for index in range(self.count):
            column = self.run.columns + index
            if column.marks.data or column.values.data or column.text.data or column.entries.data:
                free(column.marks.data)
                free(column.values.data)
                free(column.text.data)
                free(column.entries.data)
        free(self.run.columns)
        free(self.run.stale.data)
        free(self.run.unknown.data)

    cdef parse(self, Span offsets, size_t rows):
        cdef Run* run = &self.run
        cdef Field* root = self.table.fields
        cdef Span record
        cdef size_t row = 0
        cdef bint is_done
        with nogil:
            while row < rows and read_record(run.data, &offsets, &record):
                run.row = row
                if not _message(run, root, &record, row, 0, 0):
                    break
                row += 1
            is_done = row == rows and _finish(run, root, rows)
        if is_done:
            return
        if run.fault == TOO_LARGE and run.budget >= 0:
            raise MemoryError("There is too little memory to decode a batch of records.")
        raise Refusal(run.fault, min(row, rows - 1), run.culprit, run.wire_type)

    cdef dict columns(self, size_t rows):
        found = {}
        self.collect(self.table.fields, rows, found)
        return found

    cdef collect(self, Field* parent, size_t slots, dict found):
        cdef Field* field
        cdef Column* column
        cdef size_t position, count
        for position in range(parent.child_count):
            field = parent.children + position
            column = self.run.columns + field.index
            if not (column.marks.size or column.values.size):
                continue
            count = column.count if field.is_repeated else slots
            marks = values = text = None
            if column.marks.size:
                marks = hand_over(&column.marks, 4 * (slots + 1) if field.is_repeated else slots)
            if field.kind in (MESSAGE, GROUP):
                self.collect(field, count, found)
            else:
                values = hand_over(&column.values, _values_size(field, count))
            if field.kind in (BYTES, TEXT):
                text = hand_over(&column.text, column.text_size)
            found[field.index] = count, marks, values, text


cdef inline bint _fail(Run* run, Fault fault) noexcept nogil:
    run.fault = fault
    return False


cdef inline bint _stored(Run* run, bint succeeded) noexcept nogil:
    return succeeded or _fail(run, TOO_LARGE)


cdef bint _other_type(Run* run, Fault fault, Field* field, uint64_t tag) noexcept nogil:
    run.culprit, run.wire_type = field.index, tag & 7
    return _fail(run, fault)


cdef bint _other_contents(Run* run, Field* field) noexcept nogil:
    """Blame a field whose bytes are all there, unless the fault has a name already."""
    return run.fault == MALFORMED and _other_type(run, OTHER_CONTENTS, field, WIRE_DELIMITED)


cdef bint _note_unknown(Run* run, Field* parent, uint64_t number) noexcept nogil:
    """The number 0 stands for a value that the closed enum `parent` lacks."""
    if not run.notes_unknown or parent == &_NO_FIELDS:
        return True
    cdef uint64_t key = <uint64_t>parent.index << 32 | <uint32_t>number
    cdef uint64_t* noted = run.noted[(7 * parent.index + number) & 63]
    cdef size_t at = 2 * run.unknown_count
    if noted[0] == key and noted[1] == run.row:
        return True
    noted[0], noted[1] = key, run.row
    run.unknown_count += 1
    return _stored(
        run,
        write_fixed(&run.unknown, at, 8, key, &run.budget)
        and write_fixed(&run.unknown, at + 1, 8, run.row, &run.budget),
    )


# The wire


cdef inline bint _message(
    Run* run, Field* parent, Span* message, size_t slot, uint64_t end_tag, int depth
) noexcept nogil:
    """Read fields up to the end of `message`, or of the group that `end_tag` closes."""
    if not _fields(run, parent, message.at, message.end, slot, depth, end_tag):
        return False
    if end_tag:
        message.at = run.after_group
    return True


cdef bint _fields(
    Run* run, Field* parent, const uint8_t* at, const uint8_t* end, size_t slot, int depth,
    uint64_t end_tag,
) noexcept nogil:
    # The span comes in registers: loading it whole, just after its parts were stored, stalls.
    cdef Span rest = Span(at, end, run.data.limit), moved
    cdef uint64_t tag = 0
    cdef Field* field
    if rarely(depth > MAX_DEPTH):
        return _fail(run, TOO_DEEP)
    while size_of(rest):
        if not read_varint(&rest, &tag):
            return False
        field = parent.by_number[tag >> 3] if tag >> 3 < parent.low_numbers else _child(parent, tag >> 3)
        if field != NULL and field.tag == tag and field.is_plain:
            if not _value(run, field, &rest, slot, depth):
                return False
            continue
        if tag & 7 == WIRE_END_GROUP:
            run.after_group = rest.at
            return tag == end_tag
        if field == NULL and tag & 7 != WIRE_GROUP and not rarely(run.notes_unknown):
            if not _skip(&rest, tag):
                return False
            continue
        moved = rest  # A copy, so that `rest` can stay in registers.
        if not _other_field(run, parent, field, tag, &moved, slot, depth):
            return False
        rest.at = moved.at
    return end_tag == 0


cdef inline bint _skip(Span* rest, uint64_t tag) noexcept nogil:
    """Pass over a value that is not a group."""
    cdef Span part
    cdef uint64_t value
    if rarely(tag < 8 or tag >> 32):
        return False
    if tag & 7 == WIRE_VARINT:
        return read_number(rest, &value)
    if tag & 7 == WIRE_DELIMITED:
        return read_delimited(rest, &part)
    if tag & 7 == WIRE_FIXED32:
        return read_span(rest, 4, &part)
    return tag & 7 == WIRE_FIXED64 and read_span(rest, 8, &part)


cdef bint _skip_any(Run* run, Span* rest, uint64_t tag, int depth) noexcept nogil:
    if tag & 7 != WIRE_GROUP:
        return _skip(rest, tag)
    return 8 <= tag <= 0xFFFFFFFFU and _message(run, &_NO_FIELDS, rest, 0, tag + 1, depth + 1)


cdef inline Field* _child(Field* parent, uint64_t number) noexcept nogil:
    """Return the first child that has this number."""
    cdef size_t low = 0, high = parent.child_count, middle
    if not high or number == 0 or number > parent.children[high - 1].number:
        return NULL
    while low < high:
        middle = (low + high) >> 1
        if parent.children[middle].number < number:
            low = middle + 1
        else:
            high = middle
    return parent.children + low if parent.children[low].number == number else NULL


cdef inline bint _read_scalar(Span* rest, Kind kind, uint64_t* value) noexcept nogil:
    if kind == FIXED32:
        return read_fixed(rest, 4, value)
    if kind == FIXED64:
        return read_fixed(rest, 8, value)
    if not read_number(rest, value):
        return False
    if kind in (VARINT32, ZIGZAG32):
        value[0] = <uint32_t>value[0]
    if kind in (ZIGZAG32, ZIGZAG64):
        value[0] = value[0] >> 1 ^ -(value[0] & 1)
    elif kind == BOOL:
        value[0] = value[0] != 0
    return True


cdef inline bint _value(Run* run, Field* field, Span* rest, size_t slot, int depth) noexcept nogil:
    """Read one value into `slot`."""
    cdef Column* column = run.columns + field.index
    cdef uint64_t value = 0
    cdef Span part, group
    if field.has_presence and not _stored(run, write_fixed(&column.marks, slot, 1, 1, &run.budget)):
        return False
    if field.kind == VARINT32:
        return read_number(rest, &value) and _store(run, column, slot, 4, value)
    if field.kind == FIXED32:
        return read_fixed(rest, 4, &value) and _store(run, column, slot, 4, value)
    if field.kind in (BYTES, TEXT):
        return read_delimited(rest, &part) and _string(run, field, column, part, slot)
    if field.kind == MESSAGE:
        return read_delimited(rest, &group) and (
            _message(run, field, &group, slot, 0, depth + 1) or _other_contents(run, field)
        )
    if field.kind == GROUP:
        group = rest[0]
        if not _message(run, field, &group, slot, field.tag + 1, depth + 1):
            return False
        rest[0] = group
        return True
    if not _read_scalar(rest, field.kind, &value):
        return False
    if field.kind == BOOL:
        return _store(run, column, slot, 1, value)
    if field.kind == ZIGZAG32:
        return _store(run, column, slot, 4, value)
    return _store(run, column, slot, 8, value)


cdef inline bint _store(Run* run, Column* column, size_t slot, size_t width, uint64_t value) noexcept nogil:
    return _stored(run, write_fixed(&column.values, slot, width, value, &run.budget))


cdef inline bint _string(Run* run, Field* field, Column* column, Span value, size_t slot) noexcept nogil:
    if field.kind == TEXT and not is_utf8(value):
        run.culprit = field.index
        return _fail(run, NOT_UTF8)
    cdef size_t start = column.text_size - written(&column.values, slot + 1, 4)
    column.text_size = start + size_of(value)
    return _store(run, column, slot + 1, 4, size_of(value)) and _stored(
        run, write_span(&column.text, start, value, &run.budget)
    )


# Lists, oneofs and maps


cdef bint _other_field(
    Run* run, Field* parent, Field* field, uint64_t tag, Span* rest, size_t slot, int depth
) noexcept nogil:
    """Read a field that is not plain, or pass over one that is unknown."""
    cdef Span part = rest[0]
    cdef uint64_t value = 0
    if field == NULL:
        return _skip_any(run, rest, tag, depth) and _note_unknown(run, parent, tag >> 3)
    if field.tag != tag:
        if field.is_repeated and field.kind < BYTES and tag & 7 == WIRE_DELIMITED:
            return read_delimited(rest, &part) and (
                _packed(run, field, part, slot) or _other_contents(run, field)
            )
        # To protobuf it is an unknown field, and the value would read as unset or zero.
        return _skip_any(run, rest, tag, depth) and (
            field.is_lenient or _other_type(run, OTHER_TYPE, field, tag)
        )
    if field.key_kind >= 0:
        return read_delimited(rest, &part) and (
            _entry(run, parent, field, part, slot, depth + 1) or _other_contents(run, field)
        )
    if field.listed.at != NULL and read_number(&part, &value) and not _is_listed(field, value):
        rest[0] = part
        return _note_unknown(run, field, 0)
    if field.is_repeated:
        if not _lengthen(run, field, slot, 1):
            return False
        slot = run.columns[field.index].count - 1
    elif field.oneof != NULL and not _choose(run, parent, field, slot):
        return False
    return _value(run, field, rest, slot, depth)


cdef inline bint _lengthen(Run* run, Field* field, size_t slot, size_t count) noexcept nogil:
    cdef Column* column = run.columns + field.index
    column.count += count
    count += written(&column.marks, slot + 1, 4)
    return _stored(run, write_fixed(&column.marks, slot + 1, 4, count, &run.budget))


cdef bint _packed(Run* run, Field* field, Span values, size_t slot) noexcept nogil:
    cdef Column* column = run.columns + field.index
    cdef size_t width = _WIDTHS[<int>field.kind], count = column.count
    cdef uint64_t value = 0
    cdef bint is_stored
    if field.kind in (FIXED32, FIXED64):
        return (
            size_of(values) % width == 0
            and _stored(run, write_span(&column.values, count * width, values, &run.budget))
            and _lengthen(run, field, slot, size_of(values) // width)
        )
    while size_of(values):
        if not _read_scalar(&values, field.kind, &value):
            return False
        if field.listed.at != NULL and not _is_listed(field, value):
            if not _note_unknown(run, field, 0):
                return False
            continue
        if width == 8:
            is_stored = _store(run, column, count, 8, value)
        elif width == 4:
            is_stored = _store(run, column, count, 4, value)
        else:
            is_stored = _store(run, column, count, 1, value)
        if not is_stored:
            return False
        count += 1
    return _lengthen(run, field, slot, count - column.count)


cdef bint _is_listed(Field* field, uint64_t value) noexcept nogil:
    cdef const int32_t* listed = <const int32_t*>field.listed.at
    cdef size_t low = 0, high = size_of(field.listed) // 4 - 1, middle
    while low < high:
        middle = (low + high) >> 1
        if listed[middle] < <int32_t>value:
            low = middle + 1
        else:
            high = middle
    return listed[low] == <int32_t>value


cdef bint _choose(Run* run, Field* parent, Field* member, size_t slot) noexcept nogil:
    """Make `member` the one that is set in its oneof."""
    cdef Column* choice = run.columns + member.oneof.index
    cdef Field* rival = _child(parent, written(&choice.values, slot, 4))
    if rival != NULL and rival != member and not _clear(run, rival, slot):
        return False
    return _store(run, choice, slot, 4, member.number) and _stored(
        run, write_fixed(&choice.marks, slot, 1, 1, &run.budget)
    )


cdef bint _clear(Run* run, Field* field, size_t slot) noexcept nogil:
    """Undo all that a field has written to the current slot."""
    cdef Column* column = run.columns + field.index
    cdef size_t length = written(&column.marks, slot + 1, 4)
    if not field.is_repeated:
        if field.has_presence and not written(&column.marks, slot, 1):
            return True
        return _erase(run, &column.marks, slot, 1) and _clear_value(run, field, slot)
    while length:
        column.count, length = column.count - 1, length - 1
        if not _clear_value(run, field, column.count):
            return False
    return _erase(run, &column.marks, slot + 1, 4)


cdef bint _clear_value(Run* run, Field* field, size_t slot) noexcept nogil:
    cdef Column* column = run.columns + field.index
    cdef size_t position
    for position in range(field.child_count):
        if not _clear(run, field.children + position, slot):
            return False
    if field.kind in (BYTES, TEXT):
        slot += 1
        column.text_size -= written(&column.values, slot, 4)
    return _erase(run, &column.values, slot, _WIDTHS[<int>field.kind])


cdef inline bint _erase(Run* run, Block* block, size_t index, size_t width) noexcept nogil:
    if not block.size or not written(block, index, width):
        return True
    return write_fixed(block, index, width, 0, &run.budget)


cdef bint _entry(
    Run* run, Field* parent, Field* field, Span entry, size_t slot, int depth
) noexcept nogil:
    """Read an entry of a map into the field of its key, and into that of the whole map."""
    cdef Span rest = entry, key = Span(entry.at, entry.at, entry.limit), moved
    cdef uint64_t tag = 0, number = 0, value = 0
    cdef uint64_t key_tag = 8 | _WIRE_TYPES[field.key_kind], start = entry.at - run.data.at
    cdef bint is_text = field.key_kind >= BYTES, is_read
    while size_of(rest):
        if not read_varint(&rest, &tag):
            return False
        if tag == key_tag and is_text:
            is_read = read_delimited(&rest, &key)
        elif tag == key_tag:
            is_read = _read_scalar(&rest, <Kind>field.key_kind, &number)
        elif tag == 16 | WIRE_VARINT:
            is_read = read_number(&rest, &value)
        elif rarely(tag >> 3 == 1 or tag & 7 == WIRE_GROUP):
            moved = rest  # A copy, so that `rest` can stay in registers.
            is_read = _skip_any(run, &moved, tag, depth) and (
                tag >> 3 != 1 or _other_type(run, OTHER_KEY_TYPE, field, tag)
            )
            rest.at = moved.at
        else:
            is_read = _skip(&rest, tag)
        if not is_read:
            return False
    if field.listed.at != NULL and not _is_listed(field, value):
        # A number that a closed enum lacks takes its whole entry with it.
        return _note_unknown(run, field, 0)
    if is_text:
        number = <uint64_t>(key.at - run.data.at) << 32 | size_of(key)
    elif field.key_kind == ZIGZAG32:
        number = <uint32_t>number
    if not is_text:
        key = _key(run, field, &number)
    cdef Field* keyed = _with_key(field, key)
    if keyed != NULL:
        rest = entry
        if not (
            _clear(run, keyed, slot)
            and _stored(run, write_fixed(&run.columns[keyed.index].marks, slot, 1, 1, &run.budget))
            and _message(run, keyed, &rest, slot, 0, depth)
        ):
            return False
    cdef Field* whole = field + field.keys_ahead
    if whole >= parent.children + parent.child_count or whole.number != field.number:
        return True
    if written(&run.stale, start >> 3, 1) >> (start & 7) & 1:
        return True
    cdef Column* column = run.columns + whole.index
    start |= hash_of(key) << 32
    return (
        _stored(run, write_fixed(&column.entries, 2 * column.count, 8, number, &run.budget))
        and _stored(run, write_fixed(&column.entries, 2 * column.count + 1, 8, start, &run.budget))
        and _lengthen(run, whole, slot, 1)
        and _message(run, whole, &entry, column.count - 1, 0, depth)
    )


cdef inline Span _key(Run* run, Field* field, const uint64_t* number) noexcept nogil:
    """Return the bytes of a key. `number` is its value, or else its start and its size."""
    cdef const uint8_t* at = <const uint8_t*>number
    cdef Span rest = run.data, key = Span(at, at + 8, at + 8)
    if field.key_kind >= BYTES and read_span(&rest, number[0] >> 32, &key):
        read_span(&rest, <uint32_t>number[0], &key)
    return key


cdef inline Field* _with_key(Field* first, Span key) noexcept nogil:
    cdef size_t low = 0, high = first.keys_ahead, middle
    cdef int order
    while low < high:
        middle = (low + high) >> 1
        order = compare(first[middle].key, key)
        if order == 0:
            return first + middle
        if order < 0:
            low = middle + 1
        else:
            high = middle
    return NULL


# After the last record


cdef inline size_t _values_size(Field* field, size_t count) noexcept nogil:
    return (count + (field.kind in (BYTES, TEXT))) * _WIDTHS[<int>field.kind]


cdef bint _finish(Run* run, Field* parent, size_t slots) noexcept nogil:
    """Give each column that was used all its slots, and turn lengths into offsets."""
    cdef Field* field
    cdef Column* column
    cdef size_t position, count
    for position in range(parent.child_count):
        field = parent.children + position
        column = run.columns + field.index
        if not (column.marks.size or column.values.size):
            continue
        count = column.count if field.is_repeated else slots
        if field.is_repeated:
            if not _add_up(run, &column.marks, slots):
                return False
        elif column.marks.size and not room(&column.marks, 0, slots, &run.budget):
            return _fail(run, TOO_LARGE)
        if column.entries.size and not _mark_stale_entries(run, field, slots):
            return False
        if field.kind in (MESSAGE, GROUP):
            if not _finish(run, field, count):
                return False
        elif field.kind in (BYTES, TEXT):
            if not _add_up(run, &column.values, count):
                return False
        elif not room(&column.values, 0, _values_size(field, count) + 1, &run.budget):
            return _fail(run, TOO_LARGE)
    return True


cdef bint _add_up(Run* run, Block* lengths, size_t count) noexcept nogil:
    cdef uint32_t* offsets = <uint32_t*>room(lengths, 0, 4 * (count + 1), &run.budget)
    cdef uint32_t total = 0
    cdef size_t slot
    if offsets == NULL:
        return _fail(run, TOO_LARGE)
    for slot in range(count + 1):
        total += offsets[slot]
        offsets[slot] = total
    return True


cdef bint _mark_stale_entries(Run* run, Field* field, size_t slots) noexcept nogil:
    """Mark each entry whose key a later entry of the same map has."""
    cdef Column* column = run.columns + field.index
    cdef Block seen = Block(NULL, 0, 0)  # A hash table of entries, plus 1. Earlier maps' are void.
    cdef size_t slot, entry, other, first, stop, place, places = 64
    cdef uint64_t code, start, bits
    cdef bint is_stored = True
    for slot in range(slots):
        first, stop = written(&column.marks, slot, 4), written(&column.marks, slot + 1, 4)
        while places < 8 * (stop - first):
            places *= 2
        for entry in range(first, stop if stop - first > 1 else first):
            code = written(&column.entries, 4 * entry + 3, 4)
            place = code & (places - 1)
            other = written(&seen, place, 4)
            while other > first:
                if code == written(&column.entries, 4 * other - 1, 4) and _have_one_key(
                    run, field, entry, other - 1
                ):
                    start = written(&column.entries, 4 * other - 2, 4)
                    bits = written(&run.stale, start >> 3, 1) | 1 << (start & 7)
                    is_stored &= write_fixed(&run.stale, start >> 3, 1, bits, &run.budget)
                    break
                place = (place + 1) & (places - 1)
                other = written(&seen, place, 4)
            is_stored &= write_fixed(&seen, place, 4, entry + 1, &run.budget)
    free(seen.data)
    return _stored(run, is_stored)


cdef bint _have_one_key(Run* run, Field* field, size_t entry, size_t other) noexcept nogil:
    cdef Block* entries = &run.columns[field.index].entries
    cdef uint64_t left = written(entries, 2 * entry, 8), right = written(entries, 2 * other, 8)
    return compare(_key(run, field, &left), _key(run, field, &right)) == 0
