"""Tell the data in a folder from what other tools leave beside it.

A file is a side file only if its name says so, and its bytes do not say otherwise. One that merely
fails to look like a TFRecord file may be damaged data, so it is kept, for its reader to refuse.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal

from tfx_dataview import wire
from tfx_dataview.files.contents import PARQUET, Contents, inspect_file
from tfx_dataview.files.filesystem import Entry, explained, open_file
from tfx_dataview.kernel.framing import HEADER, OVERHEAD, checked_length

# A doubtful file has the name of a side file, and bytes that could be bare messages of the user's.
_Role = Literal["data", "side", "doubtful"]

_MARKER = re.compile(r"[._].*|.*(\.crc|_\$folder\$)", re.DOTALL)
_METADATA = re.compile(
    r"(.*[._-])?(feature)?(stats|statistics|profile|schema|anomalies)"
    r"([._-]tfrecord|\.(bin)?pb|\.arrow)?"
    r"|.*\.(desc|protoset|pbtxt|spec|tfindex)",
    re.IGNORECASE | re.DOTALL,
)
_DOCUMENT = re.compile(
    r"(readme|license|notice|metadata|manifest|checksums?|success|done|\w+sums)"
    r"|.*\.(textproto|jsonl?|[ct]sv|txt|md|html|xml|ya?ml|toml|log|proto|py|sh"
    r"|ipynb|md5|sha\d+|png|idx|index)",
    re.IGNORECASE | re.DOTALL,
)
_DESCRIPTORS = (".desc", ".protoset", ".pbtxt", ".spec", ".tfindex")
# The fields of TensorFlow's StructuredValue that hold a tensor's spec, or a nest of them.
_SPEC_FIELDS = {33, 34, 35, 51, 52, 53, 54}
_LARGEST_PARSED = 16 << 20


def sort_out(entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Split the entries of a folder or a pattern into data and the rest."""
    roles = {entry: _role(entry) for entry in entries}
    named = [entry for entry in entries if roles[entry] == "data"]
    # Empty shards, TensorBoard's logs and tables are the data only where there is no other.
    data = [entry for entry in named if entry.size] or named
    data = [entry for entry in data if ".tfevents." not in entry.name] or data
    kept = set(_without_tables(data))
    unsure = [e for e in entries if roles[e] == "doubtful" or (roles[e] == "data" and not e.size)]
    if (
        unsure
        and kept
        and (first := min(kept)).size > 0
        and _is_bare(found := inspect_file(first.path))
    ):
        # No bytes at all are a message too, unless the others are compressed.
        kept.update(entry for entry in unsure if entry.size or found.compression == "none")
    return [e for e in entries if e in kept], [e for e in entries if e not in kept]


def is_marker(entry: Entry) -> bool:
    """Tell whether a name is that of a job's marker, a checksum or something hidden."""
    is_partition = entry.is_folder and entry.name.startswith("_") and "=" in entry.name
    return not is_partition and bool(_MARKER.fullmatch(entry.name))


def _without_tables(data: list[Entry]) -> list[Entry]:
    """Leave out `.parquet` files, if the others may be records. Hive gives its tables no suffix."""
    others = [entry for entry in data if not entry.name.endswith(".parquet")]
    may_be_records = False
    for entry in others if len(others) < len(data) else ():
        contents = inspect_file(entry.path)
        if contents.foreign == PARQUET:
            return data
        if contents.has_records:
            return others
        may_be_records |= not contents.foreign
    return others if may_be_records else data


def _is_bare(contents: Contents) -> bool:
    """Tell whether a file of data has no mark of its format, by which others could be ruled out."""
    return not contents.has_records and contents.foreign != PARQUET


def _role(entry: Entry) -> _Role:
    if entry.is_folder or is_marker(entry):
        return "side"
    if _METADATA.fullmatch(entry.name):
        return _role_of_metadata(entry) if entry.size else "side"
    if _DOCUMENT.fullmatch(entry.name):
        is_side = entry.size < 5 or inspect_file(entry.path).foreign not in (None, PARQUET)
        return "side" if is_side else "data"
    return "data"


def _role_of_metadata(entry: Entry) -> _Role:
    """Tell statistics, a schema or a descriptor from data with a name like `player_stats.pb`."""
    contents = inspect_file(entry.path)
    if contents.foreign:
        return "data" if contents.foreign == PARQUET else "side"
    with open_file(entry.path) as file, explained("read", entry.path):
        head = file.read(HEADER)
        if contents.has_records:
            length = checked_length(head)
            is_one = length is not None and length + OVERHEAD == entry.size
            record = file.read(length) if length and is_one else b""
            return "side" if wire.is_statistics(record) or _is_spec(record) else "data"
        if entry.size <= _LARGEST_PARSED and _is_known_proto(head + file.read()):
            return "side"
    # A bare proto starts with a field of bytes. A header, even damaged, has a run of zeros.
    is_proto = head[:1] and head[0] & 7 == wire.DELIMITED and b"\0\0" not in head[:8]
    return "doubtful" if is_proto or entry.name.endswith(_DESCRIPTORS) else "data"


def _is_spec(record: bytes) -> bool:
    """TF-Agents writes one beside each file of trajectories."""
    try:
        (only,) = wire.fields(record)
    except ValueError:
        return False
    return only.number in _SPEC_FIELDS and only.wire_type == wire.DELIMITED


def _is_known_proto(content: bytes) -> bool:
    """Tell whether this is a schema, anomalies or a set of descriptors."""
    from google.protobuf.descriptor_pb2 import FileDescriptorSet
    from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies
    from tensorflow_metadata.proto.v0.schema_pb2 import Schema

    def has_features(schema: Any) -> bool:
        return bool(schema.feature) and all(each.name and each.type for each in schema.feature)

    descriptors, anomalies = _parsed(FileDescriptorSet, content), _parsed(Anomalies, content)
    return (
        has_features(_parsed(Schema, content))
        or has_features(anomalies.baseline)
        or any(str(file.name).rstrip("'").endswith(".proto") for file in descriptors.file)
    )


def _parsed(kind: Any, content: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return kind.FromString(content) if wire.is_message(content) else kind()
    except DecodeError:
        return kind()
