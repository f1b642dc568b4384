import pytest
from playwright.sync_api import expect

from dev.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, beside which no other test could start its own."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A tab with no cookies. An uncaught exception, or a breach of the content policy, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        context.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield tab
    assert faults == []
