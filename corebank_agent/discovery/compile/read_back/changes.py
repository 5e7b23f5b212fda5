"""Works out how a screen shows a write: as values, new rows, a new entry or a removed row."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from corebank_agent.capability.schema import Anchor, Cell, Fill, ListChange, Scope, TextCheck, ValueCheck
from corebank_agent.discovery.trail import Taken, Trail, placed, sign_on_length
from corebank_agent.replay.step_inputs import inputs_of
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import holds, prose_in
from corebank_agent.screen.grids import Grid, grid_around, signed_text
from corebank_agent.screen.places import Place, grids, places, places_and_fields, record_cells
from corebank_agent.screen.read_back import Row, fits, negated
from corebank_agent.screen.resolver import innermost
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import Frame, Node, Snapshot
from corebank_agent.screen.templates import CAPTURE, Bindings, escape, inputs_in, normalize

MOST_ROWS_PAIRED = 12


@dataclass(frozen=True)
class Constant:
    """A fixed value that the write sets. A checkbox (`tick`) counts only beside its own label."""

    text: str
    label: str = field(default="", compare=False)
    tick: bool = False


Item = str | Constant  # an input goes by its name
Leg = tuple[int, list[Cell], set[Item]]  # a row's number, its cells, and the items that they show


@dataclass
class WrittenValues:
    """What the write of a trail set. `form` is the index of the first step on the write's own screen."""

    trail: Trail
    bindings: Bindings
    hides: Callable[[str], bool]

    def __post_init__(self) -> None:
        trail = self.trail
        self.first = self.form = next(n for n in range(len(trail)) if not _only_looks(trail, n))
        last = max(n for n, taken in enumerate(trail) if taken.step.writes)
        while self.form > sign_on_length(trail) and trail[self.form - 1].step.fills:
            self.form -= 1
        steps = [taken for taken in trail[self.form : last + 1] if not taken.planned.secret]
        self.fills = [taken for taken in steps if taken.step.fills]
        self.inputs = placed([taken for taken in steps if taken in self.fills or not taken.node])
        values = (each.step.action.value for each in self.fills if isinstance(each.step.action, Fill))
        self.entered = {name for value in values for name in inputs_of(value)}
        """The inputs that went into a field, unlike one that only names the field's row."""
        self.constants = {
            each for taken in self.fills if not taken.planned.inputs and (each := _constant(taken)).text
        }
        self.outputs = {
            taken.planned.output: text
            for taken in trail[last:]
            if taken.planned.output and taken.node and (text := _read_text(taken))
        }
        self.earlier = [taken.before for taken in trail[sign_on_length(trail) : self.first + 1]]

    @property
    def edits(self) -> bool:
        """Whether the form was prefilled with the record's values."""
        return any(each.node and each.node.role == "textbox" and each.node.value for each in self.fills)

    def label_for(self, name: str) -> str:
        nodes = (each.node for each in self.fills if each.node and name in each.planned.inputs)
        return next(map(layout.name_of, nodes), "")

    def note_presets(self, before: Snapshot, after: Snapshot) -> None:
        """Count a changed value as written, if the form or the confirmation showed it too."""
        control, answer = self.trail[self.first].node, self.trail[-1].after
        chosen = {normalize(node.value or node.name) for node in (control.frame.nodes if control else ())}
        chosen |= {normalize(place.text) for place in _labelled(*answer.frames)}
        self.constants |= {each for each in self.changed(before, after) if normalize(each.text) in chosen}

    def changed(self, before: Snapshot, after: Snapshot) -> set[Constant]:
        """The labelled words that the write changed. A text with a number in it is the record's own data."""
        old, new = (
            {(place.slot.frame.name, place.anchor.text): place.text for place in _labelled(*each.frames)}
            for each in (before, after)
        )
        return {
            Constant(text, label)
            for (frame, label), text in new.items()
            if old.get((frame, label), text) != text and self.is_fixed(text)
        }

    def is_fixed(self, text: str) -> bool:
        plain = any(map(str.isalpha, text)) and not any(map(str.isdigit, text))
        return plain and not self.hides(text) and not inputs_in(self.bindings.template_of(text))

    def is_the_records(self, text: str) -> bool:
        """Whether discovery saw this text as a value, such as a member's name."""
        return any(
            normalize(layout.slot_text(node) if node.role == "cell" else node.name) == normalize(text)
            for snapshot in self.earlier
            for frame in snapshot.frames
            for node in (*(place.slot for place in places(frame)), *layout.titles(frame))
        )


