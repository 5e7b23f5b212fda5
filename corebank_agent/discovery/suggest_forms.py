"""Suggests whole forms: which field takes which input or secret, and what sends them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from corebank_agent.discovery import risk
from corebank_agent.discovery.likeness import words
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.plans import is_code
from corebank_agent.discovery.suggest import BACKWARD, Scene, Suggestion
from corebank_agent.discovery.trail import has_written
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import DISABLED, FIELDS, PASSWORD, READONLY, SUBMIT, Frame, Node
from corebank_agent.screen.templates import inputs_in, normalize

GOOD_FIT = 0.45
_SENDS = re.compile(
    r"\b(search|find|go|continue|next|submit|ok|look|show|select|view|sign|log|review|verify)", re.IGNORECASE
)
_CODE = re.compile(r"code|token|otp|passcode", re.IGNORECASE)
VERBS = {"textbox": "type", "combobox": "select", "checkbox": "check", "radio": "check", "file": "upload"}


def forms(scene: Scene) -> Iterator[Suggestion]:
    if has_written(scene.trail):
        return
    for frame in scene.view.snapshot.frames:
        usable = [node for node in frame.nodes if node.role in FIELDS and not node.has(DISABLED | READONLY)]
        scene.likeness.learn(map(layout.name_of, usable))
        for form in dict.fromkeys(node.extra.get("form") for node in usable):
            fields = [node for node in usable if node.extra.get("form") == form]
            yield from _sign_on(scene, fields)
            if not any(field.has(PASSWORD) for field in fields):
                yield from _fillings(scene, fields)
        yield from _tools(scene, frame)


def _sign_on(scene: Scene, fields: list[Node]) -> Iterator[Suggestion]:
    typed = {taken.planned.secret for taken in scene.trail}
    secrets = [name for name in scene.task.secrets if name not in typed]
    boxes = [field for field in fields if field.role == "textbox"]
    given: dict[Node, str] = {}
    hidden = next((box for box in boxes if box.has(PASSWORD)), None)
    for name in sorted(secrets, key=lambda name: not re.search("pass|pin", name)):
        free = [box for box in boxes if box not in given]
        if is_code(name):
            box = next((box for box in free if _CODE.search(layout.name_of(box))), None)
        elif re.search("pass|pin", name):
            box = next((box for box in free if box.has(PASSWORD)), None)
        elif re.search("user|login|operator", name):
            asks = [box for box in free if not box.has(PASSWORD) and (not hidden or box.index < hidden.index)]
            fit = {
                box: max(
                    scene.likeness.same(each, layout.name_of(box))
                    for each in (name, "user id", "operator", "login name")
                )
                for box in asks
            }
            box = (
                max(reversed(asks), key=fit.__getitem__)
                if asks and (hidden or max(fit.values()) > 0.7)
                else None
            )
        else:
            box = next((box for box in free if scene.likeness.same(name, layout.name_of(box)) > 0.6), None)
        if box:
            given[box] = f"{{{name}}}"
    if given:
        moves = _constants(scene, [field for field in fields if field not in given])
        moves += [
            scene.move("type", box, value)
            for box, value in sorted(given.items(), key=lambda each: each[0].index)
        ]
        for send, _, said in _sends(scene, list(given), writing=False)[:1]:
            yield Suggestion((*moves, send), 3.0, f"Sign on with {', '.join(given.values())} and {said}")


def _constants(scene: Scene, fields: list[Node]) -> list[Move]:
    """What the goal or a hint spells out: a field's label and then its value, as in `Branch "North"`."""
    moves = []
    for field in fields:
        label = re.escape(layout.name_of(field).strip(" :*"))
        said = label and re.search(
            rf"\b{label}\b\W{{0,2}}(?:(?:is|to|as|of) )?(?:[\"'`]([^\"'`]+)[\"'`]|(\S*[\w][._/]\w\S*\w))",
            scene.told,
            re.IGNORECASE,
        )
        options = [each for each in field.extra.get("options", ()) if each and each != field.value]
        named = [
            each
            for each in options
            if label
            and re.search(rf"\b{label}\b.{{0,12}}(?<!\w){re.escape(each)}(?!\w)", scene.told, re.IGNORECASE)
        ]
        if named:
            moves.append(scene.move("select", field, max(named, key=len)))
        elif said and field.role == "textbox" and not field.has(PASSWORD):
            moves.append(scene.move("type", field, said[1] or said[2]))
        elif (
            field.role == "checkbox"
            and label
            and re.search(rf"\b(check|tick)\W+(the )?\W?{label}\b", scene.told, re.IGNORECASE)
        ):
            moves.append(scene.move("check", field, "true"))
    return moves


