import shutil
from functools import partial

import pytest
from typer.testing import CliRunner

from corebank_agent.cli import build_app
from corebank_agent.replay.request import Request
from tests.replay import ledgers
from tests.replay.bench import YES, opened_bench
from tests.replay.site import serve


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    yield from opened_bench(tmp_path_factory.mktemp("home"))


@pytest.fixture
def corebank(bench, monkeypatch):
    """Runs a command in this process, and gives its output."""
    monkeypatch.setenv("COREBANK_HOME", str(bench.home))

    def run(*arguments):
        result = CliRunner().invoke(build_app(arguments), arguments)
        assert result.exit_code == 0, (result.output, result.exception)
        return result.output

    return run


@pytest.fixture(scope="session")
def discovered():
    return {}


def discover_once(bench, discovered, task, moves):
    """A capability is discovered by the first module that needs it, and copied to the others."""
    if task["id"] in discovered:
        bench.settings.capabilities_dir.mkdir(exist_ok=True)
        shutil.copy(discovered[task["id"]], bench.settings.capabilities_dir)
    else:
        with serve(ledgers.PAGES) as site:
            result = bench.discover(task, site.url, moves)
        discovered[task["id"]] = bench.settings.capabilities_dir / f"{result.capability}.yaml"


@pytest.fixture(scope="module")
def replay(bench):
    """Replays with some pages changed, and gives the result and the site.

    A case runs on the last one's session, unless it changes the settings or what a session starts with.
    """

    def run(task, inputs, changes, supervisor=YES, settings=None, **request):
        if settings or changes.keys() & {"/", "/banner", "/menu", "/home", "/signon"}:
            with serve(ledgers.PAGES | changes) as site:
                return bench.replay(task["id"], site.url, inputs, supervisor, settings, **request), site
        shared.pages, shared.asked = ledgers.PAGES | changes, []
        return bench.warm(Request(task["id"], inputs, shared.url, **request), supervisor), shared

    with serve({}) as shared:
        yield run


@pytest.fixture(scope="module")
def look_up(bench, discovered, replay):
    discover_once(bench, discovered, ledgers.LOOK_UP, ledgers.LOOK_UP_MOVES)
    return lambda changes, number="1003", **more: replay(ledgers.LOOK_UP, {"number": number}, changes, **more)


@pytest.fixture(scope="module")
def pay(bench, discovered, replay):
    discover_once(bench, discovered, ledgers.PAY, ledgers.PAY_MOVES)
    return partial(replay, ledgers.PAY, ledgers.PAYMENT)
