"""Tests of logic run on pages in memory. Those marked `browser` run in Chromium, and with --all-in-browser
every test does. `browser("a", "b")` marks only the cases with those ids."""

import pytest

from tests import surface


def pytest_addoption(parser):
    parser.addoption("--all-in-browser", action="store_true", help="run no test on the in-memory surface")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    marked = item.get_closest_marker("browser")
    needs_one = marked and (not marked.args or item.callspec.id in marked.args)
    surface.in_browser = bool(needs_one or item.config.getoption("all_in_browser"))
