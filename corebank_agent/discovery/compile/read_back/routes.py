"""Proposes routes to screens that may show a write. No route fills in or submits the write's form."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.schema import Capability, Click, Fill, Source, Step, Target
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.move_steps import slug
from corebank_agent.discovery.task import Task, TaskReader
from corebank_agent.discovery.trail import Planned, Taken, Trail
from corebank_agent.errors import CorebankError
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.snapshot import SUBMIT, Node, Snapshot
from corebank_agent.screen.templates import Bindings, escape, inputs_in, normalize

# These only choose which links are worth a look. What a screen proves never depends on them.
_LISTS = re.compile(
    r"histor\w*|transa[ck]\w*|activit\w*|journal\w*|ledger|entries|postings|log|list\w*|register|notes|comments|"
    r"details|overview|summary|verlauf|\w*buchungen|ums[aä]tze|\w*übersicht|\w*historie|movim\w+|mouvements|"
    r"op[eé]ra[ct]ion[e]?s|lançamentos|mutaties|overzicht|история|операции"
)
_FILLERS = frozenset(
    {"view", "show", "all", "recent", "account", "of", "de", "des", "du", "alle", "anzeigen"}
)
_SHORTEST_STEM = 4


@dataclass(frozen=True)
class Route:
    """Steps from the screen after sign-on. `before` is its last screen before the write, if that was seen."""

    plan: tuple[Planned, ...] = ()
    start: str | None = None
    before: Snapshot | None = None
    source: Source | None = None
    depth: int = 0

    @property
    def inputs(self) -> set[str]:
        return {name for each in self.plan for name in each.inputs} | set(inputs_in(self.start or ""))

    def then(self, *more: Planned) -> Route:
        return replace(self, plan=(*self.plan, *more), before=None, source=None, depth=self.depth + 1)


def _planned(name: str, action: dict[str, Any], targets: Sequence[Target]) -> Planned:
    step = Step.model_validate({"id": name, "action": action | {"target": targets[0]}})
    return Planned(step, tuple(targets))


def click(node: Node, snapshot: Snapshot, bindings: Bindings) -> Planned | None:
    targets = describe.control_targets(node, snapshot, bindings)
    name = re.sub(r"[{}]", "", targets[0].name.value) if targets and targets[0].name else ""
    return _planned(f"click_{slug(name, node.role)}", {"type": "click"}, targets) if targets else None


def list_links(snapshot: Snapshot, task: Task, trail: Trail, bindings: Bindings) -> Iterator[Node]:
    """Yield the links named for a list or for the record. Any other link might write."""
    own = re.findall(r"[^\W\d_]+", " ".join([task.goal, *task.inputs]).casefold())
    stems = {word for word in own if len(word) >= _SHORTEST_STEM}
    used = {each.node.extra.get("href") for each in trail if each.node and each.step.risk != "safe"}
    for node in snapshot.nodes():
        if node.role != "link" or risk.runs_a_script(node) or node.extra.get("href") in {None, *used}:
            continue
        words = [word for word in re.findall(r"\w+", node.name.casefold()) if word not in _FILLERS]
        others = [word for word in words if not _LISTS.fullmatch(word)]
        derived = [word for word in others if any(word.startswith(stem) and word != stem for stem in stems)]
        if len(others) < len(words):
            named_so = all(word in stems or word in derived for word in others)
        else:
            named_so = bool(words) and derived == words and words[-1].endswith(("s", "gen"))
        if (named_so or bindings.input_of(node.name)) and not risk.looks_like_write(node, task):
            yield node


def look_ups(snapshot: Snapshot, trail: Trail, bindings: Bindings) -> Iterator[tuple[Planned, Planned]]:
    """A search form, sent by GET, whose one box is named like a field that the walk gave an input."""
    for button in snapshot.nodes():
        if not button.has(SUBMIT) or button.extra.get("method") == "post" or not risk.is_search(button):
            continue
        boxes = [each for each in risk.form_of(button) if each.role == "textbox"]
        typed = next((each for each in trail if len(boxes) == 1 and _alike(each, boxes[0])), None)
        if typed and (targets := describe.control_targets(boxes[0], snapshot, bindings)):
            assert isinstance(typed.step.action, Fill)
            if send := click(button, snapshot, bindings):
                typing = {"type": "type", "value": typed.step.action.value}
                yield _planned(typed.step.id, typing, targets), send


def _alike(taken: Taken, box: Node) -> bool:
    node = taken.node
    named = node is not None and normalize(layout.name_of(node)) == normalize(layout.name_of(box))
    return named and taken.step.action.type == "type" and bool(taken.planned.inputs)


def address_of(link: Node, base_url: str, bindings: Bindings) -> str | None:
    """A link's path as a template, unless it holds a number that is no input, and so names one record."""
    href = str(link.extra["href"])
    if not href.startswith(base_url + "/"):
        return None

    def piece(found: re.Match[str]) -> str:
        names = [name for name, value in bindings.inputs.items() if value == unquote(found[0])]
        return f"{{{names[0]}}}" if names else escape(found[0])

    path = re.sub(r"[^/?&=;]+", piece, href.removeprefix(base_url))
    return None if re.search(r"\d", re.sub(r"\{\w+\}|%..", "", path)) else path


