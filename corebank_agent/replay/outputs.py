"""Outputs that are more than one value: files, and the end of a paged table."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import DISABLED, Frame, Node

_ONWARD = re.compile(r"^\W*(next|more|older|forward)\b|^\s*(>|>>|»|›|→)\s*$", re.IGNORECASE)
_PAGE_OF = re.compile(
    r"\bpage (\d+) of (\d+)\b|\b\d+ ?(?:-|to|\.\.) ?(\d+) (?:out )?of (\d+)\b", re.IGNORECASE
)


def keep_download(downloads: Sequence[tuple[str, Path]], folder: Path) -> dict[str, Any]:
    if len(downloads) != 1:
        raise Stop("download_missing", "one file to be downloaded", str(len(downloads)))
    name, source = downloads[0]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (re.sub(r"[^\w. -]", "_", name).lstrip(". ")[-120:] or "download")
    shutil.move(source, path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": name, "size": path.stat().st_size, "sha256": digest, "path": str(path)}


def onward_controls(frame: Frame) -> list[Node]:
    return [
        node
        for node in frame.nodes
        if node.role in ("link", "button") and not node.has(DISABLED) and _ONWARD.search(node.name)
    ]


def check_last_page(frame: Frame) -> None:
    """A list must not end early only because its control for the next page has a new name."""
    signs = [node.name for node in onward_controls(frame)]
    for node in frame.nodes:
        if found := _PAGE_OF.search(node.name):
            at, total = (int(number) for number in found.groups() if number)
            signs += [found[0]] if at < total else []
    if signs:
        raise Stop(
            "table_incomplete",
            "the last page of the table",
            f'"{signs[0]}", but no known way to the next page',
        )
