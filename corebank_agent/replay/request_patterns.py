"""Matches requests against a capability's templates, such as `POST /loans/*/pay`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from corebank_agent.screen.templates import pieces
from corebank_agent.surface.requests import PROVIDER


def unawaited(background: Iterable[str]) -> list[str]:
    """The background requests that are not waited for. A POST to the application is, as the address of a
    poll may also bring a value."""
    return [each for each in background if each.startswith("GET ") or " http" in each]


def request_pattern(template: str) -> str:
    """A regular expression for `METHOD /path`, where `*` and `{input}` stand for part of one segment."""
    return "".join(re.escape(text) if kind == "text" else "[^/]*" for kind, text in pieces(template))


def matcher(templates: Iterable[str]) -> Callable[[str], bool]:
    pattern = re.compile("|".join(map(request_pattern, templates)) or "(?!)")
    return lambda request: pattern.fullmatch(request) is not None


def ignored_patterns(background: Iterable[str]) -> list[str]:
    """Patterns for the whole URLs of the requests that a surface should not wait for."""
    parts = (template.partition(" ") for template in unawaited(background))
    return [f"^{method} .*{request_pattern(path.removeprefix(PROVIDER))}$" for method, _, path in parts]
