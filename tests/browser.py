"""Fixtures that open pages in Chromium."""

import os
import shutil

import pytest

HOSTILE = '</script><script>window.broken = 1</script><img src=x onerror="window.broken = 1"> & <!-- "'
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True}
FITS = "document.documentElement.scrollWidth <= innerWidth"


def copied(page):
    """What the clipboard has."""
    page.evaluate(
        "document.body.appendChild(Object.assign(document.createElement('textarea'), {id: 'pasted'})).focus()"
    )
    page.keyboard.press("Control+V")
    return page.locator("#pasted").evaluate("field => (field.remove(), field.value)")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. Afterwards, it must have raised no error, run no user's script, and asked for no other file."""
    pages, problems = [], []

    def show(html, **options):
        path = tmp_path / f"{len(pages)}.html"
        path.write_text(html, encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield show
    assert not any(frame.evaluate("window.broken") for page in pages for frame in page.frames)
    assert not problems
