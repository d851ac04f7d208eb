"""Tell the data in a folder from what other tools leave beside it.

A file is a side file only if its name says so. One that merely fails to look like a TFRecord
file may be damaged data, so it is kept, and reading it gives the error.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from tfx_dataview.files.contents import inspect_file
from tfx_dataview.files.filesystem import Entry, explained, open_file
from tfx_dataview.kernel.framing import HEADER, OVERHEAD, checked_length
from tfx_dataview.wire import is_statistics

_MARKER = re.compile(r"[._].*|.*(\.crc|_\$folder\$)", re.DOTALL)
_METADATA = re.compile(
    r"(.*[._-])?(feature)?(stats|statistics|profile|schema|anomalies)"
    r"([._-]tfrecord|\.(bin)?pb|\.arrow)?",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(
    r"(readme|license|notice|metadata|manifest|checksums?|success|done|\w+sums)"
    r"|.*\.(pbtxt|textproto|jsonl?|[ct]sv|txt|md|html|xml|ya?ml|toml|log|proto|py|sh"
    r"|ipynb|md5|sha\d+|png|idx|index)",
    re.IGNORECASE | re.DOTALL,
)
# Descriptors and indexes, which may be binary.
_DESCRIPTORS = (".desc", ".protoset", ".pbtxt", ".spec", ".tfindex")


def sort_out(entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Split the entries of a folder or a pattern into data and the rest."""
    data = [entry for entry in entries if not _is_side_file(entry)]
    # Empty shards, TensorBoard's logs and tables are the data only where there is no other.
    data = [entry for entry in data if entry.size] or data
    data = [entry for entry in data if ".tfevents." not in entry.name] or data
    data = [entry for entry in data if not entry.name.endswith(".parquet")] or data
    kept = set(data)
    return data, [entry for entry in entries if entry not in kept]


def is_marker(entry: Entry) -> bool:
    """Tell whether a name is that of a job's marker, a checksum or something hidden."""
    return bool(_MARKER.fullmatch(entry.name))


def _is_side_file(entry: Entry) -> bool:
    if entry.is_folder or is_marker(entry):
        return True
    if _METADATA.fullmatch(entry.name):
        return _is_metadata(entry)
    if entry.name.endswith(_DESCRIPTORS):
        return not inspect_file(entry.path).has_records
    if _DOCUMENT.fullmatch(entry.name):
        return entry.size < 5 or inspect_file(entry.path).foreign is not None
    return False


def _is_metadata(entry: Entry) -> bool:
    """Tell stored statistics or a schema from data with a name like `player_stats.pb`."""
    with open_file(entry.path) as file, explained("read", entry.path):
        head = file.read(HEADER)
        length = checked_length(head)
        if length is not None:
            return length + OVERHEAD == entry.size and is_statistics(file.read(length))
    # A bare proto starts with a field of bytes. A header, even damaged, has a run of zeros.
    is_proto = not head or (head[0] & 7 == 2 and b"\0\0" not in head[:8])
    return is_proto or inspect_file(entry.path).foreign is not None
