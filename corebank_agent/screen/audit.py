"""Reports what makes a screen hard to automate, with a fix for each finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.snapshot import CONTROLS, FIELDS, GUESSED_ROLE, Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings, normalize

Kind = Literal["no_name", "no_role", "inferred_name", "duplicate", "unnamed_frame", "declared_tool"]
Severity = Literal["problem", "warning", "note"]
_NAME_IT = "Give it an accessible name or a label, in the program's toolkit."


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    frame: str
    role: str
    name: str
    element: str | None
    message: str
    fix: str


def audit(snapshot: Snapshot) -> list[Finding]:
    findings: list[Finding] = []
    for frame in snapshot.frames:
        findings += [*_controls(frame), *_duplicates(frame, snapshot), *_frame(frame)]
    return sorted(findings, key=lambda each: get_args(Severity).index(each.severity))


def _about(node: Node, kind: Kind, severity: Severity, message: str, fix: str) -> Finding:
    return Finding(
        kind, severity, node.frame.name, node.role, layout.name_of(node), node.extra.get("css"), message, fix
    )


def _controls(frame: Frame) -> Iterator[Finding]:
    for node in frame.nodes:
        if node.role not in CONTROLS:
            continue
        name = layout.name_of(node)
        if not name:
            message = f"This {node.role} has no name, and no text near it could be one."
            fix = "Give it text, an aria-label, or alt text on its image."
            if node.role in FIELDS:
                fix = "Give it a <label for> or an aria-label."
            fix = _NAME_IT if frame.is_desktop else fix
            yield _about(node, "no_name", "problem", message, fix)
        elif not node.name and (label := layout.label_of(node)):
            where = "beside" if label[0] == "row_of" else "above"
            message = (
                f'This {node.role} has no name of its own. It was inferred from the text "{name}" {where} it.'
            )
            fix = f'Give the field an id, and put "{name}" in a <label for> that id.'
            fix = f'Make "{name}" its accessible label.' if frame.is_desktop else fix
            yield _about(node, "inferred_name", "warning", message, fix)
        if node.has(GUESSED_ROLE) and not frame.is_desktop:  # there it marks a menu, a tab or a list's item
            message = f'"{name}" reacts to the mouse but has no role, so it was guessed to be a button.'
            fix = 'Make it a <button> or <a href>, or add role="button" and tabindex="0".'
            yield _about(node, "no_role", "warning", message, fix)


def _duplicates(frame: Frame, snapshot: Snapshot) -> Iterator[Finding]:
    alike: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in frame.nodes:
        if node.role in CONTROLS and (name := normalize(layout.name_of(node))):
            alike[node.role, name].append(node)
    for nodes in alike.values():
        if len(nodes) < 2:
            continue
        first, some = nodes[0], nodes[:20]
        in_rows = all(any(box.role == "cell" and grid_around(box) for box in node.outward()) for node in some)
        told_apart = in_rows or all(describe.control_targets(node, snapshot, Bindings()) for node in some)
        how = "Only their order differs, so replay would stop."
        if told_apart:
            how = "Their row or section tells them apart."
        fix = "Give each its own aria-label, or a section with a heading, a legend or a data-ui name."
        fix = "Give each its own accessible name, or a titled group." if frame.is_desktop else fix
        message = (
            f'{len(nodes)} controls with the role {first.role} are named "{layout.name_of(first)}". {how}'
        )
        yield _about(first, "duplicate", "warning" if told_apart else "problem", message, fix)


def _frame(frame: Frame) -> Iterator[Finding]:
    if frame.name.endswith("unnamed") and frame.data:
        message = "This frame has no name, so it cannot be told from other unnamed frames."
        fix = "Give the frame a name attribute."
        yield Finding("unnamed_frame", "warning", frame.name, "frame", "", None, message, fix)
    for tool in frame.tools:
        gaps = [f"a {key}" for key in ("description", "consequence") if not tool.get(key)]
        message = f'The page declares the tool "{tool["name"]}".'
        fix = f"Give it {' and '.join(gaps)}." if gaps else "None needed."
        yield Finding("declared_tool", "note", frame.name, "tool", tool["name"], None, message, fix)
