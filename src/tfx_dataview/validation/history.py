"""A folder of past periods, with one small file for each date.

A file is written whole or not at all, and none depends on another. So two runs at once, or one that
is killed, leave the history whole.
"""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterator

from tfx_dataview.errors import FileError
from tfx_dataview.files.dates import date_in
from tfx_dataview.files.filesystem import AnyPath, list_folder, look_up
from tfx_dataview.statistics.state_file import Format, State
from tfx_dataview.validation.digest import Digest
from tfx_dataview.validation.periods import Failure, Period

FORMAT = Format("period", 1, "remove it and check that day again")

SUFFIX = ".period"


class History:
    """The folder may be in a bucket, and need not exist yet."""

    def __init__(self, folder: AnyPath) -> None:
        self.folder = os.fspath(folder)

    def dates(self) -> list[datetime.date]:
        """Return the dates that it holds, in order."""
        entry = look_up(self.folder)
        if entry and not entry.is_folder:
            raise FileError(f"{self.folder} is a file, and a history is a folder. Name another.")
        dates = {
            each.name: date_in(each.name) for each in (list_folder(self.folder) if entry else ())
        }
        return sorted(date for name, date in dates.items() if date and name == f"{date}{SUFFIX}")

    def before(self, date: datetime.date) -> Iterator[Period]:
        """Yield the periods before `date`, the newest first. Each is read when it is asked for."""
        return (self.read(each) for each in reversed(self.dates()) if each < date)

    def read(self, date: datetime.date) -> Period:
        def period(states: list[State]) -> Period:
            header, whole, *splits = states
            digests = dict(zip(header["splits"], map(Digest.restored, splits), strict=True))
            failures = [Failure(*each) for each in header["failures"]]
            view = header["used"], header["is_of_a_view"], header.get("identities", {})
            waived = list(map(tuple, header.get("waived", ())))
            digest = Digest.restored(whole)
            return Period(str(date), date, digest, digests, failures, None, *view, waived)

        return FORMAT.read(self.path(date), period)

    def keep(self, period: Period) -> None:
        """Store a period that has been judged, in the place of any earlier run of its date."""
        assert period.date
        header = {
            "splits": list(period.splits),
            "failures": period.failures,
            "used": list(period.used),
            "is_of_a_view": period.is_of_a_view,
            "identities": dict(period.identities),
            "waived": list(period.waived),
        }
        digests = (digest.state() for digest in (period.digest, *period.splits.values()))
        FORMAT.write(self.path(period.date), [header, *digests])

    def path(self, date: datetime.date) -> str:
        return os.path.join(self.folder, f"{date}{SUFFIX}")
