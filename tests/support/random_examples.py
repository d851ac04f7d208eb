"""Random Examples, SequenceExamples and ranking lists, written with no code of the product."""

import random

from tfrecords import field, varint

# Pairs that differ only in one end, in the middle, or in length.
NAMES = ["a", "b", "é", "12345678", "123456789", "123456780", "x" * 16, "x" * 17, "n" * 200]
NAMES += [f"a_long_start_{middle}_and_a_long_end" for middle in "01"]


class Writer:
    """Writes random records. With `oddness`, also in ways that are legal and that nobody uses."""

    def __init__(self, seed, oddness=0.0):
        self.random = random.Random(seed)
        self.oddness = oddness
        self.names = self.random.sample(NAMES, self.random.randint(1, 5))
        self.kinds = {name: self.random.choice([0, 1, 1, 2, 2, 3, 3]) for name in self.names}
        self.is_tidy = self.random.random() < 0.3

    def odd(self):
        return self.random.random() < self.oddness

    def message(self, parts, is_entry=False):
        parts = list(parts)
        if self.odd() and not is_entry:  # Protobuf's versions disagree on such an entry.
            parts.append(self.random.choice([b"\x20\x01", b"\x2a\x01x", b"\x23\x24", b"\x08\x01"]))
        if self.odd():
            parts += parts[:1]
        if self.odd():
            self.random.shuffle(parts)
        return b"".join(parts)

    def field(self, number, payload):
        if self.odd() and len(payload) < 128:
            padding = b"\x80" * self.random.randrange(4)
            return bytes([number << 3 | 2, len(payload) | 128]) + padding + b"\0" + payload
        return field(number, payload)

    def int(self):
        if self.odd():
            return b"\xff" * self.random.randrange(7, 12) + bytes([self.random.randrange(128)])
        return varint(self.random.getrandbits(self.random.randint(1, 64)))

    def feature(self, name):
        kind = self.random.randint(1, 3) if self.odd() else self.kinds[name]
        if not kind or (not self.is_tidy and self.random.random() < 0.1):
            return b""
        count = 1 if self.is_tidy else self.random.choice([0, 1, 1, 2, 3, 31, 32])
        if kind == 1:
            sizes = self.random.choices([0, 1, 7, 8, 9, 125, 126, 128], k=count)
            parts = [self.field(1, self.random.randbytes(size)) for size in sizes]
        else:
            tag = b"\x0d" if kind == 2 else b"\x08"
            values = [self.random.randbytes(4) if kind == 2 else self.int() for _ in range(count)]
            cut = self.random.randint(0, count)
            parts = self.random.choice(
                [
                    [self.field(1, b"".join(values))],
                    [tag + value for value in values],
                    [self.field(1, b"".join(values[:cut])), *(tag + v for v in values[cut:])],
                ]
            )
        return self.message([self.field(kind, self.message(parts))])

    def steps(self, name):
        count = 1 if self.is_tidy else self.random.randrange(4)
        return self.message(self.field(1, self.feature(name)) for _ in range(count))

    def map(self, value_of):
        count = len(self.names) if self.is_tidy else self.random.randint(0, len(self.names))
        entries = []
        for name in self.random.sample(self.names, count):
            value = value_of(name)
            parts = [self.field(1, name.encode()), self.field(2, value)]
            entries.append(self.message(parts[: 2 if value else self.random.randint(1, 2)], True))
        return self.message(self.field(1, entry) for entry in entries)

    def example(self):
        return self.message([self.field(1, self.map(self.feature))])

    def sequence(self):
        return self.message([self.example(), self.field(2, self.map(self.steps))])

    def ranking(self):
        items = [self.field(1, self.example()) for _ in range(self.random.randrange(4))]
        return self.message([*items, self.field(2, self.example())])

    def batch(self, form):
        return [getattr(self, form)() for _ in range(self.random.choice([1, 2, 3, 9]))]

    def damage(self, record):
        data = bytearray(record)
        at = self.random.randrange(len(data))
        change = self.random.choice([1, -1, 8, 128, self.random.randrange(256)])
        data[at : at + 1] = self.random.choice(
            [bytes([(data[at] + change) % 256])] * 4 + [b"", data[at : at + 1] * 2]
        )
        return bytes(data[:at] if self.random.random() < 0.05 else data)
