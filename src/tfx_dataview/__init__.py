"""TFX on the records you really log. Use it as `import tfx_dataview as dv`.

Names load on first use, because TensorFlow and TFX take many seconds to import.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfx_dataview.errors import DataViewError as DataViewError
    from tfx_dataview.errors import DataViewWarning as DataViewWarning

_HOMES = {
    "DataViewError": "errors",
    "DataViewWarning": "errors",
    "RecordError": "errors",
    "ProtoDecoder": "decoders.proto",
    "ExampleDecoder": "decoders.examples",
    "SequenceExampleDecoder": "decoders.examples",
    "ExampleListDecoder": "decoders.examples",
    "StatisticsOptions": "statistics.options",
    "load_statistics": "statistics.storage",
    "proto_from_tfrecord_files": "statistics.facets",
    "proto_from_data_frames": "statistics.facets",
    "proto_from_arrays": "statistics.facets",
    "render_report": "report.html",
    "read": "readers.read",
    "Records": "readers.read",
    "Datasets": "readers.datasets",
    "SequenceExampleGenerator": "readers.sequence_generator",
    "gen_tensorflow_dataset": "readers.arrays",
    "DataView": "executors.artifact",
    "DataViewProvider": "components.provider",
    "DataViewBinder": "components.binder",
    "DataViewStatisticsGen": "components.statistics_gen",
    "DataViewTransform": "components.adapted",
    "DataViewEvaluator": "components.adapted",
    "DataViewBulkInferrer": "components.adapted",
    "serving_signatures": "executors.serving",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
