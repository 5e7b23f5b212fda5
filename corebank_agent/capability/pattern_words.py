"""Says in words what an input's `pattern` takes, for people who do not read regular expressions."""

from __future__ import annotations

import re

_PART = re.compile(
    r"(?P<atom>\[[^\[\]^]+\]|\\[dws]|\\\W|[^\\\[\]()|^$*+?{}])(?P<times>[*+?]|\{\d+(?:,\d*)?\})?"
)
_MEMBER = re.compile(r"\\.|.-[^\\]|.")
_KINDS = {
    "0-9": "digit",
    r"\d": "digit",
    "A-Z": "capital letter",
    "a-z": "small letter",
    "A-z": "letter",
    r"\s": "space",
    " ": "space",
    ".": "character",
}
_TIMES = {"": (1, 1), "?": (0, 1), "*": (0, None), "+": (1, None)}


def pattern_in_words(pattern: str) -> str | None:
    """Such as `"AC-", then 4 to 6 digits`. None for a pattern with groups, negations or the like."""
    bare = re.sub(r"^\^|(?<!\\)\$$", "", pattern)
    if whole := re.fullmatch(r"\((?:\?:)?([^()?][^()]*)\)", bare):
        bare = whole[1]
    choices = [_sequence(each) for each in re.split(r"(?<!\\)\|", bare)]
    return "; or ".join(filter(None, choices)) if all(choices) else None


def _sequence(pattern: str) -> str | None:
    parts = list(_PART.finditer(pattern))
    if "".join(part[0] for part in parts) != pattern:
        return None
    said = [_part(part["atom"], part["times"] or "") for part in parts]
    return ", then ".join(filter(None, said)).replace('", then "', "") if all(said) else None


def _part(atom: str, times: str) -> str | None:
    members = _MEMBER.findall(atom[1:-1]) if atom.startswith("[") else [atom]
    if atom.startswith("["):
        members = [r"\." if each == "." else each for each in members]
    if {"A-Z", "a-z"} <= set(members):
        members = ["A-z", *(each for each in members if each not in ("A-Z", "a-z"))]
    if any(each not in _KINDS and re.fullmatch(r"\\\w", each) for each in members):
        return None
    least, most = _TIMES.get(times) or _bounds(times)
    names = [_named(each, plural=most != 1) for each in members]
    kinds = " or ".join(names)
    if most == 1:
        one = kinds if len(names) == 1 and kinds.startswith('"') else f"1 {kinds}"
        return one if least else f"optionally {one}"
    if most is None:
        return {0: f"any number of {kinds}", 1: f"one or more {kinds}"}.get(least, f"{least} or more {kinds}")
    return f"{least} {kinds}" if least == most else f"{least} to {most} {kinds}"


def _bounds(times: str) -> tuple[int, int | None]:
    least, comma, most = times[1:-1].partition(",")
    return int(least), int(most) if most else None if comma else int(least)


def _named(member: str, *, plural: bool) -> str:
    if member in _KINDS:
        return _KINDS[member] + "s" * plural
    if len(member) == 3:
        return f"{'digit' if member[0].isdigit() else 'character'}{'s' * plural} ({member[0]} to {member[2]})"
    return f'"{member[-1]}"'
