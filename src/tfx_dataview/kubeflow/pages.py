"""The pages that Kubeflow's UI shows for a task's statistics and anomalies."""

from __future__ import annotations

import os

import jinja2
from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies

from tfx_dataview.errors import DataViewError
from tfx_dataview.escaping import printable
from tfx_dataview.files.filesystem import list_files, read_file
from tfx_dataview.report.html import render_html
from tfx_dataview.statistics.storage import load_statistics

# An output with a page, and the key of that page, which is an output of type system.HTML.
PAGE_KEYS = {"statistics": "statistics_page", "anomalies": "anomalies_page"}

_OWN_PAGE = "report.html"
_PLAIN_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Findings</title>
<body style="font: 15px/1.5 system-ui, sans-serif">
{% for title, lines in sections.items() %}<h2>{{ title }}</h2>
<ul>{% for line in lines %}<li>{{ line }}</li>{% else %}<li>No anomalies.</li>{% endfor %}</ul>
{% endfor %}</body></html>
"""


def page_of(key: str, folder: str) -> bytes:
    """Return the page of the output `key`: the one that its component wrote, or a new one."""
    try:
        names = list_files(folder)
        if _OWN_PAGE in names:
            return _read(folder, _OWN_PAGE)
        if key == "statistics":
            return render_html(load_statistics(folder)).encode()
        return _plain_page(
            {
                os.path.dirname(name).removeprefix("Split-"): _lines(_read(folder, name))
                for name in names
                if os.path.basename(name) == "SchemaDiff.pb"
            }
        )
    except DataViewError as error:  # The task's own work is done, and should not be lost for this.
        return _plain_page({f"The {key} cannot be shown": [str(error)]})


def _lines(serialized: bytes) -> list[str]:
    anomalies = Anomalies.FromString(serialized)
    lines = ["There is no data."] if anomalies.data_missing else []
    if anomalies.HasField("dataset_anomaly_info"):
        lines.append(anomalies.dataset_anomaly_info.description)
    lines += [
        f"{name}: {info.description}" for name, info in sorted(anomalies.anomaly_info.items())
    ]
    return list(map(printable, lines))


def _plain_page(sections: dict[str, list[str]]) -> bytes:
    return jinja2.Template(_PLAIN_PAGE, autoescape=True).render(sections=sections).encode()


def _read(folder: str, name: str) -> bytes:
    return read_file(os.path.join(folder, name))
