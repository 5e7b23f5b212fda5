"""One thing done to a screen, by anyone."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from corebank_agent.capability.schema import Risk
from corebank_agent.screen import layout
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.snapshot import Frame, Node

Kind = Literal[
    "go", "click", "hover", "press", "type", "select", "check", "upload", "tool", "raw", "scroll", "close",
    "double_click", "right_click", "expand", "drag", "leave",
]  # fmt: skip
Manner = Literal["whole", "open", "stay", "erase"]
"""How a field is given its value: at once; not yet, as it is only clicked to `open` its list or calendar; by
typing and keeping the focus; or by typing after its text has been erased key by key."""
DialogAnswer = Callable[[str, str], tuple[bool, str | None]]


def no_dialog(kind: str, text: str) -> tuple[bool, str | None]:
    """Says whether a dialog is expected, and the text to accept it with (None dismisses it)."""
    return False, None


@dataclass(frozen=True)
class ToolCall:
    frame: Frame
    offer: Mapping[str, Any]
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Gesture:
    """`text` is the address, key, text, option, `true`/`false`, file, or offset to scroll to.

    `raw` sends a person's own input, and `at` is where they pointed. `by_keys` types key by key.
    A drag ends on `onto`. `then_key` is pressed after typing. `leave` takes the focus from a field.
    A gesture that `continues` belongs to the same step as the last one.
    """

    kind: Kind
    step: str
    node: Node | None = None
    text: str | None = field(default=None, repr=False)
    risk: Risk = "safe"
    secret: bool = False
    dialogs: DialogAnswer = no_dialog
    tool: ToolCall | None = None
    into: str | None = None
    raw: Callable[[], Awaitable[None]] | None = None
    at: tuple[float, float] | None = None
    by_keys: bool = False
    manner: Manner = "whole"
    continues: bool = False
    onto: Node | None = None
    then_key: str | None = None

    @property
    def control(self) -> str | None:
        if self.tool:
            return str(self.tool.offer["name"])
        return layout.name_of(self.node) or icon_words(self.node) if self.node else None

    @property
    def frame(self) -> Frame | None:
        return self.tool.frame if self.tool else self.node.frame if self.node else None
