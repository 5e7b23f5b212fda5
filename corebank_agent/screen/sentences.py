"""Builds and matches the sentences of a confirmation. They match word for word, apart from typed blanks."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from corebank_agent.capability.confirmation import escape, parts, unescape
from corebank_agent.capability.locales import conventions
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.statements import Statement, statements, statements_in
from corebank_agent.screen.templates import Bindings, normalize, tidy

# Scripts that are written without spaces: each character is compared as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}+|\S")
_WORD = re.compile(r"[^\s()'\"]*[\w\]]")
_SEGMENTS = re.compile(r"\s[-\u2013\u2014|/·\u203a»]\s|[:,()“”\"]")
_ENGLISH_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
LONGEST_NAME = 80
SHORT_NUMBER = 2  # digits. Such a number can equal an input by chance
LONGEST_CODE = 3  # digits, as in a return code


def is_short(text: str) -> bool:
    return text.isdigit() and len(text) <= LONGEST_CODE


def words(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(tidy(text).casefold()))


def bare(text: str) -> tuple[str, ...]:
    """The words of a value, without accents, punctuation or leading zeros."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return tuple(word.lstrip("0") or "0" for word in words(plain) if word.isalnum())


@cache
def _number(locale: str) -> re.Pattern[str]:
    """A figure, a reference or a date. The only words in one are the names of months and days."""
    local, english = conventions(locale), conventions("en_US")
    months = {*local.months, *local.short_months, *english.months, *english.short_months}
    days = {*_ENGLISH_DAYS, *(day[:3] for day in _ENGLISH_DAYS)}
    if locale != "en_US":
        from babel import Locale

        names = Locale.parse(local.name).days["format"]
        days |= {*names["wide"].values(), *names["abbreviated"].values()}

    def one_of(names: Collection[str]) -> str:
        ordered = sorted({name.rstrip(".") for name in names}, key=len, reverse=True)
        return rf"(?i:{'|'.join(map(re.escape, ordered))})(?!{_LETTER})\.?"

    month, day = one_of(months), one_of(days)
    figure = rf"(?={_LETTER}*\d){_LETTER}++"
    dated = rf"(?:{day},? )?(?:\d\d?\.?[- ]{month}[- ,]+|{month} (?=\d\d?(?:st|nd|rd|th)?,? \d))?"
    part = rf"{dated}{figure}(?:[-.,:/'\u2019]{figure})*+(?: ?(?i:[ap]m\b|[ap]\.m\.))?"
    return re.compile(rf"(?<!{_LETTER})(?:(?<!\w)[-\u2212](?=\d))?{part}(?:,? {part})*+")


def shape(text: str, locale: str) -> tuple[str, ...]:
    """A text's words with every number made equal, so that a clock or a counter compares as unchanged."""
    return words(_number(locale).sub("0", tidy(text)))


def between_numbers(text: str, locale: str) -> list[str]:
    """The parts of a text that are no figure, reference or date."""
    return _number(locale).split(text)


def own_words(sentence: str) -> list[str]:
    return [word for blank, text in parts(sentence) if not blank for word in words(text) if word.isalpha()]


def is_a_name(text: str) -> bool:
    """Several words, of which the first and the last have capitals."""
    said = text.split()
    return len(said) > 1 and said[0][0].isupper() and said[-1][0].isupper()


def spells(name: str, text: str, bindings: Bindings) -> bool:
    """Whether `text` is that input, in some spelling."""
    if name not in bindings.inputs or bindings.is_input(name, text):
        return name in bindings.inputs
    value = bindings.inputs[name]
    if bindings.type_of(name) not in ("string", "enum"):
        return False
    if masked := re.fullmatch(r"[*xX•.…\- ]{2,}(\w{2,})", text):
        return "".join(bare(value)).endswith(masked[1].casefold())
    shown, wanted = "".join(bare(text)), "".join(bare(value))
    cut_short = text.endswith(("...", "…")) and len(shown) > len("...")
    return bool(shown) and (shown == wanted or (cut_short and wanted.startswith(shown)))


