import os
import shutil

import pytest

from tfrecords import example, write_records
from tfx_dataview import StatisticsOptions, read, render_report
from tfx_dataview.statistics.profile import join_statistics

# Without these, Chromium calls home as it starts.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def statistics_of(tmp_path_factory):
    """Our statistics of splits. Each is a dict of columns, in which None is a missing value."""
    folder = tmp_path_factory.mktemp("records")

    def compute(options=None, **splits):
        found = {}
        for name, columns in splits.items():
            rows = (
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            )
            records = [example({k: v for k, v in row.items() if v is not None}) for row in rows]
            path = write_records(folder / "data", records)
            found[name] = read(path).statistics(StatisticsOptions(**(options or {})))
        return join_statistics(found)

    return compute


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, filter(None, names))), None)
    if program is None:
        end = pytest.fail if os.environ.get("CI") else pytest.skip
        end("Chromium is not on PATH. Install it, or set CHROMIUM to its path.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens statistics, or HTML, from a file. Any request, dialog or error fails the test."""
    trouble, pages = [], []

    def open_page(content, width=1280, **context):
        file = tmp_path / f"{len(pages)}.html"
        html = content if isinstance(content, str) else render_report(content).html
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **context)
        pages.append(page)
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request))
        page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []
