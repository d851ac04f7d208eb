"""Checks, splits, shuffles and rewrites records, as a Beam transform over files.

A worker reads a shard and deals its records at random to the output files. Beam moves one parcel
for each batch and output file, and never a single record. Each file is then shuffled in memory,
which makes the order of a whole split random.
"""

from __future__ import annotations

import copy
import dataclasses
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers
from tfx_dataview.beam.counts import write_counts
from tfx_dataview.beam.damage_list import Damage, Losses, refusal, write_damage
from tfx_dataview.beam.hash_splits import HashSplits
from tfx_dataview.beam.parcels import Parcel, Work, growth_of, parcels_of, tasks_of
from tfx_dataview.beam.record_choice import RecordChoice
from tfx_dataview.errors import ArgumentError, DataViewWarning, FileError, RecordError
from tfx_dataview.protos.definition import DEFINITION_FILE, Definition
from tfx_dataview.protos.survey import Survey
from tfx_dataview.records.batches import BATCH_BYTES, RawBatch
from tfx_dataview.records.source import Source
from tfx_dataview.records.writing import write_tfrecord

_SHARD_BYTES = 128 << 20
_FILE_BYTES = 64 << 20  # Of an output file, before compression. A worker holds a few times that.
_SLACK = 1.25  # The count of files is an estimate. One that gets this much too large is divided.
_TOTALS = -1  # The key of what each shard filled and lost. The other keys number the output files.

RecordCheck = Callable[[RawBatch], object]


class InputSplit(NamedTuple):
    """Files, a check that refuses each record to be dropped, and the splits that they go to.

    A `choice` leaves sound records out, and may name the splits in place of their hash.
    """

    source: Source
    check: RecordCheck
    splits: HashSplits
    choice: RecordChoice | None = None


class ImportRecords(beam.PTransform):
    """Writes the Split-NAME folders, the counts and the list of damage in `folder`.

    Apply it to a pipeline. A `definition` is written there too, with the checks' surveys.

    Files that can be split are read in parts of about `shard_bytes`. There are no side inputs,
    tagged outputs or second sinks, which Beam's Dask runner gets wrong.
    """

    def __init__(
        self,
        inputs: Sequence[InputSplit],
        folder: str,
        max_damaged: int,
        *,
        definition: Definition | None = None,
        shard_bytes: int = _SHARD_BYTES,
    ) -> None:
        super().__init__()
        self._job = _Import(inputs, folder, max_damaged, definition, shard_bytes)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        return (
            begin
            | "Files" >> beam.Create(job.tasks)
            | "Split" >> beam.FlatMap(job.split)
            | "Spread" >> beam.Reshuffle()
            | "Deal" >> beam.FlatMap(job.deal)
            | "Gather" >> beam.GroupByKey()
            | "Write" >> beam.MapTuple(job.write)
        )


class _Totals(NamedTuple):
    """What one task has met."""

    filled: set[int]
    damage: list[Damage]
    survey: Survey
    counts: Counter[str]


