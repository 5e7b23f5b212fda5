"""Suggests values that are not inputs: secrets, and constants that the goal or a hint gives."""

from __future__ import annotations

import re

from corebank_agent.discovery.explore.move_steps import is_code
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.stemming import words_in_order
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import PASSWORD, Node

_PASSWORD = re.compile("pass|pin")
_USER = re.compile("user|login|operator|email")
_CODE = re.compile(r"code|token|otp|passcode", re.IGNORECASE)
_AS_A_STATE = re.compile(r"\bas (\w+)", re.IGNORECASE)
_USER_LABELS = ("user id", "operator", "login name")
SURELY_THE_USER, SAME_NAME = 0.7, 0.6
SHORTEST_BARE_OPTION = 4


def secret_fields(state: SearchState, fields: list[Node]) -> dict[Node, str]:
    """Match each secret that has not been typed yet to the field that asks for it."""
    typed = {taken.planned.secret for taken in state.trail}
    boxes = [field for field in fields if field.role == "textbox"]
    hidden = next((box for box in boxes if box.has(PASSWORD)), None)
    given: dict[Node, str] = {}
    for name in sorted(set(state.task.secrets) - typed, key=lambda name: (not _PASSWORD.search(name), name)):
        if box := _field_for(state, name, [box for box in boxes if box not in given], hidden):
            given[box] = name
    return dict(sorted(given.items(), key=lambda each: each[0].index))


def _field_for(state: SearchState, secret: str, free: list[Node], hidden: Node | None) -> Node | None:
    if is_code(secret):
        return next((box for box in free if _CODE.search(layout.name_of(box))), None)
    if _PASSWORD.search(secret):
        return next((box for box in free if box.has(PASSWORD)), None)
    if not _USER.search(secret):
        named = (box for box in free if state.similarity.same(secret, layout.name_of(box)) > SAME_NAME)
        return next(named, None)
    fits = {
        box: max(state.similarity.same(each, layout.name_of(box)) for each in (secret, *_USER_LABELS))
        for box in reversed(free)
        if not box.has(PASSWORD) and (not hidden or box.index < hidden.index)
    }
    best = max(fits, key=fits.__getitem__, default=None)
    return best if best and (hidden or fits[best] > SURELY_THE_USER) else None


def constants(state: SearchState, fields: list[Node], signing_on: bool = False) -> list[Move]:
    """Fill the fields whose label and value the goal or a hint gives, as in `Branch "North"`."""
    return [move for field in fields if (move := _constant(state, field, signing_on))]


def named_states(state: SearchState, fields: list[Node]) -> list[Move]:
    """Choose the state that a write's goal names: "Closed", for "Close a loan" or "Mark a loan as closed"."""
    goal = state.task.goal
    named = (" ".join(words_in_order(each)) for each in _AS_A_STATE.findall(goal))
    verbs = [*words_in_order(goal)[:1], *named]

    def is_the_verb(name: str) -> bool:
        said = " ".join(words_in_order(name))
        return any(said in (verb, verb + verb[-1]) for verb in verbs)  # "cancelled" doubles its last letter

    offered: list[Move | None] = []
    for field in fields:
        if field.role == "combobox":
            for option in filter(is_the_verb, field.extra["options"]):
                offered.append(state.move("select", field, option) if option != field.value else None)
        elif field.role == "radio" and is_the_verb(layout.name_of(field)):
            offered.append(state.move("check", field, "true"))
    return [move for move in offered if move] if len(offered) == 1 else []


def _constant(state: SearchState, field: Node, signing_on: bool) -> Move | None:
    def told(pattern: str) -> re.Match[str] | None:
        return re.search(pattern, " ".join([state.task.goal, *state.task.hints]), re.IGNORECASE)

    label = re.escape(layout.name_of(field).strip(" :*"))
    if not label or field.has(PASSWORD):
        return None

    def is_named(option: str) -> bool:
        found = rf"(?<!\w){re.escape(option)}(?!\w)"
        bare = signing_on and len(option) >= SHORTEST_BARE_OPTION
        return bool(option and told(found if bare else rf"\b{label}\b.{{0,12}}{found}"))

    if field.role == "combobox":
        option = max(filter(is_named, field.extra["options"]), key=len, default=field.value)
        return state.move("select", field, option) if option != field.value else None
    if field.role == "checkbox" and told(rf"\b(check|tick)\W+(the )?\W?{label}\b"):
        return state.move("check", field, "true")
    said = told(
        rf"\b{label}\b[:= ]{{1,3}}(?:(?:is|to|as|of) )?(?:[\"'`]([^\"'`]+)[\"'`]|(\S*\w[._/]\w\S*\w))"
    )
    if said and field.role == "textbox" and field.value != (said[1] or said[2]):
        return state.move("type", field, said[1] or said[2])
    return None