def _fit(scene: Scene, name: str, field: Node) -> float:
    spec, label = scene.bindings.specs[name], layout.name_of(field)
    alike = max(scene.likeness.same(name, label), 0.9 * scene.likeness.same(spec.description, label))
    if field.role == "combobox":
        offers = any(
            name in inputs_in(scene.bindings.template_of(each)) for each in field.extra["options"][:500]
        )
        return 0.5 + alike / 2 if offers else 0.0
    if field.role == "radio":
        return 0.9 if scene.bindings.is_input(name, label) else 0.0
    if (field.role == "file") != (spec.type == "file") or (field.role == "checkbox") != (
        spec.type == "boolean"
    ):
        return 0.0
    if field.role == "file":
        return 0.5 + alike / 2
    quoted = any(
        normalize(label) and normalize(label) in normalize(hint) and words(name) & words(hint)
        for hint in scene.task.hints
    )
    return max(alike, 0.8 if quoted else 0.0)


def _fillings(scene: Scene, fields: list[Node]) -> Iterator[Suggestion]:
    """The best match of inputs to fields, and for a single input its next best too."""
    names = scene.unplaced
    ranked = sorted(
        ((_fit(scene, name, field), -field.index, name, field) for name in names for field in fields),
        key=lambda each: each[:2],
        reverse=True,
    )
    best: dict[str, tuple[float, Node]] = {}
    for fit, _, name, field in ranked:
        if fit >= GOOD_FIT and name not in best and all(field is not other for _, other in best.values()):
            best[name] = (fit, field)
    choices = [best] if best else []
    if not scene.task.writes or len(names) > 1:
        # A look-up box is often unlabelled or named for what it finds. Trying it costs little.
        boxes = [field for field in fields if field.role == "textbox"]
        first = [
            (fit, field)
            for fit, _, name, field in ranked
            if name == names[0] and field in boxes and (fit, field) != best.get(name)
        ]
        if len(names) == 1 or (len(boxes) == 1 and not best):
            choices += [
                {names[0]: (max(fit, 0.3 if len(boxes) == 1 else 0), field)} for fit, field in first[:2]
            ]
    for choice in choices:
        yield from _filled(scene, fields, choice)


def _filled(scene: Scene, fields: list[Node], choice: dict[str, tuple[float, Node]]) -> Iterator[Suggestion]:
    chosen = sorted(choice.items(), key=lambda each: each[1][1].index)
    used = [field for _, (_, field) in chosen]
    moves = _constants(scene, [field for field in fields if field not in used])
    moves += [scene.move(VERBS[field.role], field, f"{{{name}}}") for name, (_, field) in chosen]
    complete = len(choice) == len(scene.unplaced)
    fit = sum(fit for fit, _ in choice.values()) / len(choice)
    titles = [title.name for title in layout.titles(used[0].frame)[:3]]
    setting = max((scene.likeness.about(title, scene.subject) for title in titles), default=0.0)
    score = (
        fit * (0.6 + 0.5 * len(choice) / len(scene.unplaced))
        + 0.3 * setting
        - (0 if scene.is_fresh(used[0].frame) else 0.1)
    )
    if scene.task.writes and not complete:
        score -= 0.25
    if scene.next_hints and any(
        scene.hinted(node.name)
        for node in scene.view.snapshot.nodes()
        if node.role in ("link", "button") and "form" not in node.extra
    ):
        score -= 0.3
    what = ", ".join(f'{{{name}}} in "{layout.name_of(field)}"' for name, (_, field) in chosen)
    sends = _sends(scene, used, writing=scene.task.writes and complete)
    for send, bonus, said in sends[:2]:
        yield Suggestion((*moves, send), score + bonus, f"Put {what} and {said}")
    if not complete and any(field.role == "combobox" for field in used):
        yield Suggestion(tuple(moves), score - 0.1, f"Put {what}")  # a choice may bring more fields


