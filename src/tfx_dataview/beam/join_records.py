"""Attaches the records of a second log to those of a first, as a Beam transform over files.

The first log's records never pass through the runner, and they keep their files and their order.

1. Each of its files asks for its distinct keys, and the second log sends its records, both to the
   partition that a key's hash names. So a key that is common in the first log is asked for once.
2. Each partition keeps the records that were asked for, and answers each file. A key that is common
   in the second log streams by if nothing asks for it, and is else refused past a limit.
3. Each file is read again, and is written with the answers appended. Those wait on the local disk,
   since one file may ask for all of the second log.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import mmap
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers
from tfx_dataview.beam.counts import write_counts
from tfx_dataview.beam.join_fields import Into, Key, end_to_end
from tfx_dataview.beam.parcels import Parcel, Work, growth_of, parcels_of, tasks_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.kernel.hashing import hashes
from tfx_dataview.protos.definition import DEFINITION_FILE, Definition
from tfx_dataview.protos.survey import Survey
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.batches import BATCH_BYTES, RawBatch, Shard
from tfx_dataview.records.source import Source
from tfx_dataview.records.writing import write_tfrecord
from tfx_dataview.words import counted

_PARTITION_BYTES = 64 << 20  # Of both logs, before compression. A worker holds a few times that.
_FILE_BYTES = 80 << 20  # A file that grows beyond this is divided. ExampleGen's are no larger.
_MOST_ATTACHED = 16 << 20  # Bytes, for one record.
_COUNTS = ("matched", "unmatched", "other_matched", "other_unmatched")
# Keys that number neither a partition nor a file.
_TOTALS = -1
_ONWARD = -2  # What the second step hands to the third as it is.


class JoinFields(NamedTuple):
    key: Key
    other_key: Key
    into: Into


class JoinRecords(beam.PTransform):
    """Writes the joined `splits`, their counts and definition in `folder`. Apply it to a pipeline.

    A worker holds one file of `splits` in memory. The records of `others` are attached in their
    order. As in ImportRecords, there are no side inputs, tagged outputs or second sinks.
    """

    def __init__(
        self,
        splits: Mapping[str, Source],
        others: Sequence[Source],
        fields: JoinFields,
        definition: Definition,
        folder: str,
        *,
        partition_bytes: int | None = None,
    ) -> None:
        super().__init__()
        size = partition_bytes or _PARTITION_BYTES
        self._job = _Join(splits, others, fields, definition, folder, size)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        return (
            begin
            | "Files" >> beam.Create(job.tasks)
            | "Deal" >> beam.FlatMap(job.deal)
            | "ByKey" >> beam.GroupByKey()
            | "Match" >> beam.FlatMapTuple(job.match)
            | "ByFile" >> beam.GroupByKey()
            | "Write" >> beam.FlatMapTuple(job.write)
            | "Together" >> beam.GroupByKey()
            | "Finish" >> beam.MapTuple(job.finish)
        )


class _Question(NamedTuple):
    """Some of the distinct keys of one file."""

    file: int
    keys: Parcel


class _Keyed(NamedTuple):
    """Records of the second log, or in an answer all that is to be appended for each key."""

    place: int  # Orders them.
    keys: Parcel
    records: Parcel


class _Totals(NamedTuple):
    counts: Mapping[str, int]
    survey: Survey | None = None


class _Join:
    """The steps. Each gives the same result whenever it runs, so a runner may repeat it."""

    def __init__(
        self,
        splits: Mapping[str, Source],
        others: Sequence[Source],
        fields: JoinFields,
        definition: Definition,
        folder: str,
        partition_bytes: int,
    ) -> None:
        self._splits, self._others = splits, others
        self._key, self._other_key, self._into = fields
        self._definition, self._folder = definition, folder
        self._files = [(name, n) for name, each in splits.items() for n in range(len(each.paths))]
        work = [task for number, each in enumerate(others) for task in tasks_of(number, each)]
        # A task is a file of the first log, or some files of the second.
        self.tasks: list[tuple[int, Work | None]] = [(n, None) for n in range(len(self._files))]
        self.tasks += enumerate(work)
        size = sum(
            growth_of(each) * sum(map(each.container.size, each.paths))
            for each in (*splits.values(), *others)
        )
        self._partitions = max(1, math.ceil(size / partition_bytes))

    def deal(self, task: tuple[int, Work | None]) -> Iterator[tuple[int, Any]]:
        number, work = task
        if work is None:
            yield _ONWARD, (number, None)  # It is written even if nothing answers it.
            keys = pc.unique(pc.drop_null(self._read(number)[0]))
            for partition, parcel in parcels_of(keys, self._partitions_of(keys)):
                yield partition, _Question(number, parcel)
            return
        count = 0
        for place, (keys, raw) in enumerate(self._read_others(work), number << 32):
            count += len(raw)
            keys, records = pc.drop_null(keys), pc.filter(raw.records, pc.is_valid(keys))
            targets = self._partitions_of(keys)
            pairs = zip(parcels_of(keys, targets), parcels_of(records, targets), strict=True)
            for (partition, of_keys), (_, of_records) in pairs:
                yield partition, _Keyed(place, of_keys, of_records)
        yield _ONWARD, (_TOTALS, _Totals({"other": count}))

    def match(self, partition: int, values: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Goes over `values` twice, so that a runner can stream them."""
        if partition == _ONWARD:
            yield from values
            return
        asked = [(v.file, v.keys.records()) for v in values if isinstance(v, _Question)]
        coded = pc.dictionary_encode(_whole(keys for _, keys in asked))
        sent = (value for value in values if isinstance(value, _Keyed))
        attachments, count = self._attachments(coded.dictionary, sent)
        yield _TOTALS, _Totals({"other_matched": count})
        has_some, start = np.diff(buffers.offsets_of(attachments)) > 0, 0
        for file, keys in asked:
            codes = buffers.to_numpy(coded.indices)[start : (start := start + len(keys))]
            if len(found := np.flatnonzero(has_some[codes])):
                answer = _take(keys, found), _take(attachments, codes[found])
                yield file, _Keyed(partition, *map(Parcel.of, answer))

    def write(self, file: int, values: Iterable[Any]) -> Iterator[tuple[int, _Totals]]:
        if file == _TOTALS:
            yield from ((_TOTALS, totals) for totals in values)
            return
        keys, records = self._read(file)
        split, number = self._files[file]
        name = f"data_tfrecord-{number:05}-of-{len(self._splits[split].paths):05}"
        path = os.path.join(self._folder, f"Split-{split}", name)
        whole, survey = WholeRecords(self._definition.types), Survey()
        with tempfile.TemporaryFile() as disk:
            answers = _Answers(disk, filter(None, values))
            slots = answers.slots_of(keys)
            sizes = np.diff(buffers.offsets_of(records)) + answers.sizes[slots]

            def joined(rows: np.ndarray) -> Iterator[pa.Array]:
                for part in _in_parts(rows, sizes, BATCH_BYTES):
                    batch = end_to_end(_take(records, part), answers.take(slots[part]))
                    raw = RawBatch(batch, self._splits[split].paths[number], part)
                    for found, _ in self._splits[split].apply(whole.survey, raw):
                        survey.add(found)
                    yield batch

            for piece, rows in enumerate(_in_parts(np.arange(len(records)), sizes, _FILE_BYTES)):
                write_tfrecord(path + (f".{piece}.gz" if piece else ".gz"), joined(rows), gzip=True)
        matched = int(np.count_nonzero(slots))
        yield _TOTALS, _Totals({"matched": matched, "unmatched": len(slots) - matched}, survey)

    def finish(self, _: int, values: Iterable[_Totals]) -> None:
        counts: Counter[str] = Counter()
        survey = Survey()
        for totals in values:
            counts.update(totals.counts)
            survey.add(totals.survey or Survey())
        counts["other_unmatched"] = counts["other"] - counts["other_matched"]
        if not counts["matched"]:
            raise ArgumentError(
                f"Nothing matches. {_side(self._key, self._splits.values(), counts['unmatched'])} "
                f"{_side(self._other_key, self._others, counts['other'])} Check `on`, and that "
                "`other` has the spans in which these records' matches are logged."
            )
        write_counts(self._folder, {name: counts[name] for name in _COUNTS})
        definition = dataclasses.replace(self._definition, survey=survey)
        definition.save(os.path.join(self._folder, DEFINITION_FILE))

    def _read(self, file: int) -> tuple[pa.Array, pa.Array]:
        """Return the keys and the records of a file of the first log."""
        split, number = self._files[file]
        source = self._splits[split]
        parts = list(source.map(self._key, Shard(source.paths[number])))
        return _whole(keys for keys, _ in parts), _whole(raw.records for _, raw in parts)

    def _read_others(self, work: Work) -> Iterator[tuple[pa.Array, RawBatch]]:
        """A record that does not decode is found here, where its own file can be named."""
        whole = WholeRecords(self._into.types)

        def keys_of(batch: RawBatch) -> pa.Array:
            whole.survey(batch)
            return self._other_key(batch)

        for shard in work.shards:
            yield from self._others[work.input].map(keys_of, shard)

    def _partitions_of(self, keys: pa.Array) -> np.ndarray:
        codes = hashes(buffers.bytes_of(keys), buffers.offsets_of(keys), 2**64 - 1)
        return (codes % np.uint64(self._partitions)).astype(np.int64)

    def _attachments(self, wanted: pa.Array, sent: Iterable[_Keyed]) -> tuple[pa.Array, int]:
        """Return the bytes to append for each wanted key, and how many records they hold."""
        counts, sizes = np.zeros((2, len(wanted)), np.int64)
        kept = [(np.empty(0, np.int64), np.empty(0, np.int64), _whole([]))]
        for group in _in_groups(sent):
            keys = [each.keys.records() for each in group]
            found = pc.index_in(_whole(keys), value_set=wanted)
            rows = np.flatnonzero(buffers.validity_of(found))
            codes = buffers.to_numpy(found)[rows]
            places = np.repeat([each.place for each in group], list(map(len, keys)))[rows]
            framed = self._into.framed(_take(_whole(e.records.records() for e in group), rows))
            counts += np.bincount(codes, minlength=len(wanted))
            lengths = np.diff(buffers.offsets_of(framed))
            sizes += np.bincount(codes, lengths, len(wanted)).astype(np.int64)
            self._require_room(wanted, counts, sizes)
            kept.append((codes, places, framed))
        of_codes, of_places, of_records = zip(*kept, strict=True)
        order = np.lexsort((np.concatenate(of_places), np.concatenate(of_codes)))
        data = buffers.bytes_of(_take(_whole(of_records), order))
        return buffers.binary_array(buffers.offsets_from(sizes), data), len(order)

    def _require_room(self, keys: pa.Array, counts: np.ndarray, sizes: np.ndarray) -> None:
        if not self._into.is_repeated and counts.max(initial=0) > 1:
            at, limit = counts.argmax(), "holds one. Make that field repeated"
        elif sizes.max(initial=0) > _MOST_ATTACHED:
            at = sizes.argmax()
            limit = (
                f"takes up to {_MOST_ATTACHED >> 20} MiB. If that key stands for no one, leave its "
                "records out of either log with keep_fn"
            )
        else:
            return
        raise ArgumentError(
            f"The other log has at least {counted(counts[at], 'record')} with the key "
            f"{self._other_key.shown(keys[at].as_py())}, and {self._into.name} {limit}."
        )


