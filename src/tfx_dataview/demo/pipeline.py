"""The demo's records and its pipeline."""

from __future__ import annotations

import functools
from pathlib import Path

import pandas as pd
import tensorflow_model_analysis as tfma
from google.protobuf import descriptor_pb2, text_format
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.example_gen_pb2 import Input

import tfx_dataview as dv
from tfx_dataview import module_files
from tfx_dataview.demo import flights
from tfx_dataview.module_files import flights_pb2
from tfx_dataview.templates.pipeline import create_components

# In process. Beam's default runner downloads a binary, and without an image TFX builds itself.
BEAM_ARGS = ["--runner=FnApiRunner", "--sdk_container_image=unused"]

_MODULES = Path(module_files.__file__).parent
_EVAL_CONFIG = """
  model_specs {
    preprocessing_function_names: "transform_features"
    label_key: "label"
    example_weight_key: "weight"
  }
  slicing_specs {}
  slicing_specs { feature_keys: "legs.origin" }
  metrics_specs {
    metrics {
      class_name: "AUC"
      config: '"num_thresholds": 200'
      threshold { value_threshold { lower_bound { value: 0.5 } } }
    }
    metrics { class_name: "BinaryCrossEntropy" }
    metrics { class_name: "MeanLabel" }
    metrics { class_name: "WeightedExampleCount" }
  }
"""


def split_by_day(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Hold out every fourth day. Whole days, because one storm delays all of a day's flights."""
    held_out = table.day_of_year.isin(table.day_of_year.unique()[1::4])
    return {"train": table[~held_out], "eval": table[held_out]}


def write_splits(splits: dict[str, pd.DataFrame], out: Path) -> int:
    """Write each split as AircraftDay protos, and return the number of records."""
    return sum(
        flights.write_records(records_file(out, name), flights.aircraft_days(table))
        for name, table in splits.items()
    )


def records_file(out: Path, split: str) -> Path:
    return out / "records" / split / "aircraft-days.tfrecord"


def eval_config() -> tfma.EvalConfig:
    return text_format.Parse(_EVAL_CONFIG, tfma.EvalConfig())


def _write_descriptors(out: Path) -> Path:
    """Write what `protoc -o` would."""
    descriptors, path = descriptor_pb2.FileDescriptorSet(), out / "flights.desc"
    flights_pb2.DESCRIPTOR.CopyToProto(descriptors.file.add())
    path.write_bytes(descriptors.SerializeToString())
    return path


def create_pipeline(out: Path) -> Pipeline:
    splits = [Input.Split(name=name, pattern=f"{name}/*") for name in ("train", "eval")]
    components = create_components(
        data=str(out / "records"),
        example_gen=functools.partial(
            dv.DataViewExampleGen,
            descriptor_set=_write_descriptors(out),
            message_type=flights_pb2.AircraftDay.DESCRIPTOR.full_name,
        ),
        input_config=Input(splits=splits),
        decoder_module=str(_MODULES / "flights_decoder.py"),
        transform_module=str(_MODULES / "flights_transform.py"),
        trainer_module=str(_MODULES / "flights_trainer.py"),
        train_steps=500,
        eval_config=eval_config(),
        serving_dir=str(out / "serving"),
        baseline=None,  # An earlier run in this folder may have had other days.
    )
    metadata = sqlite_metadata_connection_config(str(out / "metadata.sqlite"))
    return Pipeline(
        pipeline_name="flights",
        pipeline_root=str(out / "pipeline"),
        components=components,
        metadata_connection_config=metadata,
        beam_pipeline_args=list(BEAM_ARGS),
    )
