"""`corebank token`."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Annotated, Literal

import typer

from corebank_agent.capability.catalog import Catalog
from corebank_agent.cli.options import Json
from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.errors import did_you_mean
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import load_settings

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="The person or agent who holds it.")]

token = typer.Typer(rich_markup_mode=None)


@token.command("create")
def create_token(
    name: TokenName,
    role: Annotated[
        Literal["agent", "viewer", "operator", "admin"], typer.Option(help="What it may do.")
    ] = "agent",
    capability: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Limit an agent to this id or pattern. Repeatable.")
    ] = None,
) -> None:
    """Make a token and print it. Only its hash is kept."""
    say(_tokens().create(name, role, capability or ()))
    known = list(dict.fromkeys(entry.id for entry in Catalog(load_settings()).entries()))
    for scope in capability or ():
        if known and not any(fnmatchcase(each, scope) for each in known):
            say(f"Warning: no capability in this home is {scope}. {did_you_mean(scope, known)}", err=True)


@token.command("list")
def list_tokens(as_json: Json = False) -> None:
    """List the tokens, without their secrets."""
    tokens = _tokens().all()
    if as_json:
        say_json([token.model_dump(mode="json") for token in tokens])
        return
    rows: list[tuple[object, ...]] = [("NAME", "ROLE", "CAPABILITIES", "MADE", "STATE")]
    for one in tokens:
        state = "revoked" if one.revoked_at else "live"
        rows.append((one.name, one.role, " ".join(one.capabilities) or "all", one.created_at.date(), state))
    say_table(rows)


@token.command("revoke")
def revoke_token(name: TokenName) -> None:
    """Revoke a token, on every node at once."""
    _tokens().revoke(name)
    say(f"Revoked {name}.")


def _tokens() -> Tokens:
    return Tokens(Store(load_settings()))
