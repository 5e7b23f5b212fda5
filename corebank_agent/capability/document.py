"""Reading and writing the files that people keep: tasks, capabilities, deployments and policies."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.files import write_atomically
from corebank_agent.source import read_source

M = TypeVar("M", bound=BaseModel)


def read_yaml(path: Path | str, model: type[M]) -> M:
    """Read `path` as a `model`. A fault is `task_invalid` for a `Task` or a `TaskFile`, and so on."""
    kind = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", model.__name__.strip("_").removesuffix("File")).lower()
    source = read_source(Path(path), f"{kind}_invalid")
    if "content_hash" in source.data and "content_hash" not in model.model_fields:
        raise CorebankError(source.code, f"{path} is a sealed capability, not a {kind} file.")
    return source.validate(model)


def write_whole(path: Path, text: str, *, replace: bool = False, mode: int = 0o666) -> bool:
    """Write a file of the home atomically. Return False if it exists and is not to be replaced."""
    with failing_as("home_unwritable", f"{path} cannot be written"):
        return write_atomically(path, text.encode(), replace=replace, mode=mode)
