"""The executor of DataViewBulkInferrer."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import tensorflow as tf
from apache_beam.utils.shared import Shared
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tfx.components.bulk_inferrer import executor
from tfx.types import Artifact

from tfx_dataview.errors import UndecodableError
from tfx_dataview.readers.agreement import require_agreement
from tfx_dataview.readers.artifacts import (
    COMPONENT_CURE,
    compare_spans,
    newest_view,
    split_files,
    split_names,
)
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.halving import first_failure
from tfx_dataview.records.source import Source
from tfx_dataview.signatures.calling import Served, call_signature
from tfx_dataview.stock.tensorflow_paths import require_tensorflow_opens

_BATCH_RECORDS = 1000


class Executor(executor.Executor):
    """TFX's BulkInferrer, giving the model raw records where TFX's would parse Examples."""

    def _run_model_inference(
        self,
        data_spec: Any,
        output_example_spec: Any,
        examples: list[Artifact],
        output_examples: Artifact | None,
        inference_result: Artifact,
        inference_endpoint: Any,
    ) -> None:
        model = inference_endpoint.saved_model_spec
        require_tensorflow_opens(model.model_path, "the model")
        # The model brings its own view, which has no plan. The bound one stands in for it.
        bound = [each for each in examples if newest_view([each])]
        require_agreement(compare_spans(examples, newest_view(bound)))
        splits = list(data_spec.example_splits) or split_names(examples)
        paths = [path for split in splits for path in split_files(examples, split)]
        signatures = list(model.signature_name) or ["serving_default"]
        with self._make_beam_pipeline() as pipeline:
            (
                pipeline
                | beam.Create(paths)
                | beam.ParDo(_Predict(model.model_path, list(model.tag) or None, signatures))
                | beam.io.WriteToTFRecord(
                    os.path.join(inference_result.uri, "prediction_logs"), file_name_suffix=".gz"
                )
            )


class _Predict(beam.DoFn):
    """From a file to a serialized PredictionLog for each record and signature."""

    def __init__(self, model_path: str, tags: list[str] | None, signatures: list[str]) -> None:
        self._model_path = model_path
        self._tags = tags
        self._signatures = signatures
        self._shared = Shared()  # A worker has a copy of this DoFn for each thread.

    def setup(self) -> None:
        self._model = self._shared.acquire(self._load)

    def _load(self) -> Any:
        return tf.saved_model.load(self._model_path, self._tags)

    def process(self, path: str) -> Iterator[bytes]:
        for batch in Source([path], cure=COMPONENT_CURE).raw_batches(max_records=_BATCH_RECORDS):
            for signature in self._signatures:
                yield from self._logs(signature, batch)

    def _call(self, signature: str, batch: RawBatch) -> Served:
        try:
            return call_signature(self._model, signature, batch.to_list())
        # When an op's message quotes a record's bytes, TensorFlow fails to decode the message.
        except (tf.errors.DataLossError, tf.errors.InvalidArgumentError, UnicodeError) as error:
            raise UndecodableError(str(error)) from error

    def _logs(self, signature: str, batch: RawBatch) -> Iterator[bytes]:
        records = batch.to_list()
        try:
            outputs, bounds = self._call(signature, batch)
        except UndecodableError:
            if failure := first_failure(lambda part: self._call(signature, part), batch):
                reason = "the model fails on it. Check that the model takes records of this type."
                raise failure.record.error(0, reason) from failure.error
            raise
        (input_name,) = self._model.signatures[signature].structured_input_signature[1]
        for record, start, stop in zip(records, bounds[:-1], bounds[1:], strict=True):
            log = PredictionLog()
            request, response = log.predict_log.request, log.predict_log.response
            request.model_spec.signature_name = signature
            request.inputs[input_name].CopyFrom(tf.make_tensor_proto([record]))
            for name, values in outputs.items():
                response.outputs[name].CopyFrom(tf.make_tensor_proto(values[start:stop]))
            yield log.SerializeToString()
