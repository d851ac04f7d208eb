"""Statistics as a table that fits a terminal, followed by what needs attention."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.text import Text

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report import phrases
from tfx_dataview.report.attention import findings
from tfx_dataview.report.histograms import Axis, Bars, common_histograms
from tfx_dataview.report.overview import FeatureRow, Overview
from tfx_dataview.statistics.figures import Summary
from tfx_dataview.validation.findings import KINDS, Finding
from tfx_dataview.validation.oddities import is_mostly_missing
from tfx_dataview.validation.verdict import Validation
from tfx_dataview.words import NOT_UTF8

_BLOCKS = "▁▂▃▄▅▆▇█"
_ASCII = str.maketrans(_BLOCKS + "≈·…", "_.-=+*%#" + "~|>")
_BUCKETS = 12
_GAP = 2
_LEAST_VALUES_WIDTH = 18
_FINDINGS_OF_A_KIND = 8
_SERIES = ("blue", "yellow", "green", "magenta", "cyan")
_SEVERITIES = {"high": "bold red", "medium": "bold yellow", "low": "bold", "calm": "bold green"}


def render_text(overview: Overview, console: Console) -> str:
    """Return the text, as wide and as coloured as `console` allows."""
    with console.capture() as captured:
        console.print(Text(phrases.sizes(overview.datasets, len(overview.features)), "bold"))
        if overview.features:
            console.print()
            console.print(Segments(_table(overview, console)), crop=False)
        for part in _attention(findings(overview)):
            console.print(part)
    return _finished(captured.get(), console)


def render_verdict(result: Validation, console: Console) -> str:
    """Return the verdict, and then the findings: first those that fail."""
    with console.capture() as captured:
        console.print(Text(result.headline, _SEVERITIES[phrases.tone(result)]))
        for fails, group in itertools.groupby(result.findings, key=lambda finding: finding.fails):
            style = _SEVERITIES["high" if fails else "medium"]
            console.print(Text("\nFailures" if fails else "\nWorth a look", style))
            for line in _finding_lines(group):
                console.print(line, soft_wrap=True)  # So that a path can be copied whole.
        if not result.passed:
            console.print(Text("\n{}\n\n{}".format(*result.advice)), soft_wrap=True)
    return _finished(captured.get(), console)


def render_stops(results: Sequence[Validation], console: Console) -> str:
    """Return each period that would have stopped, with its failures, and then how many they are."""
    stopped = [result for result in results if not result.passed]
    with console.capture() as captured:
        for result in stopped:
            console.print(Text(result.data.name, _SEVERITIES["high"]))
            for line in _finding_lines(result.failures):
                console.print(line, soft_wrap=True)
            console.print()
        console.print(Text(phrases.stops(results), "bold" if stopped else "bold green"))
    return _finished(captured.get(), console)


def _finding_lines(found: Iterable[Finding]) -> Iterator[Text]:
    for kind, group in itertools.groupby(found, key=lambda finding: finding.kind):
        alike = list(group)
        for finding in alike[:_FINDINGS_OF_A_KIND]:
            subject = finding.subject and f"{finding.subject}: "
            yield Text.assemble("  ", (subject, "bold"), finding.text, (f"  [{kind}]", "dim"))
            yield from (Text(f"    {line}", "dim") for line in finding.record_lines())
        if (more := len(alike) - _FINDINGS_OF_A_KIND) > 0:
            yield Text.assemble(f"  and {more:,} more; --json lists all", (f"  [{kind}]", "dim"))


def _finished(captured: str, console: Console) -> str:
    text = "".join(f"{line.rstrip()}\n" for line in captured.splitlines())
    return text.translate(_ASCII) if console.options.ascii_only else text


def _widths(overview: Overview, width: int) -> dict[str, int]:
    """The columns that fit, in order. The histogram is the first to go, and then the type."""
    names = ["feature", *(printable(feature.name) for feature in overview.features)]
    if len(overview.datasets) > 1:
        names += [f"  {printable(dataset.title)}" for dataset in overview.datasets]
    widths = {
        "feature": min(max(map(cell_len, names)), max(7, width * 3 // 8)),
        "type": max(len("type"), *(len(feature.type) for feature in overview.features)),
        "missing": len("missing"),
        "values": 0,
        "histogram": _BUCKETS + len("……"),
    }

    def spare() -> int:
        return width - sum(widths.values()) - _GAP * (len(widths) - 1)

    for optional in ("histogram", "type"):
        if spare() < _LEAST_VALUES_WIDTH:
            del widths[optional]
    return widths | {"values": max(1, spare())}


def _table(overview: Overview, console: Console) -> Iterator[Segment]:
    """Lay the table out by hand, because rich's own takes seconds over thousands of features."""
    widths = _widths(overview, console.width)
    rows = [{name: Text(name, "dim") for name in widths}]
    rows += (row for feature in overview.features for row in _rows(feature, overview, widths))
    needed = max(row["values"].cell_len for row in rows if "values" in row)
    widths["values"] = min(widths["values"], needed)
    for row in rows:
        cells = [_wrapped(row.get(name, Text()), size, console) for name, size in widths.items()]
        for line in itertools.zip_longest(*cells, fillvalue=Text()):
            for (name, size), text in zip(widths.items(), line, strict=True):
                blank = " " * (size - text.cell_len)
                before, after = (blank, "") if name == "missing" else ("", blank)
                yield Segment(before + text.plain, console.get_style(text.style or "none"))
                yield Segment(after + " " * _GAP)
            yield Segment.line()


