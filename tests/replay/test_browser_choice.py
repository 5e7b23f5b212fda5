"""Which browser is used when the settings name none."""

import pytest

from corebank_agent.surfaces.browser.install import named_browser


@pytest.mark.parametrize(
    ("installed", "headed", "chosen"),
    [
        (["chromium", "chromium-headless-shell"], False, "chromium-headless-shell"),
        (["chromium", "chromium-headless-shell"], True, "chromium"),
        (["google-chrome"], False, "google-chrome"),
    ],
)
def test_the_headless_shell_is_preferred_unless_a_window_is_wanted(
    tmp_path, monkeypatch, installed, headed, chosen
):
    for name in installed:
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert named_browser(None, headed) == str(tmp_path / chosen)
