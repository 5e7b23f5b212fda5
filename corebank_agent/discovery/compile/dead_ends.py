"""Drops the steps of a route that the planner followed and then abandoned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from corebank_agent.capability.schema import Click
from corebank_agent.discovery.trail import Taken, Trail, placed, sign_on_length
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import Bindings


def without_dead_ends(trail: Trail, bindings: Bindings, *, will_be_tried: bool) -> Trail:
    """Drop each route whose exit link was available before it, and whose inputs are entered again.

    A route that may have changed the session is kept, unless the result `will_be_tried` and its answers
    compared.
    """
    start = sign_on_length(trail)
    while start < len(trail):
        for end in reversed(range(start + 1, len(trail))):
            route, rest = trail[start:end], _to_first_result(trail[end:])
            if not _can_be_dropped(route, rest, will_be_tried):
                continue
            # A search narrows the list for every record, though the example may be in sight without it.
            unsent = takewhile(lambda each: not each.step.loads, reversed(trail[:start]))
            if not _entered([*unsent, *route]) <= _entered(rest):
                continue
            if link := _same_link(rest[0], route, bindings):
                shortcut = replace(rest[0], before=route[0].before, node=link)
                trail = (*trail[:start], shortcut, *trail[end + 1 :])
                break
        start += 1
    return trail


def _to_first_result(steps: Trail) -> Trail:
    """The steps up to the first read or write. An input entered later cannot affect that one."""
    results = (n for n, each in enumerate(steps, 1) if each.planned.output or each.step.writes)
    return steps[: next(results, len(steps))]


def _can_be_dropped(route: Sequence[Taken], rest: Sequence[Taken], will_be_tried: bool) -> bool:
    if any(each.planned.output or each.planned.secret or each.step.risk != "safe" for each in route):
        return False
    loaded = {name for each in route for name in each.step.loads}
    if not loaded or not loaded <= set(rest[0].step.loads) or not placed(route) <= placed(rest):
        return False
    chose = any(each.step.fills and not each.planned.inputs for each in route)
    # A search sends what was just typed. Any other request may have changed the session.
    posted = any(
        each.step.sends and not (each.planned.inputs or each.reached or (n and route[n - 1].planned.inputs))
        for n, each in enumerate(route)
    )
    return will_be_tried or not (chose or posted)


def _entered(steps: Sequence[Taken]) -> set[str]:
    return placed([each for each in steps if each.step.fills])


def _same_link(leaving: Taken, route: Sequence[Taken], bindings: Bindings) -> Node | None:
    """Find the link that `leaving` followed on the screen before the route."""
    node, action = leaving.node, leaving.step.action
    if node is None or not isinstance(action, Click) or leaving.step.risk != "safe":
        return None
    found, _ = candidates(action.target, route[0].before, bindings, ())
    is_same = len(found) == 1 and (found[0] is node or (node.page and found[0].page == node.page))
    return found[0] if is_same else None
