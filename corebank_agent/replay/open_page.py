"""Opens one address and returns its screen, under the same policy as a run. Nothing is pressed."""

from __future__ import annotations

from urllib.parse import urlsplit

from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.policy import load_policy
from corebank_agent.control.requests import EveryRequest
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay.run import Run
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher


async def open_page(
    settings: Settings, url: str | None, deployment_name: str | None, launcher: Launcher
) -> tuple[Snapshot, str]:
    """Return the screen without secrets or personal data, and the text that a planner would be shown.
    With no address, it is the deployment's first screen."""
    parts = urlsplit(url or "")
    origin = f"{parts.scheme}://{parts.netloc}" if parts.netloc else url
    deployment = load_deployment(settings, deployment_name, None if deployment_name else origin)
    if url and deployment.surface == "desktop":
        message = f"The deployment {deployment_name} is a desktop program, which has no address."
        raise CorebankError("deployment_invalid", f"{message} Leave out the URL.")
    return await look_at(settings, deployment, url or f"{deployment.base_url}/", launcher)


async def look_at(
    settings: Settings, deployment: Deployment, url: str, launcher: Launcher
) -> tuple[Snapshot, str]:
    deployment = await deployment.with_secrets()
    policy, run = load_policy(settings), Run(settings, new_run_id("dis"), "view")
    context = run.context(deployment, run.redact(Bindings(), deployment), policy, Supervisor())
    ledger = run.start()
    session = await launcher.open(deployment, policy.allowed_origins)
    try:
        guarded = GuardedSession(session, ledger, context, EveryRequest(), actor="planner")
        done = await guarded.go("enter", url)
        if done.snapshot.frames[0].status == 0:
            origin = "/".join(url.split("/")[:3])
            why = session.network.connection_error(url)
            raise CorebankError("unreachable", f"Nothing answered at {origin}{f': {why}' if why else ''}.")
        guarded.store(done.snapshot)
        snapshot = Snapshot.from_stored(run.redactor.data(done.snapshot.stored()))
        shown = policy.decide(context.event("window", "planner", "\n".join(View(snapshot).lines())), ledger)
        return snapshot, str(shown.value)
    finally:
        await launcher.release(session)
        await run.finish("discovery")
