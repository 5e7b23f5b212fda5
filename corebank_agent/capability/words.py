"""Steps and checks in plain words, for the person who reviews them."""

from __future__ import annotations

from collections.abc import Callable

from corebank_agent.capability import schema
from corebank_agent.capability.carried import Carried
from corebank_agent.capability.confirmation import Confirmation, Said, Wording, parts
from corebank_agent.capability.schema import Action, Anchor, Check, Step, Target, Value

_NOUNS = {"textbox": "field", "combobox": "list", "radio": "option", "file": "file field", "cell": "cell"}
_FILLS = {"type": "Type {} into {}", "select": "Choose {} in {}", "upload": "Upload {} to {}"}
_CLICKS = {"click": "Click", "double_click": "Double-click", "right_click": "Right-click", "expand": "Expand"}
_SPELLINGS = {
    "characters": " without its punctuation",
    "markup": " as markup",
    "number": " as a number",
    "local_number": " as a number in the application's locale",
    "cents": " in cents",
    "fraction": " as a fraction of one",
    "date": " as a date",
    "time": " as a time",
    "option": " as the value of the chosen option",
    "file": " as a file",
}


def step_in_words(step: Step) -> str:
    words = _action(step.action)
    if step.conditional:
        words = f"If the screen {step.screen} shows, {words[0].lower()}{words[1:]}"
    for dialog in step.dialogs:
        given = "" if dialog.value is None else f" with {_value(dialog.value)}"
        words += f', and {dialog.answer} the {dialog.kind} "{dialog.text}"{given}'
    return f"{words}." if step.risk == "safe" else f"{words} ({step.risk})."


def check_in_words(check: Check) -> str:
    frame = _frame(check.frame)
    match check:
        case schema.TextCheck():
            return f'the text "{check.text}" shows{frame}'
        case schema.TitleCheck():
            return f'the title is "{check.title}"{frame}'
        case schema.ValueCheck():
            return f'"{check.shows}" shows {anchor_in_words(check.at)}{_section(check.container)}{frame}'
        case schema.StatusCheck():
            return f"the HTTP status is {check.status}{frame}"
        case schema.NoRowCheck():
            rows = "rows" if check.key is None else f'row with "{check.key}"'
            return f'the table with the column "{check.no_row}" has no {rows}{frame}'


def confirmation_in_words(confirmation: Confirmation) -> list[str]:
    """One sentence for each wording that verifies the write."""
    when = f" after the step {confirmation.after}" if confirmation.after else ""
    first, *others = map(_wording, confirmation.wordings)
    return [f"It is verified if{when} {first}.", *(f"It is also verified if {each}." for each in others)]


def carried_in_words(carried: Carried) -> str:
    spelling = _SPELLINGS.get(carried.spelling, "") + (f" ({carried.format})" if carried.format else "")
    before = f', after "{carried.before}"' if carried.before else ""
    after = f', before "{carried.after}"' if carried.after else ""
    request = f" of request {carried.request}" if carried.request > 1 else ""
    what = f"each row's {carried.column.strip('()')} of " if carried.column else ""
    return f'{what}{{{carried.input}}} in "{carried.field}"{request}{spelling}{before}{after}'


def write_in_words(step: Step) -> list[str]:
    """Describe what is checked before a step's request is sent, and what verifies it afterwards."""
    lines = []
    if step.carries:
        lines.append(f"It is sent only if it holds {' and '.join(map(carried_in_words, step.carries))}.")
    if step.ticks:
        boxes = (_tick(name, ticked) for name, ticked in step.ticks.items())
        lines.append(f"It is taken only if {' and '.join(boxes)}.")
    if step.opaque:
        lines.append("Its request cannot be read, so only a read-back shows what was written.")
    if step.silent:
        lines.append("The application does not confirm it, so only a read-back can verify it.")
    return lines + (confirmation_in_words(step.confirmation) if step.confirmation else [])


def _tick(name: str, ticked: bool) -> str:
    label, is_a_choice, option = name.partition(" = ")
    return f'"{label}" is ' + (f'"{option}"' if is_a_choice else "ticked" if ticked else "clear")


