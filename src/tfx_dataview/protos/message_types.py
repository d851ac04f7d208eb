"""What decoding must know about message types, the same for proto2, proto3 and editions.

It is read from descriptor protos and not from protobuf's descriptor objects, because those do
not pickle, differ between protobuf versions, and in protobuf 3 cannot hold editions.
"""

from __future__ import annotations

import difflib
import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from google.protobuf import text_encoding
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Proto
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfx_dataview import wire
from tfx_dataview.errors import DecoderError

Value = int | float | bytes

_WIRE_TYPES = {
    **dict.fromkeys(("double", "fixed64", "sfixed64"), wire.FIXED64),
    **dict.fromkeys(("float", "fixed32", "sfixed32"), wire.FIXED32),
    **dict.fromkeys(("string", "bytes", "message"), wire.DELIMITED),
    "group": wire.GROUP,
}


@dataclass(frozen=True)
class Enum:
    """An enum type. A closed one treats a number that it does not list as never written."""

    values: tuple[tuple[str, int], ...]
    closed: bool
    name: str = ""

    @property
    def names(self) -> dict[int, str]:
        """Names by rising number. Among aliases, the first that was declared."""
        return dict(sorted({number: name for name, number in reversed(self.values)}.items()))


@dataclass(frozen=True)
class Field:
    """A field of a message. An extension's name is its full name in parentheses."""

    name: str
    number: int
    kind: str  # As in a .proto file, or "enum", "message", "group" or "oneof".
    repeated: bool = False
    has_presence: bool = False  # Whether "not set" differs from zero.
    default: Value | None = None  # From `[default = ...]`.
    oneof: str | None = None
    message: str | None = None
    enum: Enum | None = None
    is_map: bool = False
    checks_utf8: bool = False  # Whether protobuf refuses a string that is not UTF-8.
    key: int | bytes | None = None  # Set where the field stands for one entry of a map.

    def __hash__(self) -> int:
        return self.number  # Paths are hashed often, and an enum's values are many.

    @functools.cached_property
    def wire_type(self) -> int:
        return _WIRE_TYPES.get(self.kind, wire.VARINT)

    @functools.cached_property
    def is_number(self) -> bool:
        return self.wire_type not in (wire.DELIMITED, wire.GROUP)

    @property
    def is_closed_enum(self) -> bool:
        return self.enum is not None and self.enum.closed


Steps = tuple[Field, ...]  # A path, from a field of the record's own message on.


class MessageTypes:
    """The fields of the message type `root` and of every type that it can hold."""

    def __init__(self, files: FileDescriptorSet, name: str) -> None:
        index = _Index(files)
        self.root = index.full_name(name)
        bare = FileDescriptorSet(file=files.file)
        for file in bare.file:
            file.ClearField("source_code_info")
        self.descriptor_set: bytes = bare.SerializeToString(deterministic=True)
        self._fields: dict[str, tuple[Field, ...]] = {}
        waiting = [self.root]
        while waiting:
            message = waiting.pop()
            if message not in self._fields:
                self._fields[message] = index.fields(message)
                waiting += [field.message for field in self._fields[message] if field.message]

    def fields(self, message: str | None) -> tuple[Field, ...]:
        """Return a type's fields, then its extensions. A scalar's type, None, has none."""
        return self._fields[message] if message else ()

    def inside(self, steps: Steps) -> tuple[Field, ...]:
        """Return the fields of the message at the end of a path."""
        return self.fields(steps[-1].message if steps else self.root)

    def key_and_value(self, map_field: Field) -> tuple[Field, Field]:
        key, value = sorted(self.fields(map_field.message), key=lambda field: field.number)
        return key, value


def choices(fields: Sequence[Field]) -> dict[str, Field]:
    """Return a field for each oneof among `fields`, whose value says which member is set."""
    members = defaultdict(list)
    for field in fields:
        if field.oneof:
            members[field.oneof].append((field.name, field.number))
    return {
        name: Field(name, 0, "oneof", has_presence=True, oneof=name, enum=Enum(tuple(each), False))
        for name, each in members.items()
    }


@dataclass(frozen=True)
class _Features:
    """The features of editions that change how bytes are read, with edition 2023's defaults."""

    has_presence: bool = True
    closed: bool = False
    delimited: bool = False
    checks_utf8: bool = True

    def under(self, element: Any) -> _Features:
        """Apply the `features` option of a file, message, field or enum."""
        # By number, as protobuf 3 knows no such option and keeps it as an unknown field.
        number = {"FileOptions": 50, "MessageOptions": 12, "FieldOptions": 21, "EnumOptions": 7}[
            element.options.DESCRIPTOR.name
        ]
        features = self
        for option in wire.fields(element.options.SerializePartialToString()):
            if (option.number, option.wire_type) == (number, wire.DELIMITED):
                for feature, _, value in wire.fields(option.payload):
                    if feature == 1:
                        features = replace(features, has_presence=value != b"\2")  # IMPLICIT
                    elif feature == 2:
                        features = replace(features, closed=value == b"\2")  # CLOSED
                    elif feature == 4:
                        features = replace(features, checks_utf8=value == b"\2")  # VERIFY
                    elif feature == 5:
                        features = replace(features, delimited=value == b"\2")  # DELIMITED
        return features


