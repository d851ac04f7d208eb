"""What a message's definition says of a column, beyond its Arrow type."""

from __future__ import annotations

import dataclasses
import functools
import json
import re

import pyarrow as pa

_KEY = b"tfx_dataview"


@dataclasses.dataclass(frozen=True)
class Declared:
    """It travels in the metadata of the column's field."""

    is_list: bool = False  # The innermost list is a repeated field, however short the data's are.
    is_bytes: bool = False  # The values are not text, even if they are UTF-8.
    is_timestamp: bool = False  # The values are seconds since 1970.
    # Of an enum's or a bool's values.
    names: dict[int, str] = dataclasses.field(default_factory=dict)
    # For a map's values: the path of the map, whose column `PATH.key` has their keys, and how many
    # lists lie around those. Statistics describe each key on its own.
    in_map: tuple[str, int] | None = None
    key: str | None = None  # Of such a key's own feature: its bytes, as Latin-1.
    hides_keys: bool = False  # TFDV's statistics leave them out, as no output has their names.
    hidden_if_unused: bool = False  # Statistics list the column only if it has a value.

    @property
    def is_unlisted(self) -> bool:
        return self.hides_keys and self.key is not None

    def to_json(self) -> str:
        return json.dumps(
            {name: value for name, value in vars(self).items() if value or value == ""}
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Declared:
        return _parsed(text)

    def on(self, field: pa.Field) -> pa.Field:
        """Return `field` with this declaration."""
        return field if self == UNDECLARED else field.with_metadata({_KEY: self.to_json()})

    @classmethod
    def of(cls, field: pa.Field) -> Declared:
        """Return the declaration of a field, which may be empty."""
        text = (field.metadata or {}).get(_KEY)
        return _parsed(text) if text else UNDECLARED


UNDECLARED = Declared()
BOOL = Declared(names={0: "false", 1: "true"})


@functools.lru_cache(4096)
def _parsed(text: str | bytes) -> Declared:
    given = json.loads(text)
    names = {int(number): name for number, name in given.pop("names", {}).items()}
    in_map = tuple(given.pop("in_map", ())) or None
    return Declared(names=names, in_map=in_map, **given)


def with_key(path: str, key: str) -> str:
    """Return the path of one key of a map. The key is in quotes only where it has to be."""
    is_ambiguous = re.search(r"""\]\.|\A["']""", key)
    return f"{path}[{json.dumps(key, ensure_ascii=False) if is_ambiguous else key}]"
