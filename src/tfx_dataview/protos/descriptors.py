"""Descriptor sets: from `protoc -o` output, a `.proto` file or a generated class."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias, TypeGuard

from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError, Message

from tfx_dataview.errors import (
    ArgumentError,
    ArgumentTypeError,
    DecoderError,
    FileError,
    import_extra,
)
from tfx_dataview.files.filesystem import AnyPath, explained, open_file
from tfx_dataview.files.names import plain
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.wording import argument

DescriptorSet: TypeAlias = AnyPath | FileDescriptorSet
MessageType: TypeAlias = "type[Message] | Descriptor | MessageTypes"

# Without the working folder on its path, so that no file beside the .proto file is imported.
_RUN_PROTOC = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from grpc_tools import protoc; sys.exit(protoc.main(sys.argv))"
)


def load_descriptor_set(path: AnyPath, proto_path: Sequence[AnyPath] = ()) -> FileDescriptorSet:
    """Read the output of `protoc -o`, or compile a `.proto` file.

    The result holds every imported file, each before the files that import it. `proto_path` has
    more folders in which to look for imports.
    """
    path = os.fspath(path)
    folders = [proto_path] if isinstance(proto_path, str | os.PathLike) else proto_path
    if path.lower().endswith(".proto"):
        data = _compile(Path(plain(path)), [Path(plain(each)) for each in folders])
    elif folders:
        raise ArgumentError(
            argument("proto_path") + f" is for a .proto file, and {path} is not named like one."
        )
    else:
        with open_file(path) as file, explained("read", path):
            data = file.read()
    try:
        files = FileDescriptorSet.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        files = FileDescriptorSet()
    names = [file.name for file in files.file]
    if not names or not all(_is_file_name(name) for name in names):
        raise DecoderError(
            f"{path} is not a descriptor set. Give a .proto file, or the output of "
            "`protoc --include_imports -o messages.desc messages.proto`."
        )
    return with_imports(files, origin=path)


def types_in(
    descriptor_set: DescriptorSet, message_type: str, proto_path: Sequence[AnyPath] = ()
) -> MessageTypes:
    """Return a message type of a descriptor set. The name may lack its package."""
    if not isinstance(message_type, str):
        raise ArgumentTypeError(f"message_type is a message's name, not {message_type!r}.")
    if isinstance(descriptor_set, FileDescriptorSet):
        return MessageTypes(with_imports(descriptor_set), message_type)
    if not isinstance(descriptor_set, str | os.PathLike):
        found = type(descriptor_set).__name__
        raise ArgumentTypeError(f"A descriptor set is a path or a FileDescriptorSet, not {found}.")
    return MessageTypes(load_descriptor_set(descriptor_set, proto_path), message_type)


def is_message_type(value: object) -> TypeGuard[MessageType]:
    is_class = isinstance(value, type) and issubclass(value, Message)
    return is_class or isinstance(value, Descriptor | MessageTypes)


def types_of(message: MessageType) -> MessageTypes:
    """Return the message type of a generated class, or of its descriptor."""
    if isinstance(message, MessageTypes):
        return message
    descriptor = getattr(message, "DESCRIPTOR", message)
    if not isinstance(descriptor, Descriptor):
        raise ArgumentTypeError(
            "message must be a generated class such as flights_pb2.AircraftDay, or its "
            f"descriptor, not {message!r}. For a file, use ProtoDecoder.from_descriptor_set."
        )
    return MessageTypes(descriptor_set_of(descriptor), descriptor.full_name)


def descriptor_set_of(message: Descriptor) -> FileDescriptorSet:
    """Return the files that define `message`, its fields' types and their known extensions."""
    files: dict[str, FileDescriptorProto] = {}
    seen, waiting = {message.full_name}, [message]
    while waiting:
        current = waiting.pop()
        _add_file(current.file, files)
        extensions = current.file.pool.FindAllExtensions(current) if current.is_extendable else []
        for extension in sorted(extensions, key=lambda field: field.number):
            _add_file(extension.file, files)
        for field in [*current.fields, *extensions]:
            if field.message_type and field.message_type.full_name not in seen:
                seen.add(field.message_type.full_name)
                waiting.append(field.message_type)
    return FileDescriptorSet(file=files.values())


