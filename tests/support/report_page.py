"""Finds things on the report's page, in a browser."""

OPEN_ALL = "() => document.querySelectorAll('.name').forEach((button) => button.click())"


def names(page):
    return page.locator(".name").all_text_contents()


def feature(page, name):
    return page.locator(f'article[aria-label="{name}"]')


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.textContent")
