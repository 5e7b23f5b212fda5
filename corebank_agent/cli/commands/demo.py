"""`corebank demo`."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import typer

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.cli.result_view import show_result
from corebank_agent.cli.terminal import say
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.planners import make_planner
from corebank_agent.discovery.task import load_task
from corebank_agent.errors import CorebankError
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import EXIT_CODES
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.browser.install import ensure_browser
from corebank_agent.surfaces.launch import new_launcher

DEMO_SECRETS = {"COREBANK_SECRET_USERNAME": "teller1", "COREBANK_SECRET_PASSWORD": "demo-pass-1"}
REPLAYS = (
    ("67890", "Another member, with no model", "success"),
    ("24680", "A closed account is still an answer", "success"),
    ("99999", "No such member is a negative answer, not a failure", "business_outcome"),
    ("not-a-member", "Bad input is refused before a browser is used", "failed"),
)


def demo() -> None:
    ensure_browser(load_settings().browser)
    os.environ.update(DEMO_SECRETS)
    with _demo_application() as (url, task):
        say(f"MemberDesk, a bank application with no API, is at {url}\n")
        raise typer.Exit(asyncio.run(_show(url, task)))


@contextmanager
def _demo_application() -> Iterator[tuple[str, Path]]:
    spec = find_spec("mockapp")
    if spec is None or spec.origin is None:
        raise CorebankError(
            "demo_missing", "The demo application is not installed. Install corebank-agent again."
        )
    folder = Path(spec.origin).parent
    in_checkout = folder.parent / "capabilities" / "tasks" / "memberdesk.savings_balance.yaml"
    task = in_checkout if in_checkout.exists() else folder / "savings_balance.yaml"
    with subprocess.Popen(
        [sys.executable, "-m", "mockapp", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout is not None
            greeting = process.stdout.readline().split()
            if not greeting:
                raise CorebankError("demo_missing", "The demo application did not start.")
            yield greeting[-1], task
        finally:
            process.terminate()


async def _show(url: str, task_file: Path) -> int:
    settings, task = load_settings(), load_task(task_file)
    async with new_launcher(settings) as launcher:
        say(f"Discovering {task.id} with the local planner: {task.goal}")
        deployment, planner = load_deployment(settings, None, url), make_planner("local", settings)
        found = await Discovery(settings, launcher, task, deployment, planner, say=say).run()
        show_result(found)
        if found.status != "success":
            return EXIT_CODES[found.status]
        async with Replayer(settings, launcher) as replayer:
            for member, point, expected in REPLAYS:
                say(f"\n{point}: member_number={member}")
                result = await replayer.run(
                    Request(found.capability, {"member_number": member}, url, caller="demo")
                )
                show_result(result)
                say(f"  exit code {EXIT_CODES[result.status]}")
                if result.status != expected:
                    return 1
    home = os.path.relpath(settings.home)
    say(f"\nThe capability is {os.path.relpath(settings.capabilities_dir / found.capability)}.yaml")
    command = "corebank" if shutil.which("corebank") else shlex.quote(sys.argv[0])
    say(f"Next: {'' if home == '.' else f'COREBANK_HOME={shlex.quote(home)} '}{command} show {task.id}")
    return 0
