"""Writes test data with no code of the product, and without importing TensorFlow."""

import gzip
import struct
import zlib
from pathlib import Path

import google_crc32c

_COMPRESS = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress}


def masked_crc(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(record):
    length = struct.pack("<Q", len(record))
    return length + masked_crc(length) + record + masked_crc(record)


def write_records(path, records, compression=None):
    """Write bytes or messages as a TFRecord file, and return its path as a string."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    raw = (r if isinstance(r, bytes) else r.SerializeToString() for r in records)
    path.write_bytes(_COMPRESS[compression](b"".join(map(frame, raw))))
    return str(path)


def varint(number):
    if 0 <= number < 128:
        return bytes((number,))
    number &= 2**64 - 1
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def _feature(values):
    if values is None:
        return b""
    values = list(values) if isinstance(values, list | tuple) else [values]
    if values and isinstance(values[0], str | bytes):
        encoded = (v.encode() if isinstance(v, str) else v for v in values)
        return field(1, b"".join(field(1, v) for v in encoded))
    if any(isinstance(v, float) for v in values):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(varint(int(v)) for v in values)) if values else b"")


def _map(entries):
    return b"".join(field(1, field(1, name.encode()) + field(2, v)) for name, v in entries)


def example(features):
    """A serialized Example. A value is a scalar or a list; [] has kind int, None has no kind."""
    return field(1, _map((name, _feature(v)) for name, v in features.items()))


def sequence_example(context, feature_lists):
    """A serialized SequenceExample. A feature list is a list of steps, each like a feature."""
    lists = (
        (name, b"".join(field(1, _feature(step)) for step in steps))
        for name, steps in feature_lists.items()
    )
    return example(context) + field(2, _map(lists))


def example_list(context, items):
    """A serialized ExampleListWithContext."""
    return b"".join(field(1, example(item)) for item in items) + field(2, example(context))
