"""The keys that a step may press, and how they are spelt."""

from __future__ import annotations

import re

_MODIFIERS = ("Control", "Alt", "Shift", "Meta")
_NAMED = (
    "Enter", "Tab", "Escape", "Space", "Backspace", "Delete", "Insert", "Home", "End", "PageUp", "PageDown",
    "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight",
)  # fmt: skip
CLOSE_WINDOW = "Alt+F4"  # of a desktop program
_MOVING = re.compile(r"(Shift\+)?Tab|Escape|Home|End|Page(Up|Down)|Arrow\w+")
_HELD = "".join(rf"({name}\+)?" for name in _MODIFIERS)
KEY_PATTERN = rf"^{_HELD}({'|'.join(_NAMED)}|F([1-9]|1[0-2])|[a-z0-9,./;=-])$"

_SPELLINGS = {name.lower(): name for name in (*_MODIFIERS, *_NAMED, *(f"F{n}" for n in range(1, 13)))} | {
    "ctrl": "Control", "cmd": "Meta", "esc": "Escape", "return": "Enter", "del": "Delete", "ins": "Insert",
    "pgup": "PageUp", "pgdn": "PageDown",
    "up": "ArrowUp", "down": "ArrowDown", "left": "ArrowLeft", "right": "ArrowRight",
}  # fmt: skip


def spelt(said: str) -> str:
    """A key as a capability has it: `ctrl+S` is `Control+s`. Raises `ValueError` if it is none."""
    *held, key = (_SPELLINGS.get(part, part) for part in said.lower().replace(" ", "").split("+"))
    text = "+".join([*(name for name in _MODIFIERS if name in held), key])
    if not set(held) <= set(_MODIFIERS) or not re.fullmatch(KEY_PATTERN, text):
        raise ValueError(
            f'"{said}" is not a key. Give a letter, a digit, F1 to F12 or one of {", ".join(_NAMED)}, '
            "with Ctrl+, Alt+, Shift+ or Meta+ before it if need be."
        )
    return text


def only_moves(key: str) -> bool:
    """Whether a key moves the focus or the view, and commits nothing by convention."""
    return _MOVING.fullmatch(key) is not None


def is_typing(key: str) -> bool:
    """Whether a key would put a character in a text field."""
    return len(key.removeprefix("Shift+")) == 1 or key == "Space"
