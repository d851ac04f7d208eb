"""Call the kernel's machine code, with LLVM's linker and without Numba.

Numba's own cache needs Numba imported and set up, which takes longer than to decode 100 MB.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import binding

from tfx_dataview.records.kernel.tables import Signatures

_WORDS_OF_AN_ARRAY = 7


def processor() -> str:
    """Name the level of x86-64 to compile for. Unlike a model, it lets machines share a cache."""
    features = binding.get_host_cpu_features()
    if not features.get("sse4.2"):
        raise RuntimeError("it needs an x86-64 processor with SSE 4.2")
    has_v3 = all(map(features.get, ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")))
    return "x86-64-v3" if has_v3 else "x86-64-v2"


def target_machine() -> binding.TargetMachine:
    """Describe this processor to LLVM."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=processor(), opt=3, jit=True
    )


def parameters_of(arguments: Sequence[Any]) -> list[Any]:
    """Numba passes a place for the result, one for an exception, and then the arguments."""
    words = sum(1 if kind is int else _WORDS_OF_AN_ARRAY for kind in arguments)
    return [ctypes.c_void_p] * 2 + [ctypes.c_int64] * words


class Kernel:
    """The compiled functions. They run without the GIL, and keep no state."""

    def __init__(self, code: bytes, signatures: Signatures) -> None:
        self._code = code  # LLVM does not copy it.
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._functions = {}
        for path, kinds in signatures.items():
            prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *parameters_of(kinds))
            function = prototype(self._engine.get_function_address(path))
            self._functions[path.rpartition(".")[2]] = function, kinds
        self._engine.detach()  # Another thread may still be in the code when Python exits.

    def call(self, name: str, *arguments: Any) -> int | None:
        """Return what a function returns, or None if it raised, as a failed bounds check does."""
        function, kinds = self._functions[name]
        words = []
        for kind, value in zip(kinds, arguments, strict=True):
            words += [int(value)] if kind is int else _words(value, kind)
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        failed = function(ctypes.byref(result), ctypes.byref(exception), *words)
        return None if failed else result.value

    def require(self, name: str, *arguments: Any) -> int:
        """Call a function that has an answer for every input."""
        result = self.call(name, *arguments)
        if result is None:
            raise IndexError(f"The kernel's {name} failed a bounds check.")
        return result


def _words(array: np.ndarray, kind: Any) -> list[int]:
    if array.dtype != kind or array.ndim != 1 or not array.flags.c_contiguous:
        raise TypeError(f"The kernel takes a contiguous vector of {kind}, not {array!r}.")
    # No owner and no parent, then the size, item size, address, shape and stride.
    return [0, 0, array.size, array.itemsize, array.ctypes.data, array.size, array.itemsize]
