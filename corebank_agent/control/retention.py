"""Deleting evidence and downloads that are past the retention period. The journal is never pruned."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.evidence import layout
from corebank_agent.evidence.reader import Run, current_run
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared

_DAY = 86_400


@dataclass
class Pruning:
    dropped: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Runs that are old enough to delete but were kept, each with the reason."""
    size: int = 0


def prune(settings: Settings, days: int, *, dry_run: bool = False, unfinished: Iterable[str] = ()) -> Pruning:
    """A run's age counts from the last time that any of its files was written."""
    cutoff = time.time() - days * _DAY
    journal, machines = Journal(settings), shared(settings)
    if machines:
        machines.definitions.follow(settings)
    in_storage = machines.runs.everything() if machines else {}
    needed = dict.fromkeys(_discoveries_in_use(settings), "a capability refers to it")
    needed |= dict.fromkeys(unfinished, "it has not ended")
    pruning = Pruning()
    try:
        for run_id, (written_at, size) in sorted(in_storage.items()):
            if not machines or written_at > cutoff or not layout.RUN_ID.fullmatch(run_id):
                continue
            # The database keeps the evidence of a run whose effect is unknown, so no other need be fetched.
            evidence = current_run(settings, run_id) if machines.bundles.is_in_database(run_id) else None
            if reason := needed.get(run_id) or _unsettled_reason(journal, run_id, evidence):
                pruning.kept[run_id] = reason
                continue
            if not dry_run:
                machines.runs.remove(run_id)
            pruning.dropped.append(run_id)
            pruning.size += size
        for run_id, folders in sorted(_folders_by_run(settings).items()):
            if run_id in in_storage:
                continue
            files = [path.lstat() for folder in folders for path in layout.files_in(folder).values()]
            if max(each.st_mtime for each in files or [folders[0].stat()]) > cutoff:
                continue
            if reason := needed.get(run_id) or _unsettled_reason(journal, run_id, Run(folders[0])):
                pruning.kept[run_id] = reason
                continue
            for folder in () if dry_run else folders:
                shutil.rmtree(folder)
            pruning.dropped.append(run_id)
            pruning.size += sum(each.st_size for each in files)
    except OSError as error:
        message = (
            f"Cannot prune {error.filename}: {error.strerror}. {len(pruning.dropped)} runs were dropped."
        )
        raise CorebankError("prune_failed", message) from error
    return pruning


def _unsettled_reason(journal: Journal, run_id: str, run: Run | None) -> str | None:
    """A write that the journal does not know, such as a discovery's, is judged by its own evidence."""
    if entry := journal.entry(run_id):
        in_doubt = entry.effect == "unknown" or entry.running
    elif run is None:
        in_doubt = False
    elif run.result:
        in_doubt = run.result.get("effect") == "unknown"
    else:
        in_doubt = not run.record and bool(run.rows_of("intent"))
    return "its write is unsettled" if in_doubt else None


def _folders_by_run(settings: Settings) -> dict[str, list[Path]]:
    parents = [settings.evidence_dir / kind for kind in layout.KINDS.values()]
    parents.append(settings.state_dir / "downloads")
    folders: dict[str, list[Path]] = {}
    for folder in (folder for parent in parents for folder in parent.glob("*")):
        if layout.RUN_ID.fullmatch(folder.name) and folder.is_dir() and not folder.is_symlink():
            folders.setdefault(folder.name, []).append(folder)
    return folders


def _discoveries_in_use(settings: Settings) -> set[str]:
    """Read as text, so that a capability which no longer loads still keeps its discovery."""
    texts = (path.read_bytes().replace(b"\0", b"") for path in settings.capabilities_dir.rglob("*.y*ml"))
    return {found.decode() for text in texts for found in re.findall(rb"dis-[\w-]+", text)}
