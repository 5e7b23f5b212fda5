"""Suggests whole forms: which field takes which input or secret, and what sends them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.clicks import option_score
from corebank_agent.discovery.planners.local.sign_on import constants, named_states, secret_fields
from corebank_agent.discovery.planners.local.state import BACKWARD, LOOKUP_WORDS, SearchState, is_search_box
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.trail import has_written
from corebank_agent.screen import describe, layout
from corebank_agent.screen.buttons import LOOKS_UP
from corebank_agent.screen.key_legends import key_legend
from corebank_agent.screen.menus import numbered_entries
from corebank_agent.screen.popups import several
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import DISABLED, FIELDS, PASSWORD, READONLY, SUBMIT, Frame, Node
from corebank_agent.screen.templates import escape, inputs_in, normalize

# How well a field suits an input, between 0 and 1.
GOOD_FIT = 0.45
OFFERS_THE_VALUE, HINTED_FIELD, IS_THE_VALUE = 0.5, 0.8, 0.9
SEARCH_BOX, LONE_BOX = 0.6, 0.3
INDIRECT = 0.9  # the weight of a description, a button or the markup's name, where a label has 1
# A form's score is the fit of its fields, adjusted by these amounts.
SIGN_ON = 3.0
ANY_PART, EVERY_INPUT, TITLE = 0.6, 0.5, 0.3
STALE, HALF_A_WRITE, HINT_POINTS_ELSEWHERE, UNSENT = -0.1, -0.25, -0.3, -0.1
POOR_FIT, WHERE_THE_HINT_LEADS = -0.3, 0.6
PICKS_THE_ROW = 1.2
# What the control that submits the form adds to its score.
RELEVANT_NAME, SENDING_NAME, SUBMITS, NO_SUBMIT, HINTED, EACH_LATER = 0.15, 0.1, 0.05, -0.1, 0.3, -0.01
PLAIN_SAVE, OTHER_COMMAND, ENTER = 0.2, -0.15, -0.05
TOOL, EACH_ARGUMENT, RELEVANT_TOOL = 1.3, 0.3, 0.4
MAX_OPTIONS = 500
MOST_PRELOADED = 2  # a drawn list with no more than a blank and its present choice fetches the rest

IDENTIFIERS = words("number code reference key")
VERBS = {
    "textbox": "type",
    "combobox": "select",
    "checkbox": "check",
    "radio": "check",
}
VERBS |= dict.fromkeys(("file", "link", "button"), "upload")
_SENDS = re.compile(
    r"\b(search|find|go|continue|next|submit|ok|look|show|select|view|sign|log|(p)?review|verify|enter$)",
    re.IGNORECASE,
)
_SAVES = re.compile(r"\W*(save|post|submit\b.*)\W*", re.IGNORECASE)
_OTHER_COMMAND = re.compile(r"delete|remove|drop|void|\bnew\b", re.IGNORECASE)
_TAKES_A_CHOICE = re.compile(r"select|option|choice|command|function|=>", re.IGNORECASE)
_FILE = re.compile(r"\b(attach\w*|browse|files?|upload)\b", re.IGNORECASE)
_ANY_TEXT = re.compile(r"search|find|keyword|\btext\b|query", re.IGNORECASE)
_HINTED_TEXT = re.compile(r'["`]([^"`]+)["`]|(\S+)')
_CODE = re.compile(r"(?=\D*\d)[\w/-]+")
_PREFIX = re.compile(r"[#@!~^%]|\S*=")

Choice = dict[str, tuple[float, Node]]
Send = tuple[Move, float, str]


def forms(state: SearchState) -> Iterator[Suggestion]:
    if has_written(state.trail):
        return
    for frame in state.view.snapshot.frames:
        usable = [node for node in frame.nodes if _can_be_set(state, node)]
        state.similarity.embed_all(map(layout.name_of, usable))
        for form in dict.fromkeys(node.extra.get("form") for node in usable):
            fields = [node for node in usable if node.extra.get("form") == form]
            yield from _sign_on(state, fields)
            yield from _radio_rows(state, fields)
            if state.unplaced and not any(field.has(PASSWORD) for field in fields):
                chosen = list(_numbered_menu(state, fields))
                yield from chosen
                for choice in _choices(state, fields):
                    if chosen and all(fit < GOOD_FIT for fit, _ in choice.values()):
                        continue
                    yield from _filled(state, fields, choice)
        yield from _tools(state, frame)


def _can_be_set(state: SearchState, node: Node) -> bool:
    """A read-only box is set through its calendar or list, and a button may ask for a file."""
    if node.has(DISABLED) or (node.has(READONLY) and "opens" not in node.extra):
        return False
    return node.role in FIELDS or _asks_for_a_file(state, node)


def _asks_for_a_file(state: SearchState, node: Node) -> bool:
    if node.role not in ("link", "button") or node.has(SUBMIT) or node.page or not _FILE.search(node.name):
        return False
    wanted = any(state.bindings.specs[name].type == "file" for name in state.unplaced)
    return wanted and not any(node.frame.root.find("file"))


def _sign_on(state: SearchState, fields: list[Node]) -> Iterator[Suggestion]:
    if given := secret_fields(state, fields):
        moves = constants(state, [field for field in fields if field not in given], signing_on=True)
        moves += [state.move("type", box, f"{{{name}}}") for box, name in given.items()]
        names = ", ".join(f"{{{name}}}" for name in given.values())
        for send, _, said in _sends(state, list(given), writing=False)[:1]:
            yield Suggestion((*moves, send), SIGN_ON, f"Sign on with {names} and {said}")


def _radio_rows(state: SearchState, fields: list[Node]) -> Iterator[Suggestion]:
    """A list whose row is chosen with a radio button, and then opened with a button."""
    for radio in (field for field in fields[:MAX_OPTIONS] if field.role == "radio"):
        if state.is_fresh(radio.frame) and any(describe.grid_anchors(radio, state.bindings, by_input=True)):
            for send, bonus, said in _sends(state, [radio], writing=False)[:2]:
                moves = (state.move("check", radio, "true"), send)
                yield Suggestion(moves, PICKS_THE_ROW + bonus, f"Choose the record's row and {said}")


def _numbered_menu(state: SearchState, fields: list[Node]) -> Iterator[Suggestion]:
    """A terminal's menu: numbered lines, and one box that takes the number."""
    box = fields[0]
    if len(fields) > 1 or box.role != "textbox" or not _TAKES_A_CHOICE.search(layout.name_of(box)):
        return
    for key, name in (entry.groups() for entry in numbered_entries(box.frame)):
        # An entry may act at once, so one that is named like a write is chosen only if the goal names it.
        own = state.task.writes and words(name) <= words(state.task.goal) | LOOKUP_WORDS
        if risk.SIGN_OFF.search(name) or (risk.suggests_write(name) and not own):
            continue
        if words(name) & state.expected_words or state.hinted(name):
            for send, _, said in _sends(state, [box], writing=False)[:1]:
                moves = (state.move("type", box, key), send)
                yield Suggestion(moves, option_score(state, name), f'Type {key} for "{name}" and {said}')


