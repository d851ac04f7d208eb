"""From records to TFMA's extracts: features, predictions, labels and weights, in batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.utils import model_util, util

from tfx_dataview.buffers import to_numpy
from tfx_dataview.metrics.predictions import PredictRows
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.source import Decoded, Source

_BATCH_RECORDS = 1000  # The most that TFMA gives a model.


class Extracts:
    """Does the work of TFMA's extractors, up to where they split a batch into rows."""

    def __init__(self, source: Source, model_paths: list[str], config: tfma.EvalConfig) -> None:
        schema = source.decoder.schema
        assert schema is not None
        names = [name for name in schema.names if name in _used(config)] or schema.names[:1]
        self._source = source.with_decoder(source.decoder.project(names))
        self._config = config
        self._predict = PredictRows(model_paths, config)

    def setup(self) -> None:
        self._predict.setup()

    def of(self, shard: Shard) -> Iterator[dict[str, Any]]:
        specs = list(self._config.model_specs)
        find = model_util.get_feature_values_for_model_spec_field
        for decoded in self._source.batches(shard, max_records=_BATCH_RECORDS):
            if not decoded.columns.num_rows:
                continue
            (extracts,) = self._predict.process(self._inputs(decoded))
            extracts[tfma.LABELS_KEY] = find(specs, "label_key", "label_keys", extracts, True)
            weights = find(specs, "example_weight_key", "example_weight_keys", extracts)
            if weights is not None:
                extracts[tfma.EXAMPLE_WEIGHTS_KEY] = weights
            yield extracts

    def _inputs(self, decoded: Decoded) -> dict[str, Any]:
        batch, records = decoded.columns, np.array(decoded.raw.to_list(), object)
        if index := self._source.decoder.record_index_column:
            records = records[to_numpy(batch[index].flatten())]
        # TFMA leaves out lists within lists.
        names = [f.name for f in batch.schema if not pa.types.is_nested(f.type.value_type)]
        flat = pa.RecordBatch.from_arrays([batch[name] for name in names], names)
        return {
            tfma.INPUT_KEY: records,
            tfma.FEATURES_KEY: util.record_batch_to_tensor_values(flat),
        }


def _used(config: tfma.EvalConfig) -> set[str]:
    """Return the names of the features that a configuration reads."""
    names = {name for s in config.slicing_specs for name in [*s.feature_keys, *s.feature_values]}
    for spec in config.model_specs:
        names |= {spec.label_key, *spec.label_keys.values()}
        names |= {spec.example_weight_key, *spec.example_weight_keys.values()}
    return names
