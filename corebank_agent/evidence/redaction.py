"""Removing secrets and personal data from everything that is stored or shown."""

from __future__ import annotations

import base64
import html
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

from corebank_agent.evidence.personal_data import Span, ends_token, personal_spans, starts_token
from corebank_agent.source import map_scalars

_HASH = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")
_SEPARATOR = "\0"


class _Form(NamedTuple):
    label: str
    distinctive: bool
    """It cannot be part of an ordinary word, so it is removed wherever it appears."""
    exact_case: bool
    """It is an ordinary word, which in another case is likely to be a label."""


class Redactor:
    """Knows one run's secrets. Redacting a text twice gives the same as redacting it once."""

    def __init__(self) -> None:
        self.revision = 0
        self._forms: dict[str, _Form] = {}
        self._labels: set[str] = set()
        self._plain_names: set[str] = set()
        self._markers: set[str] = set()
        self._users: set[str] = set()
        self._passwords: set[str] = set()

    def add(self, value: str, label: str) -> None:
        """Remove this value from now on, in each encoding that a browser or a log would give it."""
        for spelling in {value, " ".join(value.split())} if value.strip() else ():
            wordlike = spelling.replace(" ", "").isalpha()
            distinctive = len(spelling) >= (16 if wordlike else 8)
            form = _Form(label, distinctive, exact_case=spelling.isalpha() and not distinctive)
            for encoded in _encodings(spelling):
                self._learn(encoded, form)
            if distinctive:
                self._learn(_base64(spelling), form)
        if "user" in label:
            self._users.add(value)
        elif "pass" in label:
            self._passwords.add(value)
        else:
            return
        for user in self._users:
            for password in self._passwords:
                self._learn(_base64(f"{user}:{password}"), _Form("credentials", True, False))

    def protect(self, labels: Iterable[str]) -> None:
        """Do not redact these labels, unless one holds a secret too long to be there by chance."""
        self._labels.update(labels)

    def text(self, text: str) -> str:
        if text in self._labels:
            return self.identifier(text)
        return self._replace(text, self._spans(text))

    def with_placeholders(self, text: str, inputs: Mapping[str, str], names: Collection[str]) -> str:
        """As `text`, but personal data that is one of `inputs` becomes its `{name}`.

        A placeholder of `names` stays, since hiding it would show that a secret is the same as that name.
        """
        if text in self._labels:
            return self.identifier(text)
        secrets = [
            (start, end, label)
            for start, end, label in self._secret_spans(text)
            if not (text[start:end] in names and text[start - 1 : end + 1] == f"{{{text[start:end]}}}")
        ]
        return self._replace(text, [*secrets, *personal_spans(text)], inputs)

    def identifier(self, text: str) -> str:
        """Redact a name such as a step's id, which a short secret matches only by chance."""
        if text not in self._plain_names:
            if spans := list(self._secret_spans(text, only_distinctive=True)):
                return self._replace(text, spans)
            self._plain_names.add(text)
        return text

    def hides(self, text: str) -> bool:
        return self.text(text) != text

    def places_in(self, text: str) -> list[tuple[int, int]]:
        """Where the text has a value that was added. Other personal data does not count."""
        spans = self._secret_spans(text, only_distinctive=text.strip() in self._labels)
        return [(start, end) for start, end, _ in spans]

    def data(self, value: Any) -> Any:
        """A redacted copy that JSON can hold. Keys are left alone."""
        strings: set[str] = set()
        plain = self._plain(value, strings)
        changes = self.changes(strings)
        return map_scalars(lambda each: changes.get(each, each), plain) if changes else plain

    def changes(self, strings: Iterable[str]) -> dict[str, str]:
        """Map each string that redaction changes to its new text, in a single pass."""
        before = list(strings)
        joined = _SEPARATOR.join(before)
        spans = self._spans(joined)
        if not spans:
            return {}
        after = self._replace(joined, spans).split(_SEPARATOR)
        if len(after) != len(before) or joined.count(_SEPARATOR) != len(before) - 1:
            after = [self.text(text) for text in before]
        return {
            old: self.identifier(old) if old in self._labels else new
            for old, new in zip(before, after, strict=True)
            if old != new
        }

    def _learn(self, text: str, form: _Form) -> None:
        key = text if form.exact_case else _fold(text)
        if key not in self._forms:
            self._forms[key] = form
            self._plain_names.clear()
            self.revision += 1

    def _plain(self, value: Any, strings: set[str]) -> Any:
        if isinstance(value, str):
            strings.add(value)
            return value
        if value is None:
            return None
        if isinstance(value, int | float):
            form = self._forms.get(str(value)) or self._forms.get(str(value).lower())
            return self._marker(form.label) if form else value
        if isinstance(value, Mapping):
            return {str(key): self._plain(item, strings) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self._plain(item, strings) for item in value]
        if isinstance(value, bytes):
            return f"[{len(value)} bytes]"
        if hasattr(value, "model_dump"):
            return self._plain(value.model_dump(mode="json", by_alias=True), strings)
        return self._plain(str(value), strings)

    def _spans(self, text: str) -> list[Span]:
        return [*self._secret_spans(text), *personal_spans(text)]

    def _secret_spans(self, text: str, *, only_distinctive: bool = False) -> Iterator[Span]:
        folded = _fold(text)
        found = [
            (key, form)
            for key, form in tuple(self._forms.items())
            if key in (text if form.exact_case else folded) and (form.distinctive or not only_distinctive)
        ]
        if not found:
            return
        kept = bytearray(len(text))
        hashes = [match.span() for match in _HASH.finditer(text)]
        markers = [(at, at + len(marker)) for marker in self._markers for at in _places(marker, text)]
        for start, end in hashes + markers:
            kept[start:end] = b"\1" * (end - start)
        for key, form in found:
            for start in _places(key, text if form.exact_case else folded):
                end = start + len(key)
                if 0 not in kept[start:end] and not _HASH.fullmatch(key):
                    continue
                if form.distinctive or (starts_token(text, start) and ends_token(text, end)):
                    yield start, end, form.label

    def _replace(self, text: str, spans: list[Span], inputs: Mapping[str, str] | None = None) -> str:
        """Overlapping spans are replaced together, so that no part of either is left."""
        parts: list[str] = []
        done = 0
        for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                part = text[start:end]
                name = inputs and not any(self._secret_spans(part)) and inputs.get(part)
                parts += text[done:start], f"{{{name}}}" if name else self._marker(label)
            done = max(done, end)
        return "".join(parts) + text[done:]

    def _marker(self, label: str) -> str:
        marker = f"[redacted {label}]"
        if marker not in self._markers:
            self._markers = self._markers | {marker}
        return marker


def _fold(text: str) -> str:
    """Lower case and plain spaces, with every character staying in its place."""
    if text.isascii():
        return text.lower()
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("\xa0", " ")


def _places(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


def _encodings(value: str) -> set[str]:
    if value.isascii() and value.isalnum():
        return {value}
    forms = {value, html.escape(value), html.escape(value, quote=False), repr(value)[1:-1]}
    forms |= {json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
    for raw in {value.encode(errors="replace"), value.encode("cp1252", errors="xmlcharrefreplace")}:
        forms |= {quote(raw, safe=safe) for safe in ("", "/", "!*'()", "!*'();/?:@&=+$,#")}
        forms |= {quote_plus(raw), quote_plus(raw, safe="*").replace("~", "%7E")}
    return forms
