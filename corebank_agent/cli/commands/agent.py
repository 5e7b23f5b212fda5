"""`corebank agent`: the commands of the `agent` planner."""

from __future__ import annotations

import sys
from dataclasses import asdict
from getpass import getpass
from typing import Annotated, Any, NoReturn

import typer

from corebank_agent.cli.options import Json, Yes
from corebank_agent.cli.result_view import end_with
from corebank_agent.cli.shell import whoami
from corebank_agent.cli.terminal import say, say_json
from corebank_agent.discovery.planners.agent_messages import Ask, Reply
from corebank_agent.replay.result import Result
from corebank_agent.service import agent_client
from corebank_agent.settings import load_settings

Run = Annotated[str | None, typer.Option("--run", metavar="ID", help="Needed only if several are running.")]
Version = Annotated[int, typer.Argument(metavar="VIEW", help="The number of the view that you chose from.")]
Why = Annotated[str, typer.Option("--why", metavar="TEXT", help="Your reason, for the ledger.")]
Guess = Annotated[bool, typer.Option("--guess", help="You are not sure that this leads to the goal.")]


def look(
    page: Annotated[int, typer.Option(min=1, help="Which part of a large screen.")] = 1,
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Show the task, the screen and the legal moves."""
    tell(run, as_json, do="look", page=page)


def move(
    view: Version,
    moves: Annotated[
        list[str], typer.Argument(metavar="MOVE...", help="Each in quotes: 'type n4 {name}' 'click n9'.")
    ],
    why: Why,
    guess: Guess = False,
    yes: Yes = False,
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Make one or more moves on a view, and show the next."""
    tell(run, as_json, do="move", view=view, moves=moves, reason=why, sure=not guess, yes=yes)


def read(
    view: Version,
    outputs: Annotated[list[str], typer.Argument(metavar="OUTPUT=NODE...", help="Such as balance=n31.")],
    why: Why = "The screen shows the output there.",
    guess: Guess = False,
    run: Run = None,
    as_json: Json = False,
) -> None:
    """Read outputs from the nodes that show them."""
    if any("=" not in each for each in outputs):
        raise typer.BadParameter("Give each as OUTPUT=NODE, such as balance=n31.")
    moves = [f"read {node} {name}" for name, _, node in (each.partition("=") for each in outputs)]
    tell(run, as_json, do="move", view=view, moves=moves, reason=why, sure=not guess)


def finish(
    view: Version, why: Why = "The task is done.", yes: Yes = False, run: Run = None, as_json: Json = False
) -> None:
    """Say that the task is done. The steps are compiled, proven and sealed."""
    tell(run, as_json, do="move", view=view, moves=["done"], reason=why, yes=yes)


def note(name: str, run: Run = None, as_json: Json = False) -> None:
    """Show one of the notes that the task keeps until it is asked for."""
    tell(run, as_json, do="note", text=name)


def approve(yes: Yes = False, run: Run = None, as_json: Json = False) -> None:
    """For the person at the shell: show the write that waits and, with --yes, let it be sent."""
    tell(run, as_json, do="approve" if yes else "look", yes=yes)


def decline(run: Run = None, as_json: Json = False) -> None:
    """For the person at the shell: refuse the write that waits. This ends the discovery."""
    tell(run, as_json, do="decline")


def answer(run: Run = None, as_json: Json = False) -> None:
    """For the person at the shell: give the one-time code that sign-on asks for, on standard input."""
    tell(run, as_json, do="answer", text=(getpass("Answer: ") if sys.stdin.isatty() else input()).strip())


def stop(run: Run = None, as_json: Json = False) -> None:
    """End the discovery, and seal nothing."""
    tell(run, as_json, do="stop")


agent = typer.Typer(rich_markup_mode=None)
for command in (look, move, read, finish, note, approve, decline, answer, stop):
    agent.command()(command)


def tell(run: str | None, as_json: bool, **ask: Any) -> NoReturn:
    settings = load_settings()
    asked = Ask(**ask, person=whoami())
    _show(agent_client.send(settings, run or agent_client.the_one(settings), asked), as_json)


def _show(reply: Reply, as_json: bool) -> NoReturn:
    if reply.result:
        if reply.text:
            say(reply.text, err=as_json)
        end_with(Result.model_validate(reply.result), as_json)
    if as_json:
        say_json({name: value for name, value in asdict(reply).items() if name != "result"})
    else:
        say(reply.text)
        if reply.view is not None:
            say(f"Next: corebank agent move {reply.view} 'MOVE'... --why TEXT [--guess]")
    raise typer.Exit(1 if reply.refused else 2 if reply.state in ("approval", "question") else 0)
