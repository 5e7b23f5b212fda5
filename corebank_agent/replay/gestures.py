"""Turns a step's action into a gesture, with this run's inputs and secrets in it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from corebank_agent.capability.schema import (
    CallTool,
    Click,
    CodeRef,
    Dialog,
    Fill,
    Hover,
    InputRef,
    Press,
    SecretRef,
    Step,
    TextWithInputs,
    Value,
)
from corebank_agent.capability.times import TIMES
from corebank_agent.capability.values import to_screen
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay.one_time_codes import one_time_code
from corebank_agent.replay.step_inputs import inputs_of
from corebank_agent.screen import layout
from corebank_agent.screen.popups import several
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.templates import Bindings, escape, pieces
from corebank_agent.screen.wording import listed
from corebank_agent.surface.gestures import DialogAnswer, Gesture, ToolCall


async def text_for(value: Value, guarded: GuardedSession, step: str, iso: bool = False) -> str:
    bindings, deployment = guarded.context.bindings, guarded.session.deployment
    match value:
        case InputRef(input=name):
            return input_text(name, bindings, iso)
        case TextWithInputs(text=template):
            return "".join(
                input_text(text, bindings, iso) if kind == "input" else text or "*"
                for kind, text in pieces(template)
            )
        case SecretRef(secret=name):
            return deployment.secret(name)
        case CodeRef(totp=name):
            return await one_time_code(name, guarded, step)
        case _:
            return value


def input_text(name: str, bindings: Bindings, iso: bool) -> str:
    value = bindings.inputs.get(name, "")
    if iso and bindings.type_of(name) in TIMES:
        return value.removesuffix(":00")  # as a browser's own picker gives it, which is what servers expect
    return value if iso or not value else to_screen(value, bindings.specs[name], bindings.locale)


def option_for(value: Value, text: str, node: Node, bindings: Bindings) -> str:
    """The one option that is meant. A literal value is a template, such as `{account} (*)`."""
    template = (
        f"{{{value.input}}}" if isinstance(value, InputRef) else value if isinstance(value, str) else None
    )
    options: Sequence[str] = node.extra.get("options", ())
    if "chosen" in node.extra and len(choices := several(text, options)) > 1:
        return "\n".join(option_for(escape(each), each, node, bindings) for each in choices)
    names = [template, *bindings.others(template)] if template is not None else []
    found = [
        each
        for each in options
        if each and (each == text or any(bindings.matches(name, each) for name in names))
    ]
    if len(found) > 1 and found.count(text) == 1:
        return text
    if len(found) != 1:
        code = "target_ambiguous" if found else "option_not_found"
        wanted = f'one option "{bindings.fill(template or "")}" in "{layout.name_of(node)}"'
        raise Stop(code, wanted, listed(found or options) or "none")
    return found[0]


async def gesture_for(step: Step, node: Node, guarded: GuardedSession, by_keys: bool) -> Gesture:
    action = step.action
    assert isinstance(action, Click | Hover | Press | Fill)
    text = action.key if isinstance(action, Press) else None
    secret = isinstance(action, Fill) and isinstance(action.value, SecretRef | CodeRef)
    if isinstance(action, Fill):
        plain = bool(node.extra.get("iso")) or action.type in ("check", "upload")
        text = await text_for(action.value, guarded, step.id, plain)
        # A drawn list may fetch its options only once it is open.
        if action.type == "select" and not node.extra.get("drawn"):
            text = option_for(action.value, text, node, guarded.context.bindings)
    answers = await _answers(step, guarded)
    return Gesture(
        action.type, step.id, node, text, step.risk, secret, answers, by_keys=by_keys and not secret
    )


async def _answers(step: Step, guarded: GuardedSession) -> DialogAnswer:
    """Each declared dialog is answered once."""
    waiting: list[tuple[Dialog, str]] = [
        (dialog, await text_for(dialog.value or "", guarded, step.id)) for dialog in step.dialogs
    ]
    bindings = guarded.context.bindings

    def answer(kind: str, text: str) -> tuple[bool, str | None]:
        for each in waiting:
            dialog, reply = each
            names = [dialog.text, *bindings.others(dialog.text)]
            if dialog.kind == kind and any(bindings.matches(name, text) for name in names):
                waiting.remove(each)
                return True, reply if dialog.answer == "accept" else None
        return False, None

    return answer


def find_offer(action: CallTool, snapshot: Snapshot) -> ToolCall:
    frames, _ = snapshot.scope(action.scope.frame)
    offers = [(frame, offer) for frame in frames for offer in frame.tools]
    found = [(frame, offer) for frame, offer in offers if offer["name"] == action.name]
    if len(found) != 1:
        on_offer = listed(offer["name"] for _, offer in offers) or "no tools"
        raise Stop("tool_not_offered", f'the page to offer "{action.name}" once', on_offer)
    frame, offer = found[0]
    if json.dumps(offer["inputSchema"], sort_keys=True) != json.dumps(action.input_schema, sort_keys=True):
        wanted = f'"{action.name}" with the schema it had at discovery'
        raise Stop("tool_changed", wanted, json.dumps(offer["inputSchema"]))
    return ToolCall(frame, offer, {})


async def tool_gesture(step: Step, call: ToolCall, guarded: GuardedSession) -> Gesture:
    action = step.action
    assert isinstance(action, CallTool)
    arguments = {}
    for name, value in action.arguments.items():
        if all(each in guarded.context.bindings.inputs for each in inputs_of(value)):
            text = await text_for(value, guarded, step.id, iso=True)
            kind = action.input_schema.get("properties", {}).get(name, {}).get("type")
            arguments[name] = _as_json(text, kind, name)
    # What a page declares may raise a step's risk, but never lowers it.
    risk = "irreversible" if call.offer.get("consequence") == "irreversible" else step.risk
    tool = ToolCall(call.frame, call.offer, arguments)
    return Gesture("tool", step.id, risk=risk, dialogs=await _answers(step, guarded), tool=tool)


def _as_json(text: str, kind: object, name: str) -> Any:
    if kind not in ("integer", "number", "boolean"):
        return text
    try:
        return json.loads(text)
    except ValueError:
        raise Stop("tool_changed", f'a {kind} for the argument "{name}"', "other text") from None