def input_fit(state: SearchState, name: str, label: str) -> float:
    """An input called `customer` whose example is a code wants "Customer Number" more than "Customer"."""
    spec, similarity = state.bindings.specs[name], state.similarity
    is_code = spec.type in ("string", "integer") and _CODE.fullmatch(state.bindings.inputs[name])
    alike = max(similarity.same(name, label), INDIRECT * similarity.same(spec.description, label))
    # A later input that is called only `reference` or `code` is not the record's own number.
    is_later = name != next(iter(state.bindings.inputs)) and words(name) <= IDENTIFIERS
    if not is_code or is_later or not words(name) <= state.record_words | IDENTIFIERS:
        return alike
    full = " ".join(sorted(words(name) - IDENTIFIERS or state.record_words))
    fits = (similarity.label_fit(f"{full} {each}", label) for each in ("number", "code"))
    return max(INDIRECT * alike, *fits)


def _fit(state: SearchState, name: str, field: Node) -> float:
    kind, label = state.bindings.specs[name].type, layout.name_of(field)
    alike = input_fit(state, name, label)
    if state.is_desktop and state.was_typed_into(field):
        return 0.0
    if field.role == "combobox":
        options = field.extra["options"][:MAX_OPTIONS]
        offers = any(name in inputs_in(state.bindings.template_of(each)) for each in options)
        if "chosen" in field.extra:
            offers = set(several(state.bindings.inputs[name], options)) <= set(options)
        fetches = field.extra.get("drawn") and len(options) <= MOST_PRELOADED
        return OFFERS_THE_VALUE + alike / 2 if offers else alike if fetches else 0.0
    if field.has(READONLY) and kind != "date":
        return INDIRECT * alike if field.extra["opens"] == "itself" else 0.0
    if "\n" in state.bindings.inputs[name] and not field.extra.get("lines"):
        return 0.0
    if field.role == "radio":
        return IS_THE_VALUE if state.bindings.is_input(name, label) else 0.0
    takes_a_file = VERBS[field.role] == "upload"
    if takes_a_file != (kind == "file") or (field.role == "checkbox") != (kind == "boolean"):
        return 0.0
    if takes_a_file:
        return OFFERS_THE_VALUE + alike / 2
    hints = [hint for hint in state.task.hints if normalize(label) and normalize(label) in normalize(hint)]
    hinted = any(words(name) & words(hint) or len(state.bindings.inputs) == 1 for hint in hints)
    return max(alike, HINTED_FIELD if hinted else 0.0, _search_box_fit(state, name, field))


