"""Random tables for the kernel's proto parser, and records that fit them."""

import random
from dataclasses import dataclass, field

from tfrecords import varint
from tfx_dataview.kernel.protos import Kind

NUMBERS = [*range(1, 17), 63, 64, 65, 127, 128, 2047, 2048, 2**29 - 1]
KEY_KINDS = [kind for kind in Kind if kind not in (Kind.BYTES, Kind.MESSAGE, Kind.GROUP)]
TEXTS = ["", "a", "b", "é", "€uro", "\U0001f600", "12345678", "123456789", "x" * 16, "ü" * 70]
WIRE_TYPES = {Kind.FIXED64: 1, Kind.BYTES: 2, Kind.TEXT: 2, Kind.MESSAGE: 2, Kind.GROUP: 3}
WIRE_TYPES |= {Kind.FIXED32: 5}


@dataclass(eq=False)
class Field:
    number: int
    kind: Kind
    is_repeated: bool = False
    has_presence: bool = False
    children: list = field(default_factory=list)
    oneof: "Field | None" = None
    listed: tuple = ()
    key_kind: Kind | None = None
    key: bytes | None = None


def breadth_first(root):
    fields = [root]
    for parent in fields:
        fields += parent.children
    return fields


def rows(root):
    fields = breadth_first(root)
    return [
        (
            *(f.number, f.kind, f.is_repeated, f.has_presence, len(f.children)),
            *(fields.index(f.oneof) if f.oneof else 0, f.listed, f.key_kind, f.key),
        )
        for f in fields
    ]


class Writer:
    """Has a random tree of fields, `root`, and writes legal records of it in every odd way."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.root = Field(0, Kind.MESSAGE, children=self.fields(self.random.randint(0, 3)))

    def chance(self, share):
        return self.random.random() < share

    def fields(self, depth):
        choices = [Field(0, Kind.VARINT32, has_presence=True) for _ in range(2)]
        fields = []
        for number in sorted(self.random.sample(NUMBERS, self.random.randint(0, 6))):
            if self.chance(0.2):
                fields += self.map(number, depth)
                continue
            fields.append(self.singular(number, depth))
            if self.chance(0.3):
                fields[-1].is_repeated, fields[-1].has_presence = True, False
            elif self.chance(0.5):
                fields[-1].oneof, fields[-1].has_presence = self.random.choice(choices), True
        return [choice for choice in choices if any(f.oneof is choice for f in fields)] + fields

    def singular(self, number, depth, nested=(Kind.MESSAGE, Kind.GROUP)):
        if depth and self.chance(0.4):
            return Field(number, self.random.choice(nested), False, True, self.fields(depth - 1))
        if self.chance(0.15):
            listed = self.random.sample([-1, 0, 1, 2, 3, 2**31 - 1], self.random.randint(1, 4))
            return Field(number, Kind.VARINT32, has_presence=True, listed=tuple(listed))
        return Field(number, self.random.choice([*KEY_KINDS, Kind.BYTES]), False, self.chance(0.5))

    def map(self, number, depth):
        """Return fields for some of a map's keys, for the whole map, or for both."""
        kind = self.random.choice([*KEY_KINDS, Kind.TEXT, Kind.TEXT])
        seed = self.random.random()
        keys = [text.encode() for text in TEXTS]
        if kind != Kind.TEXT:
            keys = [key.to_bytes(8, "little") for key in (0, 1, 2, 3, 2**32 - 1)]
        keys = sorted(self.random.sample(keys, self.random.randrange(4)), key=lambda k: (len(k), k))
        fields = []
        for key in keys + [None] * (not keys or self.chance(0.6)):
            self.random.seed(seed)  # Each gets its own copy of one type of value.
            value = self.singular(2, depth, [Kind.MESSAGE])
            children = [value] if key is not None else [Field(1, kind), value]
            is_whole = key is None
            shape = (is_whole, not is_whole, children, None, value.listed, kind, key)
            fields.append(Field(number, Kind.MESSAGE, *shape))
        return fields

    def record(self):
        return self.message(self.root.children, range(9))

    def message(self, fields, sizes=range(5)):
        fields = [f for f in fields if f.number]
        parts = self.random.choices(fields, k=self.random.choice(sizes)) if fields else []
        parts = [self.occurrence(f) for f in parts]
        if self.chance(0.1):
            unknown = self.singular(self.random.choice([17, 1000, 2**29 - 2]), 1)
            parts.insert(self.random.randint(0, len(parts)), self.occurrence(unknown))
        return b"".join(parts)

    def occurrence(self, f):
        if f.key_kind is not None:
            entry, count = [Field(1, f.key_kind), f.children[-1]], 40 if self.chance(0.03) else 2
            return b"".join(delimited(f, self.message(entry)) for _ in range(count))
        if f.is_repeated and f.kind < Kind.BYTES and self.chance(0.5):
            count = 700 if self.chance(0.01) else self.random.randrange(12)
            return delimited(f, b"".join(self.scalar(f.kind) for _ in range(count)))
        tag = f.number << 3 | WIRE_TYPES.get(f.kind, 0)
        if f.kind == Kind.GROUP:
            return varint(tag) + self.message(f.children) + varint(tag + 1)
        if f.kind == Kind.MESSAGE:
            return delimited(f, self.message(f.children))
        if f.kind == Kind.TEXT:
            return delimited(f, self.random.choice(TEXTS).encode())
        if f.kind == Kind.BYTES:
            return delimited(f, self.random.randbytes(self.random.choice([0, 1, 15, 17, 5000])))
        return varint(tag) + self.scalar(f.kind)

    def scalar(self, kind):
        number = self.random.getrandbits(2 if self.chance(0.6) else self.random.randint(1, 64))
        size = {Kind.FIXED32: 4, Kind.FIXED64: 8}.get(kind)
        return number.to_bytes(8, "little")[:size] if size else varint(number)


def delimited(f, payload):
    return varint(f.number << 3 | 2) + varint(len(payload)) + payload
