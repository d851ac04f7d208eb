"""Lets one task at a time change a serving folder. A task that is killed blocks nobody for long."""

from __future__ import annotations

import contextlib
import fcntl
import os
import random
import threading
import time
from collections.abc import Callable, Iterator

from tfx_dataview.errors import FileError
from tfx_dataview.files.filesystem import (
    Entry,
    explained,
    is_url,
    list_folder,
    look_up,
    remove,
    write_atomically,
)
from tfx_dataview.files.names import plain

# A claim that has not been renewed for this long is a dead task's.
LEASE_SECONDS = 30.0
_LOCK, _CLAIM = "lock", "claim-"

Check = Callable[[], None]


def locked(folder: str) -> contextlib.AbstractContextManager[Check]:
    """Wait for the lock in `folder`. Within, a function is given that raises if it was lost."""
    return _leased(folder) if is_url(folder) else _flocked(plain(folder))


@contextlib.contextmanager
def _flocked(folder: str) -> Iterator[Check]:
    with explained("lock", folder):
        os.makedirs(folder, exist_ok=True)
        lock = os.open(os.path.join(folder, _LOCK), os.O_RDWR | os.O_CREAT, 0o666)
    try:
        with explained("lock", folder):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lambda: None
    finally:
        os.close(lock)


@contextlib.contextmanager
def _leased(folder: str) -> Iterator[Check]:
    """Each task writes a claim and then lists them, so of two at once at least one sees both."""
    claim = _Claim(os.path.join(folder, _CLAIM + os.urandom(8).hex()))
    released = threading.Event()
    renewing = threading.Thread(target=claim.renew_until, args=[released], daemon=True)
    if not look_up(os.path.join(folder, _LOCK)):  # A bucket cannot list a folder that is empty.
        write_atomically(os.path.join(folder, _LOCK), b"")
    try:
        claim.make()
        while any(each.path != claim.path for each in _claims(folder)):
            remove(claim.path)
            _outwait(folder)
            claim.make()
        renewing.start()
        yield claim.check
    finally:
        released.set()
        if renewing.is_alive():
            renewing.join()
        with contextlib.suppress(FileError):  # It will run out.
            remove(claim.path)


class _Claim:
    def __init__(self, path: str) -> None:
        self.path = path
        self._renewed, self._size = 0.0, 0

    def make(self) -> None:
        """It grows each time, so that a listing shows that its task is alive."""
        started, self._size = time.monotonic(), self._size + 1
        write_atomically(self.path, b"." * self._size)
        self._renewed = started

    def renew_until(self, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with contextlib.suppress(FileError):
                self.check()  # One that ran out stays lost.
                self.make()

    def check(self) -> None:
        if time.monotonic() - self._renewed > LEASE_SECONDS:
            raise FileError(
                f"{self.path} could not be renewed for {LEASE_SECONDS:g} seconds, so another task "
                "may be changing the folder. Try again."
            )


def _claims(folder: str) -> list[Entry]:
    return [entry for entry in list_folder(folder) if entry.name.startswith(_CLAIM)]


def _outwait(folder: str) -> None:
    """Return when no claim is left. Only our own clock is used, since machines' clocks differ."""
    first_seen: dict[Entry, float] = {}
    while True:
        # By chance, or two tasks that stepped back together would come again together.
        time.sleep(random.SystemRandom().uniform(0.01, 0.1) * LEASE_SECONDS)
        asked, claims = time.monotonic(), _claims(folder)
        if not claims:
            return
        for claim in claims:
            if asked - first_seen.setdefault(claim, time.monotonic()) > LEASE_SECONDS:
                remove(claim.path)
