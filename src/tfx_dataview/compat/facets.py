"""Statistics for Facets Overview, of TFRecord files, data frames and arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.arguments import whole_number
from tfx_dataview.compat import facets_tables
from tfx_dataview.errors import ArgumentTypeError
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.examples.feature_decoder import examples_in
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.engine import note_features_left_out
from tfx_dataview.statistics.export import facets_format
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.workers import Job

# Facets keeps every value, so estimates start only where that would take too much memory.
_MAX_DISTINCT = 1_000_000


def proto_from_tfrecord_files(
    files: Iterable[Mapping[str, Any]],
    max_entries: int | None = 10000,
    features: Sequence[str] | None = None,
    is_sequence: bool = False,
) -> DatasetFeatureStatisticsList:
    """Describe Examples or SequenceExamples by Facets' conventions.

    Args:
        files: One `{"name": ..., "path": ...}` for each data set. A path is a file, folder,
            pattern or list of them, in any compression.
        max_entries: How many records to read of each data set. None reads all.
        features: Describe only these. None means all.
        is_sequence: Whether the records are SequenceExamples.

    Returns:
        A data set of statistics for each of `files`.

    Raises:
        FileError: A path matches no file, or one of another format.
        RecordError: A record is damaged, or does not decode.
    """
    limit = None if max_entries is None else whole_number("max_entries", max_entries, 0)

    def summarise(path: Any, name: str, options: StatisticsOptions) -> Accumulator:
        paths = find_files(path)
        source = examples_in(paths, "sequence" if is_sequence else "example")
        total = Job(source, options).run()
        note_features_left_out(total, source)
        return total

    return _describe(files, "path", summarise, features, limit)


def proto_from_data_frames(
    dataframes: Iterable[Mapping[str, Any]], features: Sequence[str] | None = None
) -> DatasetFeatureStatisticsList:
    """Describe pandas data frames by Facets' conventions. NaN, NaT and None are missing.

    Args:
        dataframes: One `{"name": ..., "table": data_frame}` for each data set.
        features: Describe only these columns. None means all.

    Returns:
        A data set of statistics for each frame.

    Raises:
        ArgumentTypeError: An entry is not of that form, or a column cannot be described.
    """
    return _describe(dataframes, "table", _summarise_table, features, None)


def proto_from_arrays(
    arrays: Iterable[Mapping[str, Any]], features: Sequence[str] | None = None
) -> DatasetFeatureStatisticsList:
    """Describe arrays, whose first axis is the example, by Facets' conventions.

    Args:
        arrays: One `{"name": ..., "table": {feature: array}}` for each data set. A structured
            array may stand for the mapping. NaN, None and masked values are missing.
        features: Describe only these. None means all.

    Returns:
        A data set of statistics for each table.

    Raises:
        ArgumentError: The arrays of a table differ in length.
        ArgumentTypeError: An entry is not of that form, or an array cannot be described.
    """
    return _describe(arrays, "table", _summarise_table, features, None)


def _summarise_table(table: Any, name: str, options: StatisticsOptions) -> Accumulator:
    accumulator = Accumulator(options)
    columns = facets_tables.columns_of(table, name)
    accumulator.note_paths((column,) for column in columns)
    accumulator.add(facets_tables.to_batch(columns, options.feature_allowlist, name), name)
    return accumulator


def _describe(
    entries: Iterable[Mapping[str, Any]],
    key: str,
    summarise: Callable[[Any, str, StatisticsOptions], Accumulator],
    features: Sequence[str] | None,
    max_records: int | None,
) -> DatasetFeatureStatisticsList:
    options = StatisticsOptions(
        # To Facets an empty list means all features too.
        feature_allowlist=features if features is not None and len(features) else None,
        max_records=max_records,
        max_distinct=_MAX_DISTINCT,
    )
    seen = Accumulator(options)
    named = []
    for name, data in _entries(entries, key):
        accumulator = summarise(data, name, options)
        seen.note_paths(accumulator.paths)
        named.append((name, accumulator.summary.whole))
    seen.warn_of_unknown_names()
    return facets_format.write_datasets(named)


def _entries(entries: Any, key: str) -> list[tuple[str, Any]]:
    expected = f"Expected a list like [{{'name': 'train', {key!r}: ...}}]"
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise ArgumentTypeError(f"{expected}, not a {type(entries).__name__}.")
    listed = list(entries)
    for number, entry in enumerate(listed):
        if not isinstance(entry, Mapping):
            raise ArgumentTypeError(f"{expected}, but item {number} is a {type(entry).__name__}.")
        if key not in entry or not isinstance(entry.get("name"), str):
            lacking = "name that is a string" if key in entry else repr(key)
            raise ArgumentTypeError(f"{expected}, but item {number} has no {lacking}.")
    return [(entry["name"], entry[key]) for entry in listed]
