"""Learns the confirmation of a write: what the application shows only because of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from corebank_agent.capability.confirmation import Echo, Said, Wording, parts
from corebank_agent.screen import echoed_rows, echoes, layout, news
from corebank_agent.screen.sentences import RunHistory, is_a_name, is_short, own_words, shape, words
from corebank_agent.screen.snapshot import Frame, Node, Snapshot
from corebank_agent.screen.statements import ENDS_A_SENTENCE, Statement, statements, statements_in
from corebank_agent.screen.templates import normalize

LONGEST_MESSAGE = 1000
SAME_PAGE = 0.6  # of a page's headings, labels and buttons
_AMOUNT_OR_DATE = re.compile(r"\d[.,]\d\d\W*$|\d[-./]\w{1,3}[-./]\d|\d:\d\d|^\W*\d{1,2}\W*$")


@dataclass
class ConfirmationLearner:
    """Compares the screen `after` a write with every screen that showed without one.

    `others` holds the screens before the write for the other examples, `unwritten` is the page of `after`
    reloaded, and `read` lists the nodes that outputs were read from.
    """

    known: RunHistory
    after: Snapshot
    hides: Callable[[str], bool]
    others: Sequence[RunHistory] = ()
    unwritten: Sequence[Snapshot] = ()
    read: Collection[Node] = ()
    later: bool = field(default=False, kw_only=True)
    """Steps were taken since the write, so a page may be new only because it was never visited."""
    _sentences: dict[Statement, str] = field(default_factory=dict, init=False)

    def wording(self) -> Wording | None:
        """Return the confirmation, or None if the write added nothing to the screen."""
        new = [each for each in self._fresh if each in self._unexplained]
        new = [each for each in new if each.kind not in ("cell", "field") and self._can_seal(each)]
        values = [each for each in dict.fromkeys([*new, *self._on_a_receipt()]) if each.kind == "value"]
        values = [] if self.later else values
        statuses = list(filter(self._is_a_status, dict.fromkeys([*values, *self._changed()])))
        references = list(filter(self._is_a_reference, values))
        says = [*self._messages(new), *self._produced()] or references or statuses
        if not says:
            return None
        titles = [each for each in new if self._is_a_title(each) and not self._was_seen(each.node.frame)]
        sealed = {*says, *titles, *statuses}
        rest = [each for each in self._fresh if each not in sealed and news.tells_in_words(each, self.known)]
        loose = [each for each in rest if each.kind in ("heading", "message")]
        # What a reload shows too may be the record's own data.
        its_own = set(loose) - set(news.newly_worded(self.after, self.unwritten, self._locale))
        near = news.around(says)
        allowed = [each for each in loose if each in near or not (each in its_own or each.stamped)]
        sums = self._sums([each for each in values if each not in says])
        codes = [each for each in values if each not in (*says, *sums) and self._is_a_code(each)]
        # A list that has only one row some day is then read as labelled values.
        labelled = (each for each in rest if each.kind in ("value", "cell"))
        labels = [each.label or "" for each in labelled if self._is_a_label(each)]
        return Wording(
            says=self._said(says),
            shows=[
                *self._said([each for each in (*titles, *statuses) if each not in says]),
                *self._said(self._kept_choices()),
                *(Said(text=each.text, label=each.label) for each in codes),
            ],
            allows=self._said(allowed),
            echoes=list(dict.fromkeys([*self._echoes(says), *sums.values()])),
            lists=[
                each
                for each in echoed_rows.echoed_in(self.after, self.known)
                if not self.hides(" ".join([*each.columns.values(), *each.results, *each.results.values()]))
            ],
            units={
                each.label: "".join(echoes.words_beside_number(each.text, self.known.bindings))
                for each in statements(self.after)
                if each.kind == "value"
                and each.label
                and self._is_a_label(each)
                and echoes.is_a_quantity(each.text, self.known.bindings)
            },
            data=list(dict.fromkeys(labels)),
            amid_data=any(not each.stamped for each in its_own),
        )

    def _on_a_receipt(self) -> list[Statement]:
        """What is new beside the write's reference. After a redirect, a reload shows all that too."""
        receipts = {each.node.frame for each in self._produced() if each.label and self._is_a_reference(each)}
        return [each for each in self._fresh if each.node.frame in receipts and self._can_seal(each)]

    def _changed(self) -> list[Statement]:
        """The values, such as a status, that the write changed on the same page."""
        return [
            each
            for each in self._fresh
            if each.kind == "value"
            and self._can_seal(each)
            and (was := self.known.values.get(each.label_key))
            and was.kind == "value"
            and self._is_like(each.node.frame, was.node.frame)
        ]

    def _kept_choices(self) -> list[Statement]:
        """The fields that were set to a fixed value, and still show it. A refused one goes back."""
        return [
            each
            for each in statements(self.after)
            if each.kind == "field"
            and each.text
            and not any(blank for blank, _ in parts(self._sentence(each)))
            and (self.others or any(node.role == "combobox" for node in each.node.within()))
            and self._was_changed(each)
            and all(_field_texts(run, each.label)[-1:] == [each.text] for run in (self.known, *self.others))
        ]

    def _was_changed(self, field: Statement) -> bool:
        """Whether the field first showed something else. If not, a form that is reset would show this too."""
        return _field_texts(self.known, field.label)[:1] not in ([], [field.text])

    def _messages(self, new: Sequence[Statement]) -> list[Statement]:
        lines = [each for each in new if each.kind == "message" and self._says_something(each)]
        found = [each for each in lines if not self._is_a_title(each) and not each.text.endswith(":")]
        # A bold line that was added to a page seen before is that page's message, if it has no other.
        found = found or [each for each in filter(self._is_a_title, lines) if self._was_seen(each.node.frame)]
        near = news.around(found[:1])
        found = [each for each in found if each in near or not each.stamped]
        return list(filter(self._is_tied_to_the_write, found)) if self.later else found

    @cached_property
    def _locale(self) -> str:
        return self.known.bindings.locale

    @cached_property
    def _fresh(self) -> list[Statement]:
        return news.newly_worded(self.after, self.known.screens, self._locale)

    @cached_property
    def _unexplained(self) -> set[Statement]:
        """The statements that never showed without a write, for any example."""
        seen = [*self.unwritten, *(screen for each in self.others for screen in each.screens)]
        found = set(self._fresh).intersection(news.newly_worded(self.after, seen, self._locale))
        stated = [(other, each) for other in self.others for each in other.stated if each.kind == "message"]

        def shows_for_another(message: Statement) -> bool:
            sentence = self._sentence(message)
            return any(other.reads(sentence, each.text) for other, each in stated)

        return {each for each in found if not (each.kind == "message" and shows_for_another(each))}

    def _produced(self) -> list[Statement]:
        """The outputs that hold a number created by the write."""
        read = {each for node in self.read for each in (*node.within(), node.parent)} - {None}
        usual = set(statements(self.after)) - set(news.new_in(self.after, self.unwritten))
        return [
            each
            for each in news.new_in(self.after, self.known.screens)
            if read & set(each.nodes)
            and (each not in usual or each.label_key in self.known.values or self._is_a_reference(each))
            and self._has_a_new_number(each)
            and self._can_seal(each)
        ]

    def _has_a_new_number(self, statement: Statement) -> bool:
        return any(blank == "#" for blank, _ in parts(self._sentence(statement)))

    def _sentence(self, statement: Statement) -> str:
        if statement not in self._sentences:
            known = self._named if statement.label is None else self.known
            self._sentences[statement] = known.sentence(statement.text, self.others, self.hides)
        return self._sentences[statement]

    @cached_property
    def _named(self) -> RunHistory:
        return replace(self.known, after=self.after)

    def _can_seal(self, statement: Statement) -> bool:
        sentence = self._sentence(statement)
        hidden = self.hides(sentence) or self.hides(statement.label or "")
        return len(sentence) <= LONGEST_MESSAGE and not hidden

    def _said(self, found: Sequence[Statement]) -> list[Said]:
        sealable = filter(self._can_seal, found)
        return list(dict.fromkeys(Said(text=self._sentence(each), label=each.label) for each in sealable))

    def _says_something(self, message: Statement) -> bool:
        return any(map(news.is_a_word, own_words(self._sentence(message))))

    def _is_a_title(self, statement: Statement) -> bool:
        """A prominent line is a title, unless it is a sentence or holds a new number."""
        if statement.kind != "message":
            return statement.kind == "heading"
        node = statement.node
        boxes = (node, layout.whole_box(node))
        return (
            not statement.announced
            and (any(map(layout.is_title, boxes)) or normalize(statement.text) == normalize(node.frame.title))
            and not ENDS_A_SENTENCE.search(statement.text)
            and not self._has_a_new_number(statement)
        )

    def _was_seen(self, frame: Frame) -> bool:
        screens = (*self.known.screens, *self.unwritten)
        return any(self._is_like(frame, each) for screen in screens for each in screen.frames)

    def _is_like(self, frame: Frame, other: Frame) -> bool:
        """Whether two frames are the same page, going by their titles, labels and buttons."""

        def fixed_texts(of: Frame) -> set[tuple[str, ...]]:
            texts = {each.label or each.text for each in statements_in(of) if each.kind != "message"}
            texts |= {node.name for node in of.nodes if node.role == "button"}
            return {shape(text, self._locale) for text in texts}

        if shape(other.title, self._locale) != shape(frame.title, self._locale):
            return False
        own = fixed_texts(frame)
        titled = all(frame.named(title.name) for title in layout.titles(other)[:1])
        return titled and len(own & fixed_texts(other)) > SAME_PAGE * len(own)

    def _is_tied_to_the_write(self, message: Statement) -> bool:
        return message.announced or self._was_seen(message.node.frame) or self._has_a_new_number(message)

    def _is_a_reference(self, value: Statement) -> bool:
        seen = {each.text for each in self.known.stated}
        seen |= {each.label or "" for each in self.known.stated if each.kind == "value" and each.text}
        return (
            news.is_reference(value.text)
            and not _AMOUNT_OR_DATE.search(value.text)
            and not seen & {value.text, value.label}
            and self._has_a_new_number(value)
        )

    def _is_a_code(self, value: Statement) -> bool:
        """Whether it is a short new number, such as a return code, that must match exactly."""
        seen = {each.text for each in self.known.stated} | set(self.known.bindings.inputs.values())
        return is_short(value.text) and (value.text.startswith("0") or value.text not in seen)

    def _is_a_status(self, value: Statement) -> bool:
        """Whether a value is the application's own wording, and not a name or a date."""
        if value.stamped or "@" in value.text or not news.tells_in_words(value, self.known):
            return False
        if not self._says_something(value):
            return False
        sentence, bindings = self._sentence(value), self.known.bindings
        said = re.findall(r"[^\W\d_]+", " ".join(text for blank, text in parts(sentence) if not blank))
        if ENDS_A_SENTENCE.search(value.text) and value.text.count(" ") > 2:
            return True
        if len(said) == 1:
            # One word with an input is its decoration, as in "1001 Savings".
            return not any(echoes.holds(name, value.text, bindings) for name in bindings.inputs)
        return not is_a_name(" ".join(said)) or bool(set(own_words(sentence)) & self._vocabulary)

    @cached_property
    def _vocabulary(self) -> set[str]:
        """The words of the application's own buttons and headings, which a person's name does not have."""
        texts = [node.name for node in self.known.screens[-1].nodes() if node.role == "button"]
        texts += [each.text for each in self._unexplained if each.kind == "heading"]
        return {word for text in texts for word in words(text)}

    def _is_a_label(self, value: Statement) -> bool:
        return not any(map(str.isdigit, value.label or "")) and not self.hides(value.label or "")

    def _echoes(self, says: Sequence[Statement]) -> Iterator[Echo]:
        bindings = self.known.bindings
        for each in statements(self.after):
            if each.kind == "cell" or each in says or not each.label or not self._is_a_label(each):
                continue
            if each.kind == "field" and not self._was_changed(each):
                continue
            exact = [name for name in bindings.inputs if echoes.is_just(name, each.text, bindings)]
            names = exact or [name for name in bindings.inputs if echoes.holds(name, each.text, bindings)]
            if len(names) == 1 and self._is_no_coincidence(each, names[0]):
                yield Echo(
                    label=each.label, input=names[0], decorated=not exact, in_field=each.kind == "field"
                )

    def _sums(self, values: Sequence[Statement]) -> dict[Statement, Echo]:
        """The new values that count a table's rows or add them up. A count of 1 may be any code."""
        bindings, found = self.known.bindings, {}
        for name in (name for name in bindings.inputs if bindings.type_of(name) == "table"):
            for of in ("count", "total"):
                summed = echoed_rows.summed_up(name, of, bindings)
                for each in filter(self._is_a_label, values) if summed.inputs[name] != "1" else ():
                    if each.label and summed.type_of(name) != "table" and summed.is_input(name, each.text):
                        found[each] = Echo(label=each.label, input=name, of=of)
        return found

    def _is_no_coincidence(self, value: Statement, name: str) -> bool:
        """Whether the other examples agree, or the value is too long to match by chance."""
        label = value.label_key
        witnesses = [each for each in self.others if label in each.values and name in each.bindings.inputs]
        was = self.known.values.get(label)
        if witnesses and was and was.text == value.text:
            return all(echoes.holds(name, each.values[label].text, each.bindings) for each in witnesses)
        return len(self.known.bindings.inputs[name]) > 2 and not value.stamped


def _field_texts(history: RunHistory, label: str | None) -> list[str]:
    return [each.text for each in history.stated if each.kind == "field" and news.has_label(each, label)]
