"""Headless Chromium for the tests of pages. A test fails if its page asks for anything beyond loopback, or throws."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # No name resolves, so that the browser's own look-ups do not leave the machine either.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def find_chromium():
    names = (os.environ.get("ISOLOOM_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def is_local(url):
    parts = urlsplit(url)
    return parts.scheme in ("file", "data", "blob", "about") or parts.hostname in ("127.0.0.1", "localhost")


# Playwright keeps an event loop running while it is open, which would break later tests that start their own.
@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    executable = find_chromium()
    if executable is None:
        pytest.skip("no Chromium on PATH: install it, or set ISOLOOM_CHROMIUM")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=QUIET_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    problems = []

    def refuse(route):
        problems.append(f"request for {route.request.url}")
        route.abort()

    def dismiss(dialog):
        problems.append(f"dialog {dialog.message!r}")
        dialog.dismiss()

    context = chromium.new_context(viewport={"width": 1360, "height": 900})
    context.route(lambda url: not is_local(url), refuse)
    tab = context.new_page()
    tab.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    tab.on("dialog", dismiss)
    yield tab
    context.close()
    assert not problems
