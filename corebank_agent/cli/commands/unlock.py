"""`corebank unlock`."""

from corebank_agent.cli.terminal import say
from corebank_agent.settings import load_settings


def unlock() -> None:
    refused = list((load_settings().state_dir / "refused").glob("*"))
    for marker in refused:
        marker.unlink()
    say(f"{len(refused)} refused set(s) of credentials may be tried again.")
