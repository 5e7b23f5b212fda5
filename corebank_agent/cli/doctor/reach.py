"""Checks the browser, and each deployment's secrets and application."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from pathlib import Path

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.cli.doctor.finding import Finding, failed
from corebank_agent.discovery.explore.move_steps import is_code
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.replay.account import Account
from corebank_agent.replay.open_page import look_at
from corebank_agent.replay.pool import credentials
from corebank_agent.settings import STATE_FOLDER, Settings
from corebank_agent.surfaces.browser.chromium import Chromium
from corebank_agent.surfaces.browser.install import named_browser
from corebank_agent.surfaces.launch import new_launcher
from corebank_agent.vault import key_in_environment

_KEY_PASSWORD = "client_key_password"
_ADDRESS_KEYS = "Start the application, or correct `base_url`, `proxy` or `ca_file`."


async def browser(settings: Settings, chromium: Chromium) -> AsyncIterator[Finding]:
    try:
        session = await chromium.open(Deployment(base_url="http://127.0.0.1"))  # It loads nothing.
    except CorebankError as error:
        fix = "Install Chromium, or name a working one in COREBANK_BROWSER."
        fix += " With no display, unset COREBANK_HEADED." * settings.headed
        yield Finding("browser", "failed", error.message, fix)
        return
    version = session.browser.version
    await chromium.release(session)
    program = named_browser(settings.browser, settings.headed) or "Playwright's Chromium"
    yield Finding("browser", "ok", f"{program} starts. Its version is {version}.")
    if chromium.sandboxed:
        yield Finding("sandbox", "ok", "The browser runs in its sandbox.")
        return
    if not settings.browser_sandbox:
        why, fix = "browser_sandbox is off", "Remove that setting."
    elif hasattr(os, "geteuid") and os.geteuid() == 0:
        why, fix = "this is root", "Run corebank as another user."
    else:
        why = "this machine cannot give one"
        fix = "Allow unprivileged user namespaces, or install the chromium-sandbox package."
    yield Finding("sandbox", "warning", f"The browser has no sandbox, because {why}.", fix)


def secrets(settings: Settings, deployment: Deployment) -> Iterator[Finding]:
    """A capability names no deployment, so a secret that only a capability asks for may be for another."""
    named = [*deployment.secret_references, *deployment.secret_variables, *deployment.stored_secrets]
    wanted = [
        name for entry in Catalog(settings).entries() if entry.capability for name in entry.capability.secrets
    ]
    found = []
    for name in dict.fromkeys([*named, *wanted]):
        try:
            _with_only(deployment, name).with_secrets_blocking().secret(name)
        except CorebankError as error:
            if name in named:
                yield failed("secrets", error)
            elif not is_code(name):  # A person is asked for that.
                fix = failed("secrets", error).fix
                yield Finding("secrets", "warning", f"A capability uses {name}, which is not set here.", fix)
        else:
            found.append(name)
    if found and _were_refused(settings, deployment):
        message = "The application has refused these credentials, so no run tries them."
        fix = "Correct the secrets or, if they are right, run `corebank unlock`."
        yield Finding("secrets", "failed", message, fix)
    elif found:
        yield Finding("secrets", "ok", f"Can be read: {', '.join(found)}.")


def _were_refused(settings: Settings, deployment: Deployment) -> bool:
    if not (key_in_environment() or (settings.home / STATE_FOLDER / "vault.key").exists()):
        return False  # Refusals are kept under that key, and looking for one would make it.
    try:
        deployment = deployment.with_secrets_blocking()
        for entry in Catalog(settings).entries():
            if entry.capability:
                Account(settings, credentials(entry.capability, deployment)).check()
    except CorebankError as error:  # Any other fault has a finding of its own.
        return error.code == "sign_on_refused"
    return False


def _with_only(deployment: Deployment, name: str) -> Deployment:
    one = {key: each for key, each in deployment.secret_references.items() if key == name}
    return replace(deployment, secret_references=one)


async def application(settings: Settings, deployment: Deployment, chromium: Chromium) -> Finding:
    """Load the first page as a run would, but with no password: a wrong one could lock the account."""
    anonymous = replace(
        _with_only(deployment, _KEY_PASSWORD),
        stored_secrets={k: v for k, v in deployment.stored_secrets.items() if k == _KEY_PASSWORD},
        secret_variables={_KEY_PASSWORD: each} if (each := deployment.variable(_KEY_PASSWORD)) else {},
        shared_secrets=False,
    )
    url = deployment.base_url
    with tempfile.TemporaryDirectory() as scratch:  # The look leaves no evidence in the home.
        apart = settings.model_copy(update={"home": Path(scratch), "database_url": None, "storage_url": None})
        try:
            snapshot, _ = await look_at(apart, anonymous, f"{url}/", chromium)
        except Stop as stop:
            elsewhere = "If users sign on at another site, name it as `identity_provider`."
            return failed("reach", stop, elsewhere if code_info(stop.code).request_blocked else _ADDRESS_KEYS)
        except CorebankError as error:
            return failed("reach", error, _ADDRESS_KEYS if error.code == "unreachable" else None)
    status = snapshot.frames[0].status
    message = f"{url} answers with HTTP {status}."
    if status >= 500:
        return Finding("reach", "failed", message, "The application is down behind its web server. Start it.")
    if status >= 400 and status != 401:
        return Finding("reach", "warning", message, "Check `base_url`, unless tasks start at another path.")
    return Finding("reach", "ok", message)


async def desktop(settings: Settings, deployment: Deployment) -> Finding:
    """The display and its bus are opened as for a run. The program is not, since it may change files."""
    program = next(iter(deployment.command), None)
    if program and not shutil.which(settings.home / program if os.sep in program else program):
        message = f"The program {program} was not found, or may not be run."
        return Finding("reach", "failed", message, "Install it, or correct `command`.")
    try:
        async with new_launcher(settings) as launcher:
            await launcher.release(await launcher.open(deployment))
    except CorebankError as error:
        return failed("reach", error)
    about = (
        f"{program} is installed, and was not started"
        if program
        else f"{deployment.attach} was not looked for"
    )
    return Finding("reach", "ok", f"A display and its accessibility bus answer. {about}.")