def _only_looks(trail: Trail, index: int) -> bool:
    """Whether a step changes nothing. A search for the one input may have been classed as elevated."""
    if trail[index].step.risk != "elevated":
        return trail[index].step.risk == "safe"
    fills = [each for each in trail[sign_on_length(trail) :] if each.step.fills]
    return len(fills) == 1 and bool(fills[0].planned.inputs) and fills[0] in trail[:index]


def _constant(taken: Taken) -> Constant:
    assert taken.node is not None
    label = layout.name_of(taken.node)
    if taken.node.role == "radio":
        return Constant(label)
    return Constant(str(taken.value or ""), label, tick=taken.node.role == "checkbox")


def _read_text(taken: Taken) -> str:
    assert taken.node is not None
    in_a_sentence = taken.planned.targets[0].role == "text"
    return str(taken.value or "") if in_a_sentence else layout.slot_text(taken.node)


def _labelled(*frames: Frame) -> list[Place]:
    return [place for frame in frames for place in places_and_fields(frame) if not place.is_password]


def _shown(text: str, wanted: set[Item], bindings: Bindings) -> tuple[str, set[Item]]:
    """Return the text as a template, and the wanted items that it shows."""
    same: set[Item] = {
        each
        for each in wanted
        if isinstance(each, Constant) and not each.tick and normalize(each.text) == normalize(text)
    }
    if same:
        return escape(text), same
    template = describe.loose_template(text, bindings)
    return template, wanted & set(inputs_in(template))


def values(snapshot: Snapshot, written: WrittenValues, wanted: set[Item]) -> dict[Item, list[ValueCheck]]:
    """Find where the screen shows each item, preferably beside the label that its field had."""
    bindings, found = written.bindings, dict[Item, list[tuple[bool, ValueCheck]]]()
    for frame in snapshot.frames:
        anchored: list[tuple[Node, Anchor, str | None]] = [
            (place.slot, place.anchor, place.anchor.text) for place in _labelled(frame)
        ]
        anchored += [
            (cell, anchor, anchor.column)
            for cell in (record_cells(frame, 200) if written.edits else ())
            if _shown(layout.slot_text(cell), wanted, bindings)[1]
            for anchor in describe.grid_anchors(cell, bindings, by_input=True)
            if anchor.column and not set(inputs_in(anchor.key)) & written.entered
        ]
        for slot, at, label in anchored:
            text = layout.slot_text(slot)
            template, items = _shown(text, wanted, bindings)
            items |= {
                each for each in wanted if isinstance(each, Constant) and each.tick and each.text == text
            }
            for item in items:
                own = normalize(label or "") == normalize(
                    item.label if isinstance(item, Constant) else written.label_for(item)
                )
                tick = item.tick if isinstance(item, Constant) else bindings.specs[item].type == "boolean"
                shows = escape(text) if isinstance(item, Constant) else f"{{{item}}}" if tick else template
                for container in (None, *map(bindings.template_of, sections_around(slot)[:1])):
                    check = ValueCheck(at=at, shows=shows, frame=frame.name, container=container)
                    if (own or not tick) and not written.hides(shows) and holds(check, snapshot, bindings):
                        found.setdefault(item, []).append((own, check))
                        break
    return {
        item: list(dict.fromkeys([check for own, check in checks if own] or [check for _, check in checks]))
        for item, checks in found.items()
    }


def texts(snapshot: Snapshot, written: WrittenValues, wanted: set[Item]) -> dict[Item, TextCheck]:
    """The entries, such as comments, that stand on the screen with no label and in no grid."""
    found: dict[Item, TextCheck] = {}
    for frame in snapshot.frames:
        labelled = {each for place in _labelled(frame) for each in place.slot.within()}
        for node in innermost(prose_in(frame)):
            template, items = _shown(node.name, wanted, written.bindings)
            listed = any(grid_around(box) for box in node.outward())
            if listed or node in labelled or node.role == "heading" or written.hides(template):
                continue
            for item in items:
                if item not in found or len(template) < len(found[item].text):
                    found[item] = TextCheck(text=template, frame=frame.name)
    return found


def _rows(grid: Grid) -> list[Row]:
    names = [escape(grid.header_text(header)) for header in grid.headers()]
    rows = (zip(names, cells, strict=True) for cells in grid.by_header(grid.records()))
    return [{name: signed_text(cell, grid) for name, cell in row} for row in rows]


