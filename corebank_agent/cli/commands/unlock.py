"""`corebank unlock`."""

from corebank_agent.cli.terminal import say
from corebank_agent.replay.account import refusals
from corebank_agent.settings import load_settings


def unlock() -> None:
    refused = list(refusals(load_settings()).glob("*"))
    for marker in refused:
        marker.unlink()
    say(f"{len(refused)} refused set(s) of credentials may be tried again.")
