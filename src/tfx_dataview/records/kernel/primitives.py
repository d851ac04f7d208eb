"""Machine operations that Numba has no words for. Those that touch memory check their bounds.

Words are little-endian, and need no alignment.
"""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

# Without Numba's runtime and wrappers, the machine code needs nothing but the C library.
_OPTIONS = {
    "boundscheck": True,
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
compiled = numba.njit(**_OPTIONS)
inlined = numba.njit(**_OPTIONS, forceinline=True)

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BYTES, _INT = types.uint8[::1], types.int64


def _pointer(context: Any, builder: Any, array: Any, start: Any, size: Any, kind: Any) -> Any:
    """Point at `size` bytes of an array, or raise IndexError if they are not all there."""
    array = context.make_array(_BYTES)(context, builder, array)
    # Compared without sign, a negative number is too large.
    outside = builder.or_(
        builder.icmp_unsigned(">", size, array.nitems),
        builder.icmp_unsigned(">", start, builder.sub(array.nitems, size)),
    )
    with cgutils.if_unlikely(builder, outside):
        context.call_conv.return_user_exc(builder, IndexError)
    return builder.bitcast(builder.gep(array.data, [start]), kind.as_pointer())


def _loader(kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, start = arguments
        pointer = _pointer(context, builder, data, start, _I64(kind.width // 8), kind)
        return builder.zext(builder.load(pointer, align=1), _I64)

    return intrinsic(lambda typing, data, start: (_INT(_BYTES, _INT), generate))


def _storer(kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, start, value = arguments
        pointer = _pointer(context, builder, data, start, _I64(kind.width // 8), kind)
        builder.store(builder.trunc(value, kind), pointer, align=1)
        return context.get_dummy_value()

    return intrinsic(lambda typing, data, start, value: (types.void(_BYTES, _INT, _INT), generate))


def _crc_step(name: str, state: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        step = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(state, [state, kind]), f"llvm.x86.sse42.{name}"
        )
        crc, value = builder.trunc(arguments[0], state), builder.trunc(arguments[1], kind)
        return builder.zext(builder.call(step, [crc, value]), _I64)

    return intrinsic(lambda typing, crc, value: (_INT(_INT, _INT), generate))


load_byte, load_half, load_word = _loader(_I8), _loader(_I32), _loader(_I64)
store_byte, store_half, store_word = _storer(_I8), _storer(_I32), _storer(_I64)
crc_byte, crc_word = _crc_step("crc32.32.8", _I32, _I8), _crc_step("crc32.64.64", _I64, _I64)


@intrinsic
def move(typing: Any, target: Any, to: Any, source: Any, start: Any, size: Any) -> Any:
    """Copy `size` bytes. The two ranges may overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, to, source, start, size = arguments
        to = _pointer(context, builder, target, to, size, _I8)
        start = _pointer(context, builder, source, start, size, _I8)
        cgutils.raw_memmove(builder, to, start, size, 1)
        return context.get_dummy_value()

    return types.void(_BYTES, _INT, _BYTES, _INT, _INT), generate


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """Count the bits that are set."""
    return _INT(_INT), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@intrinsic
def count_low_zeros(typing: Any, word: Any) -> Any:
    """Count the bits below the lowest that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(*arguments, cgutils.false_bit)

    return _INT(_INT), generate


@intrinsic
def count_high_zeros(typing: Any, word: Any) -> Any:
    """Count the bits above the highest that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(*arguments, cgutils.false_bit)

    return _INT(_INT), generate


@inlined
def require(condition: bool) -> None:
    """Give up, unless `condition` holds. The caller of the kernel gets None."""
    if not condition:
        raise ValueError


@inlined
def load_short(data: Any, start: int, size: int) -> int:
    """Return up to eight bytes as a word, with zeros above them."""
    if start + 8 <= len(data):
        word = load_word(data, start)
        return word if size >= 8 else word & ((1 << 8 * size) - 1)
    word = 0
    while size > 0:  # From the top down, which LLVM does not blow up into vector code.
        size -= 1
        word = word << 8 | load_byte(data, start + size)
    return word
