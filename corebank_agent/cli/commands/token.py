"""`corebank token`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Literal

import typer

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import list_deployments
from corebank_agent.cli.options import Json
from corebank_agent.cli.shell import whoami
from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.errors import did_you_mean
from corebank_agent.service.limits import DEFAULT
from corebank_agent.service.sessions import Sessions
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import load_settings
from corebank_agent.workflow.catalog import Workflows

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="The person or agent who holds it.")]

token = typer.Typer(rich_markup_mode=None)


@token.command("create")
def create_token(
    name: TokenName,
    role: Annotated[
        Literal["agent", "viewer", "operator", "admin"], typer.Option(help="What it may do.")
    ] = "agent",
    capability: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Limit it to this id or pattern. Repeatable.")
    ] = None,
    deployment: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Limit it to this deployment. Repeatable.")
    ] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="WHEN", help="After 30m, 12h or 90d, or at a date or time in UTC.")
    ] = None,
) -> None:
    """Make a token and print it. Only its hash is kept."""
    say(_tokens().create(name, role, capability or (), deployment or (), _expiry(expires), by=whoami()))
    settings = load_settings()
    if capability:
        ids = [each.id for each in Catalog(settings).entries()] + [
            each.id for each in Workflows(settings).entries()
        ]
        _warn_of_unknown("capability", capability, list(dict.fromkeys(ids)))
    _warn_of_unknown("deployment", deployment or (), [DEFAULT, *list_deployments(settings)])


def _expiry(text: str | None) -> datetime | None:
    if text is None:
        return None
    if span := re.fullmatch(r"([0-9]{1,5})([mhd])", text):
        return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        message = "Give it as 30m, 12h, 90d, 2027-03-01 or 2027-03-01T14:30."
        raise typer.BadParameter(message, param_hint="--expires") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _warn_of_unknown(kind: str, limits: Sequence[str], known: list[str]) -> None:
    for limit in limits:
        if known and not any(fnmatchcase(each, limit) for each in known):
            say(f"Warning: no {kind} in this home is {limit}. {did_you_mean(limit, known)}", err=True)


@token.command("list")
def list_tokens(as_json: Json = False) -> None:
    """List the tokens, without their secrets."""
    tokens = _tokens().all()
    if as_json:
        say_json([token.model_dump(mode="json") for token in tokens])
        return
    rows: list[tuple[object, ...]] = [
        ("NAME", "ROLE", "CAPABILITIES", "DEPLOYMENTS", "MADE", "EXPIRES", "STATE")
    ]
    for one in tokens:
        limits = (" ".join(each) or "all" for each in (one.capabilities, one.deployments))
        rows.append((one.name, one.role, *limits, one.created_at.date(), _time(one.expires_at), one.state))
    say_table(rows)


@token.command("revoke")
def revoke_token(name: TokenName) -> None:
    """Revoke a token, on every node at once."""
    _tokens().revoke(name, by=whoami())
    say(f"Revoked {name}.")


@token.command("sessions")
def list_sessions(as_json: Json = False) -> None:
    """List who is signed in to the console."""
    found = _sessions().all()
    if as_json:
        say_json([each.model_dump(mode="json") for each in found])
    elif found:
        rows = [(each.name, each.role, _time(each.created_at), _time(each.expires_at)) for each in found]
        say_table([("NAME", "ROLE", "SIGNED IN", "UNTIL"), *rows])
    else:
        say("Nobody is signed in.")


@token.command("sign-out")
def sign_out(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="As `sessions` lists it, or its sso:... alone.")
    ],
) -> None:
    """Sign somebody out of the console, in every browser."""
    _sessions().end(name, whoami())
    say(f"Signed out {name}.")


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else "never"


def _sessions() -> Sessions:
    store = Store(settings := load_settings())
    return Sessions(settings, store, Tokens(store))


def _tokens() -> Tokens:
    return Tokens(Store(load_settings()))
