"""A console on loopback for the one run of `replay --console` or `discover --planner human`."""

from __future__ import annotations

import asyncio
import base64
import re
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from types import FrameType

from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.capability.values import validate_inputs
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.service import results
from corebank_agent.service.api.access import sign_in_link
from corebank_agent.service.calls import new_row, shown_inputs
from corebank_agent.service.discovery_attempt import DiscoveryAttempt, DiscoveryRequest
from corebank_agent.service.models import Json, Principal, Role
from corebank_agent.service.node import Node
from corebank_agent.service.processes import Server, user_name
from corebank_agent.settings import Settings

_LINGER_SECONDS = 3  # An open page needs this long to fetch the result.
_PAGE_CLOSED_SECONDS = 70  # A browser lets a hidden tab make a request once a minute.


async def replay_with_console(
    settings: Settings,
    request: Request,
    *,
    yes: bool,
    announce: Callable[[str], None] = lambda link: print(f"Console: {link}", file=sys.stderr, flush=True),
) -> Result:
    """A fault in the request is returned as a failed result. `announce` gets the link to the run's page."""
    try:
        node = _node(settings)
        row = _replay_row(node, request, _login_name() if yes else None)
    except CorebankError as error:
        return results.failed(request.capability, new_run_id("rep"), error.code, error.message)
    async with serving(node, "operator") as (_, link):
        run = await node.host.start_pinned(row, node.new_replay)
        announce(f"{link}/runs/{run.run_id}")
        return await node.host.pinned[run.run_id]


async def discover_with_console(
    settings: Settings,
    task: Task,
    deployment: Deployment,
    *,
    yes: bool,
    say: Callable[[str], None],
    resume: str | None = None,
) -> Result:
    node, person = _node(settings), _login_name()
    request = DiscoveryRequest(task, deployment, f"shell:{person}", person, person if yes else None, resume)
    async with serving(node, "admin") as (server, link):
        run = await DiscoveryAttempt.start(node.host, request, "human")
        say(f"Console: {link}/discoveries/{run.run_id}")
        result = await node.host.pinned[run.run_id]
        if result.status == "success":
            say("Review it in the console, which closes once it is approved, or on Ctrl-C.")
        while _is_under_review(server, node, result):  # noqa: ASYNC110 - any process may approve it
            await asyncio.sleep(0.5)
        return result


class _Server(Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn would raise the signal again as it exits, and the run's result would be lost."""
        self.should_exit = True


@asynccontextmanager
async def serving(node: Node, role: Role) -> AsyncIterator[tuple[Server, str]]:
    """Yields the server and a link that signs in. Ctrl-C stops the server, which cancels the run."""
    ready: asyncio.Future[str] = asyncio.get_running_loop().create_future()
    server = _Server(node, "127.0.0.1", 0, ready.set_result)
    task = asyncio.create_task(server.serve([server.listener]))
    try:
        await asyncio.wait([task, ready], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if not ready.done():
            raise CorebankError("service_failed", "The console did not start.")
        token = node.tokens.temporary(Principal(_login_name(), role))
        yield server, sign_in_link(server.url, token)
        await asyncio.wait([task], timeout=_LINGER_SECONDS)
    finally:
        server.should_exit = True
        await task


def _node(settings: Settings) -> Node:
    local = settings.model_copy(update={"worker_host": "127.0.0.1", "webhook_url": None})
    return Node(local, works=False, one_run=True)


def _replay_row(node: Node, request: Request, approver: str | None) -> Json:
    """As without the console, it may be a draft or a file, and a write needs no idempotency key."""
    capability = node.runs.catalog.get(request.capability)
    inputs: Json = dict(validate_inputs(capability.inputs, request.inputs))
    for name in [name for name in inputs if capability.inputs[name].type == "file"]:
        path = Path(inputs[name])
        inputs[name] = {"name": path.name, "content": base64.b64encode(path.read_bytes()).decode()}
    where = load_deployment(node.settings, request.deployment, request.base_url)
    call = vars(request) | {"inputs": inputs, "shell_inputs": request.inputs, "approver": approver}
    call |= {"shown": shown_inputs(capability, inputs), "reason": ""}
    caller = f"shell:{request.caller}"
    return new_row(node.store.vault, new_run_id("rep"), capability.ref, where, caller, call)


def _login_name() -> str:
    return re.sub(r"[^a-z0-9._@-]|^[._@-]+", "", user_name().lower())[:64] or "operator"


def _is_under_review(server: Server, node: Node, result: Result) -> bool:
    drafts = (entry.ref for entry in node.runs.catalog.entries() if entry.state == "draft")
    unseen = time.monotonic() - server.app.state.discovery_page_seen
    return not server.should_exit and unseen < _PAGE_CLOSED_SECONDS and result.capability in drafts
