"""Parses a request's query, path segments and body into named fields."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.message import EmailMessage
from email.parser import BytesParser
from email.policy import HTTP
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

import webencodings

BODY = "(body)"
LONGEST_SHOWN = 200
MOST_SHOWN = 40
_FORM = re.compile(r"[^\s=&]+=[^\s&]*(&[^\s&]*)*")
# A token, a view state or something encrypted: long, and with no word breaks.
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.:%-]{16,}", re.ASCII)

Pairs = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Payload:
    """`unreadable` is True if there is a body but none of its fields could be parsed."""

    fields: dict[str, list[str]]
    unreadable: bool = False

    def data(self) -> dict[str, list[str]]:
        """The fields apart from the path."""
        return {name: values for name, values in self.fields.items() if not name.startswith("/")}

    def shown(self) -> dict[str, str]:
        """The fields to show to a person, without blanks and tokens."""
        told = {
            name: text if len(text) <= LONGEST_SHOWN else text[: LONGEST_SHOWN - 1] + "…"
            for name, values in self.data().items()
            if (text := ", ".join(filter(None, values))) and not _TOKEN.fullmatch(text)
        }
        return dict(list(told.items())[:MOST_SHOWN])


def read_payload(url: str, content_type: str, body: bytes | None, charset: str = "utf-8") -> Payload:
    """`charset` is the browser's name for the encoding that the page sends its forms in."""
    address, charset = urlsplit(url), (webencodings.lookup(charset) or webencodings.UTF8).codec_info.name
    try:
        sent = list(_body(body, content_type, charset)) if body else []
        query = parse_qsl(address.query, keep_blank_values=True, encoding=charset)
    except (ValueError, LookupError, RecursionError):
        sent, query, body = [], [], None
    fields: dict[str, list[str]] = defaultdict(list)
    for number, segment in enumerate(address.path.split("/")[1:], 1):
        fields[f"/{number}"].append(unquote(segment))
    for name, text in (*query, *sent):
        for path, value in _nested(name, text):
            fields[path].append(value)
    only_tokens = bool(sent) and all(_TOKEN.fullmatch(text) for _, text in sent)
    return Payload(dict(fields), body is None or only_tokens or [name for name, _ in sent] == [BODY])


def _body(body: bytes, content_type: str, charset: str) -> Pairs:
    if content_type.lower().startswith("multipart/"):
        message = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
        for part in message.iter_parts():
            assert isinstance(part, EmailMessage)
            content, file = part.get_payload(decode=True), part.get_filename()
            text = content.decode(charset, "replace") if file is None and isinstance(content, bytes) else file
            yield str(part.get_param("name", "", "content-disposition")), text or ""
        return
    text = body.decode(charset).strip()
    if text.startswith(("{", "[", "<")):
        yield from _nested("", text)
    elif "urlencoded" in content_type or _FORM.fullmatch(text):
        yield from parse_qsl(text, keep_blank_values=True, encoding=charset)
    else:
        yield BODY, text


def _nested(name: str, text: str) -> Pairs:
    """Expand JSON in any field, but XML only as a whole body, since a field may hold markup."""
    with suppress(ValueError, ElementTree.ParseError):
        if text.startswith(("{", "[")):
            yield from _json(name, json.loads(text, parse_float=str, parse_int=str))
            return
        if text.startswith("<") and not name and "<!" not in text.replace("<![CDATA[", ""):
            yield from _xml("", ElementTree.fromstring(text))
            return
    yield name or BODY, text


def _json(path: str, value: Any) -> Pairs:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _json(f"{path}.{key}" if path else str(key), item)
    else:
        yield path or BODY, value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _xml(path: str, element: ElementTree.Element) -> Pairs:
    path = f"{path}.{element.tag.rpartition('}')[2]}".lstrip(".")
    yield from ((f"{path}.{name}", value) for name, value in element.attrib.items())
    if len(element) == 0:
        yield path, element.text or ""
    for child in element:
        yield from _xml(path, child)
