"""Turns a run's evidence into what its page shows: a row for each step, and a log of what happened."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.schema import Capability, CodeRef, InputRef, SecretRef, Step, TextWithInputs
from corebank_agent.capability.words import step_in_words
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.explain import details
from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.verify import verify
from corebank_agent.screen.templates import Bindings
from corebank_agent.service.console.summaries import terms
from corebank_agent.settings import Settings

Row = dict[str, Any]

_LEASE = {
    "started": "Has the session",
    "paused": "Paused: nobody has the session",
    "taken": "Took over",
    "released": "Released the session",
    "resumed": "Resumed",
}
_ACTIONS = {
    "go": "Opened the application",
    "click": "Clicked {control}",
    "double_click": "Double-clicked {control}",
    "right_click": "Right-clicked {control}",
    "expand": "Expanded {control}",
    "drag": "Dragged {control}",
    "hover": "Pointed at {control}",
    "press": "Pressed {key} in {control}",
    "type": "Typed into {control}",
    "select": "Chose an option in {control}",
    "check": "Set {control}",
    "upload": "Attached a file to {control}",
    "tool": "Called {control}",
    "scroll": "Scrolled",
    "close": "Closed a pop-up",
    "raw": "Answered a dialog",
}
_SENTENCES = {
    "run_started": "Started for {caller}",
    "read": "Read {output}: {value}",
    "outcome": "Saw the outcome {code}",
    "stop": "Stopped: wanted {wanted}; found {found}",
    "recovery": "Recovered by the rule {rule}, attempt {attempt}: {found}",
    "intent": "Recorded the intent to write",
    "refused": "An action was refused, because the turn had passed",
    "place": "Found its place at {step}",
    "question": "Asked: {text}",
    "answered": "Answered: {answer}",
    "go_on": "Told automation to go on",
    "lease_abandoned": "Was away too long, and lost the session",
    "dialog": "The page said: {text}",
    "approval": "Approval to {action}: {answer}",
    "resumed": "Found the evidence damaged: {damage}",
    "confirmation": "Looked for the application's confirmation",
    "cancelled": "Stopped the run",
    "upload": "Uploaded {name}, of {bytes} bytes",
    "revealed": "Revealed {outputs}",
    "declined": "Declined the write. {note}",
    "edit_undone": "Undid the edit, since it did not get to the write. {said}",
    "read_back": "Found the write in the application",
    "not_read_back": "Did not find the write in the application",
    "decision": "Decided: {reason}",
    "result": "The decision's result: {led}. {feedback}",
    "wait": "Waited {seconds} s {reason}",
    "picture": "Took a picture",
    "gate": "The rule {rule} said {verdict}: {reason}",
    "repeat": "Gave the result of {first} again, and sent nothing",
    "dry_run": "Stopped before the write, since this is a dry run",
    "loaded_again": "Loaded the page again",
    "searched": "Looked through a page of the list",
    "looked": "Looked at the records that would show the write",
}
_EFFECTS = {
    "verified": "Verified the write",
    "refused": "Saw that the application refused the write",
    "none": "Found that nothing was written",
    "unknown": "Could not tell whether the write was made",
}
_PROOFS = {
    "confirmation": " by the application's confirmation",
    "read_back": " by reading it back",
    "screen": " by the screen that followed it",
}
_SETTLED = {
    "verified": "Settled the write as made",
    "refused": "Settled the write as refused by the application",
    "none": "Settled the write as not made",
}
_PART_OF_ANOTHER = ("step", "resolved", "changed", "done", "answer")


def story(settings: Settings, run: Run) -> Row:
    about = next(iter(run.rows_of("run_started")), {}) | run.record
    for latest in run.rows_of("run_started")[-1:]:  # The inputs may have been edited since the first.
        about["inputs"] = latest.get("inputs")
    capability = _capability(settings, about)
    found = verify(settings, run) if run.seal else None
    return {
        "run_id": run.run_id,
        **_only(about, "capability", "deployment", "caller", "inputs", "result"),
        "started_at": about.get("started_at") or about.get("time"),
        "seal": found and {"damage": found.damage, "trusted": found.trusted},
        "steps": _steps(run, capability, about),
        "terms": capability and terms(capability),
        "moments": _moments(run.rows),
    }


def _capability(settings: Settings, about: Row) -> Capability | None:
    with suppress(CorebankError):
        capability = Catalog(settings).get(str(about.get("capability")))
        if capability.content_hash == about.get("content_hash"):
            return capability
    return None


def _steps(run: Run, capability: Capability | None, about: Row) -> list[Row]:
    """The steps that were reached, in order, and then those that were not."""
    known = {step.id: step for step in capability.every_step()} if capability else {}
    steps: dict[str, Row] = {}

    def entry(name: str, status: str) -> Row:
        step = known.get(name)
        about_it = {"words": step and step_in_words(step), "input": step and _input(step, about)}
        return steps.setdefault(name, {"id": name, **about_it}) | {"status": status}

    current: Row | None = None
    for row in run.rows:
        kind, name = row.get("kind"), str(row.get("step"))
        if kind == "run_started":  # An earlier pass may have had other inputs.
            steps.clear()
            current = None
        elif kind == "step":
            if current and current["status"] == "running":
                current["status"] = "done"
            current = steps[name] = entry(name, "running") | _only(row, "words", "time")
        elif kind == "stop" and row.get("step") and row.get("code") != "stale_epoch":
            current = steps[name] = entry(name, "stopped")
        elif kind == "place" and current and current["status"] == "stopped":
            current["status"] = "handed over"
        elif current and name == current["id"] and kind in ("resolved", "read", "done", "outcome"):
            current |= {key: row[key] for key in ("rung", "recorded") if key in row}
            if kind != "resolved":
                current |= {"status": "done", "ms": _elapsed(current.get("time"), row.get("time"))}
            if kind in ("read", "outcome"):
                current["outcome"], current["reads"] = row.get("code"), row.get("output")
                current["output"] = row.get("code") or _plain(row.get("value"))
    for step in capability.steps if capability else ():
        if step.id not in steps:
            steps[step.id] = entry(step.id, "not run" if about.get("result") else "to come")
    order = {step.id: number for number, step in enumerate(capability.steps if capability else ())}
    return sorted(steps.values(), key=lambda step: order.get(step["id"], -1))


def _input(step: Step, about: Row) -> str | None:
    match value := getattr(step.action, "value", None):
        case InputRef():
            return (about.get("inputs") or {}).get(value.input)
        case SecretRef() | CodeRef():
            return "[secret]"
        case TextWithInputs():
            return Bindings(about.get("inputs") or {}).fill(value.text)
    return value


def _plain(value: Any) -> str:
    return str(value.get("name")) if isinstance(value, dict) else "none" if value is None else str(value)


def _elapsed(start: Any, end: Any) -> int | None:
    with suppress(TypeError, ValueError):
        return round((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() * 1000)
    return None


def _moments(rows: list[Row]) -> list[Row]:
    """Each moment carries the latest snapshot, and the target and gates' decisions that led to it."""
    moments: list[Row] = []
    gates: list[Row] = []
    snapshot, target = None, {}
    under_way: Row | None = None
    for row in rows:
        kind = row.get("kind")
        if kind == "approval" and under_way:  # Alone, the click would read as a write with no approval.
            under_way["text"] += ", and held its request back for approval"
        if kind in ("approval", "intent", "done", "stop", "run_started"):
            under_way = None
        snapshot = row.get("snapshot") or snapshot
        if kind == "resolved":
            target = _only(row, "node", "rung", "recorded")
        if kind == "gate":
            is_ahead = row.get("moment") == "before_action" or not moments
            (gates if is_ahead else moments[-1]["gates"]).append(
                _only(row, "moment", "rule", "verdict", "reason")
            )
        # A person may send any request, so the log shows what they sent.
        by_hand = kind == "changed" and row.get("sent") and row.get("actor") != "automation"
        if (kind in _PART_OF_ANOTHER and not by_hand) or (kind == "gate" and row.get("verdict") == "allow"):
            continue
        if kind == "resumed" and not row.get("damage"):
            continue  # The evidence was opened for one more row, which says nothing of the application.
        moment = _only(row, "seq", "time", "kind", "actor", "epoch", "step", "screenshot")
        moment |= {"text": _sentence(row), "snapshot": snapshot, "gates": gates}
        if kind == "run_started" and any(each["kind"] == kind for each in moments):
            moment["text"] = "Went back to the first step, to check the screens afresh"
        if kind in ("started", "read", "approval"):
            moment |= target
        if kind in ("started", "read", "stop"):
            target = {}
        gates = []
        # A person's typing is an action for each key.
        if moments and row.get("action") in ("type", "scroll") and _same(moments[-1], moment):
            continue
        moments.append(moment)
        if kind == "started":
            under_way = moment
    return moments


