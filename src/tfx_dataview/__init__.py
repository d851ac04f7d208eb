"""TFX on the records you really log. Use it as `import tfx_dataview as dv`.

Names load on first use, because TensorFlow and TFX take many seconds to import.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tfx_dataview import errors

if TYPE_CHECKING:
    from tfx_dataview.compat.arrays.dataset import gen_tensorflow_dataset as gen_tensorflow_dataset
    from tfx_dataview.compat.datasets import Datasets as Datasets
    from tfx_dataview.compat.facets import proto_from_arrays as proto_from_arrays
    from tfx_dataview.compat.facets import proto_from_data_frames as proto_from_data_frames
    from tfx_dataview.compat.facets import (
        proto_from_tfrecord_files as proto_from_tfrecord_files,
    )
    from tfx_dataview.compat.sequence_generator import (
        SequenceExampleGenerator as SequenceExampleGenerator,
    )
    from tfx_dataview.components.adapted import DataViewBulkInferrer as DataViewBulkInferrer
    from tfx_dataview.components.adapted import DataViewEvaluator as DataViewEvaluator
    from tfx_dataview.components.adapted import DataViewTransform as DataViewTransform
    from tfx_dataview.components.binder import DataViewBinder as DataViewBinder
    from tfx_dataview.components.example_gen import DataViewExampleGen as DataViewExampleGen
    from tfx_dataview.components.join import DataViewJoin as DataViewJoin
    from tfx_dataview.components.provider import DataViewProvider as DataViewProvider
    from tfx_dataview.components.serving import DataViewPusher as DataViewPusher
    from tfx_dataview.components.serving import served_model as served_model
    from tfx_dataview.components.statistics_gen import (
        DataViewStatisticsGen as DataViewStatisticsGen,
    )
    from tfx_dataview.components.validator import DataViewValidator as DataViewValidator
    from tfx_dataview.components.validator import validation_history as validation_history
    from tfx_dataview.components.window import training_window as training_window
    from tfx_dataview.decoders.examples.example_decoders import ExampleDecoder as ExampleDecoder
    from tfx_dataview.decoders.examples.example_decoders import (
        ExampleListDecoder as ExampleListDecoder,
    )
    from tfx_dataview.decoders.examples.example_decoders import (
        SequenceExampleDecoder as SequenceExampleDecoder,
    )
    from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder as ProtoDecoder
    from tfx_dataview.errors import DataViewError as DataViewError
    from tfx_dataview.errors import DataViewWarning as DataViewWarning
    from tfx_dataview.errors import RecordError as RecordError
    from tfx_dataview.executors.artifact import DataView as DataView
    from tfx_dataview.orchestration.airflow_runner import airflow_dag as airflow_dag
    from tfx_dataview.orchestration.kubeflow_runner import (
        compile_for_kubeflow as compile_for_kubeflow,
    )
    from tfx_dataview.orchestration.local_runner import run_project as run_project
    from tfx_dataview.readers.read import Records as Records
    from tfx_dataview.readers.read import read as read
    from tfx_dataview.readers.trainer import trainer_records as trainer_records
    from tfx_dataview.readers.validate import validate as validate
    from tfx_dataview.report.html import render_report as render_report
    from tfx_dataview.signatures.making import serving_signatures as serving_signatures
    from tfx_dataview.statistics.options import StatisticsOptions as StatisticsOptions
    from tfx_dataview.statistics.profile import Profile as Profile
    from tfx_dataview.statistics.storage import load_profile as load_profile
    from tfx_dataview.statistics.storage import load_statistics as load_statistics
    from tfx_dataview.validation.findings import Finding as Finding
    from tfx_dataview.validation.verdict import Validation as Validation

_HOMES = {
    "DataViewError": "errors",
    "DataViewWarning": "errors",
    "RecordError": "errors",
    "ProtoDecoder": "decoders.proto.proto_decoder",
    "ExampleDecoder": "decoders.examples.example_decoders",
    "SequenceExampleDecoder": "decoders.examples.example_decoders",
    "ExampleListDecoder": "decoders.examples.example_decoders",
    "StatisticsOptions": "statistics.options",
    "load_statistics": "statistics.storage",
    "Profile": "statistics.profile",
    "load_profile": "statistics.storage",
    "Validation": "validation.verdict",
    "Finding": "validation.findings",
    "proto_from_tfrecord_files": "compat.facets",
    "proto_from_data_frames": "compat.facets",
    "proto_from_arrays": "compat.facets",
    "render_report": "report.html",
    "read": "readers.read",
    "validate": "readers.validate",
    "Records": "readers.read",
    "Datasets": "compat.datasets",
    "SequenceExampleGenerator": "compat.sequence_generator",
    "gen_tensorflow_dataset": "compat.arrays.dataset",
    "DataView": "executors.artifact",
    "DataViewExampleGen": "components.example_gen",
    "DataViewJoin": "components.join",
    "DataViewProvider": "components.provider",
    "DataViewBinder": "components.binder",
    "DataViewStatisticsGen": "components.statistics_gen",
    "DataViewValidator": "components.validator",
    "validation_history": "components.validator",
    "training_window": "components.window",
    "DataViewTransform": "components.adapted",
    "DataViewEvaluator": "components.adapted",
    "DataViewBulkInferrer": "components.adapted",
    "DataViewPusher": "components.serving",
    "served_model": "components.serving",
    "serving_signatures": "signatures.making",
    "trainer_records": "readers.trainer",
    "airflow_dag": "orchestration.airflow_runner",
    "compile_for_kubeflow": "orchestration.kubeflow_runner",
    "run_project": "orchestration.local_runner",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("tfx-dataview")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with errors.needing_tfx(f"dv.{name}"):
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
