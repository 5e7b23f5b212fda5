"""A person as the planner: what they point at becomes a node of the view, and what they choose a move."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from corebank_agent.capability.shortcuts import CLOSE_WINDOW
from corebank_agent.discovery.explore import move_steps, row_moves
from corebank_agent.discovery.explore.loop import Decision, Loop, Traits
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.risk import signs_off
from corebank_agent.discovery.trail import outputs_read, placed
from corebank_agent.errors import CorebankError
from corebank_agent.screen import layout
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.snapshot import CHECKED, CONTROLS, DISABLED, GUESSED_ROLE, PASSWORD, Node, Snapshot
from corebank_agent.screen.spots import spot_targets
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.live import LiveWindow, Point
from corebank_agent.surface.protocol import ScreenChanged

MOST_LISTED = 500
_CHANGING = "The page was changing. Try that again."


class HandedBack(Exception):
    """The person has shown enough, and the planner that asked for them goes on."""


class HumanPlanner:
    """The discovery loop calls `decide`. The console calls the other methods, on the person's behalf."""

    name = "human"
    traits = Traits(is_person=True)
    model: str | None = None

    def __init__(self) -> None:
        self._loop: Loop | None = None
        self._chosen: asyncio.Queue[Decision | Exception] = asyncio.Queue()
        self._busy = asyncio.Lock()

    async def decide(self, loop: Loop) -> Decision:
        self._loop, seconds = loop, loop.settings.agent_idle_seconds
        try:
            chosen = await asyncio.wait_for(self._chosen.get(), seconds)
        except TimeoutError:
            idle = f"No move was made for {seconds:g} seconds (COREBANK_AGENT_IDLE_SECONDS)."
            raise CorebankError("discovery_idle", idle) from None
        finally:
            self._loop = None
        if isinstance(chosen, Exception):
            raise chosen
        return chosen

    def turn(self) -> dict[str, Any] | None:
        """What the person needs to know, while a move of theirs is awaited."""
        if (loop := self._loop) is None:
            return None
        task, redact = loop.task, loop.recorder.guarded.ledger.redactor.text
        used, read = placed(loop.trail), outputs_read(loop.trail)
        values = {each.planned.output: redact(str(each.value)) for each in loop.trail if each.planned.reads}
        named = _worth_listing(loop.view.snapshot)
        return {
            "view": loop.view.snapshot.version,
            "goal": redact(task.goal),
            "feedback": redact(loop.feedback),
            "writes": task.writes,
            "popup": _front(loop).is_popup,
            "secrets": task.secrets,
            "inputs": [
                {"name": name, "type": task.inputs[name].type, "example": redact(text), "used": name in used}
                | {"columns": list(task.inputs[name].columns)}
                for name, text in loop.recorder.bindings.inputs.items()
            ],
            "outputs": [
                {
                    "name": name,
                    "type": spec.type,
                    "columns": list(spec.columns),
                    "read": name in read,
                    "value": values.get(name),
                }
                for name, spec in task.outputs.items()
            ],
            "nodes": [
                [loop.view.id_of(node), text]
                for node, text in zip(named, _listed(named, redact), strict=True)
            ],
        }

    async def point(self, at: Point) -> dict[str, Any]:
        """Describe what is at a point of the front window. Nothing is sent to the application."""
        async with self._their_turn() as loop:
            found = (await _front(loop).spot(at)).node
            if found is None:
                raise CorebankError("bad_request", "There is no control or value there.")
            await loop.look_again()
            for frame in loop.view.snapshot.frames:
                if frame.handle == found.frame.handle and frame.data == found.frame.data:
                    return _described(loop, frame.nodes[found.index])
            raise CorebankError("bad_request", _CHANGING)

    async def pick(self, view: int, node_id: str) -> dict[str, Any]:
        """Describe a node chosen from the list, for a person who uses no pointer."""
        async with self._their_turn() as loop:
            node = loop.view.node(node_id)
            if node is None or view != loop.view.snapshot.version:
                raise CorebankError("bad_request", _CHANGING)
            return _described(loop, node)

    async def choose(self, person: str, view: int, moves: Sequence[Move]) -> None:
        async with self._their_turn() as loop:
            if view != loop.view.snapshot.version:
                raise CorebankError("bad_request", _CHANGING)
            secrets = [f"{{{name}}}" for name in loop.task.secrets]
            for move in moves:
                node = loop.view.node(move.node or "")
                # The loop would refuse it too, but only after the move had gone into the ledger.
                if move.do == "type" and node and node.has(PASSWORD) and move.value not in secrets:
                    raise CorebankError("bad_request", "A password field takes only a secret, by its name.")
            self.interrupt(Decision(f"Shown by {person}.", moves, view))

    async def hand_back(self) -> None:
        async with self._their_turn():
            self.interrupt(HandedBack())

    def interrupt(self, ending: Decision | Exception) -> None:
        self._loop = None
        self._chosen.put_nowait(ending)

    async def scroll(self, at: Point, by: Point) -> None:
        """This records no step, because replay scrolls each target into view by itself."""
        async with self._their_turn() as loop:
            window = _front(loop)
            await _act_without_recording(
                loop, Gesture("scroll", "look", raw=partial(window.wheel, at, by), at=at)
            )

    async def close_popup(self, person: str) -> None:
        """A browser's pop-up needs no step, because replay can use a window that lies behind another.
        A program's dialog blocks those behind it, and may act as it closes."""
        async with self._their_turn() as loop:
            window, snapshot = _front(loop), loop.view.snapshot
            if window.is_popup and snapshot.is_desktop:
                close = Move(do="press", node=loop.view.id_of(_landmark(loop)), value=CLOSE_WINDOW)
                self.interrupt(Decision(f"Shown by {person}.", [close], snapshot.version))
            elif window.is_popup:
                await _act_without_recording(loop, Gesture("close", "look", raw=window.close))

    @asynccontextmanager
    async def _their_turn(self) -> AsyncIterator[Loop]:
        async with self._busy:
            if self._loop is None:
                raise CorebankError("not_your_turn", "The discovery is not waiting for a move.")
            try:
                yield self._loop
            except ScreenChanged:
                raise CorebankError("bad_request", _CHANGING) from None