class _Import:
    """The steps. Each gives the same result whenever it runs, so a runner may repeat it."""

    def __init__(
        self,
        inputs: Sequence[InputSplit],
        folder: str,
        max_damaged: int,
        definition: Definition | None,
        shard_bytes: int,
    ) -> None:
        self._inputs = inputs
        self._shard_bytes = shard_bytes
        self._folder = folder
        self._max_damaged = max_damaged
        self._definition = definition
        self._outputs: list[str] = []
        self._of_split: dict[str, range] = {}  # The numbers of its output files.
        self.tasks: list[Work] = []
        for number, (source, _, splits, choice) in enumerate(inputs):
            tasks = list(tasks_of(number, source))
            self.tasks += tasks
            size = growth_of(source) * sum(task.size for task in tasks)
            for name, buckets in splits.buckets.items():
                # Any split may get all records from a `split_fn`, and no sample can tell.
                share = 1 if choice and choice.splits else buckets / sum(splits.buckets.values())
                count = max(1, math.ceil(share * size / _FILE_BYTES))
                self._of_split[name] = range(len(self._outputs), len(self._outputs) + count)
                self._outputs += (
                    os.path.join(folder, f"Split-{name}", f"data_tfrecord-{n:05}-of-{count:05}")
                    for n in range(count)
                )

    def split(self, task: Work) -> Iterator[Work]:
        parts = round(task.size / self._shard_bytes)
        if parts < 2 or len(task.shards) > 1:
            yield task
            return
        source = dataclasses.replace(self._inputs[task.input].source, paths=[task.shards[0].path])
        for shard in source.shards(parts):
            yield task._replace(place=(*task.place, shard.start), shards=[shard])

    def deal(self, task: Work) -> Iterator[tuple[int, Any]]:
        files = [self._of_split[name] for name in self._inputs[task.input].splits.buckets]
        starts, stops = np.array([(each.start, each.stop) for each in files]).T
        random = np.random.default_rng(task.place)
        totals = _Totals(set(), [], Survey(), Counter())
        for number, (splits, records) in enumerate(_joined(self._checked(task, totals))):
            for output, parcel in parcels_of(
                records, random.integers(starts[splits], stops[splits])
            ):
                totals.filled.add(output)
                yield output, ((*task.place, number), *parcel)
            totals.counts["kept"] += len(records)
        yield _TOTALS, totals

    def _checked(self, task: Work, totals: _Totals) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """Yield the sound and chosen records with their splits, and add the others to `totals`."""
        source, check, splits, choice = self._inputs[task.input]
        check = copy.deepcopy(check)  # It may learn from records, and threads may share this job.
        allowed = self._max_damaged

        def lose(loss: RecordError) -> None:
            nonlocal allowed
            if (allowed := allowed - losses.add(loss).records) < 0:
                raise refusal([*totals.damage, *losses.counted()], self._max_damaged)

        def checked(batch: RawBatch) -> tuple[object, pa.RecordBatch | None]:
            return check(batch), choice.decode(batch) if choice else None

        for shard in task.shards:
            losses = Losses()
            for (result, columns), sound in source.map(checked, shard, lose):
                if isinstance(result, Survey):
                    totals.survey.add(result)
                if self._max_damaged:
                    losses.observe(sound)
                columns, kept = choice.kept(columns, sound) if choice else (None, sound)
                totals.counts["left_out"] += len(sound) - len(kept)
                if choice and choice.splits and len(kept):
                    yield choice.split_numbers(columns, kept, list(splits.buckets)), kept.records
                else:
                    yield from ((n, part.records) for n, part in source.apply(splits, kept, lose))
            totals.damage.extend(losses.counted())

    def write(self, key: int, values: Iterable[Any]) -> None:
        if key == _TOTALS:
            self._finish(list(values))
            return
        # Sorted first, since a runner hands them over in any order.
        parcels = [Parcel(*parcel) for _, *parcel in sorted(values)]
        random = np.random.default_rng(key)
        for number, piece in enumerate(_divided(parcels, random)):
            records = pa.concat_arrays([parcel.records() for parcel in piece])
            shuffled = pc.take(records, buffers.from_numpy(random.permutation(len(records))))
            suffix = f".{number}.gz" if number else ".gz"
            write_tfrecord(self._outputs[key] + suffix, [shuffled], gzip=True)

    def _finish(self, totals: list[_Totals]) -> None:
        filled = {output for each in totals for output in each.filled}
        found = sorted(damage for each in totals for damage in each.damage)
        if sum(damage.records for damage in found) > self._max_damaged:
            raise refusal(found, self._max_damaged)
        counts = {name: sum(each.counts[name] for each in totals) for name in ("kept", "left_out")}
        if not filled:
            first = self._inputs[0].source.paths[0]
            if counts["left_out"]:
                raise ArgumentError(
                    f"keep_fn keeps none of the {counts['left_out']:,} records of {first} and the "
                    "files with it."
                )
            cause = f" In {found[0].file}, {found[0].reason}" if found else ""
            raise FileError(f"{first} and the files with it give no record at all.{cause}")
        for output in set(range(len(self._outputs))) - filled:
            write_tfrecord(f"{self._outputs[output]}.gz", [], gzip=True)
        for name, outputs in self._of_split.items():
            if filled.isdisjoint(outputs):
                warnings.warn(f"The split {name!r} has no records.", DataViewWarning, stacklevel=2)
        write_damage(self._folder, found)
        write_counts(self._folder, counts)
        if self._definition:
            survey = Survey()
            for each in totals:
                survey.add(each.survey)
            definition = dataclasses.replace(self._definition, survey=survey)
            definition.save(os.path.join(self._folder, DEFINITION_FILE))


def _joined(parts: Iterable[tuple[np.ndarray, pa.Array]]) -> Iterator[tuple[np.ndarray, pa.Array]]:
    """Join small batches, so that parcels are worth their cost."""
    splits, records, size = [], [], 0
    for numbers, part in parts:
        splits.append(numbers)
        records.append(part)
        if (size := size + part.nbytes) >= BATCH_BYTES // 2:
            yield np.concatenate(splits), pa.concat_arrays(records)
            splits, records, size = [], [], 0
    if records:
        yield np.concatenate(splits), pa.concat_arrays(records)


def _divided(parcels: list[Parcel], random: np.random.Generator) -> list[list[Parcel]]:
    """Deal again if there is too much for one file. The first records had promised less."""
    size = sum(parcel.file_bytes for parcel in parcels)
    if size <= _SLACK * _FILE_BYTES:
        return [parcels]
    pieces: list[list[Parcel]] = [[] for _ in range(math.ceil(size / _FILE_BYTES))]
    for records in map(Parcel.records, parcels):
        for piece, parcel in parcels_of(records, random.integers(len(pieces), size=len(records))):
            pieces[piece].append(parcel)
    return list(filter(None, pieces))
