"""Messages that know which arguments they name, so that the command line can show its flags."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple


class Argument(NamedTuple):
    """An argument, where a message names it."""

    name: str
    values: tuple[str, ...]  # Those that the message advises.
    text: str  # As it reads to a Python caller.
    verb: str  # What stands before a flag, if `text` has a verb that would not suit one.


class Wording(str):
    """Text, of which some parts are arguments. `+` keeps them, and an f-string does not."""

    parts: tuple[str | Argument, ...] = ()

    @classmethod
    def of(cls, *pieces: str | Argument) -> Wording:
        parts = tuple(part for each in pieces for part in getattr(each, "parts", [each]))
        wording = cls(_spelt(parts, lambda named: named.text))
        wording.parts = parts
        return wording

    @property
    def arguments(self) -> list[str]:
        """The names of the arguments in it."""
        return [part.name for part in self.parts if isinstance(part, Argument)]

    def spelt(self, spell: Callable[[Argument], str]) -> str:
        """Return the text with each argument as `spell` writes it."""
        return _spelt(self.parts, spell)

    def __str__(self) -> Wording:
        return self  # So that `str(error)` keeps the parts of an error's message.

    def __add__(self, other: str) -> Wording:
        return Wording.of(self, other)

    def __radd__(self, other: str) -> Wording:
        return Wording.of(other, self)


def argument(name: str, *values: str, text: str = "") -> Wording:
    """Name an argument in a message: by `text`, or else by its name."""
    return Wording.of(Argument(name, values, text or name, ""))


def setting(name: str, value: str) -> Wording:
    """Advise a value for an argument, in the middle of a sentence."""
    return Wording.of(Argument(name, (value,), f"set {name} to {value!r}", "pass "))


def _spelt(parts: tuple[str | Argument, ...], spell: Callable[[Argument], str]) -> str:
    return "".join(spell(part) if isinstance(part, Argument) else part for part in parts)
