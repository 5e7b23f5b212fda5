"""Builds the targets by which the resolver can find a node again, the best first."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product

from corebank_agent.capability.schema import Anchor, GridAnchor, Hints, LabelAnchor, Scope, Target, TargetName
from corebank_agent.screen import layout
from corebank_agent.screen.entries import is_blank_line
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.icons import ways_to_tell
from corebank_agent.screen.menus import submenu
from corebank_agent.screen.places import places
from corebank_agent.screen.reading import reading_of
from corebank_agent.screen.resolver import candidates, row_before
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import CONTROLS, FIELDS, READONLY, Node, Snapshot
from corebank_agent.screen.templates import CAPTURE, Bindings, escape, inputs_in, map_text, pieces

LONGEST_KEY = 200
MOST_WAYS = 12
MOST_FIXED_WORDS = 2
_WORD = re.compile(r"[^\W\d]{2,}")
PLACEHOLDER = "\ue000"  # stands in for an output's value while the text around it becomes a template


def without_numbers(template: str, but: str | None = None) -> str:
    """Replace each number except `but` with `*`, since a count or a date is data."""

    def starred(text: str) -> str:
        return re.sub(
            r"[$€£]?\d(?:[\d.,:/-]*\d)?", lambda found: but if found[0] == but else "*", escape(text)
        )

    return re.sub(r"(?<!\\)\*(?: ?\*)+", "*", map_text(template, starred))


def loose_template(text: str, bindings: Bindings) -> str:
    """Make a template of a text, with its inputs by name and `*` for its other numbers."""
    return without_numbers(bindings.template_of(text))


def around_inputs(template: str) -> str:
    """Keep only the inputs of a template, with `*` for whatever stands around them."""
    return re.sub(r"\*+", "*", map_text(template, lambda _: "*"))


def row_box(node: Node) -> Node | None:
    """The slot that puts a node in a row of a list: its cell, unless that is a whole region of the page."""
    for box in node.outward():
        if box.role == "cell":
            return box if all(child.row == 0 for child in box.children) or grid_around(box) else None
        if box.parent and box.parent.index < 0:
            return box
    return None


def _is_editable(slot: Node) -> bool:
    return any(not each.has(READONLY) for each in slot.find(*FIELDS))


def grid_anchors(node: Node, bindings: Bindings, by_input: bool) -> Iterator[GridAnchor]:
    """Anchors through the node's row: keyed by an input, or else by a constant."""
    box = row_box(node)
    if box is None:
        return
    grid = grid_around(box)
    own = grid and grid.header_over(box)
    column = escape(grid.header_text(own)) if grid and own else None
    keys = []
    for cell in grid.cells(grid.start_of(box.row)) if grid else layout.row_of(box):
        text, header = layout.slot_text(cell), grid and grid.header_over(cell)
        if not text or len(text) > LONGEST_KEY or _is_editable(cell) or (grid and not header):
            continue
        template = bindings.template_of(text)
        key_column = escape(grid.header_text(header)) if grid and header else None
        if by_input and inputs_in(template) and (grid or cell is not box):
            forms = [template, around_inputs(template)]
            keys += [(form, key_column) for form in (forms[::-1] if _is_free_text(template) else forms)]
        elif not by_input and cell is not box and not inputs_in(template) and not re.search(r"\d", text):
            keys.append((template, key_column))
    if not by_input and column:
        keys.append(("" if node.role in FIELDS else "*", column))  # the one empty field, or the only row
    keys.sort(key=lambda each: by_input and len(pieces(each[0])) > 1)
    for key, key_column in dict.fromkeys(keys):
        if node.role in ("link", "button") and node.name:
            yield GridAnchor(relation="grid", key=key, key_column=key_column)
        if column or node.role in CONTROLS:
            yield GridAnchor(relation="grid", key=key, key_column=key_column, column=column)


def _is_free_text(template: str) -> bool:
    """One or two words around an input may be a fixed prefix. More are probably the record's data."""
    fixed = " ".join(text for kind, text in pieces(template) if kind == "text")
    return len(re.findall(r"\w+", fixed)) > MOST_FIXED_WORDS


