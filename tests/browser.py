"""A real Chromium, which notes every error and every request that leaves the service."""

import shutil
from contextlib import ExitStack, contextmanager
from functools import cache

from playwright.sync_api import sync_playwright

VIEWPORT = {"width": 1280, "height": 720}
started = ExitStack()
"""Closes the browser, once all tests have run."""


@cache
def _window():
    """Opening a window takes longer than most tests, so they share one."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    browser = started.enter_context(sync_playwright()).chromium.launch(executable_path=program, args=flags)
    window = started.enter_context(browser).new_context()
    window.new_page()  # The window would close with its last tab.
    return window


@contextmanager
def browsing(origin, viewport=VIEWPORT):
    """Yields a new tab."""
    with _window().new_page() as page:
        page.set_viewport_size(viewport)
        page.complaints = complaints = []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((origin, "data:", "blob:")) or complaints.append(sent.url))
        yield page
    assert complaints == []
