"""serve, worker, mcp and token."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corebank_agent.cli.options import BaseUrl, DeploymentName, Json
from corebank_agent.cli.terminal import say, say_json, say_table

if TYPE_CHECKING:
    from corebank_agent.service.node import Node
    from corebank_agent.service.tokens import Tokens

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="The person or agent who holds it.")]


def register(app: typer.Typer) -> None:
    for command in (serve, worker, mcp):
        app.command()(command)
    token = typer.Typer(help="Make, list and revoke the service's tokens.", rich_markup_mode=None)
    token.command("create")(create_token)
    token.command("list")(list_tokens)
    token.command("revoke")(revoke_token)
    app.add_typer(token, name="token")


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 8800,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    worker: Annotated[bool, typer.Option(help="Also take runs from the queues.")] = True,
) -> None:
    """Serve the HTTP API, MCP and the console."""
    from corebank_agent.service import processes
    from corebank_agent.service.api.access import sign_in_link

    node = _node(deployment, base_url, works=worker)

    def ready(url: str) -> None:
        say(f"Serving on {url}")
        if token := node.tokens.first():
            say(f"This is the first start. The admin's token is shown only now: {token}")
            say(f"Sign in: {sign_in_link(url, token)}")

    processes.serve(node, host, port, ready)


def worker() -> None:
    """Take runs from the queues. Start any number, on the same database and home."""
    import asyncio

    from corebank_agent.service import processes

    node = _node(None, None)
    asyncio.run(processes.work(node, lambda: say(f"Worker {node.host.id} is ready.")))


def mcp(
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    discovery: Annotated[
        bool, typer.Option("--discovery", help="Also offer the tools that work a new task out.")
    ] = False,
) -> None:
    """Offer the approved capabilities as MCP tools, over stdio."""
    import asyncio

    from corebank_agent.service import processes

    asyncio.run(processes.serve_stdio(_node(deployment, base_url, attended=False), discovery=discovery))


def create_token(
    name: TokenName,
    role: Annotated[Literal["agent", "operator", "admin"], typer.Option(help="What it may do.")] = "agent",
    capability: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Limit an agent to this id or pattern. Repeatable.")
    ] = None,
) -> None:
    """Make a token and print it. Only its hash is kept."""
    from corebank_agent.capability.catalog import Catalog
    from corebank_agent.settings import load_settings
    from corebank_agent.source import did_you_mean

    say(_tokens().create(name, role, capability or ()))
    known = list(dict.fromkeys(entry.id for entry in Catalog(load_settings()).entries()))
    for scope in capability or ():
        if known and not any(fnmatchcase(each, scope) for each in known):
            say(f"Warning: no capability in this home is {scope}. {did_you_mean(scope, known)}", err=True)


def list_tokens(as_json: Json = False) -> None:
    """List the tokens, without their secrets."""
    tokens = _tokens().all()
    if as_json:
        say_json([token.model_dump(mode="json") for token in tokens])
        return
    rows = [
        (
            t.name,
            t.role,
            " ".join(t.capabilities) or "all",
            t.created_at.date(),
            "revoked" if t.revoked_at else "live",
        )
        for t in tokens
    ]
    say_table([("NAME", "ROLE", "CAPABILITIES", "MADE", "STATE"), *rows])


def revoke_token(name: TokenName) -> None:
    """Revoke a token, on every node at once."""
    _tokens().revoke(name)
    say(f"Revoked {name}.")


def _node(deployment: str | None, base_url: str | None, *, works: bool = True, attended: bool = True) -> Node:
    """Unless it is `attended`, no run on the node is held for a person."""
    import logging

    from corebank_agent.cli.validation import idle_rules, missing_secrets
    from corebank_agent.service.node import Node
    from corebank_agent.settings import load_settings

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    settings = load_settings(hold_seconds=None if attended else 0)
    node = Node(settings, deployment=deployment, base_url=base_url, works=works, listens=attended)
    warnings = list(idle_rules(settings, settings.policy)) if settings.policy else []
    if not (offered := node.runs.catalog.offered()):
        warnings.append(f"No capability in {settings.capabilities_dir} is approved, so none is offered yet.")
    if works and (deployment or base_url):
        warnings += missing_secrets(offered, node.runs.deployment(None))
    for warning in warnings:
        say(f"Warning: {warning}", err=True)
    return node


def _tokens() -> Tokens:
    from corebank_agent.service.store import Store
    from corebank_agent.service.tokens import Tokens
    from corebank_agent.settings import load_settings

    return Tokens(Store(load_settings()))
