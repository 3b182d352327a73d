"""Headless Chromium, for pages on disk. It can resolve no name."""

import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@contextlib.contextmanager
def opened(page, size="1400,1000"):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [
        *FLAGS.split(),
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--window-size={size}",
    ]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        browser.get(page.as_uri())
        yield browser
        assert browser.get_log("browser") == []


def texts(browser, selector):
    """Of the elements that can be seen."""
    script = (
        "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)"
    )
    return browser.execute_script(script, selector)
