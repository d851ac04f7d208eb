"""Every error and warning that a user can cause."""

from __future__ import annotations

import contextlib
import difflib
import importlib
import importlib.util
from collections.abc import Iterable, Iterator
from types import ModuleType

from tfx_dataview.wording import Wording

# The modules that the light install lacks.
_OF_TFX = ("apache_beam", "keras", "ml_metadata", "tensorflow", "tf_keras", "tfx")
_LIGHT_EXTRAS = ("proto", "gcs", "s3")


class DataViewError(Exception):
    """The root of all errors that bad input or a bad set-up causes."""

    @property
    def arguments(self) -> list[str]:
        """The names of the arguments that the message blames or advises."""
        return Wording.of(str(self)).arguments


class ArgumentError(DataViewError, ValueError):
    """An argument has a value that cannot be used."""


class ArgumentTypeError(DataViewError, TypeError):
    """An argument has a type that cannot be used."""


class FileError(DataViewError):
    """A file is absent, cannot be opened, or is not of the kind asked for."""


class DecoderError(DataViewError, ValueError):
    """A decoder cannot be built, saved or loaded, or its outputs cannot be used."""


class RecordError(DataViewError):
    """One record is damaged, or does not decode. `index` counts from 0 within the file."""

    def __init__(self, path: str, index: int, reason: str) -> None:
        super().__init__(path, index, reason)  # All three, so that it pickles between workers.
        # Beam raises a copy, with its step's name appended to the first argument.
        self.path = str(path).partition(" [while running '")[0]
        self.index = index
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}, record {self.index}: " + self.reason


class FeatureTypeError(RecordError, ArgumentError):
    """A feature has another type in this record than in an earlier one. It is never skipped."""


class UndecodableError(DataViewError, ValueError):
    """A decoder refuses a batch. It is tried again in halves, to find the record to blame."""

    part_size = 0  # If the batch is only too large: how many records are likely to fit.


class ValidationError(DataViewError):
    """The data failed DataViewValidator's check. The message lists the findings."""


class MissingExtraError(DataViewError, ImportError):
    """An optional dependency is not installed."""


class DataViewWarning(UserWarning):
    """The work goes on, but something was skipped or looks unintended."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return "; did you mean X?" to end a message with, or "" if no choice is close."""
    close = difflib.get_close_matches(name, list(choices), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def require_outputs(names: Iterable[str], outputs: Iterable[str], what: str) -> None:
    """Raise unless each of `names`, which the user gave as `what`, is one of `outputs`."""
    known = sorted(outputs)
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f", whose outputs are {', '.join(known)}."
            raise DecoderError(f"{what} {name!r} is not an output of the decoder{hint}")


def missing_extra(package: str, extra: str) -> MissingExtraError:
    """Return the error for a `package` that comes with our extra `extra`."""
    target = f"'.[{extra}]'"
    if not importlib.util.find_spec("tfx"):
        is_light = extra in _LIGHT_EXTRAS
        target = f"'./light[{extra}]'" if is_light else f"-c constraints/pip.txt {target}"
    return MissingExtraError(
        f"{package} is not installed. It comes with the '{extra}' extra: "
        f"run `pip install {target}` in a checkout of tfx-dataview."
    )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise missing_extra(module, extra) from error


@contextlib.contextmanager
def needing_tfx(what: str) -> Iterator[None]:
    """If an import fails because this is the light install, say how to get the rest."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith(_OF_TFX) or importlib.util.find_spec("tfx"):
            raise
        raise MissingExtraError(
            f"{what} needs TensorFlow and TFX, which the light install leaves out. To get them, "
            "run `pip install -c constraints/pip.txt .` in a checkout of tfx-dataview."
        ) from error
