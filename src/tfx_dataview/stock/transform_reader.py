"""Makes TFX's Transform read through our reader, in batches, where Beam's takes single records.

Checksums are then checked, errors name the file, and a worker's threads share one view.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import apache_beam as beam
from tfx.components.util import tfxio_utils

from tfx_dataview.files.finding import find_files
from tfx_dataview.readers.artifacts import COMPONENT_CURE
from tfx_dataview.readers.tfdata.tfxio import ViewTFXIO
from tfx_dataview.records.source import Source
from tfx_dataview.views.view_decoder import ViewDecoder


def our_reader(view: str) -> AbstractContextManager[object]:
    """Within this, TFX's code reads through `view`. Its Transform has no argument for a reader."""

    def make_tfxio(file_pattern: str, **_: Any) -> ViewTFXIO:
        return _PatternTFXIO(file_pattern, ViewDecoder(view))

    return mock.patch.object(tfxio_utils, "make_tfxio", make_tfxio)


class _PatternTFXIO(ViewTFXIO):
    """Looks for files only when it is read: a span that is in the cache may have none left."""

    def __init__(self, pattern: str, view: ViewDecoder) -> None:
        super().__init__(Source([]), view)
        self._pattern = pattern

    def BeamSource(self, batch_size: int | None = None) -> beam.PTransform:
        source = Source(find_files(self._pattern), cure=COMPONENT_CURE)
        return ViewTFXIO(source, self._view).BeamSource(batch_size)
