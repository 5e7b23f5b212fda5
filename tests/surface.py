"""Which surface the current test runs on. See conftest.py."""

in_browser = False