def _search_box_fit(state: SearchState, name: str, field: Node) -> float:
    """A look-up box is often unlabelled, or named for what it does."""
    members = risk.form_of(field)
    if name != state.unplaced[0] or risk.is_editor(field) or not members:
        return 0.0
    if state.task.writes and state.bindings.specs[name].type == "money":
        return 0.0
    buttons = [each.name for each in members if each.role == "button"]
    if sum(each.role == "textbox" for each in members) > 1:
        said = layout.name_of(field) or " ".join(sections_around(field)[:1])
        return SEARCH_BOX if _ANY_TEXT.search(said) and not field.value else 0.0
    markup = field.extra.get("css", "").partition("=")[2]
    clues = [" ".join(sorted(words(text) - LOOKUP_WORDS)) for text in (*buttons, markup)]
    searches = (any(map(LOOKS_UP.search, buttons)) or is_search_box(field)) and not field.value
    named = INDIRECT * max(input_fit(state, name, clue) for clue in clues)
    return max(named, SEARCH_BOX if searches else LONE_BOX)


def _choices(state: SearchState, fields: list[Node]) -> list[Choice]:
    """The best match of inputs to fields, and for a single input its next best too."""
    names = [name for name in state.unplaced if state.bindings.type_of(name) != "table"]
    if not names:
        return []
    fits = ((_fit(state, name, field), name, field) for name in names for field in fields)
    ranked = sorted(fits, key=lambda each: (-each[0], each[2].index))
    best: Choice = {}
    for fit, name, field in ranked:
        if fit >= GOOD_FIT and name not in best and all(field is not other for _, other in best.values()):
            best[name] = (fit, field)
    choices = [best] if best else []
    boxes = [field for field in fields if field.role == "textbox"]
    only_the_write_is_left = state.task.writes and len(state.unplaced) == 1
    if not only_the_write_is_left and (len(state.unplaced) == 1 or (len(boxes) == 1 and not best)):
        others = [
            (max(fit, LONE_BOX if len(boxes) == 1 else 0), field)
            for fit, name, field in ranked
            if name == names[0] and field in boxes and (fit, field) != best.get(name)
        ]
        choices += [{names[0]: each} for each in others[:2]]
    return choices


def _filled(state: SearchState, fields: list[Node], choice: Choice) -> Iterator[Suggestion]:
    chosen = sorted(((field, name) for name, (_, field) in choice.items()), key=lambda each: each[0].index)
    used = [field for field, _ in chosen]
    complete, score = len(choice) == len(state.unplaced), _form_score(state, choice, used[0].frame)
    others = [field for field in fields if field not in used]
    moves = constants(state, others)
    if state.task.writes and complete and not risk.is_search(used[0]):
        spelt_out = {move.node for move in moves}
        moves += [move for move in named_states(state, others) if move.node not in spelt_out]
    moves += [state.move(VERBS[field.role], field, f"{{{name}}}") for field, name in chosen]
    what = ", ".join(f'{{{name}}} in "{layout.name_of(field)}"' for field, name in chosen)
    for send, bonus, said in _sends(state, used, writing=state.task.writes and complete)[:2]:
        yield Suggestion((*moves, send), score + bonus, f"Put {what} and {said}")
        box, name = chosen[-1]
        # Text from a hint is only a guess, so it is never added to a value that a write stores.
        if box.role == "textbox" and (not state.task.writes or is_search_box(box)):
            for text in _hinted_texts(state, name):
                typed = (*moves[:-1], state.move("type", box, text), send)
                told = what.replace(f"{{{name}}}", text)
                yield Suggestion(typed, score + bonus + HINTED, f"Put {told} and {said}")
    if not complete and any(field.role == "combobox" for field in used):
        yield Suggestion(tuple(moves), score + UNSENT, f"Put {what}")  # a choice may bring more fields


