"""Finds the example record's own data, such as a holder's name, which a capability must not depend on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from corebank_agent.discovery.sample import Samples, ScreenSample
from corebank_agent.discovery.task import Task
from corebank_agent.screen.sentences import is_a_name
from corebank_agent.screen.snapshot import Frame, Node
from corebank_agent.screen.statements import statements_in
from corebank_agent.screen.templates import Bindings, escape, map_text, normalize, pieces

LONGEST_VALUE = 80
LONGEST_PERSONAL_NAME = 4  # words
_EDGES = " -\u2013\u2014|/·:,;()[]\"'“”"
_SHORTEST_TOLD_WORD = 4


@dataclass(frozen=True)
class RecordTexts:
    """One record's texts. They match as whole words, and a person's name matches in any order."""

    values: frozenset[str] = frozenset()

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = []
        for value in sorted(self.values, key=lambda each: (-len(each), each)):
            forms.append(re.escape(value))
            said = re.findall(r"[^\s,]+", value)
            if is_a_name(value) and len(said) <= LONGEST_PERSONAL_NAME:
                word = f"(?:{'|'.join(map(re.escape, said))})"
                forms.append(rf"{word}(?:,? {word})+")
        return re.compile(rf"(?<!\w)(?:{'|'.join(forms) or '(?!)'})(?!\w)", re.IGNORECASE)

    def blank(self, template: str) -> str:
        """Replace each of these texts in a template with `*`."""
        if not self.found_in(template):
            return template
        blanked = map_text(template, lambda text: "*".join(map(escape, self._pattern.split(text))))
        return re.sub(r"(?<!\\)\*(?:,? ?\*)+", "*", blanked)

    def found_in(self, template: str) -> list[str]:
        texts = (text for kind, text in pieces(template) if kind == "text")
        return [found for text in texts for found in self._pattern.findall(text)]

    def names(self) -> RecordTexts:
        return RecordTexts(frozenset(filter(is_a_name, self.values)))


@dataclass
class RecordData:
    """`ends` are the last screens that the examples reached, the discovery's own first."""

    task: Task
    ends: Samples = ()

    def common_to(self, samples: Samples) -> RecordTexts:
        """The data that all these samples share, so that comparing them cannot reveal it."""
        records: dict[object, set[str]] = {}
        for seen in samples:
            records.setdefault(_key(seen), set(self._walked.get(_key(seen), ()))).update(shown_by(seen))
        common = set.intersection(*records.values())
        # A word that every example has, such as a status, may as well be the application's own.
        usual = set.intersection(*self._walked.values()) if len(self._walked) > 1 else set()
        own = (value for value in common if is_a_name(value) or (len(records) == 1 and value not in usual))
        return RecordTexts(frozenset(value for value in own if not self._is_named_in_task(value)))

    @cached_property
    def _walked(self) -> dict[object, set[str]]:
        return {_key(seen): shown_by(seen) for seen in self.ends}

    def _is_named_in_task(self, value: str) -> bool:
        """A value that the task mentions, such as "Savings", is wanted and is not data."""
        task = self.task
        told = normalize(" ".join([task.goal, *task.hints, *task.outputs, *task.inputs]).replace("_", " "))
        words = set(re.findall(r"\w+", told))
        own = re.findall(r"\w+", normalize(value))
        return words.issuperset(own) or any(len(each) >= _SHORTEST_TOLD_WORD for each in words & {*own})


def _key(seen: ScreenSample) -> object:
    return frozenset(seen.bindings.inputs.items())


def shown_by(seen: ScreenSample) -> set[str]:
    """The record's texts on the screens so far. Screens after a write do not count."""
    steps = list(takewhile(lambda each: not each.step.writes, seen.earlier))
    screens = [taken.before for taken in seen.earlier[: len(steps) + 1]]
    screens += [seen.snapshot] if len(steps) == len(seen.earlier) else []
    asked = next((n for n, taken in enumerate(seen.earlier) if taken.planned.inputs), len(screens))
    before = {frame for screen in screens[: asked + 1] for frame in screen.frames}
    after = {frame for screen in screens for frame in screen.frames} - before
    standing = {(each.label, each.text) for frame in before for each in statements_in(frame)}
    texts = {
        each.text
        for frame in after
        for each in statements_in(frame)
        if (each.kind == "value" or (each.kind == "field" and is_a_name(each.text)))
        and (each.label, each.text) not in standing
    }
    texts |= {text for frame in before | after for text in _beside_the_inputs(frame, seen.bindings)}
    entered = {normalize(str(each.value)) for each in seen.earlier if each.step.fills}
    return {part for text in texts for part in _worded(text, seen.bindings) if normalize(part) not in entered}


def _worded(text: str, bindings: Bindings) -> Iterator[str]:
    """Yield the runs of words in a value, without its inputs and numbers."""
    for kind, words in pieces(bindings.template_of(text)) if len(text) <= LONGEST_VALUE else ():
        for part in re.split(r"(?<!\S)\S*\d\S*", words) if kind == "text" else ():
            if re.search(r"[^\W\d]{3}|[^\W\d\x00-\u024f]{2}", part):
                yield part.strip(_EDGES)


def _beside_the_inputs(frame: Frame, bindings: Bindings) -> list[str]:
    key = ("beside the inputs", frozenset(bindings.inputs.items()))
    return frame.cached(key, lambda: [*_in_its_rows(frame, bindings), *_in_its_links(frame, bindings)])


def _in_its_rows(frame: Frame, bindings: Bindings) -> Iterator[str]:
    """The cells of each row that holds an input. A link counts only if other rows have other words."""
    cells = [each for each in statements_in(frame) if each.kind == "cell"]
    asked = {each.row for each in cells if any(bindings.occurrences(each.text))}
    columns = Counter((each.node.parent, each.label) for each in cells)
    alike = Counter((each.node.parent, each.label, each.text) for each in cells)
    for each in cells:
        column = each.node.parent, each.label
        its_own = columns[column] > 1 and alike[*column, each.text] == 1
        offers = any(each.node.find("link", "button"))
        if each.row in asked and (not offers or (its_own and not any(bindings.occurrences(each.text)))):
            yield each.text


def _in_its_links(frame: Frame, bindings: Bindings) -> Iterator[str]:
    """Yield the words beside an input in a link, if they are a name or similar links lack them."""
    controls = [node for node in frame.nodes if node.role in ("link", "button")]
    own = [node for node in controls if any(bindings.occurrences(node.name))]
    for node in own:
        others = [each.name for each in controls if each not in own and _kind(each) == _kind(node)]
        for part in _worded(node.name, bindings):
            follows = min(bindings.occurrences(node.name))[0] < node.name.find(part)
            if not any(part in name for name in others) and (others or (follows and is_a_name(part))):
                yield part


def _kind(node: Node) -> object:
    """Equal for controls that have the same style, and the same address apart from ids."""
    address = re.sub(r"\b\w*\d\w*", "", node.extra.get("href", ""))
    return node.role, node.look, address, any(map(str.isdigit, node.name))
