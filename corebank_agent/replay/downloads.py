"""Keeps a downloaded file as a run's output."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corebank_agent.errors import Stop


def the_one(downloads: Sequence[tuple[str, Path]]) -> tuple[str, Path]:
    if len(downloads) != 1:
        raise Stop("download_missing", "one file to be downloaded", str(len(downloads) or "none"))
    return downloads[0]


def keep(downloads: Sequence[tuple[str, Path]], folder: Path) -> dict[str, Any]:
    name, source = the_one(downloads)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (re.sub(r"[^\w. -]", "_", name).lstrip(". ")[-120:] or "download")
    shutil.move(source, path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": name, "size": path.stat().st_size, "sha256": digest, "path": str(path)}
