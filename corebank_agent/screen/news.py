"""Finds the statements that are new on the screen after a write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache, reduce
from operator import or_

from corebank_agent.screen.sentences import RunHistory, shape, words
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.statements import Statement, statements, statements_in
from corebank_agent.screen.templates import normalize


def _beyond(after: Snapshot, screens: Sequence[Snapshot], form: Callable[[str], Hashable]) -> list[Statement]:
    """The statements that `after` has more often than any of those screens had, compared by their `form`."""
    key = cache(lambda each: (each.kind == "field", form(each.whole)))

    def counted(snapshot: Snapshot) -> Counter[Hashable]:
        return Counter(key(each) for each in statements(snapshot) if each.text)

    grown = counted(after) - reduce(or_, map(counted, screens), Counter[Hashable]())
    return [each for each in statements(after) if each.text and key(each) in grown]


def new_in(after: Snapshot, screens: Sequence[Snapshot]) -> list[Statement]:
    return _beyond(after, screens, words)


def newly_worded(after: Snapshot, screens: Sequence[Snapshot], locale: str) -> list[Statement]:
    """Like `new_in`, but ignoring texts that differ only in numbers, such as a clock."""
    return _beyond(after, screens, lambda text: shape(text, locale))


def has_label(statement: Statement, label: str | None) -> bool:
    return statement.label_key == normalize(label or "")


def tells_in_words(statement: Statement, known: RunHistory) -> bool:
    """Whether it has words that are neither an input nor a value that an earlier screen showed."""
    text = statement.text
    for start, stop, _ in known.bindings.occurrences(text):
        text = text[:start] + " " * (stop - start) + text[stop:]
    if statement.kind == "value":
        # Another label's value proves nothing: a list of statuses may have had this one.
        shown = [each for each in known.stated if each.kind == "value"]
        shown += [each for each in known.values.values() if each.kind == "cell"]
        if is_reference(statement.text) or any(each.text == statement.text for each in shown):
            return False
    return any(map(is_a_word, shape(text, known.bindings.locale)))


def is_a_word(word: str) -> bool:
    return word.isalpha() and (len(word) > 1 or not word.isascii())


def is_reference(text: str) -> bool:
    """One token with a digit in it, such as R-7001."""
    return " " not in text and any(map(str.isdigit, text))


def around(messages: Sequence[Statement]) -> set[Statement]:
    """The lines above these messages, and the lines that continue them in the same style."""
    found: set[Statement] = set()
    for frame in {each.node.frame for each in messages}:
        stated = statements_in(frame)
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
