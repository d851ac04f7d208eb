"""The report as Kubeflow's UI shows it: see HTMLViewer.tsx in its frontend."""

import html

import tfx_dataview as dv


def test_the_report_works_in_a_sandboxed_frame(show, statistics_of):
    report = dv.render_report(statistics_of(train={"age": [1, 2], "city": ["Oslo", "Lima"]})).html
    frame = show(
        f'<iframe sandbox="allow-scripts" width=900 height=600 srcdoc="{html.escape(report)}">'
        "</iframe>"
    ).frame_locator("iframe")
    frame.locator("#search").fill("lima")
    frame.locator("[aria-label=age]").wait_for(state="hidden")
    frame.locator(".name", has_text="city").click()
    assert "Oslo" in frame.locator("[aria-label=city] .detail").inner_text()


def test_a_finding_opens_its_feature_in_a_sandboxed_frame(show, statistics_of):
    result = dv.validate(
        statistics_of(data={"age": [1, None] * 200}), statistics_of(data={"age": [1] * 400})
    )
    frame = show(dv.render_report(result)._repr_html_()).frame_locator("iframe")
    frame.locator("[data-change=more-missing] .link").click()
    assert "missing 50%" in frame.locator("[aria-label=age] .over-days").inner_text()
