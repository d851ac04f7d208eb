"""Random message types, and records of them in every encoding that the wire format allows."""

import struct

from google.protobuf import __version__, descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as F
from google.protobuf.descriptor_pb2 import FileDescriptorProto

HAS_EDITIONS = int(__version__.split(".")[0]) >= 5

_KEYS = [F.TYPE_INT32, F.TYPE_INT64, F.TYPE_UINT32, F.TYPE_UINT64, F.TYPE_SINT32, F.TYPE_SINT64]
_KEYS += [F.TYPE_FIXED32, F.TYPE_FIXED64, F.TYPE_SFIXED32, F.TYPE_SFIXED64]
_KEYS += [F.TYPE_BOOL, F.TYPE_STRING]
_SCALARS = [*_KEYS, F.TYPE_FLOAT, F.TYPE_DOUBLE, F.TYPE_BYTES, *[F.TYPE_ENUM] * 3]
_WIDTHS = dict.fromkeys([F.TYPE_FLOAT, F.TYPE_FIXED32, F.TYPE_SFIXED32], 4)
_WIDTHS |= dict.fromkeys([F.TYPE_DOUBLE, F.TYPE_FIXED64, F.TYPE_SFIXED64], 8)
_DEFAULTS = {
    F.TYPE_UINT32: "4294967295",
    F.TYPE_FIXED32: "4000000000",
    F.TYPE_UINT64: "18446744073709551615",
    F.TYPE_FIXED64: "18446744073709551614",
    F.TYPE_BOOL: "true",
    F.TYPE_STRING: "é\\n",
    F.TYPE_BYTES: "\\377\\000a",
    F.TYPE_FLOAT: "0.1",
    F.TYPE_DOUBLE: "-inf",
    F.TYPE_ENUM: "MINUS",
}
_EDGES = [0, 1, 2, 127, 128, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1]


def message_class(descriptor):
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(descriptor.file.pool).GetPrototype(descriptor)


def is_repeated(field):
    return field.is_repeated if hasattr(field, "is_repeated") else field.label == F.LABEL_REPEATED


def is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def fields_of(descriptor):
    return [*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)]


def random_type(rng, syntax):
    """Return the class of a new message type, which holds up to three levels of others."""
    file = FileDescriptorProto(name="random.proto", package="r", syntax=syntax)
    enum = file.enum_type.add(name="E")
    for name, number in ("ZERO", 0), ("ONE", 1), ("BIG", 128), ("MINUS", -1):
        enum.value.add(name=name, number=number)
    if syntax == "editions":
        file.edition = "EDITION_2023"
        file.options.features.message_encoding = rng.choice([1, 2])
        enum.options.features.enum_type = rng.choice([1, 2])
    for level in range(3):
        _add_message(rng, file, level)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    classes = [message_class(pool.FindMessageTypeByName(f"r.M{level}")) for level in range(3)]
    for made in classes:
        if hasattr(made, "RegisterExtension") and not HAS_EDITIONS:
            for extension in pool.FindAllExtensions(made.DESCRIPTOR):
                made.RegisterExtension(extension)
    return classes[-1]


def _add_message(rng, file, level):
    message = file.message_type.add(name=f"M{level}")
    proto2, editions = file.syntax == "proto2", file.syntax == "editions"

    def fill(field, groups=proto2):
        field.label = F.LABEL_OPTIONAL
        if level and rng.random() < 0.4:
            field.type = F.TYPE_GROUP if groups and rng.random() < 0.3 else F.TYPE_MESSAGE
            field.type_name = f".r.M{rng.randrange(level)}"
        else:
            field.type = rng.choice(_SCALARS)
            if field.type == F.TYPE_ENUM:
                field.type_name = ".r.E"
        return field

    numbers = rng.sample([*range(1, 20), 2047, 2048, 2**29 - 1], 12)

    def add():
        number = numbers.pop()
        return message.field.add(name=f"f{number}", number=number)

    if rng.random() < 0.6:
        message.oneof_decl.add(name="choice")
        for _ in range(rng.randint(1, 3)):
            fill(add()).oneof_index = 0
    for _ in range(rng.randint(2, 5)):
        field, shape = fill(add()), rng.choice(["plain", "other", "list", "list", "map"])
        if shape == "list":
            field.label = F.LABEL_REPEATED
        elif shape == "map":
            entry = message.nested_type.add(name=f"F{field.number}Entry")
            entry.options.map_entry = True
            entry.field.add(name="key", number=1, label=F.LABEL_OPTIONAL, type=rng.choice(_KEYS))
            fill(entry.field.add(name="value", number=2), groups=False)
            field.label, field.type = F.LABEL_REPEATED, F.TYPE_MESSAGE
            field.type_name = f".r.M{level}.{entry.name}"
        elif shape == "other" and not field.type_name.startswith(".r.M"):
            if editions and not field.type_name and rng.random() < 0.6:
                field.options.features.field_presence = 2
            elif proto2 or editions:
                field.default_value = _DEFAULTS.get(field.type, "-7")
            else:
                field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{field.name}")
    if (proto2 or editions) and rng.random() < 0.5:
        message.extension_range.add(start=100, end=200)
        field = fill(file.extension.add(name=f"x{level}", number=100, extendee=f".r.M{level}"))
        field.label = rng.choice([F.LABEL_OPTIONAL, F.LABEL_REPEATED])


