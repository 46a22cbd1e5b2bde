"""Headless Chromium, for the web view's benchmark and tests."""

import os
import shutil

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

FLAGS = ["--headless", "--window-size=1440,900", "--disable-gpu", "--disable-quic",
         "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


def find(program: str, package: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise FileNotFoundError(f"{program} is missing: install the package {package}")
    return path


def start_browser() -> WebDriver:
    """Its `browser` log is the console, and its `performance` log has every request."""
    options = Options()
    options.binary_location = find("chromium", "chromium")
    options.arguments.extend(FLAGS)
    if os.geteuid() == 0:  # Chromium refuses to run as root with its sandbox.
        options.arguments.append("--no-sandbox")
    options.capabilities["goog:loggingPrefs"] = {"browser": "ALL", "performance": "ALL"}
    return WebDriver(options=options, service=Service(find("chromedriver", "chromium-driver")))
