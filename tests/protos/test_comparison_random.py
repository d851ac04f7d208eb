"""Random changes to random messages, judged by what Python protobuf reads under both.

Set PROTO_SEEDS for a longer run.
"""

import collections
import os
import random

import pytest
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from random_protos import (
    HAS_EDITIONS,
    F,
    is_map,
    is_repeated,
    message_class,
    odd_record,
    random_type,
)
from tfx_dataview.protos.comparison import compare
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.paths import resolve

SYNTAXES = ["proto2", "proto3", *(["editions"] if HAS_EDITIONS else [])]
SEEDS = int(os.environ.get("PROTO_SEEDS", 30))
SCALARS = sorted({*F.Type.values()} - {F.TYPE_MESSAGE, F.TYPE_GROUP, F.TYPE_ENUM})
WIDER = {F.TYPE_INT32: F.TYPE_INT64, F.TYPE_UINT32: F.TYPE_UINT64, F.TYPE_SINT32: F.TYPE_SINT64}
RENAMED = "r"  # Ends a new name, so that the old one can be told.


class Editor:
    """Each method is a change to a file. It may do nothing, or make the file invalid."""

    def __init__(self, rng, file):
        self.rng, self.file = rng, file
        self.message = rng.choice(file.message_type)
        self.field, self.other = rng.choice(self.message.field), rng.choice(self.message.field)
        self.values = file.enum_type[0].value
        entries = [m for m in self.message.nested_type if self.field.type_name.endswith(m.name)]
        self.entry = entries[0] if entries else None

    def free_number(self):
        return max(f.number for f in [*self.message.field, F(number=200)] if f.number < 999) + 1

    def rename(self):
        self.field.name += RENAMED
        if self.entry:
            self.entry.name = f"{self.field.name.title().replace('R', 'r')}Entry"
            self.field.type_name = f".r.{self.message.name}.{self.entry.name}"

    def rename_value(self):
        value = self.rng.choice(self.values)
        for field in (f for m in self.file.message_type for f in m.field):
            if field.default_value == value.name:
                field.default_value += RENAMED
        value.name += RENAMED

    def add_value(self):
        self.values.add(name=f"V{len(self.values)}", number=1000 + len(self.values))

    def add_field(self):
        number, kind = self.free_number(), self.rng.choice(SCALARS)
        self.message.field.add(name=f"new{number}", number=number, type=kind, label=1)

    def remove(self):
        if not self.entry and not self.field.HasField("oneof_index") and self.message.field[1:]:
            self.message.field.remove(self.field)

    def pack(self):
        is_number = self.field.type in {*SCALARS} - {F.TYPE_STRING, F.TYPE_BYTES}
        if self.field.label == F.LABEL_REPEATED and is_number and self.file.syntax != "editions":
            self.field.options.packed = self.file.syntax == "proto2"

    def widen(self):
        if not self.field.name.endswith(RENAMED):
            self.field.type = WIDER.get(self.field.type, self.field.type)

    HARMLESS = (rename, rename_value, add_value, add_field, remove, pack, widen)

    def retype(self):
        field = self.rng.choice(self.entry.field) if self.entry else self.field
        field.ClearField("type_name")
        field.ClearField("default_value")
        field.type = self.rng.choice(SCALARS)

    def other_message(self):
        if not self.entry:
            self.field.ClearField("default_value")
            self.field.type = self.rng.choice([F.TYPE_MESSAGE, F.TYPE_MESSAGE, F.TYPE_GROUP])
            self.field.type_name = f".r.M{self.rng.randrange(3)}"

    def move(self):
        self.field.number = self.free_number()

    def swap(self):
        self.field.number, self.other.number = self.other.number, self.field.number

    def repeat(self):
        self.field.label = F.LABEL_REPEATED + F.LABEL_OPTIONAL - self.field.label

    def unmap(self):
        if self.entry:
            self.entry.ClearField("options")

    def default(self):
        texts = {F.TYPE_BOOL: ["true", "false"], F.TYPE_ENUM: ["ONE", "ZERO"]}
        self.field.default_value = self.rng.choice(texts.get(self.field.type, ["0", "3"]))

    def presence(self):
        if self.file.syntax == "editions":
            self.field.options.features.field_presence = self.rng.choice([1, 2])
        else:
            self.field.proto3_optional = True
            self.field.oneof_index = len(self.message.oneof_decl)
            self.message.oneof_decl.add(name=f"_{self.field.name}")

    def join_oneof(self):
        if self.message.oneof_decl:
            self.field.oneof_index = 0
            self.message.field.sort(key=lambda f: f.oneof_index or not f.HasField("oneof_index"))

    def leave_oneof(self):
        self.field.ClearField("oneof_index")

    def renumber_values(self):
        one, other = self.rng.choice(self.values), self.rng.choice(self.values)
        one.number, other.number = other.number, one.number

    def reorder_values(self):
        self.values.sort(key=lambda value: value.name)

    def remove_value(self):
        del self.values[-2]

    def syntax(self):
        swapped = {"proto2": "proto3", "proto3": "proto2"}
        self.file.syntax = swapped.get(self.file.syntax, self.file.syntax)

    ANY = (
        *HARMLESS,
        *(retype, retype, other_message, move, swap, repeat, unmap, default, presence, join_oneof),
        *(leave_oneof, renumber_values, reorder_values, remove_value, syntax),
    )


