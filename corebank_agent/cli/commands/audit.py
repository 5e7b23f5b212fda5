"""`corebank audit` and `corebank view`, which look at one screen."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corebank_agent.cli.options import DeploymentName, Json, home_settings
from corebank_agent.cli.terminal import say, say_json

if TYPE_CHECKING:
    from corebank_agent.screen.snapshot import Snapshot

Url = Annotated[str, typer.Argument(metavar="URL")]


def register(app: typer.Typer) -> None:
    app.command()(audit)
    app.command()(view)


def _visit(url: str, deployment: str | None) -> tuple[Snapshot, str]:
    import asyncio

    from corebank_agent.replay.visit import visit
    from corebank_agent.surfaces.launch import new_launcher

    if not url.lower().startswith(("http://", "https://")):
        raise typer.BadParameter("the address must start with http:// or https://.", param_hint="URL")

    async def run() -> tuple[Snapshot, str]:
        settings = home_settings()
        async with new_launcher(settings) as launcher:
            return await visit(settings, url, deployment, launcher)

    return asyncio.run(run())


def audit(url: Url, deployment: DeploymentName = None, as_json: Json = False) -> None:
    """Report what makes a screen hard to automate, with fixes."""

    from corebank_agent.screen.audit import audit as findings_in
    from corebank_agent.screen.snapshot import CONTROLS

    snapshot, _ = _visit(url, deployment)
    findings = findings_in(snapshot)
    controls = sum(node.role in CONTROLS for node in snapshot.nodes())
    frames = [{"name": frame.name, "status": frame.status} for frame in snapshot.frames]
    if as_json:
        listed = [asdict(each) for each in findings]
        say_json({"url": url, "frames": frames, "controls": controls, "findings": listed})
        return
    for each in findings:
        say(
            f'{each.severity.upper()}  {each.kind} in frame "{each.frame}"'
            + (f"  {each.element}" if each.element else "")
        )
        say(f"  {each.message}\n  fix  {each.fix}")
    for frame in snapshot.frames:
        if frame.status != 200:
            say(f'The frame "{frame.name}" answered with HTTP {frame.status}: this may be the wrong screen.')
    counts = ", ".join(
        f"{sum(each.severity == kind for each in findings)} {kind}s" for kind in ("problem", "warning")
    )
    say(
        f"{controls} controls in {len(frames)} frame(s): {counts}, "
        f"{sum(len(frame.tools) for frame in snapshot.frames)} declared tools."
    )


def view(url: Url, deployment: DeploymentName = None) -> None:
    """Print what a planner would see at an address."""
    say(_visit(url, deployment)[1])
