"""Start headless Chromium through Selenium, for the benchmark and the tests of the review."""

import os
import shutil
from typing import Any

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --window-size=1300,900 "
    "--disable-background-networking --disable-component-update"
)


def start_browser() -> Any:
    """Return a WebDriver. Raise FileNotFoundError unless chromium and chromedriver are on PATH."""
    from selenium import webdriver

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        raise FileNotFoundError("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in _FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