def with_imports(files: FileDescriptorSet, origin: str = "The descriptor set") -> FileDescriptorSet:
    """Return `files` with imports first, adding installed ones where they were left out."""
    given = {file.name: file for file in files.file}
    ordered: dict[str, FileDescriptorProto] = {}
    entered: set[str] = set()

    def add(names: Iterable[str], importer: str) -> None:
        for name in names:
            if name in entered:
                continue
            entered.add(name)
            if name not in given:
                given.update(_installed(name) | given)
            if (file := given.get(name)) is None:
                raise DecoderError(
                    f"{origin} lacks {name}, which {importer} imports. "
                    "Make it again with `protoc --include_imports`."
                )
            add(file.dependency, name)
            ordered[name] = file

    add(list(given), "")
    return FileDescriptorSet(file=ordered.values())


def _is_file_name(name: str | bytes) -> bool:
    return isinstance(name, str) and name.isprintable() and name != ""


def _add_file(file: FileDescriptor, files: dict[str, FileDescriptorProto]) -> None:
    if file.name not in files:
        for imported in file.dependencies:
            _add_file(imported, files)
        files[file.name] = FileDescriptorProto.FromString(file.serialized_pb)


def _installed(name: str) -> dict[str, FileDescriptorProto]:
    """Return one of Google's or TensorFlow's files and its imports, from its generated module."""
    files: dict[str, FileDescriptorProto] = {}
    if re.fullmatch(r"(google|tensorflow|tensorflow_serving)(/\w+)+\.proto", name):
        with contextlib.suppress(ModuleNotFoundError):
            module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
            _add_file(importlib.import_module(module).DESCRIPTOR, files)
    return files


def _compile(source: Path, proto_path: Sequence[Path]) -> bytes:
    for named in proto_path:
        if not named.is_dir():
            raise FileError(argument("proto_path") + f" names {named}, which is not a folder.")
    if not source.is_file():
        raise FileError(f"{source} does not exist. A .proto file must be on the local disk.")
    well_known = Path(import_extra("grpc_tools", "proto").__path__[0]) / "_proto"
    folder = source.parent.resolve()
    # Imports are written from the root of a source tree, which is some folder above the file.
    # These are relative, since protoc splits a folder's name at a colon.
    given = [named.resolve() for named in proto_path]
    roots = [os.path.relpath(above, folder) for above in (folder, *given, *folder.parents)]
    arguments = [f"--proto_path={root}" for root in (*roots, well_known)] + [f"./{source.name}"]
    with tempfile.TemporaryDirectory() as scratch:
        output, imports = Path(scratch, "set.desc"), Path(scratch, "imports.desc")
        arguments += ["--include_imports", f"--descriptor_set_out={output}"]
        errors = _protoc(arguments, folder)
        absent = re.findall(r"^(\S+): File not found", errors, re.MULTILINE)
        if installed := [file for name in absent for file in _installed(name).values()]:
            imports.write_bytes(with_imports(FileDescriptorSet(file=installed)).SerializeToString())
            errors = _protoc([*arguments, f"--descriptor_set_in={imports}"], folder)
        if errors:
            raise DecoderError(
                f"{source} does not compile:\n{errors}\n"
                "Imports are looked for in its folder and those above, and in "
                + argument("proto_path")
                + ". "
                "To use a newer protoc, give the output of `protoc --include_imports -o FILE`."
            )
        return output.read_bytes()


def _protoc(arguments: list[str], folder: Path) -> str:
    """Run protoc in `folder`, and return its errors if it fails."""
    # In a process of its own: protoc prints its errors, and its copy of the protobuf library
    # must not meet TensorFlow's.
    command = [sys.executable, "-W", "ignore", "-c", _RUN_PROTOC, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    return (done.stderr.strip() or f"Exit code {done.returncode}.") if done.returncode else ""
