"""Finds what a request calls, where one address serves many purposes: an RPC method, or a postback's target.

A call only narrows what a sealed address allows, so a request in which none is found loses nothing.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from corebank_agent.screen.payload import read_payload

CALLS = " calls "
LONGEST_CALL = 120
# Where a page's own script has a dispatcher, and no protocol says what its field is called.
DISPATCHING_FIELDS = ("action", "op", "operation", "cmd", "command")
_POSTBACK_TARGETS = ("__CALLBACKID", "__EVENTTARGET", "javax.faces.source", "jakarta.faces.source")
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.:/$-]*")
_XML_CALL = re.compile(
    r"<methodName>\s*([^<\s]+)|<(?:[\w.-]+:)?Body\b[^<>]*>\s*(?><!--.*?(?:-->|\Z)\s*)*+<(?:[\w.-]+:)?([\w.-]+)",
    re.DOTALL,
)
_GRAPHQL_FIELDS = {"query", "operationName", "variables", "extensions", "id", "documentId"}
_GRAPHQL_NOISE = re.compile(r'""".*?(?:"""|\Z)|"(?:[^"\\]|\\.)*+"?|#[^\n]*', re.DOTALL)
_GRAPHQL_HEAD = re.compile(r"\s*(?:(query|mutation|subscription|fragment)\b\s*(\w*).*)?", re.DOTALL)

Fields = Mapping[str, Any]


def with_calls(address: str, url: str, body: bytes | None, by_script: bool) -> str:
    """`POST /rpc` becomes `POST /rpc calls account.read`. The calls of a batch are joined by commas."""
    found = (re.sub(r"[^\w.:/$-]", "_", each)[:LONGEST_CALL] for each in _calls(url, body or b"", by_script))
    calls = ",".join(dict.fromkeys(found))
    return address + CALLS + calls if calls else address


def split_calls(request: str) -> tuple[str, list[str]]:
    address, _, calls = request.rpartition(CALLS)
    return (address, calls.split(",")) if address and " " not in calls else (request, [])


def each_call(request: str) -> list[str]:
    """A batch as one request for each of its calls, since the next run may batch them otherwise."""
    address, calls = split_calls(request)
    return [address + CALLS + each for each in calls] or [request]


def _calls(url: str, body: bytes, by_script: bool) -> Iterator[str]:
    text = body.decode(errors="replace").strip()
    if text.startswith("<"):
        yield from (found[1] or found[2] for found in [_XML_CALL.search(text)] if found)
        return
    query = dict(parse_qsl(urlsplit(url).query))
    found = []
    for message in _messages(text, body):
        fields = {**query, **message}
        call = _postback(fields) or (_graphql(message) if by_script else None) or _rpc(message)
        found.append(call or (_dispatched(fields, query) if by_script else None))
    # A message that names no call must not ride along with a batch of known ones.
    yield from (each or "unnamed" for each in found if any(found))


def _messages(text: str, body: bytes) -> list[Fields]:
    """The top-level fields of each message in a body. It is the body that says its format, as a page's
    script knows no more of a request than its address and its body."""
    with suppress(ValueError, RecursionError):
        sent = json.loads(text)
        return [each for each in (sent if isinstance(sent, list) else [sent]) if isinstance(each, dict)]
    if not text.startswith("--"):
        return [dict(parse_qsl(text, keep_blank_values=True))]
    parts = f'multipart/form-data; boundary="{text[2:].partition(chr(13))[0][:70]}"'
    return [{name: values[0] for name, values in read_payload("", parts, body).fields.items()}]


def _name(fields: Fields, key: str) -> str | None:
    value = fields.get(key)
    return value if isinstance(value, str) and _IDENTIFIER.fullmatch(value) else None


def _postback(fields: Fields) -> str | None:
    """ASP.NET and Faces. A grid is one target for all of its commands, such as `Page$2` and `Delete$0`."""
    target = next((str(fields[key]) for key in _POSTBACK_TARGETS if fields.get(key)), None)
    if target is None:
        return "submit" if "__EVENTTARGET" in fields else None
    command = re.match(r"([A-Za-z]+)\$", str(fields.get("__EVENTARGUMENT", "")))
    return f"{target}:{command[1]}" if command else target


def _rpc(message: Fields) -> str | None:
    """JSON-RPC, Ext Direct, and a general method whose parameters name the real one."""
    if not (_name(message, "method") and message.keys() & {"jsonrpc", "params", "tid"}):
        return None
    inner = message.get("params")
    parts = [_name(message, "action"), message["method"]]
    if isinstance(inner, dict) and inner.keys() & {"args", "kwargs"}:
        parts += [_name(inner, "model"), _name(inner, "method")]
    return ".".join(filter(None, parts))


def _dispatched(fields: Fields, query: Fields) -> str | None:
    """In a form, `method` is more often the way that something is paid, so it counts only in the address."""
    named = [*(_name(fields, key) for key in DISPATCHING_FIELDS), _name(query, "method")]
    return ".".join(filter(None, named)) or None


def _graphql(fields: Fields) -> str | None:
    """The kind of the operation that is run, and its name or else its first field."""
    if fields.keys() - _GRAPHQL_FIELDS:
        return None  # it may be a form that saves a query
    document, wanted = fields.get("query"), _name(fields, "operationName")
    if not isinstance(document, str):
        return wanted  # the server has stored the document
    for head, selection in _definitions(_GRAPHQL_NOISE.sub(" ", document)):
        about, first = _GRAPHQL_HEAD.fullmatch(head), re.match(r"\s*+(?:\w+\s*:|\.\.\.)?\s*(\w+)", selection)
        if not (about and first):
            return None
        if about[1] != "fragment" and wanted in (None, about[2]):
            return f"{about[1] or 'query'}:{about[2] or first[1]}"
    return None


def _definitions(document: str) -> Iterator[tuple[str, str]]:
    """What stands before each outermost pair of braces, and what stands within it."""
    depth = start = opened = 0
    for bracket in re.finditer(r"[{}()]", document):
        opened = bracket.start() if depth == 0 else opened
        depth += 1 if bracket[0] in "{(" else -1
        if depth == 0 and bracket[0] == "}":
            yield document[start:opened], document[opened + 1 : bracket.start()]
            start = bracket.end()