def _front(loop: Loop) -> LiveWindow:
    return loop.recorder.guarded.session.live_view().front()


async def _act_without_recording(loop: Loop, gesture: Gesture) -> None:
    guarded = loop.recorder.guarded
    await guarded.act(gesture, guarded.lease.ticket)
    await loop.look_again()


def _landmark(loop: Loop) -> Node:
    """A node by which replay can tell the newest window: a control if it has one, as texts may be data."""
    snapshot, bindings = loop.view.snapshot, loop.recorder.bindings
    nodes = [each for each in snapshot.frames[-1].root.children if each.name and not each.has(DISABLED)]
    for node in sorted(nodes, key=lambda each: each.role not in CONTROLS):
        if not signs_off(node) and spot_targets(node, snapshot, bindings):
            return node
    raise CorebankError(
        "bad_request", "Replay could not tell that window again, as nothing in it has a name."
    )


def _worth_listing(snapshot: Snapshot) -> list[Node]:
    """In the screen's order. If there are too many, the rows of long tables are left out first."""
    usable = (node for node in snapshot.nodes() if not node.frame.blocked)
    nodes = [node for node in usable if node.role in CONTROLS or _is_text(node)]
    deep = {
        node: max((each.row for each in node.outward() if each.role == "cell"), default=0) for node in nodes
    }
    kept = set(sorted(nodes, key=deep.__getitem__)[:MOST_LISTED])
    return [node for node in nodes if node in kept]


def _takes_a_table(loop: Loop) -> bool:
    return any(spec.columns for spec in loop.task.inputs.values())


def _is_text(node: Node) -> bool:
    return bool(node.name) and not any(child.name == node.name for child in node.children)


def _name(node: Node) -> str:
    return layout.name_of(node) or icon_words(node) if node.role in CONTROLS else layout.slot_text(node)


def _listed(nodes: Sequence[Node], redact: Callable[[str], str]) -> list[str]:
    """A line for each node. Twins are told apart by their frame, then by what they follow, then by number."""
    names = [redact(_name(node))[:80] for node in nodes]
    lines = [f"{name} ({node.role})" for name, node in zip(names, nodes, strict=True)]
    if len({node.frame.name for node in nodes}) > 1:
        alike = Counter(lines)
        framed = zip(lines, nodes, strict=True)
        lines = [
            f"{line}, in the frame {node.frame.name}" if alike[line] > 1 else line for line, node in framed
        ]
    alike, landmark = Counter(lines), ""
    for at, line in enumerate(lines):
        if alike[line] == 1:
            landmark = names[at][:30]
        elif landmark:
            lines[at] = f'{line}, after "{landmark}"'
    alike, seen = Counter(lines), Counter[str]()
    for at, line in enumerate(lines):
        seen[line] += 1
        if alike[line] > 1:
            lines[at] = f"{line}, {seen[line]} of {alike[line]}"
    return lines


def _described(loop: Loop, node: Node) -> dict[str, Any]:
    node = next((each for each in node.outward() if each.role in CONTROLS), node)
    redact, grid = loop.recorder.guarded.ledger.redactor.text, move_steps.table_at(node)
    return {
        "view": loop.view.snapshot.version,
        "node": loop.view.id_of(node),
        "role": node.role,
        "name": redact(_name(node))[:300],
        "password": node.has(PASSWORD),
        "checked": node.has(CHECKED),
        "expands": "expanded" in node.extra,
        "in_a_cell": node.role in ("cell", "text") or node.has(GUESSED_ROLE),
        "options": [each for each in node.extra.get("options", ()) if each],
        "labels": list(map(redact, row_moves.list_labels(node))) if _takes_a_table(loop) else [],
        "headers": [grid.header_text(each) for each in grid.headers()] if grid else [],
    }
