"""Versions of a message type, written as .proto text and compiled together."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

from google.protobuf import descriptor_pool

from random_protos import message_class
from tfrecords import write_records
from tfx_dataview.protos.definition import Definition
from tfx_dataview.protos.descriptors import load_descriptor_set
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.batches import RawBatch


class Version(NamedTuple):
    types: MessageTypes
    cls: type

    def record(self, **fields):
        return self.cls(**fields).SerializeToString()

    def arguments(self, path):
        """Write its descriptor file, and return the arguments that name it."""
        Path(path).write_bytes(self.types.descriptor_set)
        return {"descriptor_set": str(path), "message_type": self.types.root}


@functools.cache
def versions(*bodies):
    """Return a message `M` for each body. One that starts with "2:" is proto2."""
    with tempfile.TemporaryDirectory() as folder:
        for number, body in enumerate(bodies):
            syntax = "proto2" if body.startswith("2:") else "proto3"
            known = [name for name in ("timestamp", "duration", "wrappers") if "google." in body]
            Path(folder, f"v{number}.proto").write_text(
                f'syntax = "{syntax}"; package v{number};'
                + "".join(f'import "google/protobuf/{name}.proto";' for name in known)
                + f"message M {{ {body.removeprefix('2:')} }}"
            )
        imports = "".join(f'import public "v{number}.proto";' for number in range(len(bodies)))
        Path(folder, "all.proto").write_text(f'syntax = "proto3"; {imports}')
        files = load_descriptor_set(Path(folder, "all.proto"))
    by_name = {file.name: file for file in files.file}
    return [_alone(by_name, f"v{number}", type(files)) for number in range(len(bodies))]


def _alone(by_name, package, file_set):
    """Give each version the one name `shop.M`, as the same file has from day to day."""
    file = by_name[f"{package}.proto"]
    file.name, file.package = "m.proto", "shop"
    messages = list(file.message_type)
    for message in messages:
        messages += message.nested_type
        for field in [*message.field, *message.extension]:
            for name in ("type_name", "extendee"):
                if field.HasField(name):
                    setattr(field, name, getattr(field, name).replace(f".{package}.", ".shop."))
    files = file_set(file=[*(by_name[name] for name in file.dependency), file])
    pool = descriptor_pool.DescriptorPool()
    for each in files.file:
        pool.AddSerializedFile(each.SerializeToString())
    return Version(
        MessageTypes(files, "shop.M"), message_class(pool.FindMessageTypeByName("shop.M"))
    )


def span(folder, number, records, written_with=None, view=None, **definition):
    """Return Examples as ExampleGen and the binder publish them, without running either."""
    from tfx.types.standard_artifacts import Examples

    examples = Examples()
    examples.uri, examples.span, examples.split_names = str(folder), number, '["eval"]'
    write_records(Path(folder, "Split-eval/part.gz"), records, "gzip")
    if written_with:
        survey = WholeRecords(written_with.types).survey(RawBatch.of(records))
        Definition(written_with.types, survey, **definition).save(f"{folder}/definition.json")
    examples.set_string_custom_property("payload_format", "FORMAT_PROTO")
    if view:
        examples.set_string_custom_property("data_view_uri", str(view))
        examples.set_string_custom_property("data_view_create_time_since_epoch", str(number))
    return examples
