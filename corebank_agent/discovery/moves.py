"""The moves that a planner can make. A move names a node by its id in the view, never by a selector."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from corebank_agent.capability.schema import Model, Risk

Verb = Literal[
    "click", "hover", "press", "type", "select", "check", "upload", "read", "call",
    "double_click", "right_click", "drag", "expand", "rows",
    "back", "wait", "look", "done", "give_up",
]  # fmt: skip
# These name no node, and leave no step.
WITHOUT_A_NODE = ("back", "wait", "look", "done", "give_up")


class Move(Model):
    do: Verb
    node: str | None = Field(
        default=None, description="A node's id in the view. For `call`, the tool's name."
    )
    value: str | None = Field(
        default=None,
        description="`{name}` for an input or a secret, or plain text. For `press`, the key. "
        "For `drag`, the id of the node to drop it on. "
        "For `read`, the part of a sentence that is the value. For `click`, what a prompt is given. "
        "For `wait`, the most seconds.",
    )
    output: str | None = Field(
        default=None, description="The output that `read` fills, or that takes a click's download."
    )
    arguments: dict[str, str] = Field(
        default={}, description="A tool's arguments; or a table's columns and their headers."
    )
    next: str | None = Field(
        default=None,
        description="For reading a table, the id of the control for its next page. "
        "For `rows`, that of the control that adds a line.",
    )
    risk: Risk = Field(default="safe", description="A planner may raise a step's risk. It cannot lower it.")
    only_reads: bool = Field(
        default=False, description="This move was refused or held back, but changes no data."
    )
    conditional: bool = Field(default=False, description="This screen does not show on every run.")


class IllegalMove(Exception):
    """The move cannot be made here. The message tells the planner why."""