def _sends(scene: Scene, used: list[Node], writing: bool) -> list[tuple[Move, float, str]]:
    """The ways to send a form, the likeliest first, each with what it adds to the score."""
    last, form = used[-1], used[-1].extra.get("form")
    after = [
        node for node in last.frame.nodes if node.index > last.index and node.role in ("link", "button")
    ][:3]
    buttons = [
        node
        for node in last.frame.nodes
        if node.role == "button" and form is not None and node.extra.get("form") == form
    ]
    ranked = []
    for node in buttons + [
        each for each in after if each not in buttons and (not buttons or _SENDS.search(each.name))
    ]:
        looks_written = risk.looks_like_write(node, scene.task)
        if (
            node.has(DISABLED)
            or BACKWARD.search(node.name)
            or risk.signs_off(node)
            or (looks_written and not writing)
        ):
            continue
        bonus = 0.15 * scene.likeness.about(node.name, scene.subject) + (
            0.1 if _SENDS.search(node.name) else 0
        )
        bonus += (
            (0.05 if node.has(SUBMIT) else -0.1)
            + (0.3 if scene.hinted(node.name) else 0)
            - 0.01 * len(ranked)
        )
        if writing and re.fullmatch(r"\W*(save|post|submit\b.*)\W*", node.name, re.IGNORECASE):
            bonus += 0.2
        if (
            writing
            and looks_written
            and re.search(r"delete|remove|drop|void|\bnew\b", node.name, re.IGNORECASE)
            and not words(node.name) <= words(scene.goal)
        ):
            bonus -= 0.15
        ranked.append((scene.move("click", node), bonus, f'press "{node.name}"'))
    if not buttons and last.role == "textbox":
        ranked.append((scene.move("press", last, "Enter"), -0.05, "press Enter"))
    return sorted(ranked, key=lambda each: -each[1])


def _tools(scene: Scene, frame: Frame) -> Iterator[Suggestion]:
    """What the page declares is preferred to anything inferred."""
    called = {getattr(taken.step.action, "name", None) for taken in scene.trail}
    for tool in frame.tools:
        schema = tool["inputSchema"]
        fits = {
            key: max(
                ((scene.likeness.same(name, key), name) for name in scene.bindings.inputs), default=(0.0, "")
            )
            for key in schema.get("properties", {})
        }
        arguments = {key: f"{{{name}}}" for key, (fit, name) in fits.items() if fit >= GOOD_FIT}
        writes = tool.get("consequence") == "irreversible" or risk.suggests_write(tool["name"])
        left = set(scene.unplaced) - {name for fit, name in fits.values() if fit >= GOOD_FIT}
        if (
            tool["name"] in called
            or set(schema.get("required", ())) - set(arguments)
            or (writes and (left or not scene.task.writes))
        ):
            continue
        relevance = scene.likeness.about(tool["name"], scene.subject)
        if not writes or relevance > 0.4:
            move = Move(do="call", node=tool["name"], arguments=arguments)
            yield Suggestion(
                (move,),
                1.3 + relevance + 0.3 * (len(scene.unplaced) - len(left)),
                f'Call the tool "{tool["name"]}"',
            )
