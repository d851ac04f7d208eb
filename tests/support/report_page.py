"""Finds things on the report's page, in a browser."""

OPEN_ALL = "() => document.querySelectorAll('.name').forEach((button) => button.click())"


def names(page):
    return page.locator(".name").all_text_contents()


def feature(page, name):
    return page.locator(f'article[aria-label="{name}"]')


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.textContent")


def chart(holder, title):
    """A chart over the days, by its title."""
    return holder.locator(f'figure.days:has(svg[aria-label^="{title}, from"])')


def readout(figure):
    """The picked day and its figures."""
    return [text.strip() for text in figure.locator("output > *").all_text_contents()]


def every_day(figure):
    """Step through a chart with the keyboard, and return each day's readout, from the left."""
    return figure.evaluate(
        """(figure) => {
          const press = (key) => figure.dispatchEvent(new KeyboardEvent("keydown", { key }));
          const read = () => [...figure.querySelectorAll("output > *")].map((one) => one.textContent.trim());
          for (let last; last !== figure.picked; press("ArrowLeft")) last = figure.picked;
          const days = [];
          for (let last; last !== figure.picked; press("ArrowRight")) {
            last = figure.picked;
            days.push(read());
          }
          return days;
        }"""  # noqa: E501
    )


def boxes(locator):
    return locator.evaluate_all("(all) => all.map((one) => one.getBoundingClientRect().toJSON())")


def facts(holder):
    """The table of an open feature: each figure, in each data set."""
    rows = holder.locator(".facts tbody tr").evaluate_all(
        "(all) => all.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    return {name: cells for name, *cells in rows}


def cut_off(page):
    """The text on view that is wider than its box, or lies beyond the screen."""
    return page.locator("h2, p, pre, output > *, .axis span, td:not(.words), button").evaluate_all(
        """(all) => all.filter((one) => one.checkVisibility() && !one.closest(".scroll") && (
          one.scrollWidth > one.clientWidth + 1 || one.getBoundingClientRect().right > innerWidth
        )).map((one) => one.textContent)"""
    )