def _wrapped(text: Text, width: int, console: Console) -> list[Text]:
    if text.cell_len <= width:
        return [text]
    return list(text.wrap(console, width, overflow="fold"))


def _rows(
    feature: FeatureRow, overview: Overview, widths: dict[str, int]
) -> Iterator[dict[str, Text]]:
    heading = {"feature": Text(printable(feature.name), "bold"), "type": Text(feature.type, "dim")}
    axis, histograms = common_histograms(feature.summaries, _BUCKETS, overview.wholes)
    cells = [
        _cells(summary, widths["values"]) | {"histogram": Text(_chart(summary, axis, bars), colour)}
        for summary, bars, colour in zip(feature.summaries, histograms, itertools.cycle(_SERIES))
    ]
    if len(cells) == 1:
        yield heading | cells[0]
        return
    yield heading
    for dataset, own in zip(overview.datasets, cells, strict=True):
        yield {"feature": Text(f"  {printable(dataset.title)}"), **own}


def _cells(summary: Summary | None, width: int) -> dict[str, Text]:
    if summary is None:
        return {"values": Text("absent", "red")}
    values = Text(phrases.one_line(summary, width))
    if summary.categories:  # A cut value is still recognised. A cut number misleads, so it wraps.
        values.truncate(width, overflow="ellipsis")
    style = "yellow" if is_mostly_missing(summary) else "" if summary.missing_share else "dim"
    return {"missing": Text(words.percent(summary.missing_share), style), "values": values}


def _chart(summary: Summary | None, axis: Axis, bars: Bars | None) -> str:
    if summary and (top := summary.top) is not None and set(top) != {NOT_UTF8}:
        return _sparkline(list(top.values())[:_BUCKETS])
    if bars is None:
        return ""
    line = list(_sparkline(bars.shares))
    for end, is_tail in ((0, axis.below), (-1, axis.above)):
        if is_tail and bars.shares[end]:
            line[end] = "…"
    return "".join(line)


def _sparkline(shares: Sequence[float]) -> str:
    top = max(shares, default=0)
    heights = (math.ceil(round(share / top * len(_BLOCKS), 9)) for share in shares if top)
    return "".join(f" {_BLOCKS}"[height] for height in heights)


def _attention(found: list[Finding]) -> Iterator[RenderableType]:
    for kind, group in itertools.groupby(found, key=lambda finding: finding.kind):
        alike = list(group)
        title = Text.assemble("\n", (KINDS[kind].title, _SEVERITIES[KINDS[kind].severity]))
        if kind == "shifted":
            title.append(" (largest gap in share, 0 to 1)", "dim")
        lines = list(map(str, alike[:_FINDINGS_OF_A_KIND]))
        if len(alike) > len(lines):
            lines.append(f"and {len(alike) - len(lines):,} more")
        yield title
        yield Padding(Text("\n".join(lines), overflow="fold"), (0, 0, 0, 2), expand=False)
