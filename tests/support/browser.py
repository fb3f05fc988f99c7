"""A page in the system's Chromium, which can reach nothing but this machine."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

WAIT_MILLISECONDS = 120_000
ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK)
        context = browser.new_context(viewport={"width": 1440, "height": 900})
        context.set_default_timeout(WAIT_MILLISECONDS)
        yield context.new_page()
        browser.close()
