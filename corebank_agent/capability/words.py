"""Steps and checks in plain words, for the person who reviews them."""

from __future__ import annotations

from typing import assert_never

from corebank_agent.capability import schema
from corebank_agent.capability.schema import Action, Anchor, Check, Step, Target, Value

_NOUNS = {"textbox": "field", "combobox": "list", "radio": "option", "file": "file field", "cell": "cell"}
_FILLS = {"type": "Type {} into {}", "select": "Choose {} in {}", "upload": "Upload {} to {}"}


def step_in_words(step: Step) -> str:
    words = _action(step.action)
    if step.conditional:
        words = f"If the screen {step.screen} shows, {words[0].lower()}{words[1:]}"
    for dialog in step.dialogs:
        given = "" if dialog.value is None else f" with {_value(dialog.value)}"
        words += f', and {dialog.answer} the {dialog.kind} "{dialog.text}"{given}'
    return f"{words}." if step.risk == "safe" else f"{words} ({step.risk})."


def check_in_words(check: Check) -> str:
    match check:
        case schema.TextCheck():
            words = f'the text "{check.text}" shows'
        case schema.TitleCheck():
            words = f'the title is "{check.title}"'
        case schema.ValueCheck():
            words = f'"{check.shows}" shows {_anchor(check.at)}{_section(check.container)}'
        case schema.StatusCheck():
            words = f"the HTTP status is {check.status}"
        case schema.NoRowCheck():
            rows = "rows" if check.key is None else f'row with "{check.key}"'
            words = f'the table with the column "{check.no_row}" has no {rows}'
        case _:
            assert_never(check)
    return words + _frame(check.frame)


def _action(action: Action) -> str:
    match action:
        case schema.Click():
            saved = f" and keep the download as {action.download}" if action.download else ""
            return f"Click {_target(action.target)}{saved}"
        case schema.Hover():
            return f"Point at {_target(action.target)}"
        case schema.Press():
            return f"Press {action.key} in {_target(action.target)}"
        case schema.Fill(type="check", value="true" | "false"):
            return f"{'Tick' if action.value == 'true' else 'Clear'} {_target(action.target)}"
        case schema.Fill():
            return _FILLS.get(action.type, "Set {1} to {0}").format(
                _value(action.value), _target(action.target)
            )
        case schema.Read():
            return f"Read {action.output} from {_target(action.target)}"
        case schema.ReadTable():
            headers = ", ".join(f'"{header}"' for header in action.columns.values())
            paging = f", following {_target(action.next)} from page to page" if action.next else ""
            return f"Read {action.output} from the table with {headers}{_frame(action.scope.frame)}{paging}"
        case schema.CallTool():
            arguments = ", ".join(f"{name} = {_value(value)}" for name, value in action.arguments.items())
            return f'Call the page\'s tool "{action.name}"' + (f" with {arguments}" if arguments else "")
        case _:
            assert_never(action)


def _target(target: Target) -> str:
    words = f"the {_NOUNS.get(target.role, target.role)}"
    if target.name:
        words += f' "{target.name.value}"'
    if target.anchor and (not target.name or isinstance(target.anchor, schema.GridAnchor)):
        words += f" {_anchor(target.anchor)}"
    return words + _section(target.scope.container) + _frame(target.scope.frame)


def _anchor(anchor: Anchor) -> str:
    if isinstance(anchor, schema.LabelAnchor):
        return f'{"beside" if anchor.relation == "row_of" else "below"} "{anchor.text}"'
    column = f'under "{anchor.column}" ' if anchor.column else ""
    key = f'whose "{anchor.key_column}" is' if anchor.key_column else "with"
    return f'{column}in the row {key} "{anchor.key}"'


def _value(value: Value) -> str:
    match value:
        case schema.InputRef():
            return f"{{{value.input}}}"
        case schema.SecretRef():
            return f"the secret {value.secret}"
        case schema.CodeRef():
            return f"a one-time code from the secret {value.totp}"
        case _:
            return f'"{value}"'


def _section(container: str | None) -> str:
    return f' in the section "{container}"' if container else ""


def _frame(frame: str) -> str:
    return "" if frame == "top" else f' in frame "{frame}"'
