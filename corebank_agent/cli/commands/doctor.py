"""`corebank doctor`."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import asdict, replace

import typer

from corebank_agent.capability.deployment import Deployment, list_deployments, load_deployment
from corebank_agent.cli.doctor import home, reach
from corebank_agent.cli.doctor.finding import Finding, failed
from corebank_agent.cli.options import BaseUrl, DeploymentName, Json
from corebank_agent.cli.terminal import say, say_json
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings, load_settings
from corebank_agent.surfaces.browser.chromium import Chromium

_OF_THE_HOME = {
    "home": home.disk,
    "database": home.database,
    "storage": home.storage,
    "policy": home.policy,
    "capabilities": home.capabilities,
}


def doctor(deployment: DeploymentName = None, base_url: BaseUrl = None, as_json: Json = False) -> None:
    """Run it as the service's user, with its variables. Without --deployment or --base-url, it checks every
    deployment. It never signs on. It exits with 1 if a check fails."""

    async def gather() -> list[Finding]:
        found = []
        async for each in _findings(deployment, base_url):
            found.append(each)
            if not as_json:
                _show(each)
        return found

    found = asyncio.run(gather())
    counts = Counter(each.status for each in found)
    if as_json:
        say_json({"status": "failed" if counts["failed"] else "ok", "checks": [*map(asdict, found)]})
    else:
        say(f"\n{counts['ok']} ok, {counts['warning']} with a warning, {counts['failed']} failed.")
    raise typer.Exit(1 if counts["failed"] else 0)


def _show(found: Finding) -> None:
    where = f"{found.deployment}: " if found.deployment else ""
    lines = (where + found.message).splitlines() + ([f"fix: {found.fix}"] if found.fix else [])
    status = found.status if found.status == "ok" else found.status.upper()
    say(f"{status:9}{found.check:14}" + f"\n{'':23}".join(lines))


async def _findings(name: str | None, base_url: str | None) -> AsyncIterator[Finding]:
    try:
        settings = load_settings()
    except CorebankError as error:
        yield failed("settings", error)
        return
    for check, run in _OF_THE_HOME.items():
        try:
            for found in run(settings):
                yield found
        except CorebankError as error:
            yield failed(check, error)
        except OSError as error:
            fix = "Run this as the home's owner."
            yield Finding(check, "failed", f"{error.filename} cannot be read: {error.strerror}.", fix)
    deployments: list[Deployment] = []
    names: list[str | None] = [name] if name or base_url else [*list_deployments(settings)]
    for each in names:
        try:
            deployments.append(load_deployment(settings, each, base_url))
        except CorebankError as error:
            yield replace(failed("deployment", error), deployment=each)
    if not names:
        fix = f"Give --base-url URL, or describe one in {settings.home / 'deployments' / 'NAME.yaml'}."
        yield Finding("deployment", "warning", "There is none, so no application was checked.", fix)
    async with Chromium(settings) as chromium:
        starts = False
        if {each.surface for each in deployments} != {"desktop"}:
            async for found in reach.browser(settings, chromium):
                starts = starts or found.status == "ok"
                yield found
        for deployment in deployments:
            async for found in _of_deployment(settings, deployment, chromium if starts else None):
                yield replace(found, deployment=deployment.name)


async def _of_deployment(
    settings: Settings, deployment: Deployment, chromium: Chromium | None
) -> AsyncIterator[Finding]:
    for found in await asyncio.to_thread(list, reach.secrets(settings, deployment)):
        yield found
    if deployment.surface == "desktop":
        yield await reach.desktop(settings, deployment)
    elif chromium:
        yield await reach.application(settings, deployment, chromium)
    else:
        yield Finding("reach", "warning", "It was not checked, since no browser starts.", "Mend the browser.")
