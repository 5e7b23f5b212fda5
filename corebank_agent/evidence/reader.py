"""Reading a run back. Damaged evidence is read as far as it goes; `verify` says what is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.evidence import layout
from corebank_agent.evidence.snapshots import assemble, entries_in
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared


class Run:
    """One run's evidence folder. Each file is read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def run_id(self) -> str:
        """The folder's name or, for a sample whose folder has another name, the recorded id."""
        if layout.RUN_ID.fullmatch(self.folder.name):
            return self.folder.name
        return str(self.record.get("run_id") or self.folder.name)

    @cached_property
    def record(self) -> dict[str, Any]:
        """Empty while the run is under way, and if it died."""
        return self._document(layout.RECORD)

    @property
    def result(self) -> dict[str, Any]:
        return self.record.get("result") or {}

    @property
    def about(self) -> dict[str, Any]:
        """The record or, if the run has none, the row with which it started."""
        return self.record or next(iter(self.rows_of("run_started")), {})

    @cached_property
    def seal(self) -> dict[str, Any]:
        return self._document(layout.SEAL)

    @cached_property
    def trace(self) -> bytes:
        return self._bytes(layout.TRACE)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return list(entries_in(self.trace))

    @cached_property
    def snapshots(self) -> dict[str, dict[str, Any]]:
        return assemble(self._bytes(layout.SNAPSHOTS))

    @cached_property
    def files(self) -> dict[str, Path]:
        return layout.files_in(self.folder)

    def rows_of(self, *kinds: str) -> list[dict[str, Any]]:
        return [row for row in self.rows if row.get("kind") in kinds]

    def node(self, snapshot: str, node_id: str) -> tuple[dict[str, Any], list[Any]] | None:
        """A node and the frame that it is in."""
        try:
            frame_index, node_index = map(int, node_id.split("."))
            frame = self.snapshots[snapshot]["frames"][frame_index]
            return frame, frame["nodes"][node_index]
        except (LookupError, ValueError):
            return None

    def _bytes(self, name: str) -> bytes:
        with (
            failing_as("evidence_unreadable", f"Cannot read {self.folder / name}"),
            suppress(FileNotFoundError),
        ):
            return (self.folder / name).read_bytes()
        return b""

    def _document(self, name: str) -> dict[str, Any]:
        document = layout.json_object(self._bytes(name))
        if document.get("format", layout.FORMAT) != layout.FORMAT:
            raise CorebankError(
                "evidence_unreadable",
                f"{self.folder / name} has format {document['format']}, and this version of corebank-agent "
                f"reads format {layout.FORMAT}.",
            )
        return document


def load_run(settings: Settings, run: str | Path) -> Run:
    """Find a run by its id or by its folder. A committed sample is found by its id as well."""
    name = str(run)
    by_id = layout.RUN_ID.fullmatch(name) is not None
    if layout.RUN_ID.fullmatch(run_id := Path(name).name) and (machines := shared(settings)):
        machines.runs.fetch(run_id)
    folders = [settings.evidence_dir / layout.KINDS[name[:3]] / name] if by_id else []
    for folder in (*folders, Path(run), settings.home / run):
        if _holds_a_run(folder):
            return Run(folder.resolve())
    for folder in sorted((settings.evidence_dir / "samples").rglob("*")) if by_id else ():
        if _holds_a_run(folder) and (sample := Run(folder)).run_id == name:
            return sample
    message = f"There is no run {name} in {settings.evidence_dir}. Give a run's id or its folder."
    raise CorebankError("run_not_found", message)


def stored_runs(settings: Settings, kind: str) -> Iterator[Run]:
    """Every `replay` or `discovery` run in this home except the samples, in no particular order."""
    for folder in (settings.evidence_dir / kind).glob("*"):
        if layout.RUN_ID.fullmatch(folder.name) and folder.is_dir():
            yield Run(folder)


def newest_runs(settings: Settings, *kinds: str) -> Iterator[Run]:
    """These runs and those of other machines, newest first. Each is fetched only when it is reached."""
    times = {
        run.folder.name: _last_written(run.folder) for kind in kinds for run in stored_runs(settings, kind)
    }
    if machines := shared(settings):
        times |= {name: at for name, at in machines.runs.times().items() if layout.KINDS[name[:3]] in kinds}
    for run_id in sorted(times, key=times.__getitem__, reverse=True):
        yield current_run(settings, run_id)


def current_run(settings: Settings, run_id: str) -> Run:
    """Unlike `load_run`, this gives an empty run for one that has no evidence."""
    if machines := shared(settings):
        machines.runs.fetch(run_id)
    return Run(settings.evidence_dir / layout.KINDS[run_id[:3]] / run_id)


def _last_written(folder: Path) -> float:
    try:
        return (folder / layout.TRACE).stat().st_mtime
    except OSError:
        return 0


def _holds_a_run(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (layout.TRACE, layout.RECORD, layout.SEAL))