def _wording(wording: Wording) -> str:
    words = [f"the application newly says {' and '.join(map(_said, wording.says))}"]
    if wording.shows:
        words.append(f"shows {' and '.join(map(_said, wording.shows))}")
    if wording.echoes:
        echoes = (
            f"{f'the {each.of} of ' if each.of else ''}{{{each.input}}} "
            f'{"among the words " * each.decorated}beside "{each.label}"'
            for each in wording.echoes
        )
        words.append(f"does not contradict {' or '.join(echoes)}")
    for each in wording.lists:
        results = "".join(f', with "{text}" under "{header}"' for header, text in each.results.items())
        if each.input:
            words.append(f"lists every row of {{{each.input}}}{results}")
        else:
            words.append(f"contradicts no input in the row of {{{each.key}}}")
    but = f" but {' or '.join(map(_said, wording.allows))}" if wording.allows else ""
    where = " above or next to that" if wording.amid_data else ""
    labels = " and ".join(f'"{label}"' for label in wording.data)
    data = f" ({labels} may show any words)" if labels else ""
    return f"{', '.join(words)}, and has no other new message{where}{but}{data}"


def _said(said: Said) -> str:
    text = "".join(_blank(blank, text) if blank else text for blank, text in parts(said.text))
    return f'"{text}" beside "{said.label}"' if said.label else f'"{text}"'


def _blank(blank: str, also: str) -> str:
    named = {"#": "a number", "@": "the record's name", "?": "a secret word"}
    if blank not in named and not blank.startswith("@"):
        return f"<{{{blank}}}, or {also}>" if also else f"{{{blank}}}"
    words = named.get(blank, f"the earlier {blank[1:]}")
    return f"<{words}, or {also}>" if also else f"<{words}>"


def _action(action: Action) -> str:
    match action:
        case schema.Drag():
            return f"Drag {_target(action.target)} onto {_target(action.onto)}"
        case schema.Click():
            saved = f" and keep the download as {action.download}" if action.download else ""
            return f"{_CLICKS[action.type]} {_target(action.target)}{saved}"
        case schema.Hover():
            return f"Point at {_target(action.target)}"
        case schema.Press():
            return f"Press {action.key} in {_target(action.target)}"
        case schema.Fill(type="check", value="true" | "false"):
            return f"{'Tick' if action.value == 'true' else 'Clear'} {_target(action.target)}"
        case schema.Fill():
            sentence = _FILLS.get(action.type, "Set {1} to {0}")
            pick = f', and pick the suggestion "{action.picks}"' if action.picks else ""
            return sentence.format(_value(action.value), _target(action.target)) + pick
        case schema.EnterRows():
            return _rows(action)
        case schema.Read():
            return f"Read {action.output} from {_target(action.target)}"
        case schema.ReadTable():
            headers = ", ".join(f'"{header}"' for header in action.columns.values())
            paging = f", following {_target(action.next)} from page to page" if action.next else ""
            none = f', or no rows if the screen says "{action.absent}" instead' if action.absent else ""
            table = f"the table with {headers}{_frame(action.scope.frame)}"
            return f"Read {action.output} from {table}{paging}{none}"
        case schema.CallTool():
            arguments = ", ".join(f"{name} = {_value(value)}" for name, value in action.arguments.items())
            return f'Call the page\'s tool "{action.name}"' + (f" with {arguments}" if arguments else "")


def _rows(action: schema.EnterRows) -> str:
    def under(labels: dict[str, str]) -> str:
        return ", ".join(f'{column} under "{label}"' if label else column for column, label in labels.items())

    line = f"find the line with its {under(action.keys)}" if action.keys else "take a blank line"
    parts = [line, *["tick it"] * (action.tick is not None)]
    parts += [f"enter {under(action.columns)}"] if action.columns else []
    if action.add:
        parts.append(
            f"{'then' if action.add_takes_row else 'and if none is blank'} click {_target(action.add)}"
        )
    return f"For each row of {{{action.input}}}{_frame(action.scope.frame)}: {'; '.join(parts)}"


def _target(target: Target) -> str:
    words = f"the {_NOUNS.get(target.role, target.role)}"
    if target.name:
        words += f' "{target.name.value}"'
    if target.icon:
        words += f" with the icon [{', '.join(target.icon)}]"
    if target.anchor and (not target.name or isinstance(target.anchor, schema.GridAnchor)):
        words += f" {anchor_in_words(target.anchor)}"
    return words + _section(target.scope.container) + _frame(target.scope.frame)


def anchor_in_words(anchor: Anchor, fill: Callable[[str], str] = str) -> str:
    if isinstance(anchor, schema.LabelAnchor):
        return f'{"beside" if anchor.relation == "row_of" else "below"} "{fill(anchor.text)}"'
    column = f'under "{anchor.column}" ' if anchor.column else ""
    key = f'whose "{anchor.key_column}" is' if anchor.key_column else "with"
    return f'{column}in the row {key} "{fill(anchor.key)}"'


def _value(value: Value) -> str:
    match value:
        case schema.InputRef():
            return f"{{{value.input}}}"
        case schema.TextWithInputs():
            return f'"{value.text}" with its inputs filled in'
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
