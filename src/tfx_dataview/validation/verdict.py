"""Judges statistics against past periods and a schema."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_metadata.proto.v0.statistics_pb2 import (
    DatasetFeatureStatistics,
    DatasetFeatureStatisticsList,
)

from tfx_dataview import words
from tfx_dataview.errors import ArgumentError
from tfx_dataview.escaping import printable
from tfx_dataview.files.names import identity
from tfx_dataview.statistics.figures import DataSet
from tfx_dataview.statistics.reading import read_datasets
from tfx_dataview.validation.anomalies import against_schema, to_anomalies
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding, in_order
from tfx_dataview.validation.history import changes
from tfx_dataview.validation.rules.datasets import volume


class Period(NamedTuple):
    """The statistics of one day, span or delivery, with a data set for each of its splits."""

    name: str
    statistics: DatasetFeatureStatisticsList


@dataclasses.dataclass(frozen=True)
class Validation:
    """The result of a check. It is true if the data passed.

    Attributes:
        findings: What fails, and then what is worth a look.
    """

    findings: list[Finding]
    data: Period = dataclasses.field(repr=False)
    baseline: Sequence[Period] = dataclasses.field(repr=False)
    schema: Schema | None = dataclasses.field(repr=False)
    # For each split: its data set, and those that it was compared with.
    compared: dict[str, list[DataSet]] = dataclasses.field(repr=False)

    @property
    def passed(self) -> bool:
        """Whether no finding fails."""
        return not self.failures

    @property
    def failures(self) -> list[Finding]:
        """The findings that fail."""
        return [finding for finding in self.findings if finding.fails]

    @property
    def anomalies(self) -> Anomalies:
        """The failures, as TFDV and TFX write them."""
        return to_anomalies(self.findings, self.schema)

    @property
    def statistics(self) -> DatasetFeatureStatisticsList:
        """The statistics of the checked data, which can be a later check's baseline."""
        return self.data.statistics

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        against = [words.counted(len(self.baseline), "past period")] if self.baseline else []
        against += [] if self.schema is None else ["the schema"]
        where = f" against {' and '.join(against)}" if against else ""
        failures, others = len(self.failures), len(self.findings) - len(self.failures)
        counts = [words.counted(failures, "failure")] if failures else []
        counts += [f"{others:,} worth a look"] if others else []
        verdict = f"{'Passed' if self.passed else 'Failed'}{where}"
        verdict += f": {', '.join(counts)}." if counts else "."
        return verdict if against else f"{verdict} There is no history yet to compare with."

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [self.headline]
        for finding in self.findings:
            lines.append(f"  {'FAIL' if finding.fails else 'look'} [{finding.kind}] {finding}")
            lines += (f"         {line}" for line in finding.record_lines())
        return "\n".join(lines)


class _Split(NamedTuple):
    dataset: DataSet
    proto: DatasetFeatureStatistics


def judge(
    data: Period,
    baseline: Sequence[Period] = (),
    schema: Schema | None = None,
    config: Config | None = None,
    environment: str | None = None,
) -> Validation:
    """Check each split of `data` against the split of that name in each period, or its first."""
    config = config or Config()
    splits, periods = _splits(data), [_splits(period) for period in baseline]
    for period, own in zip(baseline, periods, strict=True):
        if not any(split.dataset.examples for split in own.values()):
            raise ArgumentError(f"The baseline {period.name} has no examples. Leave it out.")
    found: list[Finding] = []
    compared = {}
    for name, now in splits.items():
        past = [_counterpart(name, period) for period in periods]
        # The size of one split says nothing of another's.
        sizes = [
            each.dataset
            for each, period in zip(past, periods, strict=True)
            if each is period.get(name) or len(period) == len(splits) == 1
        ]
        compared[name] = [now.dataset, *(each.dataset for each in past)]
        of_split = list(_against_history(now.dataset, compared[name][1:], sizes, config))
        if schema is not None and now.dataset.examples:
            previous = past[-1].proto if past else None
            of_split += against_schema(now.proto, previous, schema, environment)
        found += (dataclasses.replace(f, split=name if len(splits) > 1 else "") for f in of_split)
    found = [finding for finding in found if not config.ignores(finding.path)]
    everything = (split for period in (splits, *periods) for split in period.values())
    paths = {path for split in everything for path in split.dataset.features}
    notes = list(config.unused(paths | {f.path for f in found if f.path}, found)) if periods else []
    found = [_excused(f, "accepted") if config.accepts(f) else f for f in found]
    return Validation(in_order(found + notes), data, baseline, schema, compared)


def allowing_another_view(result: Validation) -> Validation:
    """A view has the same outputs and types for any data, so a change in those was meant."""

    def is_of_the_view(finding: Finding) -> bool:
        now, *past = result.compared.get(finding.split) or next(iter(result.compared.values()))
        return (
            finding.kind == "mixed-types"
            or (finding.kind == "absent" and finding.path not in now.features)
            or (finding.kind == "new-feature" and all(finding.path not in d.features for d in past))
        )

    found = [_excused(f, "the view differs") if is_of_the_view(f) else f for f in result.findings]
    return dataclasses.replace(result, findings=in_order(found))


def refuse_own_baseline(files: Iterable[str], baseline: Mapping[str, Iterable[str]]) -> None:
    """Data is always like itself, so a period that holds it would let any fault pass."""
    own = set(map(identity, files))
    for name, theirs in baseline.items():
        for path in (path for path in theirs if identity(path) in own):
            raise ArgumentError(
                f"{path} is in the data, and in the baseline {name} too. Leave it out of that."
            )


def period_names(paths: Sequence[str]) -> list[str]:
    """Return the last step of each path that tells them apart, or else a number for each."""
    for steps in zip(*(reversed(path.rstrip("/").split("/")) for path in paths), strict=False):
        if all(steps) and len(set(steps)) == len(steps):
            return list(steps)
    return [f"period {number}" for number in range(1, len(paths) + 1)]


def _splits(period: Period) -> dict[str, _Split]:
    """Return the data sets that are no slices. Each is renamed after its period."""
    pairs = zip(read_datasets(period.statistics), period.statistics.datasets, strict=True)
    splits = {
        dataset.name: _Split(
            dataclasses.replace(dataset, name=period.name, title=period.name), proto
        )
        for dataset, proto in pairs
        if not dataset.is_slice
    }
    if not splits:
        raise ArgumentError(f"The statistics of {period.name} have no data set.")
    return splits


def _counterpart(name: str, period: dict[str, _Split]) -> _Split:
    choices = (period.get(name), period.get("train"), *period.values())
    return next(split for split in choices if split and split.dataset.examples)


def _against_history(
    now: DataSet, past: list[DataSet], sizes: list[DataSet], config: Config
) -> Iterator[Finding]:
    yield from of_dataset(now)
    if not now.examples or not past:
        return
    if sizes and (finding := volume(now, sizes, config.thresholds(()).get("volume"))):
        yield finding
    yield from changes(now, past, config)


def of_dataset(dataset: DataSet) -> Iterator[Finding]:
    if dataset.is_slice:
        return
    name = printable(dataset.name)
    if dataset.losses:
        places = words.counted(dataset.losses, "damaged place")
        yield Finding("damaged", (), dataset.losses, f"{name} skips {places}")
    if not dataset.examples:
        yield Finding("empty", (), 0, f"{name} has no examples", fails=True)


def _excused(finding: Finding, reason: str) -> Finding:
    return dataclasses.replace(finding, fails=False, text=f"{finding.text} ({reason})")
