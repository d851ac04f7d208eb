"""Turns a ProtoDecoder's arguments into the list of its outputs."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfx_dataview.errors import ArgumentTypeError, DecoderError, did_you_mean
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps, Value
from tfx_dataview.protos.paths import (
    MAX_FIELDS,
    Expansion,
    is_wrapper,
    last_optional,
    path_of,
    resolve,
)

Fields = Iterable[str] | Mapping[str, str] | None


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
        return last_optional(self.steps if self.declared is None else self.steps[:-1])


def select(
    types: MessageTypes, fields: Fields, expansion: Expansion, limit: int = MAX_FIELDS
) -> list[Output]:
    """Return an output for each leaf that `fields` names."""
    chosen: list[tuple[str, Steps]]
    if fields is None:
        chosen = [(field.name, (field,)) for field in expansion.inside(())]
    else:
        chosen = [(name, resolve(types, path)) for name, path in _named_paths(fields)]
    outputs: dict[str, Output] = {}
    for prefix, start in chosen:
        leaves = list(itertools.islice(_leaves(types, start, expansion), limit + 1))
        if fields is not None and not leaves:
            raise DecoderError(f"{path_of(start)} is a message with no values to decode.")
        for suffix, steps in leaves:
            name, leaf = prefix + suffix, steps[-1]
            # A member of a oneof that is not set stays absent, or all would seem to be set.
            declared = None if leaf.oneof else leaf.default
            output = Output(name, steps, declared=declared, as_names=leaf.kind == "oneof")
            if outputs.setdefault(name, output) != output:
                other = path_of(outputs[name].steps)
                raise DecoderError(f"{other} and {path_of(steps)} are both named {name}.")
        if len(outputs) > limit:
            raise DecoderError(
                f"{types.root} gives over {limit} outputs. "
                "List the `fields` that you need, or lower `max_depth`."
            )
    if not outputs:
        raise DecoderError(f"No field of {types.root} is selected, so there is nothing to decode.")
    return list(outputs.values())


def with_defaults(types: MessageTypes, outputs: list[Output], defaults: Any) -> list[Output]:
    """Apply the argument `defaults`, whose keys are output names or paths."""
    if not isinstance(defaults, Mapping):
        raise ArgumentTypeError(f"defaults maps paths to values; it cannot be {defaults!r}.")
    by_name = {output.name: output for output in outputs}
    # Names go last, so that one of two outputs of a path can have a default of its own.
    for key in sorted(defaults, key=lambda key: key in by_name):
        for name in _matches(types, outputs, key, "defaults"):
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


def with_enum_names(types: MessageTypes, outputs: list[Output], wanted: Any) -> list[Output]:
    """Apply the argument `enum_names`: True, False, or output names and paths."""
    enums = {output.name for output in outputs if output.steps[-1].enum}
    if isinstance(wanted, bool):
        names = enums if wanted else set()
    else:
        names = set()
        for key, _ in _named_paths(wanted, "enum_names"):
            names.update(_matches(types, outputs, key, "enum_names"))
            if not names <= enums:
                raise DecoderError(f"enum_names lists {key}, which is not an enum.")
    return [replace(each, as_names=True) if each.name in names else each for each in outputs]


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


def _leaves(types: MessageTypes, steps: Steps, expansion: Expansion) -> Iterator[tuple[str, Steps]]:
    """Yield each leaf under `steps`, and the end of its name."""
    if steps[-1].message is None:
        yield "", steps
    elif is_wrapper(steps[-1]):
        yield "", steps + types.inside(steps)
    else:
        for field in expansion.inside(steps):
            for suffix, leaf in _leaves(types, (*steps, field), expansion):
                yield f".{field.name}{suffix}", leaf


def _matches(types: MessageTypes, outputs: list[Output], key: str, argument: str) -> list[str]:
    if any(output.name == key for output in outputs):
        return [key]
    steps = resolve(types, key)
    if is_wrapper(steps[-1]):
        steps += types.inside(steps)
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
