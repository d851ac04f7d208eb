"""Judges a period against those before it, and against a schema."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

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
from tfx_dataview.statistics.profile import Profile, splits_of
from tfx_dataview.statistics.reading import read_datasets
from tfx_dataview.validation.advice import accepting
from tfx_dataview.validation.anomalies import against_schema, to_anomalies
from tfx_dataview.validation.baseline import Baseline
from tfx_dataview.validation.checking import changes
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.excuses import UNUSED, excuse, fields_used
from tfx_dataview.validation.findings import Finding, in_order
from tfx_dataview.validation.oddities import of_profile, of_splits
from tfx_dataview.validation.periods import Failure, Period
from tfx_dataview.validation.splitting import in_one_split


@dataclasses.dataclass(frozen=True)
class Validation:
    """The result of a check. It is true if the data passed.

    Attributes:
        findings: What fails, and then what is worth a look.
        exempt: The features whose values are meant to differ among periods, each with the reason.
    """

    findings: list[Finding]
    data: Period = dataclasses.field(repr=False)
    baseline: Sequence[Period] = dataclasses.field(repr=False)
    schema: Schema | None = dataclasses.field(repr=False)
    exempt: dict[str, str] = dataclasses.field(repr=False)
    config: Config = dataclasses.field(repr=False)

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
    def profile(self) -> Profile:
        """The profile of the checked data, which can be a later check's baseline."""
        assert self.data.profile
        return self.data.profile

    @property
    def statistics(self) -> DatasetFeatureStatisticsList:
        """The statistics of the checked data."""
        return self.profile.statistics()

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

    @property
    def advice(self) -> tuple[str, str]:
        """Where to put the lines that accept the failures, and those lines. Empty if it passed."""
        return accepting(self.failures, self.data, self.baseline, self.config)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [self.headline]
        for finding in self.findings:
            lines.append(f"  {'FAIL' if finding.fails else 'look'} [{finding.kind}] {finding}")
            lines += (f"         {line}" for line in finding.record_lines())
        where, accept = self.advice
        return "\n".join([*lines, *([where, "", accept] if accept else [])])


def judge(
    data: Period,
    past: Sequence[Period] = (),
    schema: Schema | None = None,
    config: Config | None = None,
    environment: str | None = None,
) -> Validation:
    """Check `data` against the `past` periods, the oldest first, and against a schema."""
    config = config or Config()
    baseline, exempt = Baseline(past, data.date, config), dict[str, str]()
    found = list(of_splits(data.profile)) if data.profile else _of_digest(data)
    if data.digest.examples and any(period.digest.examples for period in past):
        changed, exempt = changes(data, baseline, config)
        found += in_one_split(changed, data, baseline, config)
    elif data.profile and schema is None:
        found += of_profile(data.profile)
    if schema is not None and data.profile:
        last = past[-1].profile if past else None
        found += _against_schema(data.profile, last, schema, environment)
    found = [finding for finding in found if not config.ignores(finding.path)]
    notes = list(_on_the_config(config, data, past, found)) if past else []
    data = dataclasses.replace(data, used=fields_used(data, past))
    reasons = [(f, excuse(f, data, baseline, config) if f.fails else None) for f in found]
    # That a feature is new harms no model that takes it up later.
    waived = [f.path for f, reason in reasons if reason == UNUSED and f.kind != "new-feature"]
    found = [_excused(*each) for each in reasons]
    failures = [
        Failure(each.feature, each.kind, each.holds, str(config.since(each.path) or ""))
        for each in found
        if each.fails
    ]
    data = dataclasses.replace(data, failures=failures, waived=waived)
    return Validation(in_order(found + notes), data, past, schema, exempt, config)


def refuse_own_baseline(files: Iterable[str], baseline: Mapping[str, Iterable[str]]) -> None:
    """Data is always like itself, so a period that holds it would let any fault pass."""
    own = set(map(identity, files))
    for name, theirs in baseline.items():
        for path in (path for path in theirs if identity(path) in own):
            raise ArgumentError(
                f"{path} is in the data, and in the baseline {name} too. Leave it out of that."
            )


def _of_digest(data: Period) -> list[Finding]:
    text = f"{printable(data.name)} has no examples"
    return [] if data.digest.examples else [Finding("empty", (), 0, text, fails=True)]


def _against_schema(
    now: Profile, before: Profile | None, schema: Schema, environment: str | None
) -> Iterator[Finding]:
    """Each split is compared with the last period's of its name, or else with its first."""
    previous = _wholes(before) if before else {}
    for name, dataset in _wholes(now).items():
        counterpart = previous.get(name) or next(iter(previous.values()), None)
        for finding in (
            against_schema(dataset, counterpart, schema, environment)
            if dataset.num_examples
            else ()
        ):
            yield dataclasses.replace(finding, split=name if len(splits_of(now)) > 1 else "")


def _wholes(profile: Profile) -> dict[str, DatasetFeatureStatistics]:
    statistics = profile.statistics()
    pairs = zip(read_datasets(statistics), statistics.datasets, strict=True)
    return {dataset.name: proto for dataset, proto in pairs if not dataset.is_slice}


def _on_the_config(
    config: Config, data: Period, past: Sequence[Period], found: list[Finding]
) -> Iterator[Finding]:
    paths = data.paths.union(*(period.paths for period in past))
    yield from config.unused(paths | {finding.path for finding in found if finding.path}, found)
    for name in data.digest.unsliced(config.slices):
        text = (
            f"The config slices by {printable(name)}, and the statistics have no such slices. It "
            "must have few values, and stored statistics must be made with it in slice_by."
        )
        yield Finding("config", (), 0, text)


def _excused(finding: Finding, reason: str | None) -> Finding:
    if reason is None:
        return finding
    return dataclasses.replace(finding, fails=False, text=f"{finding.text} ({reason})")
