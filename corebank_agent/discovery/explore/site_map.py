"""What earlier discoveries learnt of an application: how to sign on, and which menus lead to which screens.

It is made from proven capabilities, so it holds no record's data. It only ranks and saves moves,
so a map that is out of date costs time and never causes a wrong answer.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Literal

from corebank_agent.capability.schema import Capability, Click, Fill, LabelAnchor, Model, ReadTable, Step
from corebank_agent.discovery.explore.move_steps import as_planned
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned
from corebank_agent.files import write_atomically
from corebank_agent.screen.templates import normalize
from corebank_agent.settings import Settings

MAX_ROUTES, MAX_DESCRIBED = 200, 12


class Route(Model):
    """The menu entries clicked after sign-on, the fields then filled in, and the labels then shown."""

    menu: list[str]
    asks: list[str]
    shows: list[str]


class SiteMap(Model):
    format: Literal[1] = 1
    sign_on: list[Step] = []
    routes: list[Route] = []

    def sign_on_for(self, task: Task) -> list[Planned]:
        """The known steps, if the task has their secrets and names their constants, such as a branch."""
        plan = list(map(as_planned, self.sign_on))
        told = normalize(" ".join([task.goal, *task.hints]))
        values = [step.action.value for step in self.sign_on if isinstance(step.action, Fill)]
        named = all(normalize(value) in told for value in values if isinstance(value, str))
        return plan if named and {each.secret for each in plan if each.secret} == set(task.secrets) else []

    def in_words(self) -> str:
        """Describe the routes to a model or an agent."""
        return " ".join(
            f"{' > '.join(route.menu)} served a task"
            + f", asks for {', '.join(route.asks)}" * bool(route.asks)
            + f" and leads to {', '.join(route.shows[:MAX_DESCRIBED])}" * bool(route.shows)
            + "."
            for route in self.routes[-MAX_DESCRIBED:]
            if route.menu
        )


def _names(steps: Iterable[Step]) -> list[str]:
    return [target.name.value for step in steps for target in as_planned(step).targets if target.name]


def _route(capability: Capability) -> Route:
    def is_menu(step: Step) -> bool:
        return isinstance(step.action, Click) and step.risk == "safe" and not as_planned(step).inputs

    steps = capability.steps
    anchors = [each.anchor for step in steps for each in as_planned(step).targets if each.role == "cell"]
    read = [each.text if isinstance(each, LabelAnchor) else each.column for each in anchors if each]
    tables = (step.action for step in steps if isinstance(step.action, ReadTable))
    read += [header for table in tables for header in table.columns.values()]
    labels = [label for screen in capability.screens.values() for label in screen.labels]
    return Route(
        menu=_names(takewhile(is_menu, steps)),
        asks=_names([step for step in steps if isinstance(step.action, Fill)]),
        shows=[label for label in dict.fromkeys([*read, *labels]) if label],
    )


def map_path(settings: Settings, entry_url: str) -> Path:
    return settings.state_dir / "maps" / f"{hashlib.sha256(entry_url.encode()).hexdigest()[:16]}.json"


def load_map(path: Path) -> SiteMap:
    """A map that is missing, damaged or of another format counts as empty."""
    with suppress(OSError, ValueError):
        return SiteMap.model_validate_json(path.read_bytes())
    return SiteMap()


def remember(path: Path, capability: Capability) -> None:
    route = _route(capability)
    routes = [*(each for each in load_map(path).routes if each != route), route]
    sign_on = [step.model_copy(update={"screen": None, "expect": None}) for step in capability.sign_on]
    site_map = SiteMap(sign_on=sign_on, routes=routes[-MAX_ROUTES:])
    text = site_map.model_dump_json(by_alias=True, exclude_none=True)
    write_atomically(path, text.encode(), durable=False)
