"""Chromium keeps its sandbox where it can, and reaches nothing but through a session's tunnel."""

import os
import shlex
import shutil

import pytest
from playwright.async_api import Error

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings
from corebank_agent.surfaces.browser.chromium import Chromium
from corebank_agent.surfaces.browser.install import named_browser
from tests.replay.site import page, serve
from tests.replay.wires import proxy

pytestmark = pytest.mark.browser


@pytest.fixture
def starts(bench, tmp_path, monkeypatch):
    """Opens two sessions with a browser that says this and exits if it is asked for a sandbox. Gives whether
    each start asked for one."""

    def run(user, complaint="No usable sandbox!", **settings):
        program, log = tmp_path / "browser", tmp_path / "starts"
        real = shlex.quote(named_browser(bench.settings.browser) or pytest.skip("No browser is on PATH."))
        program.write_text(
            f'#!/bin/sh\ncase "$*" in *--no-sandbox*) echo no >> {log}; exec {real} "$@";; esac\n'
            f"echo yes >> {log}; echo '{complaint}' >&2; exit 1\n"
        )
        program.chmod(0o755)
        monkeypatch.setattr(os, "geteuid", lambda: user)

        async def open_two():
            async with Chromium(Settings(home=tmp_path, browser=program, **settings)) as browsers:
                for _ in range(2):
                    await browsers.open(Deployment(base_url="http://127.0.0.1"))

        bench.wait(open_two())
        return log.read_text().split()

    return run


def test_a_machine_that_has_no_sandbox_is_told_so_once_and_goes_on(starts, caplog):
    assert starts(user=1000) == ["yes", "no", "no"]
    assert caplog.text.count("cannot give Chromium a sandbox") == 1


def test_another_failure_does_not_cost_the_sandbox(starts):
    with pytest.raises(CorebankError, match="The browser did not start"):
        starts(user=1000, complaint="Out of memory")


def test_a_driver_that_fails_has_ended_before_the_error_is_raised(bench, tmp_path, monkeypatch):
    driver, ended = tmp_path / "node", tmp_path / "ended"
    driver.write_text(f"#!/bin/sh\nexec >&-\nsleep 0.2\ntouch {ended}\n")
    driver.chmod(0o755)
    monkeypatch.setenv("PLAYWRIGHT_NODEJS_PATH", str(driver))
    with pytest.raises(CorebankError, match="driver did not start"):
        bench.wait(Chromium(bench.settings).open(Deployment(base_url="http://127.0.0.1")))
    assert ended.exists()


@pytest.mark.parametrize(("user", "wanted"), [(0, True), (1000, False)])
def test_root_and_the_setting_do_without(starts, caplog, user, wanted):
    assert starts(user, browser_sandbox=wanted) == ["no", "no"]
    assert "sandbox" not in caplog.text


@pytest.mark.parametrize(
    "program", [pytest.param("chromium", marks=pytest.mark.campaign), "chromium-headless-shell"]
)
def test_only_a_session_reaches_anything(bench, monkeypatch, program):
    """A context with no tunnel has the network that the browser uses for requests of its own."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed.")

    async def visit(url):
        async with Chromium(Settings(home=bench.home, browser=program)) as browsers:
            session = await browsers.open(Deployment(base_url=url))
            session.go(url + "/")
            assert (await session.settle(120)).frames[0].title == "Home"
            await browsers.release(session)
            for host in ("localhost", "updates.test"):
                with pytest.raises(Error, match="ERR_NAME_NOT_RESOLVED"):
                    bare = await session.browser.new_page()
                    await bare.goto(url.replace("localhost", host) + "/own", timeout=120_000)

    with serve({"/": page("Home")}) as site, proxy("http", refuses=lambda: True) as (address, asked):
        for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, address)
        bench.wait(visit(site.url.replace("127.0.0.1", "localhost")))
    assert (site.hits("/own"), asked) == ([], [])