def _cell(column: str, text: str, written: WrittenValues, wanted: set[Item]) -> tuple[Cell, set[Item]] | None:
    output = None
    for name, value in written.outputs.items():
        marked, count = re.subn(rf"(?<!\w){re.escape(value)}(?!\w)", describe.PLACEHOLDER, text)
        if (
            count == 1
            and (marked == describe.PLACEHOLDER or " " not in value)
            and not inputs_in(written.bindings.template_of(value))
        ):
            text, output = marked, name
            break
    template, items = _shown(text, wanted, written.bindings)
    opposite, other = _shown(text, wanted, negated(written.bindings))
    if len(other) > len(items):
        template, items = opposite, other
    fixed = written.is_fixed(text) and not written.is_the_records(text)
    # A fixed word is part of the proof: a row that says "Rejected" is not one that says "Posted".
    if written.hides(template) or not (output or items or inputs_in(template) or fixed):
        return None
    shows = template.replace(describe.PLACEHOLDER, f"{{{CAPTURE}}}")
    # A choice such as "Debit" may show only by the column that the amount stands in.
    headed = _shown(column, wanted, written.bindings)[1] if items else set()
    chosen = {each for each in headed if isinstance(each, Constant)}
    return Cell(column=column, shows=shows, negated=items is other, output=output), items | chosen


def gains(
    snapshot: Snapshot, written: WrittenValues, wanted: set[Item], needed: set[Item]
) -> Iterator[tuple[ListChange, Grid]]:
    """Yield each list in which one row, or a debit and credit pair, shows all that is `needed`."""
    for frame in snapshot.frames:
        for grid in () if frame.blocked else grids(frame):
            rows, legs = _rows(grid), list[Leg]()
            for number, row in enumerate(rows):
                cells = [each for name, text in row.items() if (each := _cell(name, text, written, wanted))]
                if shown := {item for _, items in cells for item in items}:
                    legs.append((number, [cell for cell, _ in cells], shown))
            if chosen := _legs_of_the_write(legs, needed):
                older, found = rows[len(chosen) :], [leg for _, leg, _ in chosen]
                first = [number for number, _, _ in chosen] == list(range(len(chosen))) and bool(older)
                first = first and not any(fits(leg, older[-1], written.bindings) for leg in found)
                yield ListChange(scope=Scope(frame=frame.name), gains=found, newest_first=first), grid


def most_in_one_row(snapshot: Snapshot, written: WrittenValues, wanted: set[Item]) -> set[Item]:
    """The items that the fullest row of any list shows."""
    rows = (row for frame in snapshot.frames for grid in grids(frame) for row in _rows(grid))
    cells = ([_cell(name, text, written, wanted) for name, text in row.items()] for row in rows)
    shown = ({item for cell in row if cell for item in cell[1]} for row in cells)
    return max(shown, key=len, default=set())


def _legs_of_the_write(legs: Sequence[Leg], needed: set[Item]) -> Sequence[Leg]:
    """Prefer the rows with the write's reference number, then the fewest rows that show it all."""
    numbered = [leg for leg in legs if any(cell.output for cell in leg[1]) and leg[2] & needed]
    pairs = [pair for pair in combinations(legs[:MOST_ROWS_PAIRED], 2) if pair[0][2] & pair[1][2] & needed]
    choices = [numbered] * (0 < len(numbered) <= 2) + [[leg] for leg in legs] + [list(pair) for pair in pairs]
    for chosen in choices:
        distinct = len({tuple(cells) for _, cells, _ in chosen}) == len(chosen)
        if distinct and needed <= {item for _, _, items in chosen for item in items}:
            return chosen
    return ()


def losses(before: Snapshot, bindings: Bindings) -> Iterator[tuple[ListChange, Grid]]:
    """Each list that had one row keyed by the inputs."""
    for frame in before.frames:
        for grid in grids(frame):
            keyed = [cells for row in _rows(grid) if (cells := _keys(row, bindings))]
            most = [cells for cells in keyed if len(cells) == max(map(len, keyed))]
            if len(most) == 1:
                yield ListChange(scope=Scope(frame=frame.name), loses=most[0]), grid


def _keys(row: Mapping[str, str], bindings: Bindings) -> list[Cell]:
    templates = {column: bindings.template_of(text) for column, text in row.items()}
    keyed = {column: template for column, template in templates.items() if inputs_in(template)}
    return [Cell(column=column, shows=describe.around_inputs(template)) for column, template in keyed.items()]
