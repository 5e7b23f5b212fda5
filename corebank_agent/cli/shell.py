"""The person at the shell: who they are, what they have typed, and what they are asked."""

from __future__ import annotations

import asyncio
import getpass
import sys
from collections.abc import Sequence

import typer

from corebank_agent.cli.terminal import say
from corebank_agent.control.approver import Approval, Consent, Question
from corebank_agent.control.supervisor import Supervisor


def whoami() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "shell"


class Shell(Supervisor):
    def __init__(self, yes: bool) -> None:
        self._yes = yes
        self._terminal = sys.stdin is not None and sys.stdin.isatty()

    def approver(self) -> str | None:
        return whoami() if self._yes else None

    async def approve(self, approval: Approval) -> Consent:
        if self._yes:
            return Consent("approved", (whoami(),), "--yes")
        if not self._terminal:
            return Consent("pending")
        source = " The screen shows:" if approval.step else ""  # A workflow's list of writes has no step.
        say(f"\n{approval.capability} is about to: {approval.action}\n{approval.reason}{source}", err=True)
        for label, value in approval.shown.items():
            say(_one_entry(f"{label}: {value}"), err=True)
        if approval.request:
            say(f"The page is sending {approval.request}, which is held back until you answer:", err=True)
        for field, value in approval.sent.items():
            say(_one_entry(f"{field} = {value}"), err=True)
        answer = await _read_line("Go ahead? [y/N] ")
        return Consent("approved" if answer.lower() in ("y", "yes") else "declined", (whoami(),))

    async def ask(self, question: Question) -> str | None:
        if not self._terminal:
            return None
        say(f"\n{question.text}", err=True)
        if question.secret:
            return await asyncio.to_thread(getpass.getpass, "Answer: ")
        choices = {str(number): choice for number, choice in enumerate(question.choices, 1)}
        for number, choice in choices.items():
            say(f"  [{number}] {choice}", err=True)
        answer = await _read_line("Answer (blank to stop): ")
        return choices.get(answer) if choices else answer or None


def _one_entry(text: str) -> str:
    """A value's further lines are marked, so that none can pass for another field."""
    return "  " + "\n    | ".join(text.splitlines())


async def _read_line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return (await asyncio.to_thread(sys.stdin.readline)).strip()


def named_values(pairs: Sequence[str], option: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals or name in values:
            raise typer.BadParameter(
                f"{name} is given twice." if equals else "Give it as NAME=VALUE.", param_hint=option
            )
        values[name] = value
    return values