def odd_record(rng, descriptor, clashes=True):
    """Write fields in any order and any number of times, with unknown ones among them.

    With `clashes`, some known field numbers have the wire type of another declaration.
    """
    parts = []
    is_entry = descriptor.GetOptions().map_entry
    for field in fields_of(descriptor):
        times = rng.choice([0, 1, 1, 1, 1, 2] if is_entry else [0, 0, 1, 1, 2, 3])
        # Where a map's enum value is unknown, protobuf's implementations agree to drop the entry
        # only if it has no other value. Protobuf 3 keeps it even then, in types made at run time.
        known = is_entry and field.enum_type and (times > 1 or not HAS_EDITIONS)
        few = known or (is_entry and field.number == 1)
        parts += [_occurrence(rng, field, few, clashes) for _ in range(times)]
        # Protobuf's implementations disagree about unknown fields in a map entry.
        if clashes and not is_entry and rng.random() < 0.05 and _WIDTHS.get(field.type) != 4:
            parts.append(_varint(rng, field.number << 3 | 5) + b"abcd")  # Once another type.
    if not is_entry and rng.random() < 0.3:
        unknown = [b"\xf0\x01\x05", b"\xf2\x01\x02\xff\xff", b"\xf3\x01\x08\x01\xf4\x01"]
        parts.append(rng.choice(unknown))
    rng.shuffle(parts)
    return b"".join(parts)


def _occurrence(rng, field, few, clashes):
    def tag(wire_type):
        return _varint(rng, field.number << 3 | wire_type, pad=False)

    def delimited(payload):
        return tag(2) + _varint(rng, len(payload)) + payload

    if field.type == F.TYPE_GROUP:
        return tag(3) + odd_record(rng, field.message_type, clashes) + tag(4)
    if field.type == F.TYPE_MESSAGE:
        return delimited(odd_record(rng, field.message_type, clashes))
    if field.type == F.TYPE_STRING:
        return delimited(rng.choice(["", "a", "é\0", "long " * 30]).encode())
    if field.type == F.TYPE_BYTES:
        return delimited(rng.randbytes(rng.choice([0, 1, 30])))
    if is_repeated(field) and rng.random() < 0.5:
        return delimited(b"".join(_number(rng, field, few) for _ in range(rng.randrange(4))))
    return tag({4: 5, 8: 1}.get(_WIDTHS.get(field.type), 0)) + _number(rng, field, few)


def _number(rng, field, few):
    if field.type in (F.TYPE_FLOAT, F.TYPE_DOUBLE):
        value = rng.choice([0.0, -0.0, 1e-40, float("inf"), float("nan"), rng.gauss(0, 1e6)])
        return struct.pack("<f" if field.type == F.TYPE_FLOAT else "<d", value)
    if field.type == F.TYPE_ENUM:
        return _varint(rng, rng.choice([0, 1, 128, 2**64 - 1, *([] if few else [5, 2**64 - 9])]))
    # Also numbers too wide for the field, as a version with a wider type writes them.
    number = rng.choice([0, 1, 2**64 - 1] if few else [*_EDGES, rng.getrandbits(64)])
    if width := _WIDTHS.get(field.type):
        return number.to_bytes(8, "little")[:width]
    return _varint(rng, number)


def _varint(rng, number, pad=True):
    digits = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    if pad and len(digits) < 4 and rng.random() < 0.1:
        digits.append(0)
    return bytes([digit | 128 for digit in digits[:-1]] + digits[-1:])