def class_of(file):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    classes = [message_class(pool.FindMessageTypeByName(f"r.M{level}")) for level in range(3)]
    return classes[-1]


def types_of(file):
    return MessageTypes(FileDescriptorSet(file=[file]), "r.M2")


def first_version(rng, syntax):
    file = FileDescriptorProto.FromString(random_type(rng, syntax).DESCRIPTOR.file.serialized_pb)
    file.ClearField("extension")
    return file


def changed(rng, file, changes):
    """Return a later version, after up to three changes that protobuf allows."""
    for _ in range(rng.randint(1, 3)):
        trial = FileDescriptorProto.FromString(file.SerializeToString())
        rng.choice(changes)(Editor(rng, trial))
        try:
            class_of(trial)
        except TypeError:
            continue
        file = trial
    return file


def paths(descriptor, above=()):
    """Yield the names on the way to each leaf and each oneof, through a type in itself too."""
    yield from ((*above, "choice") for oneof in descriptor.oneofs if oneof.name == "choice")
    for field in descriptor.fields:
        if not field.message_type:
            yield (*above, field.name)
        elif len(above) < 4:
            yield from paths(field.message_type, (*above, field.name))


def old_name(name):
    return name.rstrip(RENAMED)


def read(message, names, name_of=str):
    """Return all that protobuf says of a path. A field that the type lacks raises KeyError."""
    name, *rest = names
    if name == "choice":
        return old_name(message.WhichOneof(name) or "")
    field = message.DESCRIPTOR.fields_by_name[name_of(name)]
    value = getattr(message, field.name)
    if is_map(field):
        entries = sorted(value.items(), key=lambda entry: entry[0])
        part = field.message_type.fields_by_name[rest[0]]
        pick = ["key", "value"].index(part.name)
        return {entry[0]: shown(part, entry[pick], rest[1:], name_of) for entry in entries}
    if is_repeated(field):
        return [shown(field, item, rest, name_of) for item in value]
    try:
        is_set = message.HasField(field.name)
    except ValueError:
        is_set = None
    return is_set, shown(field, value, rest, name_of)


def shown(field, value, rest, name_of):
    if rest:
        return read(value, rest, name_of)
    return Valued(value, field.enum_type) if field.enum_type else repr(value)


class Valued:
    """A number of an enum. It equals another unless one of the enums gives its name to another."""

    def __init__(self, number, enum):
        self.number = number
        self.numbers = {old_name(value.name): value.number for value in enum.values}

    def __eq__(self, other):
        if not isinstance(other, Valued) or self.number != other.number:
            return False
        shared = self.numbers.keys() & other.numbers.keys()
        return all(
            (self.numbers[name] == self.number) == (other.numbers[name] == self.number)
            for name in shared
        )


def written(rng, cls):
    messages = [cls.FromString(odd_record(rng, cls.DESCRIPTOR, False)) for _ in range(6)]
    for message in messages:
        message.DiscardUnknownFields()
    return [cls.FromString(message.SerializeToString()) for message in [*messages, cls()]]


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_where_we_say_agree_protobuf_reads_the_same(syntax):
    verdicts = collections.Counter()
    for seed in range(SEEDS):
        rng = random.Random(f"changes {syntax} {seed}")
        file = first_version(rng, syntax)
        old = class_of(file)
        messages, writer = written(rng, old), types_of(file)
        for _ in range(4):
            new = class_of(later := changed(rng, file, Editor.ANY))
            reader, names = types_of(later), list(paths(new.DESCRIPTOR))
            parsed = []
            for message in messages:
                try:
                    parsed.append((message, new.FromString(message.SerializeToString())))
                except (DecodeError, UnicodeDecodeError):  # Over a field that has changed.
                    assert not compare(writer, reader).agree
            for path in rng.sample(names, min(len(names), 12)):
                agree = compare(writer, reader, [resolve(reader, ".".join(path))]).agree
                verdicts[agree] += 1
                for message, again in parsed if agree else ():
                    assert read(again, path) == read(message, path, old_name), (seed, path)
    assert verdicts[False] > 0.03 * verdicts.total() and verdicts[True] > 0.5 * verdicts.total()


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_harmless_changes_agree(syntax):
    renames = 0
    for seed in range(SEEDS):
        rng = random.Random(f"harmless {syntax} {seed}")
        file = first_version(rng, syntax)
        # A new name together with a new type is taken for a reused number.
        changes = [c for c in Editor.HARMLESS if c is not (Editor.widen, Editor.rename)[seed % 2]]
        later = changed(rng, file, changes)
        reader, new = types_of(later), class_of(later)
        old_paths = [".".join(path) for path in paths(new.DESCRIPTOR) if "new" not in path[-1]]
        steps = [resolve(reader, path) for path in old_paths]
        comparison = compare(types_of(file), reader, steps)
        assert comparison.disagreements == [], seed
        assert comparison.renamed == {
            was: path
            for path in old_paths
            if (was := ".".join(map(old_name, path.split(".")))) != path
        }
        assert bool(comparison.notes) >= bool(comparison.renamed)
        renames += bool(comparison.renamed)
    assert renames > SEEDS / 20
