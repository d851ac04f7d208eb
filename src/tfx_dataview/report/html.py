"""The report: one HTML page that holds its own style, script and data."""

from __future__ import annotations

import base64
import hashlib
import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, TypeAlias

import jinja2
import markupsafe
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.report import phrases
from tfx_dataview.report.attention import findings
from tfx_dataview.report.backtest_page import backtest_page
from tfx_dataview.report.check_page import check_page
from tfx_dataview.report.judged import OPEN_CARDS
from tfx_dataview.report.overview import Overview, as_profile, overview
from tfx_dataview.report.page_data import page_data
from tfx_dataview.statistics.distances import SHIFT_THRESHOLD
from tfx_dataview.statistics.profile import Profile, side_by_side
from tfx_dataview.validation.findings import KINDS, Finding
from tfx_dataview.validation.verdict import Validation

Statistics: TypeAlias = Profile | DatasetFeatureStatisticsList

_TITLE = "Data report"
_SCRIPTS = (
    "charts.js",
    "readout.js",
    "days.js",
    "feature.js",
    "datasets.js",
    "list.js",
    "findings.js",
)


@dataclass(frozen=True)
class Report:
    """A finished page. A notebook shows it when it is a cell's last value."""

    html: str = field(repr=False)
    height: int

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file or URL, whole or not at all."""
        write_atomically(os.fspath(path), self.html.encode())

    def _repr_html_(self) -> str:
        # The frame keeps the page's style and the notebook's apart, and the script out of it.
        frame = markupsafe.Markup(
            '<iframe title="Data report" sandbox="allow-scripts" width="100%" height="{}" '
            'style="border: 0" srcdoc="{}"></iframe>'
        )
        return str(frame.format(self.height, self.html))


def render_report(
    statistics: Statistics | Mapping[str, Statistics] | Validation,
    title: str | Statistics = _TITLE,
    *,
    height: int = 800,
) -> Report:
    """Return a report to show in a notebook, `height` pixels tall, or to `.save(path)`.

    Args:
        statistics: A profile or statistics, a dict of them by name to compare, or the result of
            `validate`.
        title: The page's title. Or, as in TFDV, other statistics to compare with the first.
        height: Of the frame in a notebook.
    """
    if not isinstance(title, str):
        statistics, title = _named(as_profile(statistics), as_profile(title)), _TITLE
    if isinstance(statistics, Mapping):
        statistics = side_by_side({str(n): as_profile(each) for n, each in statistics.items()})
    return Report(render_html(statistics, title), height)


def _named(first: Profile, second: Profile) -> dict[str, Statistics]:
    """Keep the names of two data sets where they tell them apart."""
    both = (profile.statistics().datasets for profile in (first, second))
    names = [datasets[0].name if len(datasets) == 1 else "" for datasets in both]
    names = names if all(names) and names[0] != names[1] else ["first", "second"]
    return dict(zip(names, (first, second), strict=True))


def render_html(statistics: Statistics | Validation, title: str = _TITLE) -> str:
    """Return the page for statistics that we, TFDV or Facets computed, or for a check."""
    if isinstance(statistics, Validation):
        return _page("check", title, **check_page(statistics, title))
    data = overview(statistics)
    found, subtitle = findings(data), phrases.sizes(data.datasets, len(data.features))
    values = {"cards": _cards(data, found), "data": page_data(data, found)}
    return _page("statistics", title, data, subtitle=subtitle, **values)


def render_backtest(results: Sequence[Validation], title: str) -> str:
    """Return the page for the checks of some days, the oldest first."""
    return _page("backtest", f"Backtest of {title}", **backtest_page(results))


def _page(template: str, title: str, overview: Overview, **values: Any) -> str:
    style = _asset("report.css")
    script = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals["open_cards"] = OPEN_CARDS
    return environment.get_template(f"{template}.html.j2").render(
        title=printable(title),
        compared=len(overview.splits) > 1,
        baseline=printable(overview.splits[0].name) if overview.splits else "",
        shift_threshold=SHIFT_THRESHOLD,
        plain_rows=_plain_rows(overview),
        style=style,
        style_hash=_policy_hash(style),
        script=script,
        script_hash=_policy_hash(script),
        **values,
    )


def _asset(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _policy_hash(text: str) -> str:
    """The page's security policy lets only our own style and script run, and nothing load."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _cards(data: Overview, found: list[Finding]) -> list[dict[str, Any]]:
    positions = {feature.path: position for position, feature in enumerate(data.features)}

    def item(finding: Finding) -> dict[str, Any]:
        return {
            "feature": positions.get(finding.path),
            "name": finding.subject,
            "text": finding.text,
        }

    return [
        {"kind": kind, **KINDS[kind]._asdict(), "findings": list(map(item, group))}
        for kind, group in itertools.groupby(found, key=lambda finding: finding.kind)
    ]


def _plain_rows(data: Overview) -> list[list[str]]:
    """For mail previews and other viewers that run no script."""
    return [
        [
            printable(feature.name),
            summary.declared_type,
            printable(split.name),
            words.percent(summary.missing_share),
            phrases.one_line(summary),
        ]
        for feature in data.features
        for split in data.splits
        if (summary := split.features.get(feature.path))
    ]
