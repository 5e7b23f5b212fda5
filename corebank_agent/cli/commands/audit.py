"""`corebank audit` and `corebank view`, which look at one screen."""

from __future__ import annotations

import asyncio
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from corebank_agent.cli.options import DeploymentName, Json
from corebank_agent.cli.terminal import say, say_json
from corebank_agent.replay.open_page import open_page
from corebank_agent.screen.audit import audit as findings_in
from corebank_agent.screen.snapshot import CONTROLS, Snapshot
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.launch import new_launcher

Url = Annotated[str | None, typer.Argument(metavar="[URL]", help="Default: the deployment's first screen.")]


async def _visit(url: str | None, deployment: str | None) -> tuple[Snapshot, str]:
    if not (url or deployment):
        raise typer.BadParameter("give an address, or --deployment NAME.", param_hint="URL")
    if url is not None and not url.lower().startswith(("http://", "https://")):
        raise typer.BadParameter("the address must start with http:// or https://.", param_hint="URL")
    settings = load_settings()
    async with new_launcher(settings) as launcher:
        return await open_page(settings, url, deployment, launcher)


def audit(url: Url = None, deployment: DeploymentName = None, as_json: Json = False) -> None:
    snapshot, _ = asyncio.run(_visit(url, deployment))
    findings = findings_in(snapshot)
    controls = sum(node.role in CONTROLS for node in snapshot.nodes())
    frames = [{"name": frame.name, "status": frame.status} for frame in snapshot.frames]
    if as_json:
        listed = [asdict(each) for each in findings]
        url = url or snapshot.frames[0].url
        say_json({"url": url, "frames": frames, "controls": controls, "findings": listed})
        return
    for each in findings:
        element = f"  {each.element}" if each.element else ""
        say(f'{each.severity.upper()}  {each.kind} in frame "{each.frame}"{element}')
        say(f"  {each.message}\n  fix  {each.fix}")
    for frame in snapshot.frames:
        if frame.status != 200:
            say(f'The frame "{frame.name}" answered with HTTP {frame.status}: this may be the wrong screen.')
    severities = Counter(each.severity for each in findings)
    counts = f"{severities['problem']} problems, {severities['warning']} warnings"
    tools = sum(len(frame.tools) for frame in snapshot.frames)
    say(f"{controls} controls in {len(frames)} frame(s): {counts}, {tools} declared tools.")


def view(url: Url = None, deployment: DeploymentName = None) -> None:
    say(asyncio.run(_visit(url, deployment))[1])