class _Answers:
    """What to append for each key of one file, kept on `disk`. Slot 0 is nothing."""

    def __init__(self, disk: IO[bytes], answers: Iterable[_Keyed]) -> None:
        keys, sizes = [], [np.zeros(1, np.int64)]
        for answer in answers:
            records = answer.records.records()
            disk.write(buffers.bytes_of(records).data)
            keys.append(answer.keys.records())
            sizes.append(np.diff(buffers.offsets_of(records)))
        disk.write(b"\0")  # An empty file cannot be mapped.
        disk.flush()
        self.sizes = np.concatenate(sizes)
        self._disk, self._keys, self._offsets = disk, _whole(keys), buffers.offsets_from(self.sizes)

    def slots_of(self, keys: pa.Array) -> np.ndarray:
        found = pc.index_in(keys, value_set=self._keys)
        return np.where(buffers.validity_of(found), buffers.to_numpy(found) + 1, 0)

    def take(self, slots: np.ndarray) -> pa.Array:
        """Maps the file anew, so that the pages of earlier calls no longer count as memory."""
        data = np.frombuffer(mmap.mmap(self._disk.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        return _take(buffers.binary_array(self._offsets, data), slots)


def _in_groups(sent: Iterable[_Keyed]) -> Iterator[list[_Keyed]]:
    """Gather small parcels, since each look-up hashes all the wanted keys."""
    group, size = [], 0
    for each in sent:
        group.append(each)
        if (size := size + each.records.file_bytes) >= BATCH_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _in_parts(rows: np.ndarray, sizes: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Cut `rows` into even parts of about `most` bytes or less. No rows are one part."""
    ends = np.cumsum(sizes[rows])
    total = int(ends[-1]) if len(rows) else 0
    goals = np.linspace(0, total, math.ceil(total / most) + 1)[1:-1]
    cuts = sorted(set(ends.searchsorted(goals, "right").tolist()) - {0})
    return (rows[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(rows)]))


def _side(key: Key, sources: Iterable[Source], count: int) -> str:
    """Describe one log, for the error that nothing matches."""
    keys = (k for each in sources for batch in each.sample() for k in pc.drop_null(key(batch)))
    first = next(keys, None)
    example = (
        "no key in the first ones" if first is None else f"keys such as {key.shown(first.as_py())}"
    )
    return f"{key.name} is read from {counted(count, 'record')}, with {example}."


def _whole(parts: Iterable[pa.Array]) -> pa.Array:
    return pa.concat_arrays([buffers.from_bytes([]), *parts])


def _take(array: pa.Array, places: np.ndarray) -> pa.Array:
    return pc.take(array, buffers.from_numpy(places))
