"""A real Chromium, which notes every error and every request that leaves the service."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def browsing(origin, **options):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page, complaints = browser.new_page(**options), []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((origin, "data:", "blob:")) or complaints.append(sent.url))
        page.complaints = complaints
        yield page
        browser.close()
    assert complaints == []
