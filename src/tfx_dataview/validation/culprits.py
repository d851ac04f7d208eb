"""Finds the records behind failures, in a second pass that only failing data pays for."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, to_numpy
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import scatter
from tfx_dataview.records.containers.parquet import ParquetRows
from tfx_dataview.records.source import Source
from tfx_dataview.records.tables import TableDecoder
from tfx_dataview.records.writing import write_parquet, write_tfrecord
from tfx_dataview.statistics.map_keys import MapKeys
from tfx_dataview.statistics.nesting import Column, split_columns, spread
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.summaries import text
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

    `keep` is given all the records to blame, each once. Without it, reading stops early.
    """
    findings = list(result.findings)
    for split, source in sources.items():
        places: dict[int, list[Place]] = {
            number: []
            for number, finding in enumerate(findings)
            if finding.fails and finding.blame and finding.split in ("", split)
        }
        for raw, masks in _scan(source, [findings[number] for number in places], options):
            for named, mask in zip(places.values(), masks, strict=True):
                first = raw.indices[mask][: _NAMED - len(named)].tolist()
                named += (Place(raw.path, index) for index in first)
            if keep:
                keep(raw.filter(np.logical_or.reduce(masks)))
            elif all(len(named) == _NAMED for named in places.values()):
                break
        for number, named in places.items():
            findings[number] = dataclasses.replace(findings[number], records=tuple(named))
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
    for batch, raw in source.batches(losses=[]):  # The first pass has reported any damage.
        found = list(split_columns(scatter(batch), empty_is_missing))
        found += MapKeys().columns(found[:], batch.num_rows)
        columns = {column.path: column for column in found}
        index = columns.get((source.decoder.record_index_column or "",))
        records = to_numpy(index.values) if index else np.arange(batch.num_rows)
        masks = [np.zeros(len(raw), bool) for _ in findings]
        for finding, mask in zip(findings, masks, strict=True):
            if finding.blame:
                mask[records[_rows(columns.get(finding.path), finding.blame, len(records))]] = True
        yield raw, masks


def _rows(column: Column | None, blame: Blame, count: int) -> np.ndarray:
    rows = np.arange(count)
    if column is None:
        return rows if blame.test == "missing" else rows[:0]
    if blame.test not in ("missing", "empty"):
        return column.rows(count)[_is_bad(column, blame)] if len(column.values) else rows[:0]
    if column.only_rows is not None:  # A map's key, which has no list where it is missing.
        return np.setdiff1d(rows, column.only_rows) if blame.test == "missing" else rows[:0]
    found = [rows[:0]]
    for depth, level in enumerate(column.levels):
        if blame.values and depth not in blame.values:
            continue
        present = level.presence()
        is_bad = ~present if blame.test == "missing" else present & (level.lengths == 0)
        found.append(spread(rows, (*column.outer, *column.levels[:depth]))[is_bad])
    return np.concatenate(found)


def _is_bad(column: Column, blame: Blame) -> np.ndarray:
    values = column.values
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
        strings = text.shorten(text.as_binary(values))  # As the statistics have them.
        wanted = from_bytes([str(value).encode() for value in blame.values]).cast(strings.type)
        among = to_numpy(pc.is_in(strings, wanted).cast(pa.uint8())).astype(bool)
    return among if blame.test == "among" else ~among


def _number(value: float | str) -> float:
    """A name that the enum no longer has equals no number."""
    try:
        return float(value)
    except ValueError:
        return np.nan
