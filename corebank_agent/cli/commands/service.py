"""`corebank serve`, `worker` and `mcp`."""

from __future__ import annotations

import asyncio
import logging
from typing import Annotated

import typer

from corebank_agent.cli.options import BaseUrl, DeploymentName
from corebank_agent.cli.terminal import say
from corebank_agent.cli.validation import idle_rules, missing_secrets
from corebank_agent.service import logs, machines, processes
from corebank_agent.service.api.access import sign_in_link
from corebank_agent.service.node import Node
from corebank_agent.service.settings_seen import record_start
from corebank_agent.settings import load_settings


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 8800,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    worker: Annotated[bool, typer.Option(help="Also take runs from the queues.")] = True,
    take_over: Annotated[
        bool,
        typer.Option(
            "--take-over", help="With storage: make this the service's home, in place of a lost one."
        ),
    ] = False,
) -> None:
    machines.lead(load_settings(), take_over=take_over)
    node = _node("serve", deployment, base_url, works=worker)

    def ready(url: str) -> None:
        say(f"Serving on {url}")
        if token := node.tokens.first():
            say(f"This is the first start. The admin's token is shown only now: {token}")
            say(f"Sign in: {sign_in_link(url, token)}")

    processes.serve(node, host, port, ready)


def worker() -> None:
    """Start any number, on the same database. Each needs the service's home, or storage and an empty home."""
    machines.wait_for_service(
        load_settings(), lambda: say("Waiting for `corebank serve` to start.", err=True)
    )
    node = _node("worker", None, None)
    asyncio.run(processes.work(node, lambda: say(f"Worker {node.host.id} is ready.")))


def mcp(
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    discovery: Annotated[
        bool, typer.Option("--discovery", help="Also offer the tools that work a new task out.")
    ] = False,
) -> None:
    asyncio.run(
        processes.serve_stdio(_node("mcp", deployment, base_url, attended=False), discovery=discovery)
    )


def _node(
    command: str, deployment: str | None, base_url: str | None, *, works: bool = True, attended: bool = True
) -> Node:
    """Unless it is `attended`, no run on the node is held for a person, or waits out an outage."""
    settings = load_settings() if attended else load_settings(hold_seconds=0, outage_retries=0)
    logs.configure(settings)
    node = Node(settings, deployment=deployment, base_url=base_url, works=works, listens=attended)
    record_start(settings, node.store, command)
    warnings = list(idle_rules(settings, settings.policy)) if settings.policy else []
    if not (offered := node.runs.catalog.offered()):
        warnings.append(f"No capability in {settings.capabilities_dir} is approved, so none is offered yet.")
    if works and (deployment or base_url):
        warnings += missing_secrets(offered, node.runs.deployment(None))
    for warning in warnings:
        if settings.log_format == "json":
            logging.getLogger(__name__).warning("%s", warning)
        else:
            say(f"Warning: {warning}", err=True)
    return node
