"""The background process that holds one discovery. Its order comes on standard input."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.discovery.planners import agent_link
from corebank_agent.discovery.planners.agent import AgentPlanner
from corebank_agent.discovery.planners.agent_link import Ask
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings

KEEP_ENDINGS_SECONDS = 86_400


async def host(planner: AgentPlanner, listener: socket.socket, folder: Path) -> None:
    async def serve(incoming: asyncio.StreamReader, outgoing: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):  # a command that was interrupted leaves the discovery as it is
            if line := await incoming.readline():
                reply = await planner.handle(Ask(**json.loads(line)))
                outgoing.write(json.dumps(asdict(reply)).encode() + b"\n")
                await outgoing.drain()
        outgoing.close()

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, planner.stop)
    server = await asyncio.start_unix_server(serve, sock=listener, limit=agent_link.LONGEST_REQUEST)
    try:
        ending = await planner.run()
        # Whoever is still waiting, or asks later, reads the ending here.
        written = folder / f"{planner.run_id}.new"
        written.write_text(json.dumps(asdict(ending)))
        written.replace(written.with_suffix(".json"))
    finally:
        server.close()
        (folder / f"{planner.run_id}.sock").unlink(missing_ok=True)


def main() -> None:
    order = json.load(sys.stdin)
    listener = socket.socket(socket.AF_UNIX)
    try:
        settings = Settings(**order["settings"])
        where = load_deployment(settings, order["deployment"], order["base_url"])
        planner = AgentPlanner(settings, Task.model_validate(order["task"]), where, order["approver"])
        planner.discovery.resume = order["resume"]
        folder = agent_link.folder(settings)
        with agent_link.address(settings, planner.run_id) as path:
            listener.bind(path)
            Path(path).chmod(0o600)
    except CorebankError as error:
        print(json.dumps({"code": error.code, "message": error.message}))
        return
    listener.listen()
    for old in folder.glob("*.json"):
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > KEEP_ENDINGS_SECONDS:
                old.unlink()
    print(json.dumps({"run_id": planner.run_id}), flush=True)
    if os.fork():  # the caller waits for this process, and so leaves no zombie behind
        os._exit(0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    asyncio.run(host(planner, listener, folder))


if __name__ == "__main__":
    main()
