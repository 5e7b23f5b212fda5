"""Turns a step's action into a gesture, with this run's inputs and secrets in it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from corebank_agent.capability.schema import (
    CallTool,
    Capability,
    Click,
    CodeRef,
    Dialog,
    Fill,
    Hover,
    InputRef,
    Press,
    ReadTable,
    SecretRef,
    Step,
    TextWithInputs,
    Value,
)
from corebank_agent.capability.values import to_screen
from corebank_agent.control.approver import Question
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.snapshot import CHECKED, PASSWORD, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, normalize, pieces
from corebank_agent.screen.wording import listed
from corebank_agent.surface.gestures import DialogAnswer, Gesture, ToolCall


async def text_for(value: Value, guarded: GuardedSession, step: str, iso: bool = False) -> str:
    bindings, deployment = guarded.context.bindings, guarded.session.deployment
    match value:
        case InputRef(input=name):
            canonical = bindings.inputs.get(name, "")
            return (
                canonical
                if iso or not canonical
                else to_screen(canonical, bindings.specs[name], bindings.locale)
            )
        case TextWithInputs(text=template):
            parts = [
                await text_for(InputRef.model_validate({"$input": text}), guarded, step, iso)
                if kind == "input"
                else text or "*"
                for kind, text in pieces(template)
            ]
            return "".join(parts)
        case SecretRef(secret=name):
            return deployment.secret(name)
        case CodeRef(totp=name):
            code = await _one_time_code(name, guarded, step)
            guarded.ledger.redactor.add(code, "code")
            return code
        case _:
            return value


def inputs_of(value: Value) -> list[str]:
    if isinstance(value, TextWithInputs):
        return inputs_in(value.text)
    return [value.input] if isinstance(value, InputRef) else []


async def _one_time_code(name: str, guarded: GuardedSession, step: str) -> str:
    deployment = guarded.session.deployment
    if deployment.has_secret(name):
        import pyotp

        secret = deployment.secret(name).replace(" ", "")
        try:
            source = pyotp.parse_uri(secret) if secret.startswith("otpauth:") else pyotp.TOTP(secret)
            if not isinstance(source, pyotp.TOTP):
                raise ValueError("a counter-based secret")
            return source.now()
        except ValueError:
            raise Stop(
                "code_required", f"the secret `{name}` as a time-based key in base32", "something else"
            ) from None
    code = await guarded.context.supervisor.ask(
        Question(step, "The application asks for a one-time code.", secret=True)
    )
    if not code:
        advice = f"Set COREBANK_SECRET_{name.upper()} to its TOTP secret, or run where a person can answer."
        raise Stop("code_required", "a one-time code", "nobody to ask", advice)
    return code


def option_for(value: Value, text: str, node: Node, bindings: Bindings) -> str:
    """The one option that is meant. A literal value is a template, such as `{account} (*)`."""
    template = (
        f"{{{value.input}}}" if isinstance(value, InputRef) else value if isinstance(value, str) else None
    )
    options: Sequence[str] = node.extra.get("options", ())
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
        if action.type == "select":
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
    if _meaning(offer["inputSchema"]) != _meaning(action.input_schema):
        raise Stop(
            "tool_changed",
            f'"{action.name}" with the schema it had at discovery',
            json.dumps(offer["inputSchema"]),
        )
    return ToolCall(frame, offer, {})


def _meaning(schema: Any) -> str:
    return json.dumps(schema, sort_keys=True)


async def tool_gesture(step: Step, call: ToolCall, guarded: GuardedSession) -> Gesture:
    action = step.action
    assert isinstance(action, CallTool)
    arguments = {}
    for name, value in action.arguments.items():
        if all(each in guarded.context.bindings.inputs for each in inputs_of(value)):
            text = await text_for(value, guarded, step.id, iso=True)
            kind = action.input_schema.get("properties", {}).get(name, {}).get("type")
            arguments[name] = _as_json(text, kind, name)
    # A page's word may raise a risk. It never lowers one.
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


def entered_by(step: Step, node: Node, text: str) -> dict[str, Entered]:
    """How a step gave the page its input: in this field, or by picking this suggestion."""
    action = step.action
    if isinstance(action, Click) and action.target.name and "sends" in node.extra:
        return dict.fromkeys(inputs_in(action.target.name.value)[:1], Entered.at(node, ""))
    given = inputs_of(action.value) if isinstance(action, Fill) else []
    return dict.fromkeys(given or inputs_needed(step)[:1], Entered.at(node, text))


def check_kept(action: Fill, sent: str, node: Node, bindings: Bindings) -> None:
    """A field must still hold what it was given when its form is sent."""
    shown = layout.text_of(node)
    if action.type == "check":
        kept = node.has(CHECKED) == (sent == "true")
    elif action.type == "upload" or node.has(PASSWORD):
        kept = bool(shown) == bool(sent)
    else:
        same_input = isinstance(action.value, InputRef) and bindings.is_input(action.value.input, shown)
        kept = same_input or normalize(shown) == normalize(sent)
    if not kept:
        hidden = isinstance(action.value, SecretRef | CodeRef)
        wanted = f'"{layout.name_of(node)}" to hold ' + ("what was typed" if hidden else f'"{sent}"')
        found = "something else" if hidden else f'"{shown}"'
        raise Stop(
            "value_not_kept", wanted, found, "The page changed or cut the value, so the form was not sent."
        )


def inputs_needed(step: Step) -> list[str]:
    """A step that needs an optional input is skipped when that is left out."""
    action = step.action
    if not isinstance(action, Fill):
        return []
    named = (
        inputs_in(action.target.name.value)
        if action.target.name and action.target.name.match == "template"
        else []
    )
    if given := inputs_of(action.value):
        return [*given, *named]
    return named + (
        inputs_in(action.value) if action.type == "select" and isinstance(action.value, str) else []
    )


def essential_frames(capability: Capability) -> frozenset[str]:
    """The frames in which something is filled, read, written or concluded."""
    frames = set()
    for step in capability.every_step():
        action = step.action
        if isinstance(action, ReadTable | CallTool):
            frames.add(action.scope.frame)
        elif step.risk != "safe" or not isinstance(action, Click | Hover):
            frames.add(action.target.scope.frame)
    endings = {each.screen for each in capability.outcomes.values()} | {capability.steps[-1].expect}
    for name, screen in capability.screens.items():
        frames.update(check.frame for check in (*screen.record, *(screen.shows if name in endings else ())))
    return frozenset(frames)


def unawaited(background: Iterable[str]) -> list[str]:
    """An address of the application that takes a poll's posts may take those that bring a value too."""
    return [each for each in background if each.startswith("GET ") or " http" in each]


def request_pattern(template: str) -> str:
    """A regular expression for `METHOD /path`, where `*` and `{input}` stand for part of one segment."""
    return "".join(re.escape(text) if kind == "text" else "[^/]*" for kind, text in pieces(template))


def matcher(templates: Iterable[str]) -> Callable[[str], bool]:
    pattern = re.compile("|".join(map(request_pattern, templates)) or "(?!)")
    return lambda request: pattern.fullmatch(request) is not None


def in_page_patterns(templates: Iterable[str]) -> list[str]:
    """The same requests as the page script knows them, by their whole address."""
    parts = (template.partition(" ") for template in templates)
    return [f"^{method} .*{request_pattern(path)}$" for method, _, path in parts]
