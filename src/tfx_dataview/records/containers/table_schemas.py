"""The columns that a table gives, of those that its writer stored."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from tfx_dataview.errors import FileError
from tfx_dataview.records.columns import leads_to
from tfx_dataview.records.nesting import is_any_list
from tfx_dataview.records.table_types import plain_type
from tfx_dataview.records.times import unit_of

_MADE_UP_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")


def given_schema(
    stored: pa.Schema, path: str, named: Sequence[str] | None, has_parts: bool = True
) -> pa.Schema:
    """Return the columns to give. Pandas' index is one only if it has a name, or is `named`."""
    _require_distinct(stored.names, f"{path} has two columns")
    unnamed, durations = _said_by_pandas(stored)
    unnamed.difference_update(named or ())
    fields = []
    for name, kind in zip(stored.names, stored.types, strict=True):
        if name in durations and pa.types.is_time64(kind):  # As fastparquet writes them.
            kind = pa.duration(unit_of(kind))
        if kind.num_fields and (named is None or leads_to(name, named)):
            _check_structs(kind, f"The column {name!r} of {path}")
        if name not in unnamed:
            fields.append((name, plain_type(kind, has_parts)))
    return pa.schema(fields)


def _require_distinct(names: list[str], problem: str) -> None:
    if len(set(names)) < len(names):
        raise FileError(f"{problem} named {max(names, key=names.count)!r}. Rename one.")


def _check_structs(kind: pa.DataType, column: str) -> None:
    if pa.types.is_struct(kind):
        _require_distinct([field.name for field in kind], f"{column} has two fields")
        if any(pa.types.is_union(field.type) for field in kind):  # Arrow aborts on such a field.
            raise FileError(f"{column} has a union inside a struct. Give that field one type.")
        children = [field.type for field in kind]
    elif pa.types.is_map(kind):
        children = [kind.key_type, kind.item_type]
    else:
        children = [kind.value_type] if is_any_list(kind) else []
    for child in children:
        _check_structs(child, column)


def _said_by_pandas(schema: pa.Schema) -> tuple[set[Any], set[Any]]:
    """Return the levels of the index that have no name, and the columns of durations."""
    try:
        about = json.loads((schema.metadata or {})[b"pandas"])
        columns = {each.get("field_name", each["name"]): each for each in about["columns"]}
        levels = [level for level in about["index_columns"] if isinstance(level, str)]
        names = {level: columns[level]["name"] for level in levels}
        return (
            {level for level, name in names.items() if _is_made_up(name)},
            {name for name, each in columns.items() if "timedelta" in str(each["numpy_type"])},
        )
    except (LookupError, ValueError, TypeError, AttributeError):
        return set(), set()


def _is_made_up(name: object) -> bool:
    return name is None or bool(_MADE_UP_NAME.fullmatch(str(name)))
