"""Finds the statements that are new on the screen after a write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from corebank_agent.screen.sentences import RunHistory, shape, words
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.statements import Statement, statements
from corebank_agent.screen.templates import normalize


def _beyond(
    after: Snapshot, screens: Sequence[Snapshot], key: Callable[[Statement], Hashable]
) -> list[Statement]:
    """The statements that `after` has more often than any of those screens had."""
    keys: dict[Statement, Hashable] = {}

    def keyed(snapshot: Snapshot) -> list[tuple[Statement, Hashable]]:
        stated = (each for each in statements(snapshot) if each.text)
        return [(each, keys.get(each) or keys.setdefault(each, key(each))) for each in stated]

    most: Counter[Hashable] = Counter()
    for snapshot in screens:
        most |= Counter(said for _, said in keyed(snapshot))
    now = keyed(after)
    grown = Counter(said for _, said in now) - most
    return [each for each, said in now if said in grown]


def new_in(after: Snapshot, screens: Sequence[Snapshot]) -> list[Statement]:
    return _beyond(after, screens, lambda each: (each.kind == "field", words(each.whole)))


def newly_worded(after: Snapshot, screens: Sequence[Snapshot], locale: str) -> list[Statement]:
    """Like `new_in`, but ignoring texts that differ only in numbers, such as a clock."""
    return _beyond(after, screens, lambda each: (each.kind == "field", shape(each.whole, locale)))


def has_label(statement: Statement, label: str | None) -> bool:
    return normalize(statement.label or "") == normalize(label or "")


def tells_in_words(statement: Statement, known: RunHistory) -> bool:
    """Whether it has words that are neither an input nor a value that an earlier screen showed."""
    text = statement.text
    for start, stop, _ in known.bindings.occurrences(text):
        text = text[:start] + " " * (stop - start) + text[stop:]
    if statement.kind == "value":
        shown = (each for each in known.stated if each.kind in ("value", "cell"))
        # Another label's value proves nothing: a list of statuses may have had this one.
        if any(
            each.text == statement.text
            for each in shown
            if each.kind == "value" or each in known.values.values()
        ):
            return False
        if is_reference(statement.text):
            return False
    return any(
        word.isalpha() and (len(word) > 1 or not word.isascii())
        for word in shape(text, known.bindings.locale)
    )


def is_reference(text: str) -> bool:
    """One token with a digit in it, such as R-7001."""
    return " " not in text and any(map(str.isdigit, text))


def around(messages: Sequence[Statement], snapshot: Snapshot) -> set[Statement]:
    """The lines above these messages, and the lines that continue them in the same style."""
    found: set[Statement] = set()
    for frame in {each.node.frame for each in messages}:
        stated = [each for each in statements(snapshot) if each.node.frame is frame]
        last = max(n for n, each in enumerate(stated) if each in messages)
        for each in stated[last + 1 :]:
            above = stated[last].node
            follows = each.node.index - stated[last].nodes[-1].index <= len(above.children) + 2
            if each.kind in ("heading", "cell") or not (follows or each.node.look == above.look):
                break
            if each.kind != "message" and each.node.look and each.node.look != above.look:
                break
            last += 1
        found.update(stated[: last + 1])
    return found
