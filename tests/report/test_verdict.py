import pytest

import tfx_dataview as dv
from shop_days import day, every, statistics, with_faults


def test_the_page_opens_on_the_verdict_and_draws_a_failure_over_the_periods(show):
    days = {f"<day {n}>": with_faults(day(n), price=every(n * 10, None)) for n in (1, 2, 3)}
    now = with_faults(day(4), price=every(2, None), payment=every(10, "<script>x</script>"))
    result = dv.validate(statistics(now), {name: statistics(each) for name, each in days.items()})
    page = show(dv.render_report(result).html)

    assert page.locator("h2").first.inner_text() == "Failed against 3 past periods: 2 failures."
    assert "<script>x</script> in 10%" in page.locator("[data-change=new-values]").inner_text()
    card = page.locator("[data-change=more-missing]")
    labels = [chart.get_attribute("aria-label") for chart in card.locator("svg").all()]
    assert labels == ["<day 1>: 10%", "<day 2>: 5%", "<day 3>: 3.3%", "now: 50%"]
    heights = [bar.bounding_box()["height"] for bar in card.locator("rect").all()]
    assert [h / heights[-1] for h in heights] == pytest.approx([0.2, 0.1, 0.067, 1], abs=0.01)
    card.get_by_role("button", name="price").click()
    assert page.locator("[aria-label=price] .detail").is_visible()
