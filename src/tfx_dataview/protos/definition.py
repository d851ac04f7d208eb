"""The definition that a span was written with, and the file beside its splits that keeps it."""

from __future__ import annotations

import base64
import dataclasses
import json
import os
from collections import Counter
from collections.abc import Mapping, Set

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError

from tfx_dataview.errors import DecoderError
from tfx_dataview.files.filesystem import explained, look_up, open_file, write_atomically
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.survey import Numbers, Survey, Unknown

DEFINITION_FILE = "definition.json"

_FORMAT_VERSION = 1
_MOST_UNKNOWN = 1000

Start = tuple[int, str]  # How many records a file starts with, and their digest.


@dataclasses.dataclass(frozen=True)
class Definition:
    """A message type, and what a pass over all of a span's records found.

    Attributes:
        written_before: The fields that the pipeline's earlier spans have.
        is_trusted: The user has said that the records were written with this very type.
        starts: Tells some of the source files again, by their paths within the input's folder.
    """

    types: MessageTypes
    survey: Survey
    written_before: Set[Numbers] = frozenset()
    is_trusted: bool = False
    starts: Mapping[str, Start] = dataclasses.field(default_factory=dict)

    @property
    def ever_written(self) -> set[Numbers]:
        return {*self.survey.written, *self.written_before}

    def save(self, path: str) -> None:
        stored = {
            "format_version": _FORMAT_VERSION,
            "message_type": self.types.root,
            "trusted": self.is_trusted,
            "records": self.survey.records,
            "unknown_fields": [
                {"numbers": _text(field.numbers), "in": field.path, "records": count}
                for field, count in self.survey.commonest(_MOST_UNKNOWN)
            ],
            "written": list(map(_text, sorted(self.survey.written))),
            "written_before": list(map(_text, sorted(self.written_before))),
            "starts": self.starts,
            "descriptor_set": base64.b64encode(self.types.descriptor_set).decode(),
        }
        write_atomically(path, json.dumps(stored, indent=1).encode())

    @classmethod
    def load(cls, path: str) -> Definition | None:
        """Return None if there is no such file."""
        if not look_up(path):
            return None
        with open_file(path) as file, explained("read", path):
            text = file.read()
        try:
            stored = json.loads(text)
            if (version := stored["format_version"]) <= _FORMAT_VERSION:
                files = FileDescriptorSet.FromString(base64.b64decode(stored["descriptor_set"]))
                unknown = {
                    Unknown(_numbers(each["numbers"]), each["in"]): each["records"]
                    for each in stored["unknown_fields"]
                }
                written = set(map(_numbers, stored["written"]))
                return cls(
                    MessageTypes(files, stored["message_type"]),
                    Survey(stored["records"], written, Counter(unknown)),
                    set(map(_numbers, stored["written_before"])),
                    stored["trusted"],
                    {name: (count, digest) for name, (count, digest) in stored["starts"].items()},
                )
        except (ValueError, KeyError, TypeError, AttributeError, DecodeError) as error:
            raise DecoderError(
                f"{path} is damaged ({error!r}). Restore it, or remove it."
            ) from error
        raise DecoderError(
            f"{path} has format version {version}, and this release reads up to version "
            f"{_FORMAT_VERSION}. Upgrade tfx-dataview."
        )


def definition_in(folder: str) -> Definition | None:
    """Return the definition of the Examples in a folder, if they have one."""
    return Definition.load(os.path.join(folder, DEFINITION_FILE))


def _text(numbers: Numbers) -> str:
    return ".".join(map(str, numbers))


def _numbers(text: str) -> Numbers:
    return tuple(map(int, text.split(".")))
