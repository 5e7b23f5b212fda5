"""Matches requests against a capability's templates, such as `POST /loans/*/pay` or `POST /rpc calls pay`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from corebank_agent.screen.templates import pieces
from corebank_agent.surface.calls import CALLS, each_call, split_calls
from corebank_agent.surface.requests import PROVIDER


def unawaited(background: Iterable[str], proven: Iterable[str] = ()) -> list[str]:
    """The background requests that are not waited for. A POST to the application is, as the address of a
    poll may also bring a value, unless it is `proven` to bring none."""
    return [*(each for each in background if each.startswith("GET ") or " http" in each), *proven]


def request_pattern(template: str) -> str:
    """A regular expression in which `*` and `{input}` stand for part of one segment.

    A template that names no call allows every call at its address."""
    address, calls = split_calls(template)
    return _pattern(address) + (CALLS + _pattern(calls[0]) if calls else f"(?:{CALLS}[^ ]+)?")


def _pattern(template: str) -> str:
    stretches = [""]
    for kind, text in pieces(template):
        if kind == "text":
            stretches[-1] += re.escape(text)
        elif stretches[-1] or len(stretches) == 1:
            stretches.append("")
    first, *rest = stretches
    # A stretch between two wildcards is taken where it is first found. Going back over them would take for
    # ever on a long address. A page uses these patterns too, and JavaScript has no atomic groups.
    ends = [*(f"{CALLS}|{each}" for each in rest[:-1]), CALLS]
    return first + "".join(f"(?:(?!{end})[^/])*{each}" for end, each in zip(ends, rest, strict=False))


def matcher(
    templates: Iterable[str], of_a_batch: Callable[[Iterable[object]], bool] = all
) -> Callable[[str], bool]:
    """`of_a_batch` says whether `all` of a request's calls must match, or `any`."""
    pattern = re.compile("|".join(map(request_pattern, templates)) or "(?!)")
    return lambda request: of_a_batch(map(pattern.fullmatch, each_call(request)))


def ignored_patterns(requests: Iterable[str]) -> list[str]:
    """Patterns for the whole URLs of the requests that a surface should not wait for."""
    parts = (template.partition(" ") for template in requests)
    return [f"^{method} .*{request_pattern(path.removeprefix(PROVIDER))}$" for method, _, path in parts]
