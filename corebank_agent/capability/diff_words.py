"""The changes between two versions in plain words. Every change that `diff` finds has a row."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corebank_agent.capability.diff import Change, diff
from corebank_agent.capability.schema import Capability, Outcome, Recovery, Screen, Step
from corebank_agent.capability.words import check_in_words, step_in_words, write_in_words

_NOUNS = {"steps": "Step", "sign_on": "Sign-on step", "recovery": "Rule", "screens": "Screen"}
_NOUNS |= {"inputs": "Input", "outputs": "Output", "outcomes": "Outcome"}
_KEYS = {"expect": "the screen it leads to", "screen": "its screen", "sends": "the requests it sends"}
_KEYS |= {"carries": "what its request must hold", "recorded_strategy": "how it was found", "css": "CSS"}
_KEYS |= {"shows": "what identifies it", "record": "how the record is checked", "action": "", "value": ""}
# A step's sentence says these, and the last two follow from them.
_IN_THE_SENTENCE = re.compile(r"risk|action\.(type|value.*|target\.(role|name\.value|hints.*|fingerprint))")


@dataclass(frozen=True)
class WordedChange:
    kind: str
    where: str
    old: tuple[str, ...]
    new: tuple[str, ...]


def diff_in_words(old: Capability, new: Capability) -> list[WordedChange]:
    rows = [row for change in diff(old, new).changes for row in _worded(change, old, new)]
    return list(dict.fromkeys(rows))


def _worded(change: Change, old: Capability, new: Capability) -> Iterator[WordedChange]:
    section, *rest = change.path.split(".")
    if section not in _NOUNS or not rest:
        yield _plainly(change, _path_in_words([section, *rest]).capitalize())
        return
    name, *below = rest
    where = f"{_NOUNS[section]} {name}"
    before, after = _part(old, section, name), _part(new, section, name)
    if not below:
        yield WordedChange(change.kind, where, _whole(before, change.old), _whole(after, change.new))
        return
    if isinstance(before, Step) and (was := step_in_words(before)) != (now := step_in_words(after)):
        yield WordedChange("changed", where, (was,), (now,))
        if _IN_THE_SENTENCE.fullmatch(".".join(below)):
            return
    where = f"{where}: {_path_in_words(below)}"
    if isinstance(before, Screen) and below[0] in ("shows", "record"):
        sides = (tuple(map(check_in_words, getattr(side, below[0]))) for side in (before, after))
        yield WordedChange("changed", where, *sides)
    else:
        yield _plainly(change, where)


def _part(capability: Capability, section: str, name: str) -> Any:
    parts = getattr(capability, section)
    return parts.get(name) if isinstance(parts, dict) else next((p for p in parts if p.id == name), None)


def _whole(part: object, said: Any) -> tuple[str, ...]:
    match part:
        case Step():
            return _step(part)
        case Screen():
            return tuple(f"It is known when {check_in_words(each)}." for each in (*part.shows, *part.record))
        case Outcome():
            return (outcome_in_words(part),)
        case Recovery():
            return (rule_in_words(part), *(line for step in part.steps for line in _step(step)[1:]))
        case _:
            return _lines(said)


def _step(step: Step) -> tuple[str, ...]:
    sends = [f"It sends {', '.join(step.sends)}."] if step.sends else []
    return (step_in_words(step), *sends, *write_in_words(step))


def outcome_in_words(outcome: Outcome) -> str:
    when = f"after the step {outcome.after}" if outcome.after else "before the first step"
    when = "once the write is sent" if outcome.after_write else when
    meaning = f"{outcome.description.rstrip('.')}. " if outcome.description else ""
    return f"{meaning}It is the answer if the screen {outcome.screen} shows {when}."


def rule_in_words(rule: Recovery) -> str:
    cause = {
        "transient_load": "a page fails to load",
        "session_expired": "the session expires",
        "left_over": "the last run's text is still there",
    }
    when = cause.get(rule.when, f"the screen {rule.screen} shows")
    then = " ".join(map(step_in_words, rule.steps)) or "Start over."
    return f"If {when}: {then} At most {'once' if rule.max_attempts == 1 else f'{rule.max_attempts} times'}."


def _plainly(change: Change, where: str) -> WordedChange:
    return WordedChange(change.kind, where, _lines(change.old), _lines(change.new))


def _path_in_words(keys: list[str]) -> str:
    return ", ".join(filter(None, (_KEYS.get(key, _key(key)) for key in keys))) or _key(keys[-1])


def _key(key: str) -> str:
    return key.removeprefix("$").replace("_", " ")


def _lines(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict):
        return tuple(f"{_key(key)}: {_prose(item)}" for key, item in value.items())
    return () if value is None else tuple(map(_prose, value if isinstance(value, list) else [value]))


def _prose(value: Any) -> str:
    if isinstance(value, dict):
        return f"({'; '.join(_lines(value))})"
    if isinstance(value, list):
        return ", ".join(map(_prose, value)) or "none"
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
