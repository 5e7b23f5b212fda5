"""Tests of logic run on pages in memory. Those marked `browser` run in Chromium, and with --all-in-browser
every test does. `browser("a", "b")` marks only the cases with those ids."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests import surface


def pytest_addoption(parser):
    parser.addoption("--all-in-browser", action="store_true", help="run no test on the in-memory surface")
    parser.addoption("--no-repeats", action="store_true", help="skip what `make test` runs in the browser")


def _needs_a_browser(item):
    marked = item.get_closest_marker("browser")
    return bool(marked and (not marked.args or item.callspec.id in marked.args))


def pytest_collection_modifyitems(config, items):
    def is_a_repeat(item):
        in_browser = _needs_a_browser(item) or "browser_name" in item.fixturenames
        return in_browser and not item.get_closest_marker("campaign")

    if config.getoption("no_repeats"):
        items[:] = [item for item in items if not is_a_repeat(item)]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    surface.in_browser = _needs_a_browser(item) or item.config.getoption("all_in_browser")


@pytest.fixture(scope="session")
def postgresql():
    """The address of a private PostgreSQL server."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed.")
    programs = Path(found).resolve().parent
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=test", "--no-locale", "--encoding=UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql://test@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "immediate")