@dataclass(frozen=True)
class RunHistory:
    """What a run knew before its write: its inputs, and the screens that it had seen."""

    bindings: Bindings
    screens: Sequence[Snapshot]
    after: Snapshot | None = None
    """The screen after the write, which may be the first to name the record."""

    @cached_property
    def _frames(self) -> list[Frame]:
        return list(dict.fromkeys(frame for snapshot in self.screens for frame in snapshot.frames))

    @cached_property
    def stated(self) -> list[Statement]:
        return [each for frame in self._frames for each in statements_in(frame)]

    @cached_property
    def values(self) -> dict[str, Statement]:
        """The first value that each label had. One in a list counts if its row holds an input."""
        asked = {
            each.row for each in self.stated if each.kind == "cell" and self.bindings.input_of(each.text)
        }
        found: dict[str, Statement] = {}
        for kind in ("value", "cell", "field"):
            for each in self.stated:
                if each.kind == kind and each.label and each.text and (kind != "cell" or each.row in asked):
                    found.setdefault(each.label_key, each)
        return found

    @cached_property
    def _labelled(self) -> dict[str, Statement]:
        shown = statements(self.after, "value") if self.after else []
        return {each.label_key: each for each in shown if is_a_name(each.text)} | self.values

    @cached_property
    def names(self) -> set[str]:
        """The names that appeared in headings, page titles and links."""
        texts = [each.text for each in self.stated if each.kind == "heading"]
        texts += [frame.title for frame in self._frames]
        found = {tidy(name) for text in texts for name in (text, *_SEGMENTS.split(text))} - {""}
        return found | self._linked

    @cached_property
    def _linked(self) -> set[str]:
        """The names that a link gives with an input, as in "m1001 (Ann Alder)"."""
        links = {node.name for frame in self._frames for node in frame.nodes if node.role == "link"}
        return {
            name
            for text in links
            if len(parts := _SEGMENTS.split(text)) > 1 and any(self.bindings.occurrences(text))
            for name in map(tidy, parts)
            if is_a_name(name) and not any(self.bindings.occurrences(name))
        }

    def fills(self, blank: str, text: str) -> bool:
        if blank == "#":
            # "0 rows updated" must not match "{#} rows updated".
            return text != "0" and _number(self.bindings.locale).fullmatch(text) is not None
        if blank == "?":
            return " " not in text
        if blank == "@":
            return any(words(name) == words(text) for name in self.names)
        if blank.startswith("@"):
            was = self._labelled.get(normalize(blank[1:]))
            return was is not None and words(was.text) == words(text)
        return spells(blank, text, self.bindings)

    def reads(self, sentence: str, text: str) -> bool:
        """Whether the whole of `text` matches this sentence."""
        text = tidy(text)
        tokens = list(_TOKEN.finditer(text))
        said = tuple(token[0].casefold() for token in tokens)
        reached = {0}
        listed = parts(sentence)
        for nth, (blank, plain) in enumerate(listed):
            wanted = words(plain.rstrip(".! ") if nth == len(listed) - 1 and not blank else plain)
            starts, reached = reached, set()
            for start in starts:
                if (wanted or not blank) and said[start : start + len(wanted)] == wanted:
                    reached.add(start + len(wanted))
                most = LONGEST_NAME + 2 * len(self.bindings.inputs.get(blank, "")) if blank else 0
                for stop, token in enumerate(tokens[start : start + most], start + 1):
                    if self.fills(blank, text[tokens[start].start() : token.end()]):
                        reached.add(stop)
        return any(set(said[at:]) <= {".", "!"} for at in reached)

    def sentence(self, text: str, others: Sequence[RunHistory], hides: Callable[[str], bool]) -> str:
        """Replace the data in `text` with blanks. `others` are the histories of the other examples."""
        text, sentence, at = tidy(text), "", 0
        spans: list[tuple[int, int, str]] = []
        for start, stop, blank in self._blanks(text, others, hides):
            if all(stop <= begins or start >= ends for begins, ends, _ in spans):
                spans.append((start, stop, blank))
        for start, stop, blank in sorted(spans):
            sentence, at = f"{sentence}{escape(text[at:start])}{{{blank}}}", stop
        return sentence + escape(text[at:])

    def _blanks(
        self, text: str, others: Sequence[RunHistory], hides: Callable[[str], bool]
    ) -> Iterator[tuple[int, int, str]]:
        """Yield the position and blank of each piece of data in a text, the most certain first."""
        inputs = list(self._inputs_in(text))
        for start, stop, name in inputs:
            short = stop - start <= SHORT_NUMBER and text[start:stop].isdigit() and text[start:stop] != text
            yield start, stop, "#" if short and not self._introduces(bare(text[:start])[-1:], name) else name
        shown = {each.text: f"@{escape(each.label or '')}" for each in reversed(self._labelled.values())}
        varied = {name for name in self.names if any(name not in each.names for each in others)}
        shown = dict.fromkeys(varied | self._linked, "@") | shown
        for value in sorted(shown, key=len, reverse=True):
            worded = len(value) > 1 and any(word.isalpha() for word in shape(value, self.bindings.locale))
            if not worded or value not in text or len(value) > LONGEST_NAME:
                continue
            if hides(shown[value]) or (hides(value) and " " not in value):
                continue
            # A value that every record had may be one of the sentence's own words.
            common = others and all(each.fills(unescape(shown[value]), value) for each in others)
            blank = f"{shown[value]}|{escape(value)}" if common and not hides(value) else shown[value]
            for found in re.finditer(rf"(?<!{_LETTER}){re.escape(value)}(?!{_LETTER})", text):
                yield *found.span(), blank
        rest = text
        for start, stop, _ in inputs:
            rest = rest[:start] + "\0" * (stop - start) + rest[stop:]
        numbers = list(_number(self.bindings.locale).finditer(rest))
        has_reference = any(len(found[0]) > LONGEST_CODE and found[0].isalnum() for found in numbers)
        for found in numbers:
            # A return code must match exactly. Beside a reference, any short number may be one.
            if not (is_short(found[0]) and (has_reference or found[0].startswith("0"))):
                yield *found.span(), "#"
        yield from ((*found.span(), "?") for found in _WORD.finditer(text) if hides(found[0]))

    def _introduces(self, word: tuple[str, ...], name: str) -> bool:
        """Whether an earlier screen had this word before that input, as in "Ticket 3"."""
        wanted = "".join((*word, *bare(self.bindings.inputs[name])))
        said = [bare(each.whole) for each in self.stated if each.kind != "cell"]
        pairs = ("".join(each[n : n + size]) for each in said for n in range(len(each)) for size in (1, 2))
        return bool(word) and wanted in pairs

    def _inputs_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        for name in sorted(self.bindings.inputs, key=lambda each: -len(self.bindings.inputs[each])):
            if spells(name, text, self.bindings):
                yield 0, len(text), name
        yield from sorted(self.bindings.occurrences(text), key=lambda each: each[0] - each[1])

    def in_words(self, sentence: str) -> str:
        """Fill in a sentence for an error message."""
        return "".join(
            self.bindings.inputs.get(blank, "…") if blank else text for blank, text in parts(sentence)
        )