def with_list(
    state: SearchState, name: str, fit: float, rows: Move, said: str, own: Sequence[Node], aside: list[Node]
) -> Iterator[Suggestion]:
    """A form whose list takes the table `name`. `own` are the list's controls. No `aside` sends the form."""
    frame, form = own[0].frame, own[0].extra.get("form")
    usable = (node for node in frame.nodes if node.role in FIELDS and not node.has(DISABLED | READONLY))
    fields = [node for node in usable if node.extra.get("form") == form and node not in own]
    choice = next(iter(_choices(state, fields)), {})
    choice = {each: found for each, found in choice.items() if found[0] >= GOOD_FIT}
    chosen = sorted(((field, each) for each, (_, field) in choice.items()), key=lambda each: each[0].index)
    moves = constants(state, [field for field in fields if all(field is not each for each, _ in chosen)])
    moves += [*(state.move(VERBS[field.role], field, f"{{{each}}}") for field, each in chosen), rows]
    what = ", ".join([*(f'{{{each}}} in "{layout.name_of(field)}"' for field, each in chosen), said])
    choice[name] = (fit, own[0])
    score, complete = _form_score(state, choice, frame), len(choice) == len(state.unplaced)
    last = max((node for node in own if node.extra.get("form") == form), key=lambda node: node.index)
    sends = _sends(state, [last], writing=state.task.writes and complete)
    sends = [
        each for each in sends if each[0].do == "click" and state.view.node(each[0].node or "") not in aside
    ]
    for send, bonus, how in sends[:2]:
        yield Suggestion((*moves, send), score + bonus, f"Put {what} and {how}")
    if not (sends and complete):
        yield Suggestion(tuple(moves), score + UNSENT, f"Put {what}")


def _hinted_texts(state: SearchState, name: str) -> list[str]:
    """What the hints say to type around an input: `id:{name}`, `id:` and its example, or `#` or `id=`."""
    own, found = f"{{{name}}}", []
    for hint in state.task.hints:
        for quoted, bare in _HINTED_TEXT.findall(hint):
            text = quoted or bare.strip("().,;'")
            template = text if own in text else state.bindings.template_of(text)
            if _PREFIX.fullmatch(text):
                found.append(escape(text) + own)
            elif inputs_in(template) == [name] and template != own:
                found.append(template)
    return list(dict.fromkeys(found))


def _form_score(state: SearchState, choice: Choice, frame: Frame) -> float:
    share = len(choice) / len(state.unplaced)
    fit = sum(fit for fit, _ in choice.values()) / len(choice)
    titles = (state.relevance(title.name) for title in layout.titles(frame)[:3])
    searches = all(is_search_box(field) for _, field in choice.values())
    menus = (node for node in state.view.snapshot.nodes() if node.role in ("link", "button"))
    return (
        fit * (ANY_PART + EVERY_INPUT * share)
        + TITLE * max(titles, default=0.0)
        + POOR_FIT * (fit < GOOD_FIT and fit != LONE_BOX)
        + WHERE_THE_HINT_LEADS * (fit >= GOOD_FIT and state.ends_a_hinted_path and state.is_fresh(frame))
        + STALE * (not state.is_fresh(frame))
        + HALF_A_WRITE * (state.task.writes and share < 1 and not searches)
        + HINT_POINTS_ELSEWHERE * any(state.hinted(node.name) and "form" not in node.extra for node in menus)
    )


