"""Paths such as `legs.origin` and `features[ctr_7d]`, and the fields that they lead through."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from tfx_dataview.errors import ArgumentTypeError, DecoderError, did_you_mean
from tfx_dataview.kernel.protos import MAX_DEPTH
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps, choices
from tfx_dataview.records.declared import with_key
from tfx_dataview.wording import argument

DEFAULT_DEPTH = 2
MAX_FIELDS = 100_000

_WRAPPER = re.compile(r"google\.protobuf\.(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value")
# A name, which for an extension is in parentheses, and perhaps a key, which may be in quotes.
_STEP = re.compile(r"""(\([^()]*\)|[^.\[]*)(?:\[("(?:[^"\\]|\\.)*"|.*?)\])?(?:\.|\Z)""", re.DOTALL)


def is_wrapper(field: Field) -> bool:
    return _WRAPPER.fullmatch(field.message or "") is not None


def path_of(steps: Steps) -> str:
    """Return the dotted path of `steps`. A map's key stands for the entry and for its value."""
    return ".".join(f.name for i, f in enumerate(steps) if not i or steps[i - 1].key is None)


def resolve(types: MessageTypes, path: str) -> Steps:
    """Return the fields that a dotted path names."""
    if not isinstance(path, str):
        raise ArgumentTypeError(f"A path is a string such as 'legs.origin', not {path!r}.")
    steps: Steps = ()
    rest: str | None = path
    while rest is not None:
        siblings = types.inside(steps)
        fields = choices(siblings) | {field.name: field for field in siblings}
        step = _STEP.match(rest)
        if not step or step[1] not in fields:
            hint = _hint(types, steps, rest.split("."))
            raise DecoderError(f"{path or repr(path)} is not a field of {types.root}{hint}")
        field = fields[step[1]]
        steps += (field,) if step[2] is None else _entry(types, field, step[2], path)
        rest = rest[step.end() :] if step[0].endswith(".") else None
    if len(steps) > MAX_DEPTH:
        raise DecoderError(f"{path[:60]}... is over {MAX_DEPTH} fields deep, protobuf's limit.")
    return steps


def repeated_field(types: MessageTypes, rows: str | None) -> Steps:
    """Resolve the argument `rows`. None is the empty path."""
    steps = () if rows is None else resolve(types, rows)
    if steps and not steps[-1].repeated:
        raise DecoderError(f"rows must name a repeated field or a map, and {rows} is not.")
    return steps


def last_optional(steps: Steps) -> Steps | None:
    """Return the path that is set exactly where `steps` has a value, or None if it always has."""
    while steps and not steps[-1].repeated:
        if steps[-1].has_presence:
            return steps
        steps = steps[:-1]
    return None


class Expansion:
    """Walks down message types, up to a depth for those that hold themselves.

    `cut` gathers the paths that lie too deep.
    """

    def __init__(self, types: MessageTypes, max_depth: int | None) -> None:
        if max_depth is not None and (not isinstance(max_depth, int) or max_depth < 1):
            raise DecoderError(
                argument("max_depth") + f" must be a whole number, 1 or more, not {max_depth!r}."
            )
        self._types = types
        self._depth = max_depth or DEFAULT_DEPTH
        self._count = 0
        self.cut: list[Steps] = []

    def inside(self, steps: Steps) -> Iterator[Field]:
        """Yield the fields of the message at `steps`, but for those that lie too deep."""
        fields = self._types.inside(steps)
        self._count += len(fields)
        if self._count > MAX_FIELDS or len(steps) > MAX_DEPTH:
            raise DecoderError(
                f"{self._types.root} has over {MAX_FIELDS:,} fields, or {MAX_DEPTH} levels, within "
                "this depth. List the fields that you need, or lower " + argument("max_depth") + "."
            )
        above = [self._types.root, *(step.message for step in steps)]
        for field in fields:
            if field.message and above.count(field.message) >= self._depth:
                self.cut.append((*steps, field))
            else:
                yield field


def left_out(steps: Steps) -> str:
    """Return the warning for a path that the default depth has cut."""
    return (
        f"{steps[-1].message} is recursive, so {path_of(steps)} and deeper fields are left "
        "out. Set "
        + argument("max_depth")
        + f" (now {DEFAULT_DEPTH}), or list the fields that you need."
    )


def _entry(types: MessageTypes, field: Field, text: str, path: str) -> Steps:
    """Return a singular field for the entry that has this key, and the field of its value."""
    if not field.is_map:
        raise DecoderError(f"{path} gives a key, but {field.name} is not a map.")
    key_field, value_field = types.key_and_value(field)
    try:
        key = _key(key_field.kind, text)
    except ValueError:
        raise DecoderError(f"{path} needs a key of type {key_field.kind}, not {text!r}.") from None
    spelling = key.decode() if isinstance(key, bytes) else json.dumps(key)
    entry = replace(field, repeated=False, is_map=False, has_presence=True, key=key)
    return replace(entry, name=with_key(field.name, spelling)), value_field


def _key(kind: str, text: str) -> int | bytes:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = json.loads(text) if text[0] == '"' else text[1:-1]
    if kind == "string":
        return text.encode()
    if kind == "bool":
        return bool(["false", "true"].index(text.lower()))
    bits = 32 if kind.endswith("32") else 64
    least = 0 if kind.startswith(("u", "fixed")) else -(1 << bits - 1)
    if not least <= int(text) < least + (1 << bits):
        raise ValueError(text)
    return int(text)


def _hint(types: MessageTypes, found: Steps, rest: list[str]) -> str:
    if found and not found[-1].message:
        return f": {path_of(found)} is of type {found[-1].kind}, and has no fields."
    if found and found[-1].is_map:
        return f"; did you mean {'.'.join([with_key(path_of(found), rest[0]), *rest[1:]])}?"
    fields = types.inside(found)
    prefix = f"{path_of(found)}." if found else ""
    for field in fields:  # A step that was left out, or an extension without its parentheses.
        if field.name == f"({'.'.join(rest)})" or field.name.endswith(f".{rest[0]})"):
            return f"; did you mean {prefix}{field.name}?"
        if any(inner.name == rest[0] for inner in types.fields(field.message)):
            return f"; did you mean {prefix}{'.'.join([field.name, *rest])}?"
    typed, bracket, key = rest[0].partition("[")
    if close := did_you_mean(typed, [*(field.name for field in fields), *choices(fields)]):
        name = close.removeprefix("; did you mean ").removesuffix("?")
        return f"; did you mean {prefix}{'.'.join([name + bracket + key, *rest[1:]])}?"
    names = ", ".join(field.name for field in fields[:20]) + (", ..." if len(fields) > 20 else "")
    return f". {path_of(found) or 'It'} has {names or 'no fields'}."