def names_of(node: Node, bindings: Bindings) -> list[TargetName]:
    name = layout.name_of(node)
    template = bindings.template_of(name)
    loose = without_numbers(template)
    if inputs_in(template):
        bare = around_inputs(template)
        forms = [bare, loose, template] if _is_free_text(template) else [loose, template, bare]
        return [TargetName(value=form, match="template") for form in dict.fromkeys(forms)]
    counted = loose != template and re.search(r"[^\W\d]{3}", loose)
    return [TargetName(value=name), *([TargetName(value=loose, match="template")] if counted else [])]


def containers_of(node: Node, bindings: Bindings) -> list[str]:
    templates = (loose_template(name, bindings) for name in sections_around(node))
    return [template for template in templates if re.search(r"[^\W\d]{2}", template)]


def _label_anchors(node: Node, bindings: Bindings) -> list[LabelAnchor]:
    if node.role in FIELDS:
        return [_label_anchor(*label, bindings)] if (label := layout.label_of(node)) else []
    labels = list(filter(layout.can_label, row_before(node)))[:2]
    return [_label_anchor("row_of", each, bindings) for each in labels]


def _menus_over(node: Node) -> list[Node]:
    """The menu entries whose submenu holds this node, the nearest first."""
    before = reversed(node.frame.nodes[max(0, node.index - layout.LARGEST_GROUP) : node.index])
    entries = [each for each in before if each.name and each.role in ("link", "button")]
    # An entry that leads to an address of its own is more often a neighbour than a parent.
    entries.sort(key=lambda each: bool(each.page))
    return [each for each in entries if node in submenu(each)][:2]


def _label_anchor(relation: layout.Relation, label: Node, bindings: Bindings) -> LabelAnchor:
    text = layout.label_text(label)
    own = layout.last_sentence(text) if label.name.endswith(":") else text
    return LabelAnchor(relation=relation, text="* " * (own != text) + bindings.template_of(own))


Way = tuple[TargetName | None, Anchor | None, str | None]


def _ways_to_control(node: Node, bindings: Bindings) -> Iterator[Way]:
    names, containers = names_of(node, bindings), [None, *containers_of(node, bindings)]
    if not layout.name_of(node):
        containers.append(containers.pop(0))  # having no name says little about which one is meant
    box = row_box(node)
    in_a_list = node.role not in FIELDS or (box is not None and grid_around(box) is not None)
    keyed = list(grid_anchors(node, bindings, by_input=True)) if in_a_list else []
    if keyed:
        # The row is what makes this the right record, so no way without it is offered.
        for container, anchor in product(containers, keyed):
            yield from ((name, anchor, container) for name in ([None] if anchor.column else names))
        return
    labels = _label_anchors(node, bindings)
    anchors: list[Anchor | None] = [*labels] if node.role in FIELDS and labels else [None]
    in_rows = list(grid_anchors(node, bindings, by_input=False))
    if node.role == "link":
        # The link in a list's only row is named for the record that was found.
        anchors[:0] = [each for each in in_rows if each.key == "*" and each.column]
    elif node.role == "textbox" and not node.value and box and (grid := grid_around(box)):
        # The blank line of a list of entries. With another record, the first line may hold an earlier entry.
        anchors[:0] = [each for each in in_rows if each.key == "" and len(grid.headers()) > 2]
    anchors += [*labels, *in_rows]
    if node.role not in FIELDS:
        anchors += [_label_anchor("below", entry, bindings) for entry in _menus_over(node)]
    for way, container, name in product(anchors, containers, names):
        yield (None if isinstance(way, GridAnchor) and way.column else name), way, container


def ways_to_value(slot: Node, bindings: Bindings) -> Iterator[Way]:
    containers: list[str | None] = [*containers_of(slot, bindings)]
    titles = layout.titles(slot.frame)
    page_titles = [loose_template(title.name, bindings) for title in titles[:1]]
    # The page's own title is checked with the screen. Any other section is part of what the value means.
    containers.insert(0 if containers[:1] == page_titles else min(1, len(containers)), None)
    keyed = list(grid_anchors(slot, bindings, by_input=True))
    if keyed and any(title.parent is slot.parent and title.role == "cell" for title in titles):
        containers.insert(0, None)  # a list's groups are data, and the row is known by its key
    constant = list(grid_anchors(slot, bindings, by_input=False))
    labelled = [
        _label_anchor(each.relation, each.label, bindings) for each in places(slot.frame) if each.slot is slot
    ]
    left = layout.beside(slot, -1)
    for label in filter(None, (left, layout.stacked(slot, -1))):
        if layout.can_label(label) and not (labelled or keyed or constant):
            labelled.append(_label_anchor("row_of" if label is left else "below", label, bindings))
    named_rows = [each for each in constant if each.key != "*"]
    anchors: list[Anchor] = [*keyed] or [*named_rows, *labelled, *constant[len(named_rows) :]]
    yield from ((None, anchor, container) for anchor, container in product(anchors, containers))


