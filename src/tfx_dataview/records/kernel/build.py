"""Compile functions with Numba: pickled signatures in, machine code out, in hexadecimal.

This runs as a process of its own, so that the caller never pays for Numba's import or memory.
"""

from __future__ import annotations

import pickle
import pkgutil
import sys

import numba
from llvmlite import binding

from tfx_dataview.records.kernel.machine_code import parameters_of, target_machine
from tfx_dataview.records.kernel.tables import Signatures


def build(signatures: Signatures) -> bytes:
    """Return an object file that has each function under its dotted path."""
    whole = binding.parse_assembly("")
    for path, arguments in signatures.items():
        function = pkgutil.resolve_name(path)
        kinds = tuple(
            numba.int64 if kind is int else numba.from_dtype(kind)[::1] for kind in arguments
        )
        function.compile(numba.int64(*kinds))
        module = binding.parse_assembly(function.inspect_llvm(kinds))
        entry = module.get_function(function.overloads[kinds].fndesc.mangled_name)
        if len(list(entry.arguments)) != len(parameters_of(arguments)):
            raise RuntimeError(f"Numba {numba.__version__} has an unknown calling convention")
        entry.name = path
        whole.link_in(module)
    for symbol in whole.functions:
        # Linking would end the caller's process at a function that only Numba's runtime has.
        if symbol.is_declaration and symbol.name.startswith(("NRT_", "numba_", "Py", "_Py")):
            raise RuntimeError(f"the compiled code needs {symbol.name}")
    return target_machine().emit_object(whole)


if __name__ == "__main__":
    print(build(pickle.load(sys.stdin.buffer)).hex())
