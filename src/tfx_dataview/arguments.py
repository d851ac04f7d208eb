"""Checks of arguments that several interfaces take."""

from __future__ import annotations

import numbers

from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.wording import argument


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int. Refuse anything but a whole number from `least` up."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentTypeError(argument(name) + f" must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ArgumentError(argument(name) + f" must be at least {least}, not {value}.")
    return int(value)
