"""`corebank replay --console`: the console for one run, for as long as that run lasts."""

from __future__ import annotations

import asyncio
import base64
import getpass
import os
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.capability.schema import Capability
from corebank_agent.capability.values import validate_inputs
from corebank_agent.control.journal import Journal
from corebank_agent.control.supervisor import Approval, Consent
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.service import node_link, results
from corebank_agent.service.api.access import sign_in_link
from corebank_agent.service.calls import Call, request_for
from corebank_agent.service.decisions import Decisions
from corebank_agent.service.handoff.supervisor import HandoffSupervisor
from corebank_agent.service.models import Principal, Run
from corebank_agent.service.node import Node
from corebank_agent.service.processes import Server
from corebank_agent.service.queues import Queues
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.runs import Runs
from corebank_agent.service.worker import Worker
from corebank_agent.settings import Settings

# Long enough for an open page to fetch the ending.
_LINGER_SECONDS = 1.5


def _to_the_terminal(link: str) -> None:
    print(f"Console: {link}", file=sys.stderr, flush=True)


async def replay_with_console(
    settings: Settings, request: Request, *, yes: bool, announce: Callable[[str], None] = _to_the_terminal
) -> Result:
    """Never raises for a fault of the run's own. `announce` is given the link to the run's page."""
    with tempfile.TemporaryDirectory(prefix="corebank-console-") as scratch:
        try:
            node = _OneRun(settings, request, Path(scratch), yes)
            run = await asyncio.to_thread(node.accept)
        except CorebankError as error:
            return results.failed(request.capability, new_run_id("rep"), error.code, error.message)
        token = node.tokens.create(login_name(), "operator")
        up: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        server = OneOffServer(node, "127.0.0.1", 0, up.set_result)
        serving = asyncio.create_task(server.serve())
        try:
            await asyncio.wait([serving, up], return_when=asyncio.FIRST_COMPLETED)
            if up.done():
                announce(f"{sign_in_link(server.url, token)}/runs/{run.run_id}")
                run = await node.see_through(run, lambda: server.should_exit)
                await asyncio.wait([serving], timeout=_LINGER_SECONDS)
        finally:
            node.through.set()
            server.should_exit = True
            await serving
            node.store.engine.dispose()
    return run.result or results.failed(
        run.capability, run.run_id, "service_failed", "The console did not start."
    )


def login_name() -> str:
    with suppress(KeyError, OSError):
        return re.sub(r"[^a-z0-9._@-]|^[._@-]+", "", getpass.getuser().lower())[:64] or "operator"
    return f"user-{os.getuid()}"


class OneOffServer(Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn would raise the signal again on its way out, and the run's result would be lost."""
        self.should_exit = True


class _NoQueue(Queues):
    """There is one run, and `_OneRun` looks for its next attempt itself."""

    def prepare(self, deployment: Deployment) -> str:
        return "console"

    def enqueue(self, change: RunUpdate) -> None:
        change.release()
        change.set(attempt=change.row["attempt"] + 1)
        change.hand_to("automation", "queued")


class _OneCall(Runs):
    """The person at the shell may run a draft or a file, as without the console, and nothing else."""

    request: Request
    accepted = False

    def capability(self, who: Principal, ref: str) -> Capability:
        return self.catalog.get(self.request.capability)

    def deployment(self, name: str | None) -> Deployment:
        return load_deployment(self.settings, self.request.deployment, self.request.base_url)

    def start(self, who: Principal, call: Call) -> Run:
        if self.accepted:
            raise CorebankError(
                "forbidden", "This console is for one run. Start others under `corebank serve`."
            )
        self.accepted = True
        return super().start(who, call)


class _Consenting(HandoffSupervisor):
    async def approve(self, approval: Approval) -> Consent:
        return (
            Consent("approved", (login_name(),))
            if approval.approvers == 1
            else await super().approve(approval)
        )


class _OneRun(Node):
    """Its store is a scratch one, so that it takes no run of a service here. Its journal is the real one."""

    runs: _OneCall
    worker: Worker

    def __init__(self, settings: Settings, request: Request, scratch: Path, yes: bool) -> None:
        apart = {"database_url": f"sqlite:///{scratch / 'console.db'}", "webhook_url": None}
        super().__init__(settings.model_copy(update=apart), works=False)
        self.settings = settings = settings.model_copy(
            update={"worker_host": "127.0.0.1", "webhook_url": None}
        )
        self.queues = _NoQueue(settings, self.store.engine, self.id)
        self.runs = _OneCall(settings, self.store, self.queues, None, None)
        self.runs.request = self._request = request
        journal = Journal(settings)
        self.decisions = Decisions(self.runs, journal)
        self.worker = Worker(self.id, self.runs, journal)
        self.worker.request_for = self._request_for
        node_link.attach(self.worker)
        if yes:
            self.worker.supervisor_class = _Consenting
        self.through = asyncio.Event()
        self._caller = Principal(f"shell:{request.caller}", "operator")

    def accept(self) -> Run:
        request = self._request
        specs = self.runs.capability(self._caller, request.capability).inputs
        inputs: dict[str, Any] = dict(validate_inputs(specs, request.inputs))
        for name in [name for name in inputs if specs[name].type == "file"]:
            path = Path(inputs[name])
            inputs[name] = {"name": path.name, "content": base64.b64encode(path.read_bytes()).decode()}
        # The store wants a key for every write. The journal is given the caller's own, or none.
        return self.runs.start(self._caller, Call(request.capability, inputs, None, self.id, request.dry_run))

    def _request_for(self, settings: Settings, run_id: str, call: Mapping[str, Any]) -> Request:
        inputs = request_for(settings, run_id, call).inputs if call.get("edits") else self._request.inputs
        return replace(self._request, run_id=run_id, inputs=inputs)

    async def see_through(self, run: Run, interrupted: Callable[[], bool]) -> Run:
        async def cancel_when_interrupted() -> None:
            while not interrupted():  # noqa: ASYNC110 - uvicorn's signal handler only sets a flag
                await asyncio.sleep(0.1)
            await asyncio.to_thread(self.runs.cancel, self._caller, run.run_id)

        watching = asyncio.create_task(cancel_when_interrupted())
        try:
            while run.state != "done":
                if run.state == "queued":
                    await asyncio.to_thread(self.worker.work, run.run_id, run.attempt)
                else:
                    await self.store.changed(run.run_id)
                run = await asyncio.to_thread(self.store.run, run.run_id)
                if run.state != "done" and run.worker:
                    message = "The run broke off. The cause is logged above."
                    raise CorebankError("internal_error", message)
        finally:
            watching.cancel()
            self.through.set()
        return run

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Node]:
        async with self.worker.running():
            yield self

    async def drain(self) -> None:
        await self.through.wait()
        self.draining = self.runs.closing = True