def borrowed(reader: Capability, names: Mapping[str, str], task: Task, bindings: Bindings) -> Route | None:
    """The steps of a capability that only reads, up to its last reading, with its inputs renamed."""
    names = {name: names.get(name, name) for name in reader.inputs}
    needed = {names[name] for name, spec in reader.inputs.items() if not spec.optional}
    if needed - bindings.inputs.keys() or any(step.risk != "safe" for step in reader.steps):
        return None
    plan = []
    for step in reader.steps:
        if isinstance(step.action, Click) and step.action.download:
            break
        step = Step.model_validate(_renamed(step.model_dump(by_alias=True, exclude_defaults=True), names))
        planned = Planned(step, tuple(filter(None, [getattr(step.action, "target", None)])))
        if not planned.reads and planned.inputs <= set(bindings.inputs):
            plan.append(planned)
    start = reader.entrypoint.url_pattern.removeprefix("{base_url}")
    source = Source(capability=reader.ref, content_hash=reader.content_hash or "")
    return Route(tuple(plan), None if start == task.start else escape(start), source=source, depth=1)


def named(task: Task, catalog: Catalog, bindings: Bindings) -> Route | None:
    """The route of the capability that the task names. Raises `CorebankError` if it is unsuitable."""
    if not isinstance(task.read_back, TaskReader):
        return None
    reader = catalog.get(task.read_back.capability)
    if route := borrowed(reader, task.read_back.inputs, task, bindings):
        return route
    raise CorebankError(
        "task_invalid",
        f"{reader.ref} cannot be the read-back. It must only read, and each of its inputs "
        f"({', '.join(reader.inputs)}) needs one of this task's: name them under `read_back.inputs`.",
    )


def _renamed(part: Any, names: Mapping[str, str]) -> Any:
    if isinstance(part, dict):
        return {key: names[each] if key == "$input" else _renamed(each, names) for key, each in part.items()}
    if isinstance(part, list):
        return [_renamed(each, names) for each in part]
    if isinstance(part, str):
        return re.sub(r"(?<!\\)\{(\w+)\}", lambda found: f"{{{names.get(found[1], found[1])}}}", part)
    return part


def pagers(grid: Grid) -> list[Node]:
    """Find a link to the list's second page: its own address, with a page number or offset added."""
    frame = grid.table.frame
    here = urlsplit(frame.url)

    def turns(node: Node) -> bool:
        there = urlsplit(node.extra["href"])
        new = set(parse_qsl(there.query)) - set(parse_qsl(here.query))
        return there.path == here.path and any(value.isdigit() and int(value) > 1 for _, value in new)

    links = [node for node in frame.nodes if node.role == "link" and not risk.runs_a_script(node)]
    outside = [node for node in links if grid.table not in node.outward()]
    return [node for node in outside if not any(map(str.isdigit, node.name)) and turns(node)][:1]