_SYNTAXES = {"proto3": _Features(has_presence=False), "editions": _Features()}
_PROTO2 = _Features(closed=True, checks_utf8=False)
# A MessageSet does not write its extensions as fields, so it is shown as it is on the wire.
_MESSAGE_SET = Field("item", 1, "group", repeated=True, message="MessageSet item")
_MESSAGE_SET_ITEM = (Field("type_id", 2, "int32"), Field("message", 3, "bytes"))


class _Index:
    """Every type and extension of a descriptor set, by full name."""

    def __init__(self, files: FileDescriptorSet) -> None:
        self._messages: dict[str, tuple[Any, _Features]] = {}
        self._enums: dict[str, Enum] = {}
        declared: list[tuple[Proto, str, _Features]] = []

        def add(scope: str, holder: Any, messages: Any, features: _Features) -> None:
            declared.extend((extension, scope, features) for extension in holder.extension)
            for enum in holder.enum_type:
                values = tuple((value.name, value.number) for value in enum.value)
                name = _join(scope, enum.name)
                self._enums[name] = Enum(values, features.under(enum).closed, name)
            for message in messages:
                name, inner = _join(scope, message.name), features.under(message)
                self._messages[name] = message, inner
                add(name, message, message.nested_type, inner)

        for file in files.file:
            features = _SYNTAXES.get(file.syntax, _PROTO2).under(file)
            add(file.package, file, file.message_type, features)
        self._extensions = defaultdict(list)
        for extension, scope, features in sorted(declared, key=lambda entry: entry[0].number):
            extended = self._resolve(extension.extendee, scope)
            self._extensions[extended].append((extension, scope, features))

    def full_name(self, name: str) -> str:
        name = name.removeprefix(".")
        if name in self._messages:
            return name
        known = [full for full, (proto, _) in self._messages.items() if not proto.options.map_entry]
        matches = [full for full in known if full.endswith(f".{name}")]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise DecoderError(f"{name} could be {' or '.join(matches)}; give the full name.")
        own = [full for full in known if not full.startswith("google.protobuf.")] or known
        listed = ", ".join(own[-10:]) + (" and more" if len(own) > 10 else "")
        # A long package would make all names alike, so the last parts are compared.
        short = {full.rpartition(".")[2]: full for full in known}
        close = difflib.get_close_matches(name.rpartition(".")[2], short, n=1)
        hint = f"; did you mean {short[close[0]]}?" if close else f". It has {listed or 'none'}."
        raise DecoderError(f"The descriptor set has no message type {name}{hint}")

    def fields(self, name: str) -> tuple[Field, ...]:
        if name == _MESSAGE_SET.message:
            return _MESSAGE_SET_ITEM
        message, features = self._messages[name]
        if message.options.message_set_wire_format:
            return (_MESSAGE_SET,)
        fields = []
        for proto in message.field:
            field = self._field(proto, name, features)
            if message.options.map_entry:  # An entry always has a key and a value.
                kind = "message" if field.message else field.kind
                field = replace(field, has_presence=False, kind=kind)
            elif proto.proto3_optional:  # Its oneof is only a way to say that it has presence.
                field = replace(field, has_presence=True)
            elif proto.HasField("oneof_index"):
                oneof = message.oneof_decl[proto.oneof_index].name
                field = replace(field, has_presence=True, oneof=oneof)
            fields.append(field)
        for proto, scope, features in self._extensions[name]:
            field = self._field(proto, scope, features)
            full_name = f"({_join(scope, proto.name)})"
            fields.append(replace(field, name=full_name, has_presence=not field.repeated))
        return tuple(fields)

    def _field(self, proto: Proto, scope: str, features: _Features) -> Field:
        features = features.under(proto)
        kind = Proto.Type.Name(proto.type).removeprefix("TYPE_").lower()
        message, enum, is_map = None, None, False
        if proto.type_name:
            type_name = self._resolve(proto.type_name, scope)
            if type_name in self._enums:
                kind, enum = "enum", self._enums[type_name]
            else:
                message, is_map = type_name, self._messages[type_name][0].options.map_entry
                is_group = kind == "group" or (features.delimited and not is_map)
                kind = "group" if is_group else "message"
        repeated = proto.label == Proto.LABEL_REPEATED
        return Field(
            proto.name,
            proto.number,
            kind,
            repeated,
            has_presence=not repeated and (features.has_presence or message is not None),
            default=_default(proto, kind, enum),
            message=message,
            enum=enum,
            is_map=is_map,
            checks_utf8=kind == "string" and features.checks_utf8,
        )

    def _resolve(self, name: str, scope: str) -> str:
        parts = [] if name.startswith(".") else scope.split(".")
        for length in range(len(parts), -1, -1):
            full_name = _join(".".join(parts[:length]), name.removeprefix("."))
            if full_name in self._messages or full_name in self._enums:
                return full_name
        raise DecoderError(
            f"The descriptor set lacks the type {name.removeprefix('.')}, which {scope} uses. "
            "Make it again with `protoc --include_imports`."
        )


def _join(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


def _default(proto: Proto, kind: str, enum: Enum | None) -> Value | None:
    if not proto.HasField("default_value"):
        return None
    text = proto.default_value
    if enum:
        return dict(enum.values)[text]
    if kind == "bytes":
        return text_encoding.CUnescape(text)
    if kind == "string":
        return text if isinstance(text, bytes) else text.encode()
    if kind == "bool":
        return int(text == "true")
    return float(text) if kind in ("float", "double") else int(text)
