"""The background process that hosts one agent discovery. `agent_client.start` runs it."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.service.agent_attempt import AgentAttempt
from corebank_agent.service.discovery_attempt import DiscoveryRequest
from corebank_agent.service.host import Host
from corebank_agent.service.models import Json
from corebank_agent.service.store import Store
from corebank_agent.settings import Settings


async def host_discovery(order: Json) -> None:
    settings = Settings(**order["settings"])
    where = load_deployment(settings, order["deployment"], order["base_url"])
    request = DiscoveryRequest(Task.model_validate(order["task"]), where, **order["request"])
    host, stop = Host(settings, Store(settings)), asyncio.Event()
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with host.running():
        run = await AgentAttempt.start(host, request, "agent")
        host.pinned[run.run_id].add_done_callback(lambda _: stop.set())
        await asyncio.sleep(0)  # The attempt starts, and can then take commands.
        _report({"run_id": run.run_id})
        await stop.wait()


def _report(message: Json) -> None:
    """The starting process reads standard output until it is closed."""
    print(json.dumps(message), flush=True)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    try:
        asyncio.run(host_discovery(json.load(sys.stdin)))
    except CorebankError as error:
        _report({"code": error.code, "message": error.message})
