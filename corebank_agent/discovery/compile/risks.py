"""Decides, once a walk is complete, which of the steps that might have written really is the write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from corebank_agent.capability.schema import CallTool
from corebank_agent.discovery.risk import (
    echoes_inputs,
    looks_like_write,
    may_save_at_once,
    pressed_control,
    says_done,
)
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken, Trail
from corebank_agent.screen.templates import Bindings

# A receipt may have such a button as well as a review screen, but only the review asks something.
_DISMISSES = re.compile(r"\W*(ok|continue|next|enter|go|acknowledge|finish)\W*", re.IGNORECASE)
_ASKS = re.compile(r"\b(confirm|p?review|verify|sure|about to|will be|cancel)\b|\w\?$", re.IGNORECASE)


def settle_risks(trail: Trail, task: Task, bindings: Bindings, raised: set[int]) -> Trail:
    """The last submit is irreversible. An earlier one is elevated if it only led to a review screen.

    `raised` holds the decisions in which a planner itself called a step irreversible.
    """
    writes = [n for n, taken in enumerate(trail) if taken.step.writes]
    shown = {name for name in bindings.inputs if bindings.specs[name].type not in ("boolean", "file")}
    settled = list(trail)
    for n in writes[:-1]:
        taken = trail[n]
        if may_save_at_once(taken.step.action):
            if not (taken.step.sends or taken.step.loads or taken.reached or taken.decision in raised):
                settled[n] = _with_step(taken, risk="safe")  # it only changed the page
            continue
        if _only_asked(taken, [trail[each] for each in writes if each > n]) and taken.decision not in raised:
            settled[n] = _with_step(taken, risk="elevated")
            continue
        named_so = taken.node is None or looks_like_write(pressed_control(taken.planned, taken.node), task)
        if isinstance(taken.step.action, CallTool) or named_so or taken.decision in raised:
            continue
        later = [trail[each] for each in writes if each > n]
        if echoes_inputs(taken.after, bindings, shown) and not _led_to_a_receipt(taken, later):
            settled[n] = _with_step(taken, risk="elevated")
    return _with_needed_checks(settled, bindings)


def _only_asked(taken: Taken, later: Sequence[Taken]) -> bool:
    """Whether a click in a page sent nothing, and the next one did, as when a dialog asks first."""
    sent = taken.step.sends or taken.step.loads or taken.reached
    return taken.node is not None and not (sent or taken.node.frame.is_desktop) and bool(later[0].step.sends)


def _with_step(taken: Taken, **fields: object) -> Taken:
    return replace(taken, planned=replace(taken.planned, step=taken.step.replace(**fields)))


def _with_needed_checks(trail: Sequence[Taken], bindings: Bindings) -> Trail:
    """An earlier request is checked at replay only for an input that the write neither carries nor shows."""
    writes = [taken for taken in trail if taken.step.writes]
    covered = {each.input for taken in writes for each in taken.step.carries}
    # Replay checks a review screen for single inputs only.
    singles = (name for name in bindings.inputs if bindings.type_of(name) != "table")
    covered |= {name for name in singles if not writes or echoes_inputs(writes[0].before, bindings, {name})}

    def trimmed(taken: Taken) -> Taken:
        kept = [each for each in taken.step.carries if each.input not in covered and taken.step.sends]
        return _with_step(taken, carries=kept, opaque=False)

    return tuple(taken if taken.step.writes else trimmed(taken) for taken in trail)


def _led_to_a_receipt(taken: Taken, later: Sequence[Taken]) -> bool:
    """Whether this submit may have been the write, and the `later` ones only left its receipt."""

    def posts(each: Taken) -> bool:
        return any(not request.startswith("GET ") for request in each.step.sends)

    if not all(each.node and _DISMISSES.fullmatch(each.node.name) for each in later):
        return False
    frames = taken.after.since(taken.before)
    asks = any(_ASKS.search(node.name) or node.role == "textbox" for each in frames for node in each.nodes)
    return says_done(taken) or not asks or (posts(taken) and not any(map(posts, later)))
