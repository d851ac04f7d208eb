"""From records to TFMA's extracts: features, predictions, labels and weights, in batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.utils import model_util, util

from tfx_dataview.buffers import to_numpy
from tfx_dataview.metrics.predictions import PredictRows, ranking_keys
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.source import Decoded, Source

_BATCH_RECORDS = 1000  # The most that TFMA gives a model.


class Extracts:
    """Does the work of TFMA's extractors, up to where they split a batch into rows."""

    def __init__(self, source: Source, model_paths: list[str], config: tfma.EvalConfig) -> None:
        schema = source.decoder.schema
        assert schema is not None
        used = _used(config)
        names = [name for name in schema.names if name in used] or schema.names[:1]
        self._source = source.with_decoder(source.decoder.project(names))
        self._config = config
        self._predict = PredictRows(model_paths, config, source.decoder.record_index_column)

    def setup(self) -> None:
        self._predict.setup()

    def batches(self, shard: Shard) -> Iterator[Decoded]:
        batches = self._source.batches(shard, max_records=_BATCH_RECORDS)
        return (decoded for decoded in batches if decoded.columns.num_rows)

    def of_batch(self, decoded: Decoded) -> dict[str, Any]:
        specs = list(self._config.model_specs)
        find = model_util.get_feature_values_for_model_spec_field
        (extracts,) = self._predict.process(self._inputs(decoded))
        extracts[tfma.LABELS_KEY] = find(specs, "label_key", "label_keys", extracts, True)
        weights = find(specs, "example_weight_key", "example_weight_keys", extracts)
        if weights is not None:
            extracts[tfma.EXAMPLE_WEIGHTS_KEY] = weights
        return extracts

    def record_of_each_row(self, decoded: Decoded) -> np.ndarray:
        """Return positions within the batch."""
        if index := self._source.decoder.record_index_column:
            return to_numpy(decoded.columns[index].flatten())
        return np.arange(decoded.columns.num_rows)

    def named_outputs(self, extracts: dict[str, Any]) -> dict[str, np.ndarray]:
        """Return the outputs of the one model. The extracts drop the name of an only one."""
        outputs = extracts[tfma.PREDICTIONS_KEY]
        return outputs if isinstance(outputs, dict) else {self._predict.only_output(): outputs}

    def _inputs(self, decoded: Decoded) -> dict[str, Any]:
        batch = decoded.columns
        records = np.array(decoded.raw.to_list(), object)[self.record_of_each_row(decoded)]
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
    return names | ranking_keys(config).keys()
