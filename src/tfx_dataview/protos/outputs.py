"""Turns a ProtoDecoder's arguments into the list of its outputs."""

from __future__ import annotations

import math
import numbers
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfx_dataview.errors import ArgumentTypeError, DataViewWarning, DecoderError, did_you_mean
from tfx_dataview.protos.message_types import Field, MessageTypes, Value

Steps = tuple[Field, ...]

_DEFAULT_DEPTH = 2
_MAX_OUTPUTS = 5000
_WRAPPER = re.compile(r"google\.protobuf\.(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value")
_SEPARATOR = re.compile(r"\.(?![^()]*\))")  # A dot, unless it is inside an extension's name.


@dataclass(frozen=True)
class Output:
    """One output tensor: the fields that lead to its values, and how they are shown."""

    name: str
    steps: Steps
    fill: Value | None = None  # The user's default, for a value that is absent at any step.
    declared: Value | None = None  # The .proto file's, for a value absent from its message.
    as_names: bool = False

    @property
    def gate(self) -> Steps | None:
        """The path that is set exactly where there is a value, or None if there always is one."""
        steps = self.steps if self.declared is None else self.steps[:-1]
        while steps and not steps[-1].repeated:
            if steps[-1].has_presence:
                return steps
            steps = steps[:-1]
        return None


def path_of(steps: Steps) -> str:
    """Return the dotted path of `steps`."""
    return ".".join(field.name for field in steps)


def resolve(schema: MessageTypes, path: str) -> Steps:
    """Return the fields that a dotted path names."""
    if not isinstance(path, str):
        raise ArgumentTypeError(f"A path is a string such as 'legs.origin', not {path!r}.")
    steps: Steps = ()
    names = _SEPARATOR.split(path)
    for position, name in enumerate(names):
        fields = {f.name: f for f in schema.fields(steps[-1].message if steps else schema.root)}
        if name not in fields:
            hint = _hint(schema, steps, names[position:])
            raise DecoderError(f"{path or repr(path)} is not a field of {schema.root}{hint}")
        steps += (fields[name],)
    return steps


def select(
    schema: MessageTypes, fields: Iterable[str] | Mapping[str, str] | None, max_depth: int | None
) -> list[Output]:
    """Return an output for each leaf that `fields` names."""
    if max_depth is not None and (not isinstance(max_depth, int) or max_depth < 1):
        raise DecoderError(f"max_depth must be a whole number, 1 or more, not {max_depth!r}.")
    chosen: list[tuple[str, Steps]]
    if fields is None:
        chosen = [(field.name, (field,)) for field in schema.fields(schema.root)]
    else:
        chosen = [(name, resolve(schema, path)) for name, path in _named_paths(fields)]
    outputs: dict[str, Output] = {}
    cut: list[Steps] = []
    for prefix, start in chosen:
        if fields is None and max_depth == 1 and start[0].message == schema.root:
            continue
        count = 0
        for suffix, steps in _leaves(schema, start, max_depth or _DEFAULT_DEPTH, cut):
            name, leaf, count = prefix + suffix, steps[-1], count + 1
            # A member of a oneof that is not set stays absent, or all would seem to be set.
            output = Output(name, steps, declared=None if leaf.oneof else leaf.default)
            if outputs.setdefault(name, output) != output:
                other = path_of(outputs[name].steps)
                raise DecoderError(f"{other} and {path_of(steps)} are both named {name}.")
            if len(outputs) > _MAX_OUTPUTS:
                raise DecoderError(
                    f"{schema.root} gives over {_MAX_OUTPUTS} outputs. "
                    "List the `fields` that you need, or lower `max_depth`."
                )
        if fields is not None and not count:
            raise DecoderError(f"{path_of(start)} is a message with no values to decode.")
    if not outputs:
        raise DecoderError(f"No field of {schema.root} is selected, so there is nothing to decode.")
    if cut and max_depth is None:
        warnings.warn(
            f"{cut[0][-1].message} is recursive, so {path_of(cut[0])} and deeper fields are left "
            f"out. Set max_depth (now {_DEFAULT_DEPTH}), or list the fields that you need.",
            DataViewWarning,
            stacklevel=3,
        )
    return list(outputs.values())


def with_defaults(schema: MessageTypes, outputs: list[Output], defaults: Any) -> list[Output]:
    """Apply the argument `defaults`, whose keys are output names or paths."""
    if not isinstance(defaults, Mapping):
        raise ArgumentTypeError(f"defaults maps paths to values; it cannot be {defaults!r}.")
    by_name = {output.name: output for output in outputs}
    # Names go last, so that one of two outputs of a path can have a default of its own.
    for key in sorted(defaults, key=lambda key: key in by_name):
        for name in _matches(schema, outputs, key, "defaults"):
            output = replace(by_name[name], declared=None, fill=None)
            if output.steps[-1].repeated:
                raise DecoderError(f"{key} is repeated, so it takes no default: it can be empty.")
            if defaults[key] is not None:
                fill = _convert(key, output.steps[-1], defaults[key])
                if output.gate:
                    output = replace(output, fill=fill)
                elif fill:
                    raise DecoderError(
                        f"The default of {key} would never be used: protobuf reads this field as "
                        "zero or empty when it is not set. Remove the default."
                    )
            by_name[name] = output
    return list(by_name.values())


