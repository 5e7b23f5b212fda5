"""Saves the walk of a failed discovery, encrypted, so that `--resume` can continue from it."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from corebank_agent.capability.schema import Target
from corebank_agent.discovery.compile.rehearsal import Rehearsal
from corebank_agent.discovery.compile.walk import Refusal, Walk
from corebank_agent.discovery.explore.lists import Rows
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.trail import Planned, Taken
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.layout import RUN_ID
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault

FORMAT = 1
KEPT_DAYS = 7
Json = dict[str, Any]
_PLANNED = TypeAdapter(Planned)
_PLAIN = ("task", "inputs", "planner", "model", "dismissal_sends")
_SETS = ("raised", "guesses", "background", "unawaited", "may_fail", "usual_errors", "usual_remarks")


def _path(settings: Settings, run_id: str) -> Path:
    return settings.state_dir / "walks" / run_id


def save(settings: Settings, run_id: str, walk: Walk) -> None:
    path = _path(settings, run_id)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    for old in path.parent.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > KEPT_DAYS * 86_400:
                old.unlink()
    path.write_text(Vault(settings).seal(_Packer().walk(walk)))


def is_kept(settings: Settings, run_id: str) -> bool:
    return bool(RUN_ID.fullmatch(run_id)) and _path(settings, run_id).is_file()


def delete(settings: Settings, run_id: str) -> None:
    _path(settings, run_id).unlink(missing_ok=True)


def load(settings: Settings, run_id: str, bindings: Bindings) -> Walk:
    if not is_kept(settings, run_id):
        raise CorebankError(
            "walk_not_found",
            f"No walk of {run_id[:100]!r} is kept in {settings.home}. "
            f"One is kept for {KEPT_DAYS} days after a discovery fails, until it has been sealed.",
        )
    stored = Vault(settings).open(_path(settings, run_id).read_text())
    if stored["format"] != FORMAT:
        raise CorebankError(
            "walk_not_found", f"The walk of {run_id} was saved by another release. Start again."
        )
    return _Unpacker(stored, bindings).walk()


class _Packer:
    """Stores each frame once, because the compiler compares frames by identity to see what changed."""

    def __init__(self) -> None:
        self._frames = defaultdict[Frame, int](count().__next__)
        self._snapshots = defaultdict[Snapshot, int](count().__next__)

    def walk(self, walk: Walk) -> Json:
        stored, unwritten = {name: getattr(walk, name) for name in _PLAIN}, walk.unwritten
        stored |= {name: sorted(getattr(walk, name)) for name in _SETS}
        stored |= {
            "format": FORMAT,
            "trail": list(map(self._taken, walk.trail)),
            "dismissed": {text: each.model_dump(mode="json") for text, each in walk.dismissed.items()},
            "unwritten": None if unwritten is None else [self._snapshots[each] for each in unwritten],
            "refusals": [
                (each.inputs, each.rehearsal and self._rehearsal(each.rehearsal)) for each in walk.refusals
            ],
        }
        stored["snapshots"] = [[self._frames[frame] for frame in each.frames] for each in self._snapshots]
        stored["frames"] = [each.stored | {"document": each.document} for each in self._frames]
        return stored

    def _step(self, planned: Planned) -> Any:
        return _PLANNED.dump_python(planned, mode="json", by_alias=True)

    def _taken(self, taken: Taken) -> Json:
        return {
            "planned": self._step(taken.planned),
            "before": self._snapshots[taken.before],
            "after": self._snapshots[taken.after],
            "node": taken.node and (self._frames[taken.node.frame], taken.node.index),
            "value": None if taken.planned.secret else taken.value,
            "truncated": taken.value.truncated if isinstance(taken.value, Rows) else None,
            "decision": taken.decision,
            "alerts": list(taken.alerts),
            "reached": sorted(taken.reached),
        }

    def _rehearsal(self, rehearsal: Rehearsal) -> Json:
        stop, samples = rehearsal.stop, rehearsal.samples.items()
        return {
            "plan": list(map(self._step, rehearsal.plan)),
            "trail": list(map(self._taken, rehearsal.trail)),
            "sightings": [(n, self._snapshots[each.snapshot], len(each.earlier)) for n, each in samples],
            "stopped_at": rehearsal.stopped_at,
            "stop": stop and (stop.code, stop.wanted, stop.found, stop.advice),
        }


class _Unpacker:
    def __init__(self, stored: Json, bindings: Bindings) -> None:
        self._stored, self._bindings = stored, bindings
        # Document numbers are made negative, so that none equals one of the new session.
        documents = (min(each["document"], -1 - each["document"]) for each in stored["frames"])
        frames = Snapshot.from_stored(stored | {"version": 0}).frames
        self._frames = [replace(each, document=n) for each, n in zip(frames, documents, strict=True)]
        self._snapshots = [
            Snapshot(-1 - n, tuple(self._frames[at] for at in frames))
            for n, frames in enumerate(stored["snapshots"])
        ]

    def walk(self) -> Walk:
        stored, unwritten = self._stored, self._stored["unwritten"]
        parts: Json = {name: stored[name] for name in _PLAIN}
        parts |= {name: set(stored.get(name, ())) for name in _SETS}
        return Walk(
            **parts,
            trail=tuple(map(self._taken, stored["trail"])),
            dismissed={text: Target.model_validate(each) for text, each in stored["dismissed"].items()},
            unwritten=unwritten and [self._snapshots[n] for n in unwritten],
            refusals=[
                Refusal(inputs, each and self._rehearsal(each, inputs)) for inputs, each in stored["refusals"]
            ],
        )

    def _taken(self, stored: Json) -> Taken:
        value = stored["value"]
        if stored["truncated"] is not None:
            value = Rows(value)
            value.truncated = stored["truncated"]
        return Taken(
            _PLANNED.validate_python(stored["planned"]),
            self._snapshots[stored["before"]],
            self._snapshots[stored["after"]],
            stored["node"] and self._frames[stored["node"][0]].nodes[stored["node"][1]],
            value,
            stored["decision"],
            stored["alerts"],
            frozenset(stored["reached"]),
        )

    def _rehearsal(self, stored: Json, inputs: Mapping[str, str]) -> Rehearsal:
        bindings = Bindings(inputs, self._bindings.specs, self._bindings.locale)
        trail = list(map(self._taken, stored["trail"]))
        plan, sightings = list(map(_PLANNED.validate_python, stored["plan"])), stored["sightings"]
        seen = {n: ScreenSample(self._snapshots[at], bindings, trail[:led]) for n, at, led in sightings}
        return Rehearsal(plan, seen, trail, stored["stopped_at"], stored["stop"] and Stop(*stored["stop"]))
