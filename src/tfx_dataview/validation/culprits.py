"""Finds the records behind failures, in a second pass that only failing data pays for."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import to_numpy, validity_of
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.containers.parquet import ParquetRows
from tfx_dataview.records.nesting import LISTS, elements, lengths_of, rows_of, unnested
from tfx_dataview.records.source import Source
from tfx_dataview.records.tables import TableDecoder
from tfx_dataview.records.writing import write_parquet, write_tfrecord
from tfx_dataview.statistics import text
from tfx_dataview.statistics.map_keys import all_features
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.validation.findings import Blame, Finding, Place
from tfx_dataview.validation.verdict import Validation

_NAMED = 3


def name_records(
    result: Validation,
    sources: Mapping[str, Source],
    options: StatisticsOptions | None = None,
    keep: Callable[[RawBatch], object] | None = None,
) -> Validation:
    """Return `result` with the first records of each failure. `sources` are its splits, by name.

    `keep` is given all the records to blame, each once.
    """
    findings = [dataclasses.replace(each, records=(), num_records=0) for each in result.findings]
    for split, source in sources.items():
        numbers = [
            number
            for number, finding in enumerate(findings)
            if finding.fails and finding.blame and finding.split in ("", split)
        ]
        for raw, masks in _scan(source, [findings[number] for number in numbers], options):
            for number, mask in zip(numbers, masks, strict=True):
                found = findings[number]
                first = (Place(raw.path, index) for index in raw.indices[mask][:_NAMED].tolist())
                records, count = (
                    (*found.records, *first)[:_NAMED],
                    found.num_records + int(mask.sum()),
                )
                findings[number] = dataclasses.replace(found, records=records, num_records=count)
            if keep:
                keep(raw.filter(np.logical_or.reduce(masks)))
    return dataclasses.replace(result, findings=findings)


def write_records(
    result: Validation, sources: Mapping[str, Source], options: StatisticsOptions | None, path: str
) -> tuple[Validation, int]:
    """As `name_records`, and write all that are to blame as a TFRecord file. Also count them.

    The rows of a table are written as Parquet.
    """
    kept: list[RawBatch] = []
    result = name_records(result, sources, options, kept.append)
    if any(isinstance(source.container, ParquetRows) for source in sources.values()):
        decoder = TableDecoder(list(dict.fromkeys(raw.path for raw in kept)), ParquetRows())
        write_parquet(path, decoder.schema, map(decoder, kept))
    else:
        write_tfrecord(path, (raw.records for raw in kept))
    return result, sum(map(len, kept))


def _scan(
    source: Source, findings: Sequence[Finding], options: StatisticsOptions | None
) -> Iterator[tuple[RawBatch, list[np.ndarray]]]:
    """Yield each batch, and for each finding a mask of its records."""
    if not findings:
        return
    empty_is_missing = options.empty_is_missing if options else None
    if empty_is_missing is None:
        empty_is_missing = source.decoder.empty_is_missing
    decoder = source.decoder.described()
    # The first pass has reported any damage.
    for (given, count), raw in source.with_decoder(decoder).map(decoder.scattered, losses=[]):
        columns = {column.path: column for column in all_features(given)}
        index = columns.get((decoder.record_index_column,))
        records = to_numpy(unnested(index).array) if index else np.arange(count)
        masks = [np.zeros(len(raw), bool) for _ in findings]
        for finding, mask in zip(findings, masks, strict=True):
            if finding.blame:
                rows = _rows(columns.get(finding.path), finding.blame, count, empty_is_missing)
                if within := finding.blame.within:
                    by = next((c for c in columns.values() if ".".join(c.path) == within[0]), None)
                    rows = np.intersect1d(
                        rows, _rows(by, Blame("among", within[1:], True), count, False)
                    )
                mask[records[rows]] = True
        yield raw, masks


def _rows(column: Scattered | None, blame: Blame, count: int, empty_is_missing: bool) -> np.ndarray:
    rows = np.arange(count)
    if column is None:
        return rows if blame.test == "missing" else rows[:0]
    if blame.test not in ("missing", "empty"):
        values = unnested(column)
        return rows_of(values)[_is_bad(values, blame)] if len(values.array) else rows[:0]
    found = [np.setdiff1d(rows, rows_of(column)) if blame.test == "missing" else rows[:0]]
    while True:
        present, is_list = validity_of(column.array), column.array.type.id in LISTS
        is_empty = present & (lengths_of(column.array) == 0 if is_list else False)
        is_missing = ~present | (is_empty & empty_is_missing)
        found.append(rows_of(column)[is_missing if blame.test == "missing" else is_empty])
        if not is_list:
            return np.concatenate(found)
        column = elements(column)


def _is_bad(column: Scattered, blame: Blame) -> np.ndarray:
    values = column.array
    if blame.test == "present":
        return np.ones(len(values), bool)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        numbers = to_numpy(values).astype(float)
        if blame.test == "non-finite":
            return ~np.isfinite(numbers)
        if blame.test == "outside":
            low, high = blame.values
            return np.isfinite(numbers) & ((numbers < low) | (numbers > high))
        known = {name: n for n, name in column.declared.names.items()} if blame.by_name else {}
        among = np.isin(numbers, [_number(known.get(str(v), v)) for v in blame.values])
    else:
        distinct, places = text.encoded(values)
        wanted = {str(value).encode() for value in blame.values}
        among = np.array([label in wanted for label in text.labels_of(distinct)])[places]
    return among if blame.test == "among" else ~among


def _number(value: float | str) -> float:
    """A name that the enum no longer has equals no number."""
    try:
        return float(value)
    except ValueError:
        return np.nan
