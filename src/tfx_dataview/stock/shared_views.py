"""Makes the threads of a Beam worker share a view that TFX's own code reads through."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from tfx.components.util import tfxio_utils


def shared_views() -> AbstractContextManager[object]:
    """Within this, a new Beam step loads its view once in each process, and not in each thread.

    tfx-bsl has a switch for that, which its reader of files takes no argument for.
    """
    make = tfxio_utils.make_tfxio

    def make_sharing(*arguments: Any, **options: Any) -> Any:
        tfxio = make(*arguments, **options)
        tfxio._use_singleton_decoder = True
        return tfxio

    return mock.patch.object(tfxio_utils, "make_tfxio", make_sharing)
