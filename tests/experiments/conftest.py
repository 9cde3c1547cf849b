import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, without a screen."""
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    # Chromium has an allocator of its own.
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), env=plain)


@pytest.fixture
def tab(browser):
    """Opens an address. An error in any script fails the test."""
    errors, context = [], browser.new_context()
    context.set_default_timeout(60_000)
    context.on("weberror", lambda each: errors.append(each.error))

    def tab(address):
        (page := context.new_page()).goto(address)
        return page

    yield tab
    context.close()
    assert not errors
