"""Suggests where a screen shows the outputs, and when the task is done."""

from __future__ import annotations

import re
from collections.abc import Iterator

from corebank_agent.capability.schema import OutputSpec
from corebank_agent.capability.values import date_format, parse
from corebank_agent.discovery.likeness import words
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.suggest import Scene, Suggestion
from corebank_agent.discovery.trail import has_written, placed
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.places import grids, places
from corebank_agent.screen.snapshot import Frame, Node
from corebank_agent.screen.templates import inputs_in

# Below this, a label is only somewhat like an output's name, and reading it could seal a wrong answer.
SURE_ENOUGH = 0.6
Reading = tuple[float, Move, str]


def reads(scene: Scene) -> Iterator[Suggestion]:
    if scene.task.writes and not has_written(scene.trail):
        return
    if not scene.unread:
        yield Suggestion((Move(do="done"),), 1.0 if scene.task.writes else 5.0, "The task is done")
        return
    options = {name: sorted(_readings(scene, name), key=lambda each: -each[0]) for name in scene.unread}
    best: dict[str, Reading] = {}
    for name in sorted(options, key=lambda name: -options[name][0][0] if options[name] else 0):
        free = [
            each
            for each in options[name]
            if all(each[1].node != other[1].node or each[1].do == "click" for other in best.values())
        ]
        if free and free[0][0] >= SURE_ENOUGH:
            best[name] = free[0]
    if not best:
        return
    chosen = sorted(
        (best[name] for name in scene.unread if name in best), key=lambda each: each[1].do == "click"
    )
    fit = sum(each[0] for each in chosen) / len(chosen)
    whole = len(best) == len(scene.unread)
    if scene.unplaced and not all(_keyed(scene, each[1]) for each in chosen):
        return
    # Being led to the record beats finding it in a list that happens to hold it today.
    score = (1.0 + fit if whole else 0.45 * fit) - (1.6 if scene.unplaced else 0)
    moves = tuple(each[1] for each in chosen) + ((Move(do="done"),) if whole else ())
    yield Suggestion(moves, score, "Read " + ", ".join(each[2] for each in chosen))


def _keyed(scene: Scene, move: Move) -> bool:
    node = scene.view.node(move.node or "")
    keys = (
        [anchor.key for anchor in describe.grid_anchors(node, scene.bindings, by_input=True)] if node else []
    )
    return set(scene.unplaced) <= {name for key in keys for name in inputs_in(key)}


def _readings(scene: Scene, name: str) -> Iterator[Reading]:
    spec = scene.task.outputs[name]
    since = next((taken.before for taken in scene.trail if taken.planned.inputs), None)
    for frame in scene.view.snapshot.frames:
        if since and frame in since.frames and spec.type != "file":
            continue  # it was there before any input was, so it is not about the record
        if spec.type == "table":
            yield from _tables(scene, frame, name, spec)
        elif spec.type == "file":
            for node in frame.nodes:
                if node.role in ("link", "button") and node.name:
                    fit = max(
                        _fit(scene, name, node.name),
                        0.6 if re.search("download|export", node.name, re.IGNORECASE) else 0,
                    )
                    yield fit, scene.move("click", node, output=name), f'{name} by clicking "{node.name}"'
        else:
            yield from _values(scene, frame, name, spec)


def _fit(scene: Scene, name: str, label: str) -> float:
    description = scene.task.outputs[name].description if name in scene.task.outputs else ""
    return max(scene.likeness.same(name, label), 0.95 * scene.likeness.same(description, label))


def _parses(text: str, spec: OutputSpec, locale: str) -> bool:
    if not text:
        return spec.optional
    try:
        parse(
            text,
            spec.model_copy(update={"format": spec.format or date_format(text, locale)})
            if spec.type == "date"
            else spec,
            locale,
        )
    except ValueError:
        return False
    return True


def _labelled(scene: Scene, frame: Frame) -> Iterator[tuple[Node, list[str]]]:
    """Each value, with the names that it might go by."""
    for place in places(frame):
        yield (
            place.slot,
            [place.label_text, *(f"{title} {place.label_text}" for title in layout.sections(place.slot)[:1])],
        )
    for grid in grids(frame):
        for row in grid.records()[:200]:
            cells = {header: cell for header in grid.headers() if (cell := grid.cell(row, header))}
            texts = [layout.slot_text(cell) for cell in cells.values()]
            keyed = any(inputs_in(scene.bindings.template_of(text)) for text in texts)
            constants = [
                text
                for text in texts
                if words(text) and words(text) <= words(scene.subject) and not re.search(r"\d", text)
            ]
            for header, cell in cells.items() if keyed or constants else ():
                column = layout.slot_text(header)
                yield cell, [column] * keyed + [f"{constant} {column}" for constant in constants]


def _values(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    typed_into = {
        (taken.node.frame.document, taken.node.index)
        for taken in scene.trail
        if taken.node and taken.planned.inputs
    }
    labelled = list(_labelled(scene, frame))
    scene.likeness.learn(label for _, labels in labelled for label in labels)
    for slot, labels in labelled:
        text = layout.slot_text(slot)
        if any((frame.document, each.index) in typed_into for each in slot.within()) or not _parses(
            text, spec, scene.bindings.locale
        ):
            continue
        fit, label = max((_fit(scene, name, label) - 0.02 * n, label) for n, label in enumerate(labels))
        yield fit, scene.move("read", slot, output=name), f'{name} from "{label}" ({text})'
    if has_written(scene.trail) and placed(scene.trail):
        old = {node.name for node in scene.trail[-1].before.nodes()}
        for node in frame.nodes:
            numbers = [
                each
                for each in re.findall(r"[\w-]*\d[\w-]*", node.name)
                if not inputs_in(scene.bindings.template_of(each))
            ]
            if (
                len(numbers) == 1
                and not node.children
                and node.name not in old
                and is_prose(node)
                and words(name) & words(node.name)
            ):
                yield 0.62, scene.move("read", node, numbers[0], output=name), f'{name} from "{node.name}"'


def _tables(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    for grid in grids(frame):
        headers = [grid.header_text(header) for header in grid.headers()]
        fits = {
            column: max((scene.likeness.same(column, text), text) for text in headers)
            for column in spec.columns
        }
        if fits:
            fit = (
                min(fit for fit, _ in fits.values())
                if len({text for _, text in fits.values()}) == len(fits)
                else 0.0
            )
        else:
            fit = max(
                (scene.likeness.same(name, title) for title in layout.sections(grid.headers()[0])),
                default=0.0,
            )
        arguments = {column: text for column, (_, text) in fits.items()}
        yield (
            fit,
            scene.move("read", grid.headers()[0], output=name, arguments=arguments),
            f"{name} from the table {' | '.join(headers)}",
        )