def with_enum_names(schema: MessageTypes, outputs: list[Output], wanted: Any) -> list[Output]:
    """Apply the argument `enum_names`: True, False, or output names and paths."""
    enums = {output.name for output in outputs if output.steps[-1].enum}
    if isinstance(wanted, bool):
        names = enums if wanted else set()
    else:
        names = set()
        for key, _ in _named_paths(wanted, "enum_names"):
            names.update(_matches(schema, outputs, key, "enum_names"))
            if not names <= enums:
                raise DecoderError(f"enum_names lists {key}, which is not an enum.")
    return [replace(output, as_names=output.name in names) for output in outputs]


def _named_paths(paths: Any, argument: str = "fields") -> list[tuple[str, str]]:
    if isinstance(paths, Mapping):
        for name in paths:
            if not isinstance(name, str) or not name:
                raise ArgumentTypeError(f"{name!r} cannot name an output; give a string.")
        return list(paths.items())
    if isinstance(paths, str):
        return [(paths, paths)]
    if not isinstance(paths, Iterable):
        raise ArgumentTypeError(f"{argument} lists dotted paths; it cannot be {paths!r}.")
    if isinstance(paths, Set):  # Its order changes between runs, and the fingerprint would too.
        paths = sorted(paths, key=str)
    return [(path, path) for path in paths]


def _leaves(
    schema: MessageTypes, steps: Steps, depth: int, cut: list[Steps]
) -> Iterator[tuple[str, Steps]]:
    """Yield each leaf under `steps`, and the end of its name. Adds to `cut` what lies too deep."""
    message = steps[-1].message
    if message is None:
        yield "", steps
    elif _WRAPPER.fullmatch(message):
        yield "", steps + schema.fields(message)
    else:
        above = [schema.root, *(step.message for step in steps)]
        for field in schema.fields(message):
            if field.message and above.count(field.message) >= depth:
                cut.append((*steps, field))
                continue
            for suffix, leaf in _leaves(schema, (*steps, field), depth, cut):
                yield f".{field.name}{suffix}", leaf


def _hint(schema: MessageTypes, found: Steps, rest: list[str]) -> str:
    if found and not found[-1].message:
        return f": {path_of(found)} is of type {found[-1].kind}, and has no fields."
    fields = schema.fields(found[-1].message if found else schema.root)
    prefix = f"{path_of(found)}." if found else ""
    for field in fields:  # A step that was left out, or an extension without its parentheses.
        if field.name == f"({'.'.join(rest)})" or field.name.endswith(f".{rest[0]})"):
            return f"; did you mean {prefix}{field.name}?"
        if any(inner.name == rest[0] for inner in schema.fields(field.message)):
            return f"; did you mean {prefix}{'.'.join([field.name, *rest])}?"
    if close := did_you_mean(rest[0], (field.name for field in fields)):
        name = close.removeprefix("; did you mean ").removesuffix("?")
        return f"; did you mean {prefix}{'.'.join([name, *rest[1:]])}?"
    names = ", ".join(field.name for field in fields[:20]) + (", ..." if len(fields) > 20 else "")
    return f". {path_of(found) or 'It'} has {names or 'no fields'}."


def _matches(schema: MessageTypes, outputs: list[Output], key: str, argument: str) -> list[str]:
    if any(output.name == key for output in outputs):
        return [key]
    steps = resolve(schema, key)
    if _WRAPPER.fullmatch(steps[-1].message or ""):
        steps += schema.fields(steps[-1].message)
    if names := [output.name for output in outputs if output.steps == steps]:
        return names
    if steps[-1].message:
        raise DecoderError(f"{argument} has {key}, which is a message; name a field inside it.")
    raise DecoderError(f"{argument} has {key}, which is not among the fields; add it to them.")


def _convert(key: str, field: Field, value: Any) -> Value:
    """Return a user's default as the field's output holds it."""
    if field.enum and isinstance(value, str):
        known = dict(field.enum.values)
        if value not in known:
            hint = did_you_mean(value, known) or f". It has {', '.join(known)}."
            raise DecoderError(f"The default of {key}, {value}, is not in its enum{hint}")
        return known[value]
    if not field.is_number:
        if isinstance(value, str | bytes):
            return value.encode() if isinstance(value, str) else value
    elif field.kind in ("float", "double"):
        largest = float(np.finfo(np.float32 if field.kind == "float" else np.float64).max)
        if isinstance(value, numbers.Real) and not largest < math.fabs(value) < math.inf:
            return float(value)
    elif isinstance(value, numbers.Integral | np.bool_):
        low = 0 if field.kind in ("uint64", "fixed64") else -(2**63)
        if low <= int(value) < low + 2**64:
            return int(value)
    raise DecoderError(f"The default of {key}, {value!r}, does not fit its type, {field.kind}.")
