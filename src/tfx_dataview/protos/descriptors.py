"""Descriptor sets: from `protoc -o` output, a `.proto` file or a generated class."""

from __future__ import annotations

import importlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from google.protobuf import descriptor_pool
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from tfx_dataview.errors import DecoderError, FileError, import_extra
from tfx_dataview.files.filesystem import open_file
from tfx_dataview.protos.message_types import MessageTypes

# Without the working folder on its path, so that no file beside the .proto file is imported.
_RUN_PROTOC = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from grpc_tools import protoc; sys.exit(protoc.main(sys.argv))"
)


def load_descriptor_set(path: str | os.PathLike[str]) -> FileDescriptorSet:
    """Read the output of `protoc -o`, or compile a `.proto` file.

    The result holds every imported file, each before the files that import it.
    """
    path = os.fspath(path)
    if path.endswith(".proto"):
        data = _compile(Path(path))
    else:
        try:
            with open_file(path) as file:
                data = file.read()
        except OSError as error:
            raise FileError(f"The descriptor set {path} cannot be read: {error}") from error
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


def find_message(descriptor_set: FileDescriptorSet, name: str) -> Descriptor:
    """Return the descriptor of a message type. `name` may lack its package if that is clear."""
    files = with_imports(descriptor_set)
    full_name = MessageTypes(files, name).root
    pool = descriptor_pool.DescriptorPool()
    try:
        for file in files.file:
            pool.AddSerializedFile(file.SerializeToString())
    except (TypeError, KeyError) as error:
        raise DecoderError(
            f"The installed protobuf cannot load {file.name}: {error}. "
            "ProtoDecoder.from_descriptor_set reads editions with any protobuf."
        ) from error
    return pool.FindMessageTypeByName(full_name)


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
            file = given.get(name) or _installed(name)
            if file is None:
                raise DecoderError(
                    f"{origin} lacks {name}, which {importer} imports. "
                    "Make it again with `protoc --include_imports`."
                )
            add(file.dependency, name)
            ordered[name] = file

    add(given, "")
    return FileDescriptorSet(file=ordered.values())


def _is_file_name(name: str | bytes) -> bool:
    return isinstance(name, str) and name.isprintable() and name != ""


def _add_file(file: FileDescriptor, files: dict[str, FileDescriptorProto]) -> None:
    if file.name not in files:
        for imported in file.dependencies:
            _add_file(imported, files)
        files[file.name] = FileDescriptorProto.FromString(file.serialized_pb)


def _installed(name: str) -> FileDescriptorProto | None:
    """Return one of Google's or TensorFlow's files, from the module that was generated for it."""
    if not re.fullmatch(r"(google|tensorflow)(/\w+)+\.proto", name):
        return None
    try:
        module = importlib.import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
    except ModuleNotFoundError:
        return None
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


def _compile(source: Path) -> bytes:
    if not source.is_file():
        raise FileError(f"{source} does not exist. A .proto file must be on the local disk.")
    well_known = Path(import_extra("grpc_tools", "proto").__path__[0]) / "_proto"
    folder = source.parent.resolve()
    # Imports are written from the root of a source tree, which is some folder above the file.
    # These are relative, since protoc splits a folder's name at a colon.
    roots = [os.path.relpath(above, folder) for above in (folder, *folder.parents)]
    arguments = [f"--proto_path={root}" for root in (*roots, well_known)] + [f"./{source.name}"]
    with tempfile.TemporaryDirectory() as scratch:
        output, imports = Path(scratch, "set.desc"), Path(scratch, "imports.desc")
        arguments += ["--include_imports", f"--descriptor_set_out={output}"]
        errors = _protoc(arguments, folder)
        absent = re.findall(r"^(\S+): File not found", errors, re.MULTILINE)
        if installed := [file for name in absent if (file := _installed(name))]:
            imports.write_bytes(with_imports(FileDescriptorSet(file=installed)).SerializeToString())
            errors = _protoc([*arguments, f"--descriptor_set_in={imports}"], folder)
        if errors:
            raise DecoderError(
                f"{source} does not compile:\n{errors}\n"
                "Imports are looked for in its folder and those above. For other folders, or "
                "a newer protoc, give the output of `protoc -I FOLDER --include_imports -o FILE`."
            )
        return output.read_bytes()


def _protoc(arguments: list[str], folder: Path) -> str:
    """Run protoc in `folder`, and return its errors if it fails."""
    # In a process of its own: protoc prints its errors, and its copy of the protobuf library
    # must not meet TensorFlow's.
    command = [sys.executable, "-W", "ignore", "-c", _RUN_PROTOC, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    return (done.stderr.strip() or f"Exit code {done.returncode}.") if done.returncode else ""