def _only(row: Row, *keys: str) -> Row:
    return {key: row.get(key) for key in keys}


def _same(one: Row, other: Row) -> bool:
    return all(one[key] == other[key] for key in ("text", "actor", "step"))


def _sentence(row: Row) -> str:
    kind = str(row.get("kind"))
    if kind == "lease":
        return _LEASE.get(str(row.get("change")), details(row))
    if kind == "started":
        control = f'"{row["control"]}"' if row.get("control") else "the page"
        return _ACTIONS.get(str(row.get("action")), "Acted").format(control=control, key=row.get("key"))
    if kind == "changed":
        return f"Sent {', '.join(map(str, row['sent']))}"
    if kind == "stop" and row.get("code") == "stale_epoch":
        return "Gave way to a person"
    if kind == "approval" and row.get("by"):
        return f"Approval to {row.get('action')}: {row.get('answer')} by {' and '.join(map(str, row['by']))}"
    if kind == "edited":
        return "Edited " + ", ".join(f"{name} from {old} to {new}" for name, old, new in row["changes"])
    if kind == "settled" and row.get("effect") in _SETTLED:
        return f"{_SETTLED[row['effect']]}, and did not send it again. {row.get('reason') or ''}".strip()
    if kind == "effect" and row.get("effect") in _EFFECTS:
        return _EFFECTS[row["effect"]] + _PROOFS.get(str(row.get("verified_by")), "")
    if kind == "outcome":
        row = row | {"code": f'"{str(row.get("code")).replace("_", " ")}"'}
    if kind in _SENTENCES:
        return _SENTENCES[kind].format_map(defaultdict(str, row))
    return f"{kind.replace('_', ' ').capitalize()}  {details(row)}".strip()
