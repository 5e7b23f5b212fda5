"""Detects a screen after the discovery's write that shows another value in place of an input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from corebank_agent.screen import echoes, news
from corebank_agent.screen.sentences import RunHistory, bare
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.statements import Statement, statements
from corebank_agent.screen.templates import normalize

SHORTEST_VALUE = 4  # characters. A shorter one is in many a message by chance


def contradiction(
    known: RunHistory, after: Snapshot, entered: Sequence[tuple[str, str]], unwritten: Sequence[Snapshot] = ()
) -> str | None:
    """Describe how `after` contradicts an input. `entered` pairs each field's label with its input."""
    bindings = known.bindings
    reviewed = [
        (each.label, name)
        for each in known.stated
        for name in bindings.inputs
        if each.kind == "value" and each.label and bindings.is_input(name, each.text)
    ]
    labels: dict[str, set[str]] = {}
    for label, name in (*entered, *reviewed):
        if name in bindings.inputs:
            labels.setdefault(normalize(label), set()).add(name)
    new = news.new_in(after, [*known.screens, *unwritten])
    for label, names in labels.items():
        for name, shown in _contradicted(label, names, known, after, new):
            return f'it shows "{shown.whole}", and {name} is "{bindings.inputs[name]}"'
    return None


def _contradicted(
    label: str, names: set[str], known: RunHistory, after: Snapshot, new: Sequence[Statement]
) -> Iterator[tuple[str, Statement]]:
    bindings = known.bindings
    shown = [each for each in statements(after, "value") if news.has_label(each, label)]
    if all(echoes.contradicts(name, each.text, bindings) for name in names for each in shown):
        yield from ((min(names), each) for each in shown if each in new)
    messages = [each for each in new if each.kind == "message"]
    for name in sorted(names):
        if not any(echoes.holds(name, each.text, bindings) for each in (*messages, *shown)):
            yield from ((name, each) for each in messages if _names_another(each.text, label, name, known))


def _names_another(message: str, label: str, name: str, known: RunHistory) -> bool:
    """A message has no labels, so only a value that is plainly in the input's place counts."""
    value = known.bindings.inputs[name]
    if known.bindings.type_of(name) == "money":
        # Its digits, with the point elsewhere.
        figures = re.findall(r"\d[\d.,]{0,60}[.,]\d\d(?!\d)", message)
        digits = Decimal(value).normalize().as_tuple().digits
        return any(
            Decimal(re.sub(r"\D", "", each)).normalize().as_tuple().digits == digits for each in figures
        )
    said, own = bare(message), bare(label)
    if value.isdigit():
        # A number as long as it, after the first word of its label.
        following = [word for before, word in pairwise(said) if (before,) == own[:1]]
        return len(value) >= SHORTEST_VALUE and any(
            word.isdigit() and len(word) == len(value) for word in following
        )
    # What the field held before it was typed over, unless the record goes by that name.
    was = known.values.get(label)
    if was is None or was.kind != "field" or len(was.text) < SHORTEST_VALUE or was.text not in message:
        return False
    typed = any(was.node.find("textbox"))
    return typed and not any(was.text in each.text for each in known.stated if each.kind != "field")
