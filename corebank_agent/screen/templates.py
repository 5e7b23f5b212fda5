"""Matches text against templates, in which `{name}` is an input, `*` is any text and `\\` escapes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from corebank_agent.capability.matching import find_all, fullmatch
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.times import TIME
from corebank_agent.capability.values import same_value

CAPTURE = "value"
_PIECE = re.compile(r"\\(.)|\{([a-z][a-z0-9_]*)\}|(\*)|(.)", re.DOTALL)
# An input is a whole token: 1 is not found in D7001, 1.5, 1-2 or 1/2/2027.
_STARTS, _ENDS = r"(?<!\w)(?<!\w[-./,])", r"(?!\w)(?![-./,]\w)"
_NUMBER = r"\(?[-\u2212]?(?:[^\w\s(),.:#\-] ?)?[-\u2212]?\d(?:[\d.,'\u2019]*\d)?(?:\)|-(?!\w))?"
_ANY_NUMBER = rf"{_STARTS}[^\s\d]*\d\S*?{_ENDS}"
_DATE = r"\d{1,4}[-./]\w{1,3}[-./]\d{1,4}|\w{3,9}\.? \d{1,2}, \d{4}|\d{1,2}\.? \w{3,9}\.? \d{4}"
_BRACKETED = re.compile(r"^\[ ?([^\W\d][^][]*?) ?\]$")
_OPENERS = "[*»•▸►"
_BULLET = re.compile(r"^[*»•▸►] ?(?=[^\W\d])")
# Matched on the reversed text. A run of stars is a mask, and three dots are text that was cut short.
_ENDING = re.compile(r"(?:\)\*\(|- (?=[^\W\d]{4})|: ?\.(?: ?\.)+|[ :▲▼△▽▴▾↑↓⇅]|\*(?!\*)|\.(?: ?\.){3,})+")
_TYPED = {
    "money": _NUMBER,
    "decimal": _NUMBER,
    "integer": _NUMBER,
    "percent": _NUMBER,
    "date": _DATE,
    "time": TIME,
    "datetime": rf"(?:{_DATE})(?:T|,? (?:at )?){TIME}",
}


def normalize(text: str) -> str:
    """Drop what restyling changes: case, spacing, and a label's `:`, `*`, bullet, leader or sort arrow."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.rstrip("ⓘ") or text)
    text = " ".join(text.split())
    if not text[-1:].isalnum() or text[0] in _OPENERS:
        start = _BULLET.sub("", _BRACKETED.sub(r"\1", text))
        ending = _ENDING.match(start[::-1])
        text = start[: len(start) - ending.end()] or text if ending else start
    return text.casefold()


def escape(text: str) -> str:
    return re.sub(r"([\\{*])", r"\\\1", text)


def with_wildcards(text: str) -> str:
    """The template for a text in which only `*` has a meaning."""
    return "*".join(map(escape, text.split("*")))


@lru_cache(maxsize=4096)
def pieces(template: str) -> tuple[tuple[str, str], ...]:
    """Split into ("text", words), ("input", name) and ("any", "")."""
    found: list[tuple[str, str]] = []
    for escaped, name, star, plain in _PIECE.findall(template):
        if name or star:
            found.append(("input", name) if name else ("any", ""))
        elif found and found[-1][0] == "text":
            found[-1] = ("text", found[-1][1] + (escaped or plain))
        else:
            found.append(("text", escaped or plain))
    return tuple(found)


def literal(template: str) -> str | None:
    """The plain text of a template that has no input and no wildcard."""
    parts = pieces(template)
    return "".join(text for _, text in parts) if all(kind == "text" for kind, _ in parts) else None


def map_text(template: str, change: Callable[[str], str]) -> str:
    """Rebuild a template with `change` applied to each stretch of plain text. Its result is not escaped."""
    return "".join(
        change(text) if kind == "text" else f"{{{text}}}" if kind == "input" else "*"
        for kind, text in pieces(template)
    )


def says_something(template: str) -> bool:
    """Whether a template has a fixed word, and is not just inputs, wildcards and punctuation."""
    return any(kind == "text" and re.search(r"[^\W\d]{2}", text) for kind, text in pieces(template))


def inputs_in(template: str) -> list[str]:
    return [name for kind, name in pieces(template) if kind == "input"]


