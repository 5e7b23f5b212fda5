"""`corebank discover --planner human`: the console for one discovery."""

from __future__ import annotations

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from corebank_agent.capability.deployment import Deployment
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service.api.access import sign_in_link
from corebank_agent.service.console.discovery_host import Hosted
from corebank_agent.service.console.discovery_routes import Discoveries
from corebank_agent.service.console.single import OneOffServer, login_name
from corebank_agent.service.node import Node
from corebank_agent.settings import Settings

# Long enough for an open page to fetch the ending.
_LINGER_SECONDS = 3
_PAGE_CLOSED_SECONDS = 70  # A browser lets a hidden tab ask once a minute.


class _NoRuns(Node):
    """Its store is a scratch one, which holds the sign-in token and nothing else."""

    def __init__(self, settings: Settings, scratch: str) -> None:
        apart = {"database_url": f"sqlite:///{scratch}/console.db", "webhook_url": None}
        super().__init__(settings.model_copy(update=apart), works=False)
        self.runs.closing = True

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Node]:
        yield self

    async def drain(self) -> None:
        self.draining = True


async def discover_with_console(
    settings: Settings,
    task: Task,
    deployment: Deployment,
    *,
    yes: bool,
    say: Callable[[str], None],
    resume: str | None = None,
) -> Result:
    with tempfile.TemporaryDirectory(prefix="corebank-console-") as scratch:
        node, person = _NoRuns(settings, scratch), login_name()
        hosted = Hosted(settings, task, deployment, "human", person, preapproved=yes)
        hosted.discovery.resume = resume
        up: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        server = OneOffServer(node, "127.0.0.1", 0, up.set_result)
        serving = asyncio.create_task(server.serve())
        try:
            await asyncio.wait([serving, up], return_when=asyncio.FIRST_COMPLETED)
            if not up.done():
                raise CorebankError("service_failed", "The console did not start.")
            discoveries: Discoveries = server.config.app.state.discoveries  # type: ignore[union-attr]
            running = discoveries.start(hosted)
            discoveries.takes_more = False
            link = sign_in_link(server.url, node.tokens.create(person, "admin"))
            say(f"Console: {link}/discoveries/{hosted.run_id}")
            await asyncio.wait([serving, running], return_when=asyncio.FIRST_COMPLETED)
            result = await running
            if result.status == "success":
                say("Review it in the console, which closes once it is approved, or on Ctrl-C.")
            while not serving.done() and _under_review(node, hosted, result):
                await asyncio.wait([serving], timeout=0.5)
            await asyncio.wait([serving], timeout=_LINGER_SECONDS)
            return result
        finally:
            server.should_exit = True
            await serving
            node.store.engine.dispose()


def _under_review(node: Node, hosted: Hosted, result: Result) -> bool:
    drafts = (entry.ref for entry in node.runs.catalog.entries() if entry.state == "draft")
    return time.monotonic() - hosted.last_seen < _PAGE_CLOSED_SECONDS and result.capability in drafts