def verified(
    role: str,
    ways: Iterable[Way],
    node: Node,
    snapshot: Snapshot,
    bindings: Bindings,
    icon: Sequence[str] = (),
) -> list[Target]:
    """Keep the ways that resolve to exactly this node, as targets."""
    targets: list[Target] = []
    for name, anchor, container in ways:
        scope = Scope(frame=node.frame.name, container=container)
        target = Target.model_validate(
            {"role": role, "name": name, "anchor": anchor, "scope": scope, "icon": icon}
        )
        found, rung = candidates(target, snapshot, bindings, ())
        same_link = (
            len(found) == 1 and node.role == "link" and found[0].extra.get("href") == node.extra.get("href")
        )
        if found == [node] or (same_link and found[0].name == node.name and found[0].index < node.index):
            # Newer fields are left out, so that an unchanged target keeps its released fingerprint.
            identity = target.model_dump_json(exclude={"reading", "blank", *([] if icon else ["icon"])})
            digest, hints = hashlib.sha256(identity.encode()).hexdigest(), Hints(css=node.extra.get("css"))
            target = target.replace(recorded_strategy=rung, fingerprint=digest[:16], hints=hints)
            if target not in targets:
                targets.append(target)
        if len(targets) == MOST_WAYS:
            break
    return targets


def _icon_targets(node: Node, icons: list[list[str]], snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    ways = list(dict.fromkeys((None, anchor, box) for _, anchor, box in _ways_to_control(node, bindings)))
    found = (each for icon in icons for each in verified(node.role, ways, node, snapshot, bindings, icon)[:4])
    return list(found)[:MOST_WAYS]


def control_targets(node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    if icons := ways_to_tell(node):
        return _icon_targets(node, icons, snapshot, bindings)
    targets = verified(node.role, _ways_to_control(node, bindings), node, snapshot, bindings)
    if node.role not in ("textbox", "combobox", "checkbox") or not is_blank_line(node):
        return targets
    # A row that is found by an input is the record's own, whatever it holds.
    return [each.replace(blank=not inputs_in(getattr(each.anchor, "key", ""))) for each in targets]


def value_targets(node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    """Targets for the value that a node holds, through the node itself or a box around it."""
    if (held := layout.holder(node)) is None:
        return []
    slots = [box for box in node.outward() if layout.slot_text(box) == layout.text_of(held)]
    labelled = {place.slot for place in places(node.frame)}
    for slot in sorted(slots, key=lambda slot: slot not in labelled and slot.role != "cell"):
        if targets := verified("cell", ways_to_value(slot, bindings), slot, snapshot, bindings):
            return [each.replace(reading=each.anchor and reading_of(held, each.anchor)) for each in targets]
    return []


def _without_names(template: str) -> str:
    """Put `*` for each run of several capitalised words."""
    runs = ((is_titled, list(run)) for is_titled, run in groupby(template.split(" "), str.istitle))
    return " ".join("*" if is_titled and len(run) > 1 else " ".join(run) for is_titled, run in runs)


def sentence_targets(node: Node, part: str, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    """Targets for a value that stands inside a sentence, such as the number in "Order 17 was created"."""
    found = re.search(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", node.name)
    if found is None:
        return []
    template = loose_template(node.name[: found.start()] + PLACEHOLDER + node.name[found.end() :], bindings)
    name = TargetName(value=template.replace(PLACEHOLDER, f"{{{CAPTURE}}}"), match="template")
    if not re.search(r"[^\W\d]{3}", template) or bindings.capture(name.value, node.name) != part:
        return []
    # If another example's sentence does not fit, a name in it was this record's own.
    nameless = _without_names(name.value)
    telling = len(_WORD.findall(nameless.replace(CAPTURE, ""))) > MOST_FIXED_WORDS
    ways = [(each, None, None) for each in (name, name.replace(value=nameless) if telling else name)]
    return verified("text", ways, node, snapshot, bindings)
