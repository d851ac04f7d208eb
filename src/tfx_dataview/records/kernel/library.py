"""A set of compiled functions, loaded only once there is enough work to repay that."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import warnings
from typing import TYPE_CHECKING

from tfx_dataview.errors import DataViewWarning
from tfx_dataview.records.kernel import cache, tables

if TYPE_CHECKING:
    from tfx_dataview.records.kernel.machine_code import Kernel

# Bytes of work in this process. A record that is framed and then decoded counts twice.
_WORTH_LOADING = 3 << 20
_WORTH_COMPILING = 48 << 20

_FAILURES = (ImportError, OSError, RuntimeError)


class Library:
    """Functions decorated with `primitives.compiled`, by dotted path, and their arguments.

    An argument is `int`, or the dtype of a contiguous vector. A function returns an int, and
    allocates nothing. A change to any module beside it has it compiled again.
    """

    def __init__(self, signatures: tables.Signatures) -> None:
        self._signatures = signatures
        self._work = 0
        self._is_settled = False
        self._kernel: Kernel | None = None
        self._renew_lock()
        # The thread that held the lock does not live on in a forked child.
        os.register_at_fork(after_in_child=self._renew_lock)

    def for_work(self, size: int) -> Kernel | None:
        """Return the functions, if `size` bytes of work and all that came before repay it."""
        if not self._is_settled:
            self._work += size
            if self._work < _WORTH_LOADING:
                return None
            if self._work < _WORTH_COMPILING and self._cached is None:
                return None
        return self.load()

    def load(self) -> Kernel | None:
        """Return the functions, compiled now if need be. If that fails, warn and return None."""
        with self._lock:
            if not self._is_settled:
                try:
                    self._kernel = self._link()
                except _FAILURES as error:
                    warnings.warn(
                        f"The fast path could not be compiled: {error}. Results are the same, "
                        "but large files take several times as long.",
                        DataViewWarning,
                        stacklevel=2,
                    )
                self._is_settled = True
        return self._kernel

    def _link(self) -> Kernel:
        from tfx_dataview.records.kernel.machine_code import Kernel

        code = cache.read_cached(self._signatures) or cache.compile_and_cache(self._signatures)
        return Kernel(code, self._signatures)

    @functools.cached_property
    def _cached(self) -> bytes | None:
        with contextlib.suppress(*_FAILURES):  # `load` reports it, if it comes to that.
            return cache.read_cached(self._signatures)
        return None

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()


RECORDS = Library(tables.SIGNATURES)