def _sends(state: SearchState, used: list[Node], writing: bool) -> list[Send]:
    """The ways to submit a form, the likeliest first, each with what it adds to the score."""
    last = used[-1]
    buttons = [node for node in risk.form_of(last) if node.role == "button"]
    after = [node for node in last.frame.nodes[last.index :] if node.role in ("link", "button")][:3]
    near = [node for node in after if node not in buttons and (not buttons or _sends_by_script(node))]
    if "form" in last.extra and not last.extra.get("posts"):
        near = [node for node in near if risk.runs_a_script(node)]  # a link to an address would not submit it
    usable = [node for node in (*buttons, *near) if _can_send(state, node, used, writing)]
    ranked = []
    for n, node in enumerate(usable):
        bonus = _send_bonus(state, node, writing) + EACH_LATER * n
        ranked.append((state.move("click", node), bonus, f'press "{node.name}"'))
    if not buttons and last.role == "textbox":
        bonus = SENDING_NAME + SUBMITS if is_search_box(last) else ENTER
        ranked.append((state.move("press", last, "Enter"), bonus, "press Enter"))
    if not buttons:
        ranked += _function_keys(state, last, writing)
    return sorted(ranked, key=lambda each: -each[1])


def _function_keys(state: SearchState, field: Node, writing: bool) -> list[Send]:
    """The key that the screen lists for saving or searching, unless it lists Enter too."""
    legend = key_legend(field.frame)
    sends = _SAVES.fullmatch if writing else LOOKS_UP.match
    keys = [key for key, name in legend.items() if sends(name) and "Enter" not in legend]
    return [(state.move("press", field, key), SENDING_NAME, f"press {key}") for key in keys]


def _sends_by_script(node: Node) -> bool:
    """Another form's button, or a link to an address, leaves this form unsent."""
    sends = _SENDS.search(node.name) or _SAVES.fullmatch(node.name) or risk.goes_on(node)
    return risk.runs_a_script(node) and bool(sends)


def _can_send(state: SearchState, node: Node, used: list[Node], writing: bool) -> bool:
    # A dialog often enables its button only once it has been filled in.
    will_open = state.is_desktop and (
        risk.goes_on(node) or _SAVES.fullmatch(node.name) or LOOKS_UP.match(node.name)
    )
    if (node.has(DISABLED) and not will_open) or BACKWARD.search(node.name) or risk.signs_off(node):
        return False
    if writing:
        return not (risk.looks_like_write(node, state.task) and state.lacks_removal(node))
    if risk.listed_as_reading(node.name, state.task):
        return True
    # An editor's other buttons, such as "Ship To", often save it too.
    edits = not state.task.writes and risk.is_editor(node) and not _SENDS.search(node.name)
    return not (edits or risk.may_save(node, used, state.task) or risk.looks_like_write(node, state.task))


def _send_bonus(state: SearchState, node: Node, writing: bool) -> float:
    bonus = RELEVANT_NAME * state.relevance(node.name)
    bonus += SENDING_NAME * bool(_SENDS.search(node.name)) + HINTED * state.hinted(node.name)
    bonus += SUBMITS if node.has(SUBMIT) else NO_SUBMIT
    if writing and (_SAVES.fullmatch(node.name) or (state.is_desktop and risk.goes_on(node))):
        bonus += PLAIN_SAVE
    if writing and _OTHER_COMMAND.search(node.name) and not words(node.name) <= words(state.task.goal):
        bonus += OTHER_COMMAND
    return bonus


def _input_for(state: SearchState, key: str) -> str | None:
    fits = ((state.similarity.same(name, key), name) for name in state.bindings.inputs)
    fit, name = max(fits, default=(0.0, ""))
    return name if fit >= GOOD_FIT else None


def _tools(state: SearchState, frame: Frame) -> Iterator[Suggestion]:
    """Suggest the tools that the page declares. They rank above its forms."""
    called = {getattr(taken.step.action, "name", None) for taken in state.trail}
    for tool in frame.tools:
        schema = tool["inputSchema"]
        given = {key: name for key in schema.get("properties", {}) if (name := _input_for(state, key))}
        writes = tool.get("consequence") == "irreversible" or risk.suggests_write(tool["name"])
        left = set(state.unplaced) - set(given.values())
        lacking = set(schema.get("required", ())) - set(given)
        if tool["name"] in called or lacking or (writes and (left or not state.task.writes)):
            continue
        relevance = state.relevance(tool["name"])
        if not writes or relevance > RELEVANT_TOOL:
            move = Move(do="call", node=tool["name"], arguments={k: f"{{{n}}}" for k, n in given.items()})
            score = TOOL + relevance + EACH_ARGUMENT * (len(state.unplaced) - len(left))
            yield Suggestion((move,), score, f'Call the tool "{tool["name"]}"')
