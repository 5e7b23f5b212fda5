"""Finds a browser. Run as a module, it also installs one where it can."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from corebank_agent.errors import CorebankError

ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
HEADLESS_SHELL = "chromium-headless-shell"
MISSING = (
    "No browser found: install Chromium or Chrome (or run `playwright install chromium`), "
    "or set COREBANK_BROWSER."
)


def named_browser(setting: Path | str | None, headed: bool = False) -> str | None:
    """The browser in the settings, or else one on PATH. None leaves the choice to Playwright.

    The headless shell comes first because it takes less memory, but it cannot show a window.
    """
    if not setting:
        return next(filter(None, map(shutil.which, ON_PATH if headed else (HEADLESS_SHELL, *ON_PATH))), None)
    found = shutil.which(str(setting))
    if found is None:
        raise CorebankError("browser_missing", f"COREBANK_BROWSER names {setting}, which is not a program.")
    return found


def _playwright_has_one() -> bool:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return Path(playwright.chromium.executable_path).exists()


def _succeeds(*command: str) -> bool:
    try:
        return subprocess.run(command, capture_output=True, timeout=900, check=False).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def ensure_browser(setting: Path | str | None) -> None:
    if named_browser(setting) or _playwright_has_one():
        return
    print("Getting a browser...", file=sys.stderr)
    if _succeeds(sys.executable, "-m", "playwright", "install", "chromium"):
        return
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    apt = ("apt-get", "-o", "DPkg::Lock::Timeout=600", "-qq")
    if not (is_root and _succeeds(*apt, "update") and _succeeds(*apt, "install", "-y", "chromium")):
        raise CorebankError("browser_missing", MISSING)


if __name__ == "__main__":
    from corebank_agent.settings import load_settings

    try:
        ensure_browser(load_settings().browser)
    except CorebankError as error:
        raise SystemExit(error.message) from None