@dataclass(frozen=True)
class Bindings:
    """A run's inputs and locale, and the aliases that its deployment has approved."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    specs: Mapping[str, InputSpec] = field(default_factory=dict)
    locale: str = "en_US"
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def others(self, template: str) -> Sequence[str]:
        """The approved aliases of a name."""
        wanted = normalize(template)
        return [
            other for name, others in self.aliases.items() if normalize(name) == wanted for other in others
        ]

    def type_of(self, name: str) -> str:
        return self.specs[name].type if name in self.specs else "string"

    def is_input(self, name: str, text: str) -> bool:
        """Whether the whole of `text` is that input, compared by its type."""
        if name not in self.inputs:
            return False
        if self._shape(name) is None:
            return normalize(text) == normalize(self.inputs[name])
        return same_value(text, self.inputs[name], self.specs[name], self.locale)

    def input_of(self, text: str) -> str | None:
        """The name of the first input that the whole of `text` is."""
        return next((name for name in self.inputs if self.is_input(name, text)), None)

    def matches(self, template: str, text: str) -> bool:
        plain = literal(template)
        if plain is not None:
            return normalize(plain) == normalize(text)
        parts = pieces(template)
        if len(parts) == 1 and parts[0][0] == "input":
            return self.is_input(parts[0][1], text)
        return self.capture(template, text) is not None

    def capture(self, template: str, text: str) -> str | None:
        """What stands for `{value}` in `text`, or "" if the template has none. None if it does not match."""
        text = _without_colon(text)
        shown = tuple(self._shown(name, text) for name in inputs_in(template))
        found = fullmatch(_pattern(template, shown), text, re.IGNORECASE)
        return None if found is None else found.groupdict().get(CAPTURE, "")

    def names_another(self, template: str, text: str) -> bool:
        """Whether `text` has the template's shape, but with some other number in an input's place."""
        numbers = tuple(_ANY_NUMBER for _ in inputs_in(template))
        shaped = fullmatch(_pattern(template, numbers), _without_colon(text), re.IGNORECASE)
        return bool(shaped) and not self.matches(template, text)

    def exact_text(self, template: str) -> str | None:
        """The text that matches the template, or None if several could."""
        varies = (name not in self.inputs or self._shape(name) for name in inputs_in(template))
        return None if ("any", "") in pieces(template) or any(varies) else self.fill(template)

    def fill(self, template: str) -> str:
        """The template as a person reads it in a message."""
        parts = pieces(template)
        return "".join(text if kind == "text" else self.inputs.get(text, "…") for kind, text in parts)

    def template_of(self, text: str) -> str:
        """`text`, with each input that it shows turned into its name."""
        text = _without_colon(text)
        if whole := self.input_of(text):
            return f"{{{whole}}}"
        template, at = "", 0
        for start, stop, name in sorted(self.occurrences(text), key=lambda each: (each[0], -each[1])):
            if start >= at:
                template, at = f"{template}{escape(text[at:start])}{{{name}}}", stop
        return template + escape(text[at:])

    def occurrences(self, text: str) -> Iterator[tuple[int, int, str]]:
        for name in self.inputs:
            if self.type_of(name) in ("boolean", "file", "table"):
                continue
            for found in find_all(self._token(name), text, re.IGNORECASE):
                if self.is_input(name, found[0]):
                    yield found.start(), found.end(), name

    def _shape(self, name: str) -> str | None:
        return _TYPED.get(self.type_of(name))

    def _token(self, name: str) -> str:
        return f"{_STARTS}(?:{self._shape(name) or _words(_without_colon(self.inputs[name]))}){_ENDS}"

    def _shown(self, name: str, text: str) -> str:
        """A pattern for the forms in which `text` shows that input."""
        if name not in self.inputs:
            return f"(?P<{CAPTURE}>.+?)" if name == CAPTURE else "(?!)"
        if self._shape(name) is None:
            return self._token(name)
        forms = {found[0] for found in find_all(self._token(name), text)}
        same = sorted(re.escape(form) for form in forms if self.is_input(name, form))
        return f"{_STARTS}(?:{'|'.join(same) or '(?!)'}){_ENDS}"


@lru_cache(maxsize=1024)
def _pattern(template: str, inputs: tuple[str, ...]) -> str:
    parts, shown = pieces(_without_colon(template)), iter(inputs)
    stretches = [""]
    for kind, text in parts:
        if kind == "any":
            stretches.append("")
        else:
            stretches[-1] += _words(text) if kind == "text" else next(shown)
    first, *rest = stretches
    # Each stretch is taken where it is first found. Going back over them would take for ever on a long text.
    later = [f"(?>.*?{each})" for each in rest[:-1]] + [f".*?{each}" for each in rest[-1:]]
    ending = "" if parts[-1:] == (("input", CAPTURE),) else r"(?: ?\*)?"
    return first + "".join(later) + ending


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _without_colon(text: str) -> str:
    return tidy(text).rstrip(" :")


def _words(text: str) -> str:
    return re.escape(text).replace(r"\ ", " ?").replace(":", " ?:? ?") if ":" in text else re.escape(text)


def generalize(templates: Sequence[str]) -> str:
    """One template for several texts: their common start and end, their inputs, and `*` for the rest."""
    if len({normalize(template) for template in templates}) == 1:
        return templates[0]
    split = [re.split(r"((?<!\\)\{[a-z][a-z0-9_]*\})", template) for template in templates]
    if len({tuple(parts[1::2]) for parts in split}) > 1:
        return _common_ends(templates)
    return "".join(_common_ends(column) for column in zip(*split, strict=True))


def _common_ends(texts: Sequence[str]) -> str:
    if len(set(texts)) == 1:
        return texts[0]
    tokens = [re.findall(r"\\.|\{\w+\}|\w+(?:[-./,:]\w+)*|.", text) for text in texts]
    shortest = min(map(len, tokens))
    head = next((n for n in range(shortest) if len({each[n] for each in tokens}) > 1), shortest)
    tail = next(
        (n for n in range(shortest - head) if len({each[-1 - n] for each in tokens}) > 1), shortest - head
    )
    return "".join([*tokens[0][:head], "*", *tokens[0][len(tokens[0]) - tail :]])
