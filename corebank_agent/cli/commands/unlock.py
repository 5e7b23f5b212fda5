"""`corebank unlock`."""

from corebank_agent.cli.terminal import say
from corebank_agent.replay.account import refusals
from corebank_agent.settings import load_settings
from corebank_agent.sharing import shared


def unlock() -> None:
    settings = load_settings()
    refused = set(machines.forget_refusals() if (machines := shared(settings)) else ())
    for marker in list(refusals(settings).glob("*")):
        refused.add(marker.name)
        marker.unlink()
    say(f"{len(refused)} refused set(s) of credentials may be tried again.")
